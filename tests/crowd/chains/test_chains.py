from collections import Counter

import pytest

from crowd.integrity import find_violations
from crowd.models import Answer, Batch, Import, Item
from crowd.work.screening import screen_new_answers
from testkit import files
from tests.crowd.imports.test_replacing import apply, preview
from tests.support.races import at_once
from tests.support.reviewer import Reviewer, owed_to

OPENING = "Look at this cup, number 0."


@pytest.fixture(autouse=True)
def stays_consistent(lab):
    yield
    assert find_violations() == []


def import_utterances(lab, count=1):
    lab.import_dialogue([(f"Look at this cup, number {n}.", f"p/{n}.png", str(n), "", "") for n in range(count)])


def say(lab, worker, batch, verbal, non_verbal=None):
    answer = worker.answer(batch, {"verbal": verbal, "non_verbal": non_verbal})
    screen_new_answers(lab.project)
    return answer


def continued(batch):
    """Return the responses whose next turn the batch has, and is to offer."""
    later = Batch.objects.get(pk=batch).items.filter(depth__gt=0, withdrawn=False)
    return sorted(later.values_list("source", flat=True))


def work_until_done(lab, workers, batch):
    while sum(len(worker.work_through(batch)) for worker in workers):
        screen_new_answers(lab.project)


def opening(lab, batch):
    return lab.api.get(f"batches/{batch}/open/")


def test_a_batch_continues_its_own_answers_and_the_sides_take_turns(lab):
    import_utterances(lab)
    batch, workers = lab.batch("response", answers_per_item=1, max_turns=4), lab.workers(4)
    assert "history" not in workers[0].claim(batch)["item"]
    say(lab, workers[0], batch, "It is mine.", "Nod")
    assert workers[0].claim(batch)["lease"] is None and not lab.slots(batch)["complete"]
    third = workers[1].claim(batch)["item"]
    assert (third["history"], third["utterance"], third["side"]) == ([OPENING], "It is mine.", "speaker")
    # A claim screens what is new, so nobody waits for the scheduler.
    workers[1].answer(batch, {"verbal": "May I use it?", "non_verbal": "x"})
    assert not lab.slots(batch)["complete"] and workers[0].claim(batch)["lease"] is None
    fourth = workers[2].claim(batch)["item"]
    assert (fourth["history"], fourth["side"]) == ([OPENING, "It is mine."], "listener")
    assert fourth["history_actions"] == ["", "Nod", ""]
    say(lab, workers[2], batch, "Of course.")
    assert workers[3].claim(batch)["reason"] == "no_work" and lab.slots(batch)["complete"]
    assert "which of them you speak for" in lab.api.get(f"batches/{batch}/")["instructions"]


def test_a_worker_gets_no_dialogue_that_they_opened_unless_the_batch_allows_it(lab):
    lines, (author, other) = lab.batch(pictures=1), lab.workers(2)
    batch = lab.batch("response", follows=lines, answers_per_item=1, max_turns=3)
    author.answer(lines)
    say(lab, other, batch, "Yes.")
    assert (author.claim(batch)["lease"], other.claim(batch)["lease"], lab.slots(batch)["open"]) == (None, None, 1)
    lab.api.call("PATCH", f"batches/{batch}/", {"allow_own_turns": True})
    item = author.claim(batch)["item"]
    assert (item["side"], item["has_media"], item["image"]) == ("speaker", True, "p/0.png")


def test_silence_ends_a_dialogue_and_a_correction_shows_in_later_histories(lab):
    import_utterances(lab)
    batch, workers = lab.batch("response", answers_per_item=2, max_turns=4), lab.workers(4)
    silent, spoken = say(lab, workers[0], batch, None, "Shrug"), say(lab, workers[1], batch, "It is mien.")
    assert continued(batch) == [spoken]
    say(lab, workers[0], batch, "Is it?")
    lab.api.post(f"answers/{spoken}/correction/", {"answer": {"verbal": "It is mine."}})
    workers[2].skip(workers[2].claim(batch)["lease"])
    assert workers[2].claim(batch)["item"]["history"] == [OPENING, "It is mine."]
    lab.api.post(f"answers/{spoken}/correction/", {"answer": {"verbal": None}})
    lab.api.post(f"answers/{silent}/correction/", {"answer": {"verbal": "Hm."}})
    assert continued(batch) == [silent]


@pytest.mark.parametrize("created", ["before", "between", "after closing"])
def test_a_follower_gets_every_answer_whenever_it_is_created(lab, created):
    import_utterances(lab)
    first, workers, answers = lab.batch("response", answers_per_item=2), lab.workers(3), []
    for moment, worker in zip(["before", "between"], workers, strict=False):
        if created == moment:
            follower = lab.batch("response", follows=first, answers_per_item=1)
        answers.append(say(lab, worker, first, f"Said {moment}."))
    if created == "after closing":
        assert not Item.objects.filter(depth__gt=0).exists()
        lab.api.post(f"batches/{first}/close/")
        follower = lab.batch("response", follows=first, answers_per_item=1)
    assert continued(follower) == answers and len(workers[2].work_through(follower)) == 2
    screen_new_answers(lab.project)
    assert lab.slots(follower)["complete"] and Item.objects.filter(depth__gt=0).count() == 2


def test_a_follower_begins_where_its_source_stops_and_takes_what_a_closed_one_left(lab):
    import_utterances(lab)
    first, workers = lab.batch("response", answers_per_item=2, max_turns=3, max_branches=1), lab.workers(4)
    work_until_done(lab, workers, first)
    last_turns = sorted(Answer.objects.filter(item__depth=1).values_list("pk", flat=True))
    follower = lab.batch("response", follows=first)
    assert continued(follower) == last_turns and continued(lab.batch("response", follows=first)) == []
    lab.api.post(f"batches/{follower}/close/")
    assert lab.api.get(f"batches/{lab.batch('response')}/")["items"] == 0
    assert continued(lab.batch("response", follows=first)) == last_turns and continued(follower) == []


def test_the_conditions_of_an_experiment_continue_the_same_responses(lab):
    lab.import_dialogue(files.dialogue(4, responses=3))
    shared = {"follows_imported": True, "max_branches": 2, "experiment": "Tone"}
    drafts = [lab.draft_batch("response", condition=name, items={"sample": 5}, **shared)["id"] for name in "ab"]
    for draft in drafts:
        lab.open(draft)
    assert len(continued(drafts[0])) == 5 and continued(drafts[0]) == continued(drafts[1])


@pytest.mark.parametrize(("cap", "answers"), [(None, 2 + 4 + 8), (1, 2 + 2 + 2)])
def test_the_cost_shown_before_opening_is_what_is_then_paid(lab, cap, answers):
    import_utterances(lab, 3)
    settings = {"answers_per_item": 2, "max_turns": 4, "max_branches": cap, "max_items": 2, "rate": 5}
    batch, workers = lab.draft_batch("response", **settings)["id"], lab.workers(4)
    follower = lab.draft_batch("response", follows=batch, answers_per_item=1, max_branches=cap, allow_own_turns=True)
    shown, upstream = opening(lab, batch), opening(lab, follower["id"])["upstream_answers"]
    assert (shown["items"], shown["answers"], shown["cost"]) == (2, 2 * answers, 10 * answers)
    lab.open(batch)
    lab.open(follower["id"])
    say(lab, workers[0], batch, "Yes.")
    lab.api.post(f"batches/{batch}/pause/")
    assert opening(lab, batch)["answers"] == 2 * answers - 1
    lab.open(batch)
    work_until_done(lab, workers, batch)
    assert sum(map(owed_to, workers)) == shown["cost"] and lab.slots(batch)["complete"]
    assert lab.slots(follower["id"])["wanted"] == upstream > 0


def test_a_continued_turn_leaves_its_place_only_while_nobody_has_worked_on_it(lab):
    import_utterances(lab)
    first, workers, reviewer = lab.batch("response", answers_per_item=3), lab.workers(4), Reviewer(lab)
    batch = lab.batch("response", follows=first, max_branches=1, answers_per_item=2)
    one, two, _three = (say(lab, worker, first, f"Line {worker.id}.") for worker in workers[:3])
    review = reviewer.decide("exclude", [one])
    assert continued(batch) == [two]
    reviewer.undo(review)
    assert continued(batch) == [two] and lab.slots(batch)["wanted"] == 2
    say(lab, workers[3], batch, "And then?")
    review = reviewer.decide("exclude", [two])
    assert continued(batch) == [] and lab.slots(batch)["open"] == 0
    reviewer.undo(review)
    assert continued(batch) == [two] and (lab.slots(batch)["answered"], lab.slots(batch)["open"]) == (1, 1)


def test_the_cap_holds_when_answers_screening_verdicts_and_an_opening_race(lab, transactional_db):
    import_utterances(lab, 3)
    first, workers = lab.batch("response", answers_per_item=4), lab.workers(4)
    follower = lab.draft_batch("response", follows=first, max_branches=2, answers_per_item=1)["id"]
    dropped = [say(lab, workers[0], first, f"Line {n}.") for n in range(3)]

    def work(worker):
        while worker.claim(first)["lease"]:
            say(lab, worker, first, "Yes.")

    steps = [lambda worker=worker: work(worker) for worker in workers[1:]]
    at_once(lambda step: step(), [*steps, lambda: lab.open(follower), lambda: Reviewer(lab).decide("exclude", dropped)])
    for worker in workers:
        worker.work_through(first)
    screen_new_answers(lab.project)
    parents = Answer.objects.filter(pk__in=continued(follower)).values_list("item", flat=True)
    assert sorted(Counter(parents).values()) == [2, 2, 2] and not set(dropped) & set(continued(follower))


def test_imported_responses_are_continued_and_their_import_can_be_undone(lab):
    lab.import_dialogue(files.dialogue(2, responses=3))
    draft = lab.draft_batch("response", follows_imported=True, max_branches=2, answers_per_item=1, rate=3)["id"]
    assert opening(lab, draft)["cost"] == 12 and lab.open(draft)["items"] == 4
    worker = lab.worker()
    item = worker.claim(draft)["item"]
    assert item["history"][0].startswith("Look at this") and item["history_actions"][1].startswith("Pick up")
    say(lab, worker, draft, "Thanks.")
    undo = f"imports/{Import.objects.get(project=lab.project).pk}/undo/"
    assert lab.wait(lab.api.post(undo))["result"]["paid_answers_left_out"] == 1
    assert (lab.slots(draft)["open"], continued(draft), owed_to(worker)) == (0, [], 3)


@pytest.mark.parametrize(
    ("kind", "given", "name"),
    [
        ("utterance", {"max_turns": 3}, "max_turns"),
        ("response", {"max_turns": 21}, "max_turns"),
        ("response", {"follows_imported": True, "max_turns": 2}, "max_turns"),
        ("response", {"max_turns": 12}, "max_branches"),
        ("response", {"max_branches": 0}, "max_branches"),
    ],
)
def test_settings_that_cannot_work_are_refused_by_name(lab, kind, given, name):
    assert list(lab.draft_batch(kind, 400, **given)) == [name] and not Batch.objects.filter(project=lab.project)


def test_batches_cannot_follow_in_a_circle_and_a_copy_keeps_the_chain(lab):
    first = lab.draft_batch("response")["id"]
    second = lab.draft_batch("response", follows=first, max_turns=5, max_branches=1)["id"]
    for followed in (first, second):
        assert "follows" in lab.api.call("PATCH", f"batches/{first}/", {"follows": followed}, 400)
    assert "follows_imported" in lab.api.call("PATCH", f"batches/{second}/", {"follows_imported": True}, 400)
    copy = lab.api.post(f"batches/{second}/copy/")
    assert (copy["follows"], copy["max_turns"], copy["max_branches"]) == (first, 5, 1)


@pytest.mark.parametrize("format", ["vfd", "table"])
def test_a_turn_written_on_a_corrected_import_is_collected_again(lab, format):
    def table(verbal):
        if format == "vfd":
            return files.vfd_table([("Whose is it?", "a.jpg", "1", verbal, "Nod")])
        return f"id,image,utterance,verbal,non_verbal\n1,a.jpg,Whose is it?,{verbal},Nod\n".encode()

    lab.import_file(format, table("It is nine."))
    batch = lab.batch("response", follows_imported=True, answers_per_item=1, max_turns=4)
    for worker in lab.workers(2):
        say(lab, worker, batch, "Nine what?")
    import_id, _counts, shown = preview(lab, format, table("It is mine."))
    assert shown["paid_answers"] == 2
    apply(lab, import_id, collect_again=True)
    assert lab.worker().claim(batch)["item"]["utterance"] == "It is mine." and lab.slots(batch)["open"] == 0


def test_raising_the_answers_per_item_shows_the_later_turns_that_it_leads_to(lab):
    import_utterances(lab)
    batch, workers = lab.batch("response", answers_per_item=1, max_turns=3), lab.workers(3)
    work_until_done(lab, workers, batch)
    shown = lab.api.get(f"batches/{batch}/raise/?answers_per_item=2")
    lab.api.call("PATCH", f"batches/{batch}/", {"answers_per_item": 2})
    work_until_done(lab, workers, batch)
    assert (shown["answers"], shown["later_answers"], lab.slots(batch)["answered"]) == (2, 2, 6)
