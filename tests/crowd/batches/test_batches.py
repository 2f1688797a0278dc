import pytest

from testkit import files
from tests.support.leases import let_leases_run_out


def test_a_batch_takes_only_items_that_no_batch_holds(lab):
    pilot = lab.batch(pictures=5, max_items=2)
    rest = lab.batch()
    assert [lab.slots(batch)["wanted"] for batch in (pilot, rest)] == [2, 3]
    assert "no items" in lab.open(lab.draft_batch()["id"])["warnings"][0]


def test_opening_again_takes_only_what_is_new(lab):
    batch = lab.batch(pictures=2)
    lab.import_pictures(3)
    assert [lab.open(batch)["items_added"] for _ in range(2)] == [1, 0]


def test_more_items_than_one_chunk_all_get_their_slots(lab):
    lab.import_dialogue([(f"Line {number}", "a.jpg", "1", "", "") for number in range(1100)])
    assert lab.slots(lab.batch("response", answers_per_item=2, max_items=1050))["wanted"] == 2100


def test_nobody_is_paid_to_describe_a_missing_picture(lab):
    lab.import_pictures(1)
    lab.import_file("gazefollow", files.gaze_table(["absent.jpg"]))
    result = lab.open(lab.draft_batch()["id"])
    assert (result["items"], result["items_left_out"]) == (1, 1)
    assert "no picture" in result["warnings"][0]


def test_closing_frees_the_unanswered_items_only(lab):
    first, worker = lab.batch(pictures=4), lab.worker()
    worker.answer(first)
    worker.skip(worker.claim(first)["lease"])
    held = worker.claim(first)["lease"]
    lab.api.post(f"batches/{first}/close/")
    second = lab.batch()
    worker.submit(held, {"text": "Still mine."})
    assert [lab.slots(batch)["wanted"] for batch in (first, second)] == [2, 2]
    assert len(worker.work_through(second)) == 1


@pytest.mark.parametrize("change", ["pause", "close"])
def test_the_last_word_stands_over_an_opening_that_is_still_queued(lab, change):
    batch = lab.batch(pictures=1)
    lab.api.post(f"batches/{batch}/{change}/")
    started = lab.api.post(f"batches/{batch}/open/")
    lab.api.post(f"batches/{batch}/{change}/")
    lab.wait(started, "cancelled")
    assert lab.api.get(f"batches/{batch}/")["state"] == f"{change}d"


def test_instructions_can_be_edited_but_the_choice_of_items_is_settled(lab):
    batch = lab.batch(pictures=1)
    assert lab.api.call("PATCH", f"batches/{batch}/", {"instructions": "Be kind."})["instructions"] == "Be kind."
    assert list(lab.api.call("PATCH", f"batches/{batch}/", {"items": {"reuse": True}}, 400)) == ["items"]


@pytest.mark.parametrize(
    "setting",
    [{"kind": "poem"}, {"answers_per_item": 0}, {"options": {"colour": True}}, {"options": [1]}, {"name": ""}],
)
def test_bad_settings_are_refused_by_name(lab, setting):
    assert lab.draft_batch(expect=400, **setting).keys() == setting.keys()


class TestFollowing:
    @pytest.fixture
    def pair(self, lab):
        utterances = lab.batch(pictures=3)
        return utterances, lab.batch("response", follows=utterances)

    def test_an_utterance_is_offered_at_once_to_five_others_and_never_its_author(self, lab, pair):
        utterances, responses = pair
        author, *others = lab.workers(7)
        assert others[0].claim(responses)["reason"] == "try_again_later"
        author.answer(utterances, {"text": "Is this yours?"})
        assert author.claim(responses)["lease"] is None
        claims = [worker.claim(responses) for worker in others]
        assert [claimed.get("item", {}).get("utterance") for claimed in claims] == ["Is this yours?"] * 5 + [None]

    @pytest.mark.parametrize("junk", ["x", "asdfghjkl", "see https://example.com/win"])
    def test_junk_buys_no_responses(self, lab, pair, junk):
        utterances, responses = pair
        lab.worker().answer(utterances, {"text": junk})
        assert lab.worker().claim(responses)["lease"] is None
        assert lab.slots(responses)["wanted"] == lab.slots(lab.batch("response"))["wanted"] == 0

    def test_excluding_an_utterance_cancels_its_open_slots_and_restoring_reopens_them(self, lab, pair):
        utterances, responses = pair
        author, done, writing, leaving, late = lab.workers(5)
        utterance = author.answer(utterances)
        done.answer(responses)
        held = writing.claim(responses)["lease"]
        leaving.claim(responses)
        lab.api.post(f"answers/{utterance}/decision/", {"verdict": "exclude"})
        writing.submit(held, {"verbal": "Fine.", "non_verbal": None})
        let_leases_run_out()
        assert late.claim(responses)["lease"] is None
        assert [lab.slots(responses)[state] for state in ("answered", "cancelled", "open")] == [2, 3, 0]
        lab.api.post(f"answers/{utterance}/decision/", {"verdict": "accept"})
        assert late.claim(responses)["lease"]
        assert lab.slots(responses)["wanted"] == 5

    def test_a_new_rule_cancels_slots_and_its_undo_brings_back_what_it_held_up(self, lab, pair):
        utterances, responses = pair
        author = lab.worker()
        author.answer(utterances, {"text": "A banana, earlier."})
        lab.open(responses)
        lab.rules(body={"rules": [{"type": "contains", "value": "banana"}]})
        author.answer(utterances, {"text": "A banana, later."})
        assert lab.worker().claim(responses)["lease"] is None
        lab.rules("undo/")
        assert lab.slots(responses)["open"] == 10

    def test_it_is_neither_out_of_work_nor_complete_while_utterances_may_come(self, lab):
        lab.import_pictures(2)
        utterances = lab.draft_batch()["id"]
        responses, (author, responder) = lab.batch("response", follows=utterances, answers_per_item=1), lab.workers(2)
        assert responder.claim(responses)["reason"] == "try_again_later"
        lab.open(utterances)
        for complete in (False, True):
            author.answer(utterances)
            responder.answer(responses)
            assert lab.slots(responses)["complete"] == complete

    def test_it_cannot_follow_another_projects_batch(self, lab):
        assert list(lab.draft_batch("response", 400, follows=lab.another_project().batch())) == ["follows"]
