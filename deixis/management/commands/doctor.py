"""The checks of `deixis doctor`. They leave users' data as it is."""

import secrets
import shutil
import stat
from argparse import ArgumentParser
from collections.abc import Callable, Iterator
from datetime import timedelta
from functools import partial
from importlib.util import find_spec
from typing import Any, Literal, NamedTuple

from celery import current_app
from django.conf import settings
from django.core import checks
from django.core.files.base import ContentFile
from django.core.files.storage import default_storage
from django.core.management import CommandError
from django.db import connection
from django.db.migrations.executor import MigrationExecutor
from django.utils import timezone
from django.utils.timesince import timesince

from crowd import sql
from crowd.counters.updating import count_pending
from crowd.integrity import find_broken_rules, find_wrong_counters
from crowd.models import Erasure
from crowd.privacy.erasure import find_leftovers
from crowd.privacy.purge import is_purge_due
from deixis.backup_format import tables
from deixis.management.base import OperatorCommand
from deixis.platforms import unavailable_extras
from deixis.settings.environment import OPEN_TO_OTHERS
from deixis.storage.inventory import ExpectedFile, expected_files, stored_checksum_and_size, stored_names
from jobs.models import Job, JobState
from jobs.recovery import SWEEP_RECORD_INTERVAL, last_sweep
from jobs.registry import JOB_TYPES
from projects.models import Project

LOW_DISK_BYTES = 2 * 1024**3
LONG_WAIT = timedelta(minutes=5)
_EXTRAS = {"train": "torch", "simulate": "panda3d", "speech": "piper", "publish": "pyarrow", "s3": "storages"}


class CheckResult(NamedTuple):
    level: Literal["ok", "warning", "failed"]
    text: str


Check = Callable[[], Iterator[CheckResult]]


class Command(OperatorCommand):
    help = "Check the settings, the services and the stored data. The status is 1 if a check failed."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--deep", action="store_true", help="also read every file, and compare its checksum")

    def handle(self, *args: Any, deep: bool, **options: Any) -> None:
        failed = []
        for subject, result in run_all_checks(deep):
            self.stdout.write(f"{result.level:<8} {subject}: {result.text}")
            if result.level == "failed":
                failed.append(subject)
        if failed:
            raise CommandError(f"Something is wrong with: {', '.join(dict.fromkeys(failed))}.")


def run_all_checks(deep: bool = False) -> Iterator[tuple[str, CheckResult]]:
    """Yield each result with its subject. Checks that need the database are left out if it cannot be used."""
    yield from _run_checks({"Settings": check_settings, "Privacy": check_privacy, "Disk": check_disk})
    yield from _run_checks({"Storage": check_storage, "Broker": check_broker})
    database_results = list(_run_checks({"Database": check_database}))
    yield from database_results
    if all(result.level == "ok" for _, result in database_results):
        yield from _run_checks({"Jobs": check_jobs, "Answers and pay": check_answers, "Counters": check_counters})
        yield from _run_checks({"Erasures": check_erasures, "Files": partial(check_files, deep)})


def _run_checks(subjects: dict[str, Check]) -> Iterator[tuple[str, CheckResult]]:
    for subject, check in subjects.items():
        try:
            yield from ((subject, result) for result in check())
        except Exception as error:
            yield subject, CheckResult("failed", f"It cannot be used: {' '.join(str(error).split())}")


def check_settings() -> Iterator[CheckResult]:
    extras = ", ".join(extra for extra, module in _EXTRAS.items() if find_spec(module))
    yield CheckResult("ok", f"Data folder {settings.DATA_DIR}; extras here: {extras or 'none'}.")
    for extra, reason in unavailable_extras().items():
        yield CheckResult("warning", f"The {extra} extra cannot be installed here. {reason}")
    if not settings.IS_HTTPS:
        yield CheckResult("warning", "DEIXIS_PUBLIC_URL is no https address, so keep this server to a trusted network.")
    for message in checks.run_checks(include_deployment_checks=settings.IS_HTTPS):
        if not message.is_silenced():
            yield CheckResult("failed" if message.is_serious() else "warning", f"{message.id}: {message.msg}")


def check_privacy() -> Iterator[CheckResult]:
    folder = settings.DATA_DIR
    mode = folder.stat().st_mode
    if not mode & OPEN_TO_OTHERS:
        yield CheckResult("ok", "Only this user can open the data folder.")
        return
    entries = sorted(path for path in folder.iterdir() if path.exists() and not path.name.endswith((".lock", "-turn")))
    readable = ", ".join(path.name for path in entries if path.stat().st_mode & OPEN_TO_OTHERS)
    if mode & (stat.S_IWGRP | stat.S_IWOTH):
        yield CheckResult("warning", f"Other users can replace what is in the data folder. Run: chmod 700 {folder}")
    elif readable:
        yield CheckResult("warning", f"Other users can read {readable} in the data folder. Run: chmod 700 {folder}")
    else:
        yield CheckResult("ok", "Other users can list the data folder, and read nothing in it.")


def check_disk() -> Iterator[CheckResult]:
    free = shutil.disk_usage(settings.DATA_DIR).free
    yield CheckResult(
        "warning" if free < LOW_DISK_BYTES else "ok", f"{free / 1024**3:,.1f} GB free for the data folder."
    )


def check_storage() -> Iterator[CheckResult]:
    text = secrets.token_hex(8)
    name = default_storage.save(f"doctor-{text}", ContentFile(text.encode()))
    try:
        with default_storage.open(name) as file:
            is_same = file.read() == text.encode()
    finally:
        default_storage.delete(name)
    if is_same:
        yield CheckResult("ok", "A file can be stored and read.")
    else:
        yield CheckResult("failed", "A file came back changed.")


def check_broker() -> Iterator[CheckResult]:
    with current_app.connection_for_write() as broker:
        broker.ensure_connection(max_retries=0)
    yield CheckResult("ok", "The queue is a folder." if settings.CELERY_BROKER_TRANSPORT else "Redis answers.")


def check_database() -> Iterator[CheckResult]:
    executor = MigrationExecutor(connection)
    if tables.unknown_migrations(executor.loader.applied_migrations):
        yield CheckResult("failed", "A later version of Deixis has used it. Install that version.")
    elif not executor.loader.applied_migrations:
        yield CheckResult("warning", "It is empty. `deixis serve` sets it up.")
    elif due := executor.migration_plan(executor.loader.graph.leaf_nodes()):
        yield CheckResult("failed", f"{len(due)} migrations are due. Back up, then start the server.")
    elif connection.vendor == "sqlite" and (damage := sql.fetch_all("PRAGMA quick_check")[0][0]) != "ok":
        yield CheckResult("failed", f"The SQLite file is damaged; restore a backup. {damage}")
    else:
        yield CheckResult("ok", f"{connection.display_name}, up to date.")


def check_jobs() -> Iterator[CheckResult]:
    swept, now = last_sweep(), timezone.now()
    if swept and now - swept < 4 * SWEEP_RECORD_INTERVAL:
        yield CheckResult("ok", "The scheduler and a worker are running.")
    else:
        since = f" for {timesince(swept)}" if swept else ""
        yield CheckResult("warning", f"No sweep has run{since}: the scheduler or the `short` worker is stopped.")
    running = Job.objects.filter(state=JobState.RUNNING).exclude(heartbeat_at=None)
    waiting = Job.objects.filter(state=JobState.QUEUED, created_at__lt=now - LONG_WAIT)
    busy = {JOB_TYPES[name].queue for name in running.values_list("type", flat=True)}
    for queue in sorted({JOB_TYPES[name].queue for name in waiting.values_list("type", flat=True)} - busy):
        yield CheckResult(
            "warning", f"Jobs wait on the `{queue}` queue, and none of its jobs is running. Has it a worker?"
        )


def check_answers() -> Iterator[CheckResult]:
    found = [CheckResult("failed", breach) for breach in find_broken_rules()]
    if found and Project.objects.filter(deleting=True).exists():
        found = [CheckResult("warning", "A project is half deleted, so these cannot be checked until its job ends.")]
    yield from found or [CheckResult("ok", "No item is over its count, and the ledger balances.")]


def check_counters() -> Iterator[CheckResult]:
    found = [CheckResult("failed", wrong) for wrong in find_wrong_counters()]
    pending = f"Answers that the sweep has yet to add: {count_pending('crowd_answer'):,}."
    yield from found or [CheckResult("ok", f"They agree with the rows. {pending}")]


def check_erasures() -> Iterator[CheckResult]:
    found = [CheckResult("failed", leftover) for leftover in find_leftovers()]
    for erasure in Erasure.objects.filter(finished_at=None).select_related("job").order_by("pk"):
        job = erasure.job
        text = f"Erasure {erasure.pk} of project {erasure.project_id} is not complete: its job is {job.state}."
        found.append(CheckResult("failed" if job.is_finished else "warning", f"{text} {job.error}".strip()))
    if is_purge_due():
        found.append(CheckResult("warning", "SQLite's files may hold erased data until the sweep has purged them."))
    yield from found or [CheckResult("ok", f"All {Erasure.objects.count():,} are complete.")]


def check_files(deep: bool = False) -> Iterator[CheckResult]:
    # The rows are read first, since a file is stored before a row names it.
    expected = set(expected_files())
    present = set(stored_names())
    faulty = {file for file in expected if file.name not in present or (deep and not _is_whole(file))}
    if faulty:
        # A file may have been deleted on purpose meanwhile.
        faulty &= set(expected_files())
    if names := sorted(file.name for file in faulty):
        yield CheckResult("failed", f"{len(names):,} files are missing or changed: {', '.join(names[:3])}.")
    else:
        yield CheckResult("ok", f"All {len(expected):,} are {'whole' if deep else 'there'}.")


def _is_whole(expected: ExpectedFile) -> bool:
    sha256, size = stored_checksum_and_size(expected.name)
    return expected.sha256 in (None, sha256) and expected.size in (None, size)
