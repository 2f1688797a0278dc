"""A study's fields, conditions, ids, metadata and histories reach the rows, every export and the card."""

import csv
import io
import json
import subprocess
import sys
from pathlib import Path

import pytest

from crowd.privacy.withdrawal import withdraw
from testkit import files
from testkit.dialogs import GOOD
from tests.releases.studies import ADDED, BUILT_IN, FIELDS, SPLITS, answer_all, import_rows, make_study
from tests.support.paraphrasing import ANOTHER, import_templates
from tests.support.releases import card_of, export, manifest_of, report, unpacked

NEW_COLUMNS = {"fields", "source_id", "metadata", "condition", "history"}


@pytest.fixture
def study(lab):
    return make_study(lab)


def table_in(archive, name, **options):
    return list(csv.DictReader(io.StringIO(archive.read(name).decode("utf-8-sig"), newline=""), **options))


def reissued(lab, release):
    assert lab.api.post("exports/", {"release": release, "format": "csv"}, 409)["reason"] == "needs_reissue"
    lab.wait(started := lab.api.post(f"releases/{release}/reissue/", {}, 202))
    return started["id"]


def test_a_project_without_a_study_has_none_of_the_columns(lab):
    lab.import_dialogue(files.dialogue(3))
    release = lab.release()
    assert not NEW_COLUMNS & {name for row in lab.rows(release) for name in row}
    assert manifest_of(lab, release)["tasks"]["verbal"].keys() <= {
        "splits",
        "left_out",
        "filtered_by",
        "rows_with_gaze",
    }


@pytest.mark.parametrize("is_corrected", [False, True])
def test_numbers_in_metadata_reach_a_release_alike_on_both_databases(lab, is_corrected):
    def table(**metadata):
        return json.dumps({"image": "a.jpg", "utterance": "Which one?", "verbal": "The red one.", **metadata}).encode()

    given = {"huge": 1e308, "large": [-1.25e16], "note": 'about "1e+16" or -0.0', "small": -0.05, "zero": -0.0}
    if is_corrected:
        lab.import_file("table", table(huge=1))
        lab.wait(started := lab.upload("table", table(**given), replace="true").json())
        path = f"imports/{started['id']}/apply/"
        lab.wait(lab.api.post(path, {"etag": lab.api.get(path)["etag"]}, 202))
    else:
        lab.import_file("table", table(**given))
    (row,) = lab.rows(lab.release())
    assert repr(row["metadata"]) == repr(given | {"zero": 0.0})


@pytest.mark.deployment
def test_rows_carry_the_study_and_answers_without_a_response_have_their_own_task(lab, study):
    release = lab.release()
    second, third = lab.rows(release, splits=["test"])
    assert second["fields"] == FIELDS | {"thing": [0, 0.25, 0.5, 1], "why": "It stands by the window."}
    assert (second["batch"], second["wording"], second["history"]) == (study.seen, 1, [])
    assert (third["history"], third["utterance"]) == (["What is thing 2?"], "It is lamp number 2.")
    assert (third["utterance_action"], third["fields"]) == ("Point at lamp 2", dict.fromkeys(FIELDS))
    (silent,) = lab.rows(release, "answers", ["test"])
    assert (silent["fields"]["mood"], silent["condition"], "response" in silent) == ("calm", "unseen", False)
    for row in (second, third, silent):
        assert (row["source_id"], row["metadata"]["room.type"]) == ("002", "kitchen corner 2")
    assert second["condition"] == third["condition"] == "seen"

    card = card_of(lab, release)
    assert "| sight | seen | 6 | 3 | 0 |" in card and "| sight | unseen | 0 | 0 | 3 |" in card
    assert f"## Questions of batch {study.seen}, “response” (condition seen)" in card
    assert "| 2 | 3 | 3 |\n| 3 | 3 | 0 |" in card
    assert "| clarity | 1 | How clear? |  | A whole number from 0 (“Not at all”) to 4 |" in card
    assert card.count("No image of a response is in two splits") == 1
    assert report(lab, release, "leaks")["result"]["shared"]["images"]["train_test"] == 0
    assert report(lab, release, "analysis")["result"]["responses"]["dialogues"] == 6


@pytest.mark.any_deployment
def test_the_real_consumers_read_the_columns_with_their_types(lab, study, tmp_path):
    release = lab.release()
    for name in ("huggingface", "jsonl"):
        unpacked(lab, release, name, tmp_path / name)
    command = [sys.executable, Path(__file__).with_name("read_study_with_libraries.py"), tmp_path]
    finished = subprocess.run(command, capture_output=True, text=True)
    assert finished.returncode == 0, finished.stderr[-3000:]
    for name, read in json.loads(finished.stdout).items():
        assert read.pop("warnings") == []
        for task, found in read.items():
            rows = lab.rows(release, task)
            assert found["datasets"] == rows, name
            (types,) = set(found["types"])
            assert "'clarity': Value('int64')" in types and "'thing': List(Value('float64'))" in types
            for row, record in zip(rows, found["croissant"], strict=True):
                assert (record["history"], record["fields"]) == (row["history"], row["fields"]), name
                assert record["source_id"] == row["source_id"], name
                assert list(record["metadata"].values()) == list(row["metadata"].values()), name


def test_tables_carry_the_columns_and_a_spreadsheet_runs_none(lab, study):
    release = lab.release()
    second, third = table_in(export(lab, release, "csv"), "verbal/test.csv")
    assert (second["fields.mood"], second["metadata.部屋"], second["source_id"]) == ("'=cross", "'-1", "002")
    assert json.loads(second["fields.thing"]) == [0, 0.25, 0.5, 1]
    assert json.loads(third["history"]) == ["What is thing 2?"]
    vfd, selection = (export(lab, release, name) for name in ("vfd", "selection"))
    assert {(row["source_id"], row["split"]) for row in table_in(vfd, "vfd.tsv", delimiter="\t")} == {
        (f"00{number}", split) for number, split in enumerate(SPLITS)
    }
    assert table_in(selection, "verbal_test_with_negative.csv")[0]["fields.mood"] == "=cross"
    assert "answers/test.jsonl" in set(vfd.namelist()) & set(selection.namelist())
    other = lab.another_project()
    other.import_file("vfd", vfd.read("vfd.tsv"))
    assert len(other.rows(other.release())) == 6


def test_the_card_lists_each_wording_that_was_answered(lab):
    lab.import_dialogue([(f"Line {n}?", f"{n}.jpg", "1", "", "") for n in range(2)])
    mood = ADDED[0] | {"help": "Ask Ana Okafor"}
    batch, worker = lab.batch("response", questions=[mood]), lab.worker("Ana Okafor")
    worker.submit(worker.claim(batch)["lease"], {"mood": "calm"}, wording=1)
    for label in ("Never seen", "How do <they> feel?"):
        lab.api.call("PATCH", f"batches/{batch}/", {"questions": [mood | {"label": label}]}, 200)
    worker.submit(worker.claim(batch)["lease"], {"mood": "calm"}, wording=3)
    release = lab.release()
    assert sorted(row["wording"] for row in lab.rows(release, "answers")) == [1, 3]
    assert manifest_of(lab, release)["tasks"]["verbal"]["left_out"].keys() <= {"no_response"}
    card = card_of(lab, release)
    assert "1 answer in wording 1, 1 answer in wording 3" in card and r"| mood | 3 | How do \<they\> feel? |" in card
    assert "Never seen" not in card and "Okafor" not in card
    assert report(lab, release, "analysis")["result"]["responses"] is None


def test_questions_asked_with_an_utterance_or_a_mark_are_released_without_any_response(lab):
    lab.import_photos(1, first=5)
    sure = {"name": "sure", "type": "scale", "label": "How sure?"}
    marks = lab.batch("gaze", questions=[sure], answers_per_item=2)
    lines = lab.batch(pictures=2, questions=[{"name": "text", "type": "text"}, ADDED[0]])
    worker = lab.worker()
    answer_all(worker, marks, lambda item: {"eye": [0.5, 0.5], "gaze": [0.1, 0.2], "sure": 4})
    ids = answer_all(worker, lines, lambda item: {"text": f"Look at thing {item['image'][2]}.", "mood": "calm"})
    lab.api.post(f"answers/{ids['p/1.png']}/decision/", {"verdict": "exclude"})
    release = lab.release()
    rows = {row["image"]: row for row in lab.rows(release, "answers")}
    assert {image: (row["utterance"], row["fields"]) for image, row in rows.items()} == {
        "own/5.png": (None, {"sure": 4, "mood": None}),
        "p/0.png": ("Look at thing 0.", {"sure": None, "mood": "calm"}),
    }
    assert manifest_of(lab, release)["tasks"]["answers"]["left_out"] == {"excluded": 1}
    assert manifest_of(lab, lab.release(parent=release))["media_files"] == 2
    assert report(lab, release, "leaks")["result"]["shared"]["images"]["distinct"] == 2


def test_a_paraphrase_carries_its_fields_and_condition_to_every_export(lab):
    import_templates(lab, 2)
    batch = lab.batch("paraphrase", questions=[ADDED[2], ADDED[4]], condition="short")
    leaver, stayer = lab.workers(2)
    for worker, turns, why in ((leaver, GOOD, "The hat is hard to see."), (stayer, ANOTHER, "http://spam.example")):
        worker.submit(worker.claim(batch)["lease"], {"turns": turns, "clarity": 3, "why": why}, wording=1)
    release = lab.release(ratios=[1, 0, 0])
    assert [row["fields"]["why"] for row in lab.rows(release, "dialogs")] == ["The hat is hard to see.", None]
    withdraw(lab.admin, leaver.id)
    release = reissued(lab, release)
    assert manifest_of(lab, release)["conditions"] == [{"experiment": "", "condition": "short", "rows": {"dialogs": 1}}]
    line = table_in(export(lab, release, "csv"), "dialogs/train.csv")[0]
    assert (line["fields.clarity"], line["condition"]) == ("3", "short")
    (entry,) = json.loads(export(lab, release, "simmc").read("train.json"))["dialogue_data"]
    assert entry["fields"] == {"clarity": 3, "why": None}
    assert "dialogs_train/fields/clarity" in export(lab, release, "huggingface").read("croissant.json").decode()


def test_a_value_that_a_filter_hits_or_that_names_a_worker_is_not_published(lab):
    worker = lab.worker("Ana Okafor")
    row = {"utterance": "Whose is it?", "owner": "By Ana Okafor", "phone": "Call 555-0199", "url": "http://a.org/1"}
    import_rows(lab, [row, row | {"utterance": "And this one?"}])
    batch = lab.batch("response", questions=[*BUILT_IN, ADDED[4]], answers_per_item=1)
    reasons = iter(["Ring 555-0199 to ask.", "Because Ana Okafor says so."])
    answer_all(worker, batch, lambda item: {"verbal": "It is mine.", "non_verbal": None, "why": next(reasons)})
    lab.rules(body={"rules": [{"type": "contains", "value": "555-0199"}]})
    release = lab.release()
    metadata = {"owner": "By [a worker]", "phone": None, "url": "http://a.org/1"}
    assert [(row["fields"], row["metadata"]) for row in lab.rows(release)] == [({"why": None}, metadata)] * 2
    assert any("4 values in their fields or metadata" in one for one in manifest_of(lab, release)["warnings"])
    (listed,) = lab.api.get(f"releases/{release}/names/")["results"]
    lab.api.post(f"releases/{release}/names/", {"answers": [listed["id"]], "etag": listed["etag"]})
    assert {row["fields"]["why"] for row in lab.rows(lab.release())} == {None, "Because Ana Okafor says so."}


def test_a_choice_that_is_also_a_workers_name_survives_their_withdrawal(lab):
    import_rows(lab, [{"utterance": "Who is that?"}])
    who = {"name": "who", "type": "choice", "label": "Who is it?", "choices": ["Mary Poppins", "Nobody"]}
    batch, mary = lab.batch("response", questions=[*BUILT_IN, who]), lab.worker("Mary Poppins")
    lab.worker().answer(batch, {"verbal": "A nanny.", "non_verbal": None, "who": "Mary Poppins"})
    mary.skip(mary.claim(batch)["lease"])
    lab.api.post(f"workers/{mary.id}/withdrawal/", {"confirm": True})
    assert [row["response"] for row in lab.rows(lab.release())] == ["A nanny."]


def test_metadata_from_json_gets_the_type_that_holds_all_its_values(lab):
    values = {"count": [1, 2], "score": [1, 0.5], "hard": [True, None], "tags": [["a"], []], "mixed": [1, "one"]}
    values |= {"nested": [{"a": 1}, None], "huge": [2**70, 1]}
    rows = [
        {"utterance": f"Line {n}?", "verbal": f"Reply {n}.", **{name: pair[n] for name, pair in values.items()}}
        for n in range(2)
    ]
    import_rows(lab, rows, as_json=True)
    release = lab.release(ratios=[1, 0, 0])
    (metadata,) = manifest_of(lab, release)["tasks"]["verbal"]["added_columns"]
    assert {one["name"]: one["type"] for one in metadata["columns"]} == {
        **{"count": "whole", "score": "number", "hard": "truth", "tags": ["text"]},
        **dict.fromkeys(["mixed", "nested", "huge"], "text"),
    }
    assert [row["metadata"]["mixed"] for row in lab.rows(release)] == ["1", "one"]
    assert "data/verbal/train.parquet" in export(lab, release, "huggingface").namelist()


@pytest.mark.parametrize("leaver", ["first", "second"])
def test_a_withdrawal_holds_the_release_and_its_reissue_counts_again(lab, study, leaver):
    release = lab.release()
    before = {task: lab.rows(release, task) for task in ("verbal", "answers")}
    withdraw(lab.admin, getattr(study, leaver).id)
    successor = reissued(lab, release)
    # The first worker's responses are the utterances of the third turns.
    lost, kept, condition = ("verbal", "answers", "unseen") if leaver == "first" else ("answers", "verbal", "seen")
    assert (lab.rows(successor, lost), lab.rows(successor, kept)) == ([], before[kept])
    assert [one["condition"] for one in manifest_of(lab, successor)["conditions"]] == [condition]
    assert "fields.mood" in table_in(export(lab, successor, "csv"), f"{kept}/test.csv")[0]


def test_a_withdrawal_finds_a_turn_that_is_only_in_a_history(lab, study):
    batch = lab.batch("response", follows=study.later, answers_per_item=1)
    answer_all(lab.worker(), batch, lambda item: {"verbal": f"You are welcome, {item['id']}.", "non_verbal": None})
    release = lab.release()
    assert lab.rows(release)[2]["history_actions"] == ["", "Point at lamp 0"]
    withdraw(lab.admin, study.first.id)
    assert lab.rows(reissued(lab, release)) == []
    assert manifest_of(lab, lab.release())["tasks"]["verbal"]["left_out"]["history_withdrawn"] == 3


@pytest.mark.parametrize("passage", ["stands by the window", "kitchen corner 2"])
def test_an_erased_passage_goes_from_fields_and_metadata(lab, study, passage):
    release, answer = lab.release(), study.answers["What is thing 2?"]
    # The release has the passage, though the answer did not hold it then or does not now.
    lab.api.post(f"answers/{answer}/correction/", {"answer": {"why": "See kitchen corner 2 there."}})
    lab.wait(lab.api.post(f"answers/{answer}/erase/", {"passage": passage, "everywhere": True, "confirm": True}, 202))
    archive = export(lab, reissued(lab, release), "jsonl", media=False)
    assert not any(passage.encode() in archive.read(name) for name in archive.namelist())
    assert b"kitchen corner 1" in archive.read("verbal/validation.jsonl")
