"""Whitelists as files."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import BinaryIO

from django.core.exceptions import ValidationError
from django.db import transaction

from crowd.access import workers_seen_by
from crowd.identities import IDENTITY_SOURCES
from crowd.models import Whitelist, WhitelistChange, Worker, WorkerState
from crowd.whitelists import add_found_workers, changes_seen_by, require_changeable
from formats.columns import BadRow, shown
from formats.decoding import encoding_of
from formats.problems import FormatError, Problem
from formats.tables import no_usable_row
from formats.text import normalise
from formats.worker_lists import ListedWorker, read_worker_list
from jobs.scratch_database import batches
from projects.errors import invalid
from projects.models import Staff

MOST_ROWS = 10_000
_ROWS_A_TRANSACTION = 100


@dataclass(frozen=True)
class ImportResult:
    added: int
    already_listed: int
    problems: list[Problem]
    # None for a workbook.
    encoding: str | None = None


def key_columns() -> list[str]:
    return ["name", "worker_id", *IDENTITY_SOURCES]


def latest_additions(staff: Staff, whitelist: Whitelist, worker_ids: list[int]) -> dict[int, WhitelistChange]:
    additions = changes_seen_by(staff, whitelist).filter(added=True, worker__in=worker_ids)
    return {change.worker_id: change for change in additions.order_by("id")}


def member_rows(staff: Staff, whitelist: Whitelist) -> Iterator[list[object]]:
    members = list(whitelist.whitelistmember_set.select_related("worker").order_by("worker"))
    worker_ids = [member.worker_id for member in members]
    outside_ids = [source.ids_of(worker_ids) for source in IDENTITY_SOURCES.values()]
    additions = latest_additions(staff, whitelist, worker_ids)
    yield ["worker_id", "name", *IDENTITY_SOURCES, "state", "added_at", "added_by", "reason"]
    for member in members:
        worker, addition = member.worker, additions.get(member.worker_id)
        why = [addition.actor.name if addition.actor else "", addition.reason] if addition else ["", ""]
        when = member.created_at.isoformat(timespec="seconds")
        yield [worker.pk, worker.name, *(ids.get(worker.pk, "") for ids in outside_ids), worker.state, when, *why]


def history_rows(staff: Staff, whitelist: Whitelist) -> Iterator[list[object]]:
    # Not worker_id and name, so that it cannot be imported by mistake, with everyone who was ever removed.
    yield ["at", "change", "of_worker", "of_name", "by", "why"]
    for change in changes_seen_by(staff, whitelist).order_by("id"):
        what = [change.created_at.isoformat(timespec="seconds"), "added" if change.added else "removed"]
        yield [*what, change.worker_id, change.worker.name, change.actor.name if change.actor else "", change.reason]


def import_members(
    actor: Staff,
    whitelist: Whitelist,
    file: BinaryIO,
    only_column: str = "",
    reason: str = "",
    encoding: str = "",
    etag: str | None = None,
) -> ImportResult:
    """Add the file's workers; nobody is removed. A bad row is reported, and the rest are added."""
    if only_column and only_column not in key_columns():
        raise invalid("only_column", f"Choose one of: {', '.join(key_columns())}.")
    require_changeable(actor, whitelist, etag)
    try:
        rows, encoding = [], encoding_of(file, encoding)
        for row in read_worker_list(file, list(IDENTITY_SOURCES), only_column, encoding):
            rows.append(row)
            if len(rows) > MOST_ROWS:
                raise FormatError(f"The file has more than {MOST_ROWS:,} rows. Split it.")
        return replace(_add_rows(actor, whitelist, rows, reason, etag), encoding=encoding or None)
    except FormatError as error:
        raise invalid("file", str(error)) from error


def _add_rows(
    actor: Staff, whitelist: Whitelist, rows: list[ListedWorker | Problem], reason: str, etag: str | None
) -> ImportResult:
    directory = _Directory(actor)
    problems = [row for row in rows if isinstance(row, Problem)]
    reasons: dict[int, str] = {}
    # A new marketplace id makes a worker, and thousands in one transaction would hold up everyone's submits.
    for some in batches((row for row in rows if isinstance(row, ListedWorker)), _ROWS_A_TRANSACTION):
        with transaction.atomic():
            for row in some:
                try:
                    why = ": ".join(filter(None, [reason or "Imported", row.reason]))
                    reasons.setdefault(directory.find(row.keys), why)
                except BadRow as error:
                    problems.append(Problem(row.line, str(error)))
    problems.sort(key=lambda problem: problem.line)
    if not reasons:
        raise no_usable_row(problems)
    added = add_found_workers(actor, whitelist, reasons.keys(), reasons, etag)
    return ImportResult(added, len(reasons) - added, problems)


class _Directory:
    """Finds a row's worker. An id or a name finds only someone whom the admin sees."""

    def __init__(self, staff: Staff) -> None:
        self._workers = {str(worker.pk): worker for worker in workers_seen_by(staff).only("name", "state")}
        self._withdrawn = set(Worker.objects.filter(state=WorkerState.WITHDRAWN).values_list("pk", flat=True))
        self._by_name: dict[str, list[Worker]] = defaultdict(list)
        for worker in self._workers.values():
            self._by_name[normalise(worker.name)].append(worker)

    def find(self, keys: dict[str, str]) -> int:
        """A marketplace's id comes first: it means the same person on every server."""
        for column, source in IDENTITY_SOURCES.items():
            if column in keys:
                try:
                    worker_id = source.worker_for(keys[column])
                except ValidationError as error:
                    raise BadRow(" ".join(error.messages)) from error
                if worker_id in self._withdrawn:
                    raise BadRow("This person has withdrawn.")
                return worker_id
        if "worker_id" in keys:
            return self._still_here(self._with_id(keys["worker_id"], keys.get("name")))
        return self._still_here(self._named(keys["name"]))

    def _with_id(self, worker_id: str, name: str | None) -> Worker:
        worker = self._workers.get(normalise(worker_id))
        if worker is None:
            raise BadRow(f"No worker has the id {shown(worker_id)}.")
        if name and worker.state != WorkerState.WITHDRAWN and normalise(name) != normalise(worker.name):
            raise BadRow(
                f"Worker {worker.pk} is {shown(worker.name)} here, not {shown(name)}. "
                "If the file is from another server, remove its worker_id column."
            )
        return worker

    def _named(self, name: str) -> Worker:
        match self._by_name.get(normalise(name), []):
            case [worker]:
                return worker
            case []:
                raise BadRow(f"No worker is named {shown(name)}. Invite them first.")
            case several:
                raise BadRow(f"{len(several)} workers are named {shown(name)}. Give a worker_id too.")

    @staticmethod
    def _still_here(worker: Worker) -> int:
        if worker.state == WorkerState.WITHDRAWN:
            raise BadRow(f"Worker {worker.pk} has withdrawn.")
        return worker.pk
