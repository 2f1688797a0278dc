"""Collecting utterances on pictures that have no gaze marks."""

from importlib import import_module

import pytest
from django.apps import apps

from annotation.models import Picture, Speaker
from crowd.models import Batch, Item
from testkit import files
from tests.support.imports import images, undo


def instructions(batch):
    return Batch.objects.get(pk=batch).instructions


def test_photographs_without_marks_go_from_utterances_to_a_release(lab):
    lab.import_photos(2)
    utterances = lab.batch()
    writer = lab.worker()
    item = writer.claim(utterances)["item"]
    assert (item["has_media"], item["eye"]) == (True, None)
    assert len(writer.work_through(utterances)) == 2
    responses = lab.batch("response", options={"require_picture": True}, answers_per_item=1)
    assert len(lab.worker().work_through(responses)) == 2
    assert "dot" not in instructions(utterances) + instructions(responses)
    rows = lab.rows(lab.release())
    assert sorted((row["image"], row["eye"]) for row in rows) == [("own/0.png", None), ("own/1.png", None)]
    assert Batch.objects.get(pk=lab.batch()).items.count() == 0


def test_pictures_that_are_being_marked_or_await_their_marks_are_not_taken(lab):
    lab.import_photos(1)
    lab.import_file("table", b"image\np/1.png", images(2, first=5))
    lab.batch("gaze")
    lab.import_file("vfd", b"utterance\timage_path\nHello\tp/0.png", images(2, first=5))
    batch = lab.batch()
    assert Batch.objects.get(pk=batch).items.count() == 0
    assert instructions(batch).startswith("The person marked with the red dot")


def test_a_stored_batch_takes_no_unmarked_pictures(lab):
    stored = lab.batch(pictures=1)
    Batch.objects.filter(pk=stored).update(options={"show_gaze_line": True})
    import_module("annotation.migrations.0009_stored_batches_require_marks").require_marks(apps, None)
    lab.import_photos(1, first=1)
    lab.import_file("table", b"image\na.png", files.zipped({"a.png": files.picture(7)}))
    lab.open(stored)
    assert Batch.objects.get(pk=stored).items.count() == 1
    new = lab.batch()
    assert Batch.objects.get(pk=new).items.count() == 2
    assert "Where a picture has a red dot" in instructions(new)


def test_later_marks_are_not_given_to_what_was_written_for_the_whole_picture(lab):
    lab.import_photos(1)
    lab.worker().answer(lab.batch())
    lab.import_file("gazefollow", files.gaze_table(["own/0.png"]))
    assert list(Speaker.objects.filter(item__answers__isnull=False).values_list("eye_x", flat=True)) == [None]
    assert Speaker.objects.count() == 2


def test_undoing_photographs_takes_the_items_that_a_batch_made_of_them(lab):
    lab.import_photos(3)
    lab.worker().answer(lab.batch())
    facts, _ = undo(lab)
    assert (facts["Items to delete"], facts["Paid answers that are left out, and stay paid"]) == (5, 1)
    assert not Item.objects.filter(withdrawn=False).exists() and Picture.objects.get().set_aside


def test_a_change_of_language_translates_the_instructions_for_unmarked_pictures(lab):
    lab.import_photos(1)
    batch = lab.batch()
    before = instructions(batch)
    lab.api.call("PATCH", f"projects/{lab.project}/", {"language": "ja"}, 200)
    assert instructions(batch) != before and "赤い" not in instructions(batch)


@pytest.mark.parametrize(
    ("items", "expected"), [({}, 4), ({"sample": 2}, 2), ({"top_up": True}, 4), ({"metadata": {"room": "hall"}}, 0)]
)
def test_the_preview_of_an_opening_counts_photographs_and_stores_nothing(lab, items, expected):
    lab.import_photos(3)
    lab.import_pictures(1, first=5)
    batch, stored = lab.draft_batch(items=items, answers_per_item=2)["id"], Item.objects.count()
    preview = lab.api.get(f"batches/{batch}/open/")
    assert (preview["items"], preview["answers"], Item.objects.count()) == (expected, 2 * expected, stored)
    assert lab.open(batch)["items"] == expected


@pytest.mark.parametrize(
    ("kept", "task", "notes"),
    [
        (["verbal", "non_verbal"], "Write what you would say, and what you would do.", 3),
        (["verbal"], "Write what you would say.", 2),
        (["non_verbal"], "Write what you would do.", 3),
        ([], "Answer the questions about it.", 0),
    ],
)
def test_default_instructions_ask_only_for_the_responses_that_the_batch_collects(lab, kept, task, notes):
    scale = {"name": "sure", "type": "scale", "label": "Sure?", "min": 1, "max": 5}
    questions = [*({"name": name, "type": "text", "label": name} for name in kept), scale]
    batch = lab.draft_batch("response", questions=questions)["id"]
    opening, *rest = instructions(batch).split("\n\n")
    assert opening.endswith(task) and len(rest) == notes
    lab.api.call("PATCH", f"batches/{batch}/", {"questions": None})
    assert "Write what you would say, and what you would do." in instructions(batch)
