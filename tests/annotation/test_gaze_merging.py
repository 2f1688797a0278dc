"""From workers' marks, through review, to utterances and releases."""

import pytest
from django.core.exceptions import ValidationError
from django.db import connection
from django.template.loader import render_to_string
from django.test.utils import CaptureQueriesContext

from crowd.filters.rules import Matcher
from crowd.kinds import KINDS, RuleAgainst
from crowd.models import Answer, Item, Worker, WorkerState
from crowd.privacy.withdrawal import withdraw
from crowd.review.flags import keep_item, remove_item
from crowd.work.screening import screen_new_answers, update_derived_items
from crowd.workers.blocking import block_worker
from frontend.console.imports import item_thumbnails
from jobs.models import Job
from projects.models import Staff
from tests.annotation.gaze_marks import ANN, ANN_BETWEEN, ANN_ELSEWHERE, ANN_NEARBY, BOB, Marking
from tests.support.races import at_once


@pytest.mark.parametrize(
    "point",
    [None, [0.5], [0.5, 0.5, 0.5], [1.01, 0], [-0.01, 0], [320, 240], ["0.5", "0.5"], [True, 0], {"x": 0}, "ab"],
)
def test_a_point_must_be_two_fractions(point):
    for field in ("eye", "gaze"):
        with pytest.raises(ValidationError) as refusal:
            KINDS["gaze"].clean({**ANN, field: point})
        assert list(refusal.value.message_dict) == [field]


def test_merged_marks_reach_a_release(lab):
    marking = Marking(lab, ANN, BOB, ANN_NEARBY)
    writer = lab.worker()
    item = writer.claim(marking.utterances)["item"]
    assert {"eye": item["eye"], "gaze": item["gaze"]} == ANN_BETWEEN
    assert marking.held() == [BOB]
    assert Answer.objects.get(hold__gt="").hold == "Disagreement: the workers marked different people"
    writer.answer(marking.utterances)
    lab.worker().answer(marking.responses)
    (row,) = lab.rows(lab.release())
    assert {name: row[name] for name in ("image", "eye", "gaze")} == {"image": "own/0.png", **ANN_BETWEEN}
    behind = next(KINDS["response"].release_rows(marking.project, RuleAgainst(Matcher([])))).context.worker_ids
    assert behind == (writer.id, marking.marks[0].worker_id, marking.marks[2].worker_id)


def test_a_later_batch_takes_the_results_and_a_marker_may_write_for_them(lab):
    lab.import_photos(2)
    worker = lab.worker()
    worker.work_through(lab.batch("gaze", answers_per_item=1))
    assert len(worker.work_through(lab.batch("utterance"))) == 2


def test_a_target_outside_the_picture(lab):
    marking = Marking(lab, *[{"eye": [0, 1], "gaze": None, "outside": True}] * 2)
    marking.converse()
    assert marking.rows() == [{"eye": [0, 1], "gaze": None}]


def test_nothing_is_merged_or_held_while_a_mark_is_to_come_and_workers_see_no_marks(lab):
    marking = Marking(lab, ANN, BOB, answers_per_item=3)
    assert (marking.speakers(), marking.held()) == ([], [])
    last = lab.worker()
    assert last.claim(marking.gaze)["item"].keys() == {"id", "has_media", "image", "width", "height", "media_url"}
    assert [last.claim(batch)["reason"] for batch in (marking.utterances, marking.responses)] == ["try_again_later"] * 2
    last.answer(marking.gaze, BOB)
    assert (marking.speakers(), marking.held()) == ([BOB], [ANN])


@pytest.mark.parametrize("looks, speakers, held", [([ANN, ANN], [ANN], []), ([ANN], [], [ANN])])
def test_closing_the_batch_merges_what_there_is(lab, looks, speakers, held):
    marking = Marking(lab, *looks, answers_per_item=3)
    assert marking.speakers() == []
    lab.api.post(f"batches/{marking.gaze}/close/")
    assert (marking.speakers(), marking.held()) == (speakers, held)


def test_a_reviewer_settles_a_disagreement_and_can_undo_it(lab):
    marking = Marking(lab, ANN, ANN_ELSEWHERE)
    assert (marking.speakers(), marking.held()) == ([], [ANN, ANN_ELSEWHERE])
    review = marking.decide(1, "accept")
    assert (marking.speakers(), marking.held()) == ([ANN_ELSEWHERE], [ANN])
    marking.undo(review)
    assert (marking.speakers(), marking.held()) == ([], [ANN, ANN_ELSEWHERE])
    assert lab.slots(marking.utterances)["wanted"] == 0
    marking.decide(0, "accept")
    assert marking.speakers() == [ANN]
    assert (lab.slots(marking.utterances)["wanted"], Item.objects.filter(kind="utterance").count()) == (1, 1)


def test_accepted_marks_on_two_people_give_two_speakers(lab):
    marking = Marking(lab, ANN, BOB)
    marking.decide(0, "accept")
    marking.decide(1, "accept")
    assert marking.speakers() == [ANN, BOB] and lab.slots(marking.utterances)["wanted"] == 2


def test_a_replacement_settles_a_disagreement(lab):
    marking = Marking(lab, ANN, BOB)
    assert marking.held() == [ANN, BOB]
    marking.decide(1, "reject", replace=True)
    assert (marking.speakers(), marking.held()) == ([], [ANN])
    marking.mark(ANN_NEARBY)
    assert (marking.speakers(), marking.held()) == ([ANN_BETWEEN], [])


def test_a_batch_that_holds_answers_merges_once_all_are_reviewed(lab):
    marking = Marking(lab, ANN, ANN_NEARBY, hold_for_review=True)
    marking.decide(0, "accept")
    assert (marking.speakers(), marking.held()) == ([], [ANN_NEARBY])
    marking.decide(1, "accept")
    assert marking.speakers() == [ANN_BETWEEN]


@pytest.mark.parametrize("shown, after", [(False, ANN_BETWEEN), (True, ANN)])
def test_a_point_follows_the_review_only_until_a_worker_has_been_shown_it(lab, shown, after):
    marking = Marking(lab, ANN, ANN, ANN_NEARBY)
    assert marking.speakers() == [ANN]
    if shown:
        lab.worker().claim(marking.utterances)
    marking.decide(0, "exclude")
    assert marking.speakers() == [after]


def test_utterances_and_responses_fall_and_rise_with_their_mark(lab):
    marking = Marking(lab, ANN, ANN_ELSEWHERE)
    marking.decide(0, "accept")
    marking.converse()
    exclusion = marking.decide(0, "exclude")
    assert (marking.rows(), lab.items("response")) == (["mark_unusable"], [])
    acceptance = marking.decide(1, "accept")
    marking.converse()
    assert marking.rows() == ["mark_unusable", ANN_ELSEWHERE]
    marking.undo(acceptance)
    marking.undo(exclusion)
    assert (marking.rows(), marking.speakers(), len(lab.items("response"))) == ([ANN, "mark_unusable"], [ANN], 1)


def test_a_line_submitted_after_its_mark_fell_is_not_passed_on(lab):
    marking, writer = Marking(lab, ANN), lab.worker()
    writer.claim(marking.utterances)
    marking.decide(0, "reject")
    writer.answer(marking.utterances)
    assert lab.worker().claim(marking.responses)["lease"] is None


def test_a_withdrawal_takes_out_every_point_that_the_worker_had_a_part_in(lab):
    marking = Marking(lab, ANN, ANN, ANN_NEARBY)
    marking.converse()
    for number, left in [(0, [ANN_BETWEEN]), (2, [])]:
        Worker.objects.filter(pk=marking.marks[number].worker_id).update(state=WorkerState.WITHDRAWN)
        assert set(marking.rows()) == {"mark_withdrawn"}
        withdraw(None, marking.marks[number].worker_id)
        assert marking.speakers() == left
        if left:
            marking.converse()
    # By now every mark has been a speaker's source.
    marking.decide(1, "accept")
    marking.converse()
    assert marking.rows() == ["mark_withdrawn", "mark_withdrawn", ANN]


def test_a_speaker_whom_an_admin_removed_does_not_come_back(lab):
    marking = Marking(lab, ANN, ANN, ANN)
    marking.speakers()
    speaker = Item.objects.get(kind="utterance")
    remove_item(Staff.objects.get(), speaker)
    marking.decide(0, "exclude")
    assert marking.speakers() == []
    keep_item(Staff.objects.get(), speaker)
    assert marking.speakers() == [ANN]


def test_a_point_outlasts_a_blocked_worker_while_the_others_confirm_it(lab):
    marking = Marking(lab, ANN, ANN, ANN_NEARBY)
    marking.converse()
    for mark, rows in zip(marking.marks, ([ANN], ["mark_unusable"]), strict=False):
        block_worker(Staff.objects.get(), mark.worker, exclude_answers=True)
        for job in Job.objects.filter(finished_at=None):
            lab.wait({"job": job.pk})
        assert marking.rows() == rows


def test_removing_the_photograph_takes_its_speaker_and_ends_its_disputes(lab):
    marking = Marking(lab, ANN, ANN, BOB)
    marking.converse()
    for settle, rows, held in [(remove_item, ["mark_unusable"], []), (keep_item, [ANN], [BOB])]:
        settle(Staff.objects.get(), marking.marks[0].item)
        assert (marking.rows(), marking.held()) == (rows, held)


def test_simultaneous_screenings_make_one_speaker(lab, transactional_db):
    marking = Marking(lab, ANN, ANN)
    at_once(lambda mark: update_derived_items(lab.project, Answer.objects.filter(pk=mark.pk)), marking.marks * 2)
    assert marking.speakers() == [ANN] and lab.slots(marking.utterances)["wanted"] == 1


def test_a_claim_that_races_a_review_keeps_the_point_that_it_was_given(lab, transactional_db):
    for _ in range(3):
        own = lab.another_project()
        marking, writer = Marking(own, ANN, ANN, ANN_NEARBY), own.worker()
        marking.speakers()
        steps = [lambda m=marking: m.decide(0, "exclude"), lambda m=marking, w=writer: w.claim(m.utterances)]
        claimed = at_once(lambda step: step(), steps)[1]
        item = (claimed if claimed["lease"] else writer.claim(marking.utterances))["item"]
        assert marking.speakers() == [{"eye": item["eye"], "gaze": item["gaze"]}]


def test_merging_costs_no_query_a_photograph(lab):
    def queries(photos):
        own = lab.another_project()
        own.import_photos(photos)
        gaze = own.batch("gaze", answers_per_item=1)
        own.batch("utterance", follows=gaze)
        own.worker().work_through(gaze)
        with CaptureQueriesContext(connection) as captured:
            assert screen_new_answers(own.project) == photos
        return len(captured)

    assert queries(2) == queries(8)


def test_the_thumbnail_draws_an_answer_over_the_others(lab):
    marking = Marking(lab, ANN, ANN, {"eye": [0.9, 0.9], "outside": True})
    marking.speakers()
    (item,) = item_thumbnails([("gaze", marking.marks[0].item_id)]).values()
    for context, own in [({"answer": BOB}, "M0.8 0.3 L0.6 0.6"), ({}, "M0.2 0.3 L0.6 0.6")]:
        others, red = render_to_string(item["template"], {"item": item, **context}).split('<g class="own">')
        assert own in red and others.count('<g class="other">') == 3
        assert (others.count('class="ray"'), others.count('class="dot"')) == (2, 3)


def test_a_thumbnail_for_a_worker_has_no_note_for_staff(lab):
    lab.import_photos(1)
    item = lab.worker().claim(lab.batch("gaze"))["item"]
    (for_staff,) = item_thumbnails([("gaze", item["id"])]).values()
    drawn = [render_to_string(for_staff["template"], {"item": one}) for one in (for_staff, item)]
    assert ["Not marked yet" in one for one in drawn] == [True, False]
