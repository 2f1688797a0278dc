"""What a dialogue's rows hold, and how a turn that goes out of use takes the later ones with it."""

import pytest

from crowd.privacy.withdrawal import withdraw
from crowd.work.screening import screen_new_answers
from tests.crowd.chains.test_chains import import_utterances, say, work_until_done
from tests.support.console import signed_in
from tests.support.releases import splits_by_value
from tests.support.reviewer import Reviewer, owed_to

TURNS = ["That one belongs to my sister Odile.", "Is she <b>here</b>?", "She is outside."]


class Dialogue:
    """Turns 2 to 4 of a dialogue that waits for its fifth, beside the second turn of another."""

    def __init__(self, lab):
        import_utterances(lab, 2)
        self.batch, self.workers = lab.batch("response", answers_per_item=1, max_turns=5, rate=4), lab.workers(3)
        self.bystander = lab.worker().answer(self.batch, {"verbal": None, "non_verbal": "Walk on"})
        self.answers = [
            worker.answer(self.batch, {"verbal": said, "non_verbal": f"Gesture {number}"})
            for number, (worker, said) in enumerate(zip(self.workers, TURNS, strict=True))
        ]
        screen_new_answers(lab.project)


def released(lab, release):
    return sorted(row["id"] for row in lab.rows(release, "non_verbal"))


def by_verdict(lab, dialogue):
    reviewer = Reviewer(lab)
    preview = {"project": lab.project, "verdict": "exclude", "answers": dialogue.answers[:1]}
    assert lab.api.post("reviews/preview/", preview)["taken_along"] == 2
    review = reviewer.decide("exclude", dialogue.answers[:1])
    return lambda: reviewer.undo(review)


def by_rule(lab, dialogue):
    lab.rules(body={"rules": [{"name": "Names", "type": "contains", "value": "Gesture 0"}]})
    return lambda: lab.rules("undo/")


def by_removal(lab, dialogue):
    choice = {"items": [lab.api.get(f"answers/{dialogue.answers[0]}/")["item"]]}
    lab.api.post(f"projects/{lab.project}/items/remove/", choice)
    return lambda: lab.api.post(f"projects/{lab.project}/items/restore/", choice)


@pytest.mark.parametrize("take_out", [by_verdict, by_rule, by_removal])
def test_a_turn_takes_the_later_ones_out_and_brings_them_back(lab, take_out):
    dialogue = Dialogue(lab)
    bring_back = take_out(lab, dialogue)
    assert released(lab, lab.release()) == [dialogue.bystander]
    assert lab.worker().claim(dialogue.batch)["lease"] is None and list(map(owed_to, dialogue.workers)) == [4, 4, 4]
    bring_back()
    assert released(lab, lab.release(name="v2")) == [dialogue.bystander, *dialogue.answers]
    assert lab.worker().claim(dialogue.batch)["item"]["history"][1:] == TURNS[:2]


@pytest.mark.parametrize("how", ["withdrawal", "erasure"])
def test_a_turn_that_goes_for_good_holds_the_release_and_is_in_no_history_of_its_successor(lab, how):
    dialogue = Dialogue(lab)
    release = lab.release()
    if how == "withdrawal":
        withdraw(None, dialogue.workers[0].id)
    else:
        lab.wait(lab.api.post(f"answers/{dialogue.answers[0]}/erase/", {"confirm": True, "field": "verbal"}))
    assert lab.api.get(f"releases/{release}/")["needs_reissue"] and lab.slots(dialogue.batch)["open"] == 0
    successor = lab.api.post(f"releases/{release}/reissue/", {}, 202)
    lab.wait(successor)
    for one in (successor["id"], lab.release(name="later")):
        assert released(lab, one) == [dialogue.bystander] and "Odile" not in str(lab.rows(one, "non_verbal"))
    assert list(map(owed_to, dialogue.workers[1:])) == [4, 4]


def test_review_and_later_releases_show_the_corrected_history(lab):
    dialogue = Dialogue(lab)
    lab.api.post(f"answers/{dialogue.answers[0]}/correction/", {"answer": {"verbal": "It is my sister's."}})
    (row,) = (row for row in lab.rows(lab.release()) if row["id"] == dialogue.answers[2])
    assert row["history"] == ["Look at this cup, number 1.", "It is my sister's."] and row["corrected"]
    assert (row["utterance"], row["response"], row["image"]) == (*TURNS[1:], "p/1.png")
    page = (
        signed_in(lab.admin.name)
        .get(f"/console/projects/{lab.project}/answers/{dialogue.answers[2]}/text/")
        .content.decode()
    )
    assert "It is my sister&#x27;s." in page and "Is she &lt;b&gt;" in page and "The listener responds." in page


def test_dialogues_stay_in_their_pictures_split_and_no_negative_is_true(lab):
    import_utterances(lab, 6)
    batch, workers = lab.batch("response", answers_per_item=2, max_turns=4, max_branches=1), lab.workers(4)
    work_until_done(lab, workers, batch)
    release = lab.release(ratios=[0.4, 0.3, 0.3])
    rows = lab.rows(release)
    assert len(rows) == 36 and all(len(splits) == 1 for splits in splits_by_value(lab, release).values())
    for row in rows:
        true = {other["response"] for other in rows if other["utterance_id"] == row["utterance_id"]}
        assert len(true) == 2 and row["negatives"] and true.isdisjoint(row["negatives"])


def test_no_negative_of_a_later_turn_is_from_its_own_history(lab):
    dialogue, others = Dialogue(lab), lab.draft_batch("response", items={"reuse": True}, answers_per_item=4)["id"]
    lab.open(others)
    for worker in (leaver := lab.worker(), *lab.workers(3)):
        worker.work_through(others)
    release = lab.release(ratios=[1, 0, 0])
    in_test = lab.release(name="v2", ratios=[0, 0, 1])
    withdraw(None, leaver.id)
    lab.wait(successor := lab.api.post(f"releases/{in_test}/reissue/", {}, 202))
    lab.wait(in_train := lab.api.post(f"releases/{release}/reissue/", {}, 202))
    for one in (successor["id"], in_train["id"]):
        for task in ("verbal", "non_verbal"):
            (last,) = (row for row in lab.rows(one, task) if row["id"] == dialogue.answers[2])
            assert last["negatives"] and not {*TURNS, "Gesture 0", "Gesture 1"} & set(last["negatives"])


def test_dialogues_in_which_nothing_is_done_are_reissued_with_new_negatives(lab):
    import_utterances(lab, 3)
    batch, workers = lab.batch("response", answers_per_item=1, max_turns=3), lab.workers(6)
    answers = [say(lab, worker, batch, f"I say line {number}.") for number, worker in enumerate(workers)]
    release = lab.release(ratios=[0, 0, 1])
    withdraw(None, workers[-1].id)
    lab.wait(successor := lab.api.post(f"releases/{release}/reissue/", {}, 202))
    rows = lab.rows(successor["id"])
    assert sorted(row["id"] for row in rows) == answers[:-1]
    assert [len(row["negatives"]) for row in rows if row["history"]] == [3, 3]
