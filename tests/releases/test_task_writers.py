"""releases/ knows no task, and a task from another app needs only the least of a writer."""

import ast
import csv
import io
import json
import re
from pathlib import Path

import pytest

import releases
from crowd.models import Origin
from releases.models import SPLITS, split_file
from releases.writers import WRITERS, TaskWriter, Written, register_writer
from testkit import files
from tests.support.console import signed_in
from tests.support.releases import export, manifest_of, report

TASK_WORDS = re.compile(
    "dialog|verbal|utterance|selection_(task|row|file)|SelectionWriter|simmc|vfd|negative", re.IGNORECASE
)
# A field of the release's table and one of its choices, which are stored, and a tag on every card.
ALLOWED = {"dialog_ratios", "DIALOG", "dialog", "dialogue"}


def names_and_keys(path):
    """Yield a module's identifiers, and its strings that are no sentences."""
    for node in ast.walk(ast.parse(path.read_text())):
        for _, value in ast.iter_fields(node):
            if isinstance(value, str) and " " not in value:
                yield value


def test_the_releases_package_names_no_task():
    root = Path(releases.__file__).parent
    modules = [path for path in root.rglob("*.py") if "migrations" not in path.parts]
    assert all(TASK_WORDS.search(task) for writer in WRITERS for task in writer.tasks if task != "answers")
    named = {(path.name, name) for path in modules for name in names_and_keys(path) if TASK_WORDS.search(name)}
    assert {name for _, name in named} == ALLOWED, named
    assert {module for module, name in named if name in ("DIALOG", "dialog")} == {"models.py"}


class CaptionWriter(TaskWriter):
    task = "captions"
    advice_when_empty = "Write some captions."

    def applies_to(self, project):
        return True

    def write(self, draft, rule_against, progress):
        (draft.folder / self.task).mkdir()
        for number, split in enumerate(SPLITS):
            row = {"id": number, "caption": f"Caption {number}", "worker": None, "origin": Origin.IMPORTED}
            (draft.folder / split_file(self.task, split)).write_text(json.dumps(row) + "\n")
            draft.stats.keep([Origin.IMPORTED], None)
        (draft.folder / "notes.txt").write_text("Notes")
        return Written({"splits": {split: {"rows": 1} for split in SPLITS}}, ["notes.txt"])


@pytest.fixture
def captions():
    register_writer(writer := CaptionWriter())
    yield writer
    if writer in WRITERS:
        WRITERS.remove(writer)


def test_a_writer_that_only_writes_is_released_exported_and_reported_on(lab, captions):
    first = lab.release()
    assert list(manifest_of(lab, first)["tasks"]) == ["captions"]
    lab.import_dialogue(files.dialogue(20))
    release = lab.release(parent=first)
    assert set(manifest_of(lab, release)["tasks"]) == {"verbal", "non_verbal", "captions"}

    assert export(lab, release, "jsonl").read("notes.txt") == b"Notes"
    assert "data/captions/test.parquet" in export(lab, release, "huggingface").namelist()
    (row,) = csv.DictReader(io.StringIO(export(lab, release, "csv").read("captions/test.csv").decode("utf-8-sig")))
    assert json.loads(row["extra"]) == {"id": 2, "caption": "Caption 2"}
    assert report(lab, release, "analysis")["result"]["responses"]["dialogues"] > 0
    assert "utterances" in report(lab, release, "leaks")["result"]["shared"]
    totals = report(lab, release, "comparison")["result"]["tasks"]["captions"]
    assert totals == {"earlier": 3, "later": 3, "added": 0, "removed": 0, "moved": 0}


def test_a_release_opens_after_its_tasks_app_is_removed(lab, captions):
    release = lab.release()
    WRITERS.remove(captions)
    assert "<h2>captions</h2>" in signed_in().get(f"/console/projects/{lab.project}/releases/{release}/").text
    assert b"Caption 0" in export(lab, release, "jsonl").read("captions/train.jsonl")


def test_a_file_that_a_writer_names_twice_is_stored_once(lab, captions, monkeypatch):
    write = captions.write
    monkeypatch.setattr(captions, "write", lambda *given: Written(write(*given).entry, ["notes.txt", "notes.txt"]))
    assert export(lab, lab.release(), "jsonl").read("notes.txt") == b"Notes"
