import io
import json
import socket
import zipfile

import pytest
from django.core.files.storage import default_storage
from django.core.management import CommandError, call_command
from django.db import connection

from annotation.models import Picture
from crowd.counters import update_counters
from crowd.models import Answer, Lease, LedgerCount, LedgerEntry, PayoutLine, Seat, Slot
from deixis.backup_format.archive import BackupError, open_verified
from testkit import files
from testkit.full_project import fill_project
from testkit.lab import ApiClient
from tests.support.races import at_once

TEXT = "①髙😀 \\N '\"%s"


def run(*arguments):
    call_command(*arguments, stdout=(printed := io.StringIO()))
    return printed.getvalue()


def contents(path):
    with zipfile.ZipFile(path) as archive:
        return {
            name: [json.loads(line) for line in archive.open(name)] if name[:7] == "tables/" else archive.read(name)
            for name in archive.namelist()
            if name != "manifest.json"
        }


@pytest.fixture
def backup(lab, tmp_path, transactional_db):
    lab.worker().answer(lab.batch(pictures=2))
    run("backup", tmp_path / "backup.zip")
    return tmp_path / "backup.zip"


def test_everything_comes_back_row_for_row_and_work_goes_on(lab, blank_server, tmp_path, transactional_db):
    ids = fill_project(lab, TEXT)
    update_counters()
    first, second = tmp_path / "first.zip", tmp_path / "second.zip"
    assert "Wrote and verified" in run("backup", first)
    assert first.stat().st_mode & 0o077 == 0
    assert "Restored and verified" in blank_server.output_of("restore", first)
    assert "Counters: They agree with the rows. Answers that the sweep has yet to add: 0." in (
        blank_server.run("doctor").stdout
    )
    blank_server.output_of("backup", second)
    again = contents(second)
    # Each backup holds the record of its own making.
    assert "backup.create" in again["tables/projects_auditevent.jsonl"].pop()
    assert contents(first) == again
    assert "in use, and nothing was changed" in blank_server.run("restore", first).stderr

    api = ApiClient(blank_server.url, lab.api.token)
    with blank_server.service("web"):
        assert api.post("workers/", {"name": "Newcomer"})["id"] > ids["workers"]
        assert api.get(f"workers/{ids['workers']}/")["name"] == TEXT


def test_a_backup_taken_while_people_work_shows_one_moment(lab, tmp_path, transactional_db):
    lab.import_dialogue(files.dialogue(60, responses=1))
    batch, workers = lab.batch("response", rate=3), lab.workers(2)

    def back_up():
        return [run("backup", tmp_path / f"{number}.zip") for number in range(3)]

    at_once(lambda worker: worker.work_through(batch) if worker else back_up(), [None, *workers])
    moments = []
    for number in range(3):
        tables = contents(tmp_path / f"{number}.zip")
        answered = sum("answered" in row for row in tables["tables/crowd_slot.jsonl"])
        assert (
            len(tables["tables/crowd_ledgerentry.jsonl"]) == len(tables["tables/crowd_answer.jsonl"]) - 120 == answered
        )
        moments.append(answered)
    assert moments[0] < 120


def rewritten(path, change):
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    manifest = json.loads(members["manifest.json"])
    change(members, manifest)
    return files.zipped(members | {"manifest.json": json.dumps(manifest)})


@pytest.mark.any_deployment
def test_a_damaged_or_foreign_backup_is_refused_by_name(backup, tmp_path):
    assert "is whole" in run("restore", "--check", backup)
    table = "tables/crowd_answer.jsonl"
    for content, cause in [
        (backup.read_bytes()[:-30], "cut short"),
        (files.zipped({"manifest.json": "{}"}), "not a backup"),
        (rewritten(backup, lambda members, _: members.update({table: b""})), f"{table} is missing or has changed"),
        (rewritten(backup, lambda members, _: members.pop("secret_key")), "secret_key is missing"),
        (rewritten(backup, lambda _, manifest: manifest.update(backup_format=2)), "later version"),
        (rewritten(backup, lambda _, manifest: manifest["sha256"].update({"media/../x": ""})), "wrong about"),
    ]:
        (tmp_path / "bad.zip").write_bytes(content)
        with pytest.raises(BackupError, match=cause), open_verified(tmp_path / "bad.zip"):
            pass


@pytest.mark.any_deployment
def test_a_backup_overwrites_nothing_and_leaves_nothing_half_written(backup, tmp_path, settings):
    for path, cause in [
        (backup, "already exists"),
        (tmp_path / "nowhere/b.zip", "cannot be written"),
        (settings.MEDIA_ROOT / "b.zip", "outside the media folder"),
    ]:
        with pytest.raises(CommandError, match=cause):
            run("backup", path)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["backup.zip", "media"]


def test_the_doctor_finds_each_kind_of_damage(lab):
    worker, batch = lab.worker(), lab.batch(pictures=3, rate=5)
    answer = Answer.objects.get(pk=worker.answer(batch))
    worker.answer(batch)
    lab.api.post("payouts/", {"project": lab.project})
    assert "yet to add: 2." in run("doctor")
    update_counters()
    assert "the ledger balances" in run("doctor", "--deep")

    LedgerCount._base_manager.update(amount=1)
    gone, changed = Picture.objects.order_by("id")[:2]
    default_storage.delete(gone.storage_name)
    with default_storage.open(changed.storage_name, "ab") as file:
        file.write(b"!")
    Slot.objects.create(batch_id=batch, item=answer.item, position=99)
    Lease.objects.filter(pk=answer.lease_id).update(state="active", slot=None)
    Seat.objects.update(answered=9)
    Answer.objects.filter(pk=answer.pk).update(decided_as="accept")
    PayoutLine.objects.all().delete()
    with connection.cursor() as cursor:
        cursor.execute("DELETE FROM crowd_ledgerentry WHERE answer_id <> %s", [answer.pk])
    LedgerEntry.objects.create(project_id=lab.project, worker_id=worker.id, answer=answer, kind="correction", amount=1)
    with pytest.raises(CommandError, match="Answers and pay, Counters, Files"):
        call_command("doctor", "--deep", stdout=(printed := io.StringIO()))
    assert printed.getvalue().count("failed   Answers and pay: 1 ") == 10
    assert "Counters: 1 totals in counter_ledger differ from their rows. Run `deixis recount`." in printed.getvalue()
    assert "2 files are missing or changed" in printed.getvalue()


@pytest.mark.any_deployment
def test_the_doctor_names_a_broker_that_is_away(own_server):
    with socket.socket() as dead_end:
        dead_end.bind(("127.0.0.1", 0))
        own_server.environment["REDIS_URL"] = f"redis://127.0.0.1:{dead_end.getsockname()[1]}"
        finished = own_server.run("doctor")
    assert (finished.returncode, "Traceback" in finished.stderr) == (1, False)
    assert "failed   Broker" in finished.stdout and "No sweep has run" in finished.stdout
