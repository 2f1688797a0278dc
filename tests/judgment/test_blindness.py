"""Nothing that a judge gets tells a candidate's source, and nobody judges what they wrote or already know."""

import json
from collections import Counter

from django.db import transaction
from scipy.stats import chisquare, spearmanr

from crowd.batches.progress import progress_of
from crowd.dashboard.finish_estimate import remaining_answers_of, worker_shortage_of
from crowd.models import Batch
from crowd.work.screening import screen_new_answers
from judgment.items import Candidate, NewItem, add_items
from judgment.kind import workers_order
from judgment.models import JudgedItem
from judgment.records import usable_judgments
from projects.actions import lock_project
from tests.support.judging import (
    RATING,
    import_responses,
    judge_all,
    judging,
    release_to_test,
    selection_run,
    texts_judged,
)
from tests.support.leases import let_leases_run_out
from tests.support.races import at_once
from tests.support.reviewer import Reviewer

# The orders are secret, so they cannot be seeded. A fair one fails a test this seldom.
BY_CHANCE = 1e-9


def truths(lab, release):
    return {row["utterance"]: row["response"] for row in lab.rows(release)}


def written_dialogues(lab, pictures, **settings):
    """Have one worker open a dialogue on each picture. Return that worker, and the batch that asks for responses."""
    opening, opener = lab.batch(pictures=pictures), lab.worker()
    opener.work_through(opening)
    return opener, lab.batch("response", answers_per_item=1, **settings)


def test_no_place_and_no_id_favours_the_true_response_or_a_system(lab):
    lab.import_dialogue([(f"Line {n}?", f"{n}.jpg", "1", f"Reply {n}", "x") for n in range(300)])
    release = release_to_test(lab)
    selecting = JudgedItem.objects.filter(batch=judging(lab, "select", release=release)).order_by("pk")
    assert chisquare(list(Counter(row.right for row in selecting).values())).pvalue > BY_CHANCE
    assert len({row.right for row in selecting}) == 10
    for rows, workers in ((selecting, [1]), (selecting[:1], range(500))):
        places = Counter(workers_order(row, worker).index(row.right) for row in rows for worker in workers)
        assert chisquare([places[place] for place in range(10)]).pvalue > BY_CHANCE
    assert spearmanr(range(300), [row.context["row"] for row in selecting]).pvalue > BY_CHANCE

    run = selection_run(lab, release, lambda n: 1)
    comparing = JudgedItem.objects.filter(batch=judging(lab, "compare", runs=[run]))
    first = Counter(row.candidates[workers_order(row, 1)[0]]["system"] for row in comparing)
    assert chisquare([first["human"], first[f"run:{run}"]]).pvalue > BY_CHANCE
    rating = JudgedItem.objects.filter(batch=judging(lab, "rate", runs=[run], human=True))
    for order in ("pk", "item__slots__position"):
        is_human = [row.candidates[0]["system"] == "human" for row in rating.order_by(order)]
        assert spearmanr(range(600), is_human).pvalue > BY_CHANCE
        assert spearmanr(is_human[1:], is_human[:-1]).pvalue > BY_CHANCE


def test_all_that_is_sent_about_a_persons_response_and_a_models_differs_only_in_the_text(lab, client):
    import_responses(lab, 3)
    release = release_to_test(lab)
    batch, judge = judging(lab, "rate", runs=[selection_run(lab, release, lambda n: 1)], human=True), lab.worker()
    page, sent = client.get(f"{judge.link}batches/{batch}/").text, {}
    for _ in range(6):
        claim = judge.claim(batch)
        lease, item = claim.pop("lease"), claim["item"]
        assert item.pop("media_url") == f"/api/v1/leases/{lease}/media/"
        media = judge.api.request("GET", f"leases/{lease}/media/")
        replies = [judge.submit(lease, bad, 400) for bad in ({}, RATING | {"choice": 0})]
        replies.append(judge.api.post(f"leases/{lease}/check/", {"answer": RATING}))
        replies.append(judge.submit(lease, RATING) | {"id": 0})
        del item["id"], item["candidates"], claim["expires_at"], claim["seconds_left"], claim["answered"]
        headers = {name: value for name, value in media.headers.items() if name not in ("Date", "X-Request-ID")}
        sent.setdefault(item["utterance"], []).append(json.dumps([claim, replies, headers, media.content.hex()]))
    assert len(sent) == 3 and all(first == second for first, second in sent.values())
    assert not any(word in json.dumps(sent) for word in ("human", "run:", "p/0.png"))
    assert not any(word in page for word in ("run:", *truths(lab, release).values()))


def test_each_worker_has_an_order_of_their_own_which_is_mapped_back(lab, client):
    import_responses(lab, 11)
    release = release_to_test(lab)
    batch = judging(lab, "select", {"answers_per_item": 3, "max_items": 1}, release=release)
    true, orders = truths(lab, release), set()
    for judge in lab.workers(3):
        claim = judge.claim(batch)
        let_leases_run_out()
        assert judge.claim(batch)["item"] == claim["item"]
        orders.add(tuple(claim["item"]["candidates"]))
        for bad in (10, -1, "tie", True, 1.0, "0", None, [0]):
            assert list(judge.submit(claim["lease"], {"choice": bad}, 400)) == ["choice"]
        place = claim["item"]["candidates"].index(true[claim["item"]["utterance"]])
        answer = judge.submit(claim["lease"], {"choice": place})["id"]
        assert judge.submit(claim["lease"], {"choice": place})["duplicate"]
        judge.submit(claim["lease"], {"choice": (place + 1) % 10}, 409)
    assert len(orders) > 1
    judgments = list(usable_judgments(Batch.objects.get(pk=batch)))
    assert [(one.choice == one.right, one.systems[one.choice]) for one in judgments] == [(True, "human")] * 3

    Reviewer(lab).decide("accept", [answer], feedback="Thanks")
    assert judge.api.get("me/feedback/")["results"][0]["answer"] == {"choice": place}
    assert f"/record/pictures/{answer}/" in client.get(f"{judge.link}record/").text


def test_the_picture_and_the_gaze_are_withheld_by_the_server(lab):
    import_responses(lab, 3)
    release, seen = release_to_test(lab), []
    for options in ({}, {"show_gaze_line": False}, {"show_picture": False}):
        judge = lab.worker()
        claim = judge.claim(judging(lab, "select", {"options": options}, release=release))
        status = judge.api.request("GET", f"leases/{claim['lease']}/media/").status_code
        seen.append((status, *(bool(claim["item"][name]) for name in ("media_url", "width", "eye", "gaze"))))
    assert seen == [(200, True, True, True, True), (200, True, True, True, False), (404, False, False, False, False)]


def test_ids_do_not_tell_a_gold_item_that_was_added_later(lab):
    import_responses(lab, 3)
    batch = Batch.objects.get(pk=judging(lab, "rate", answers={}))
    gold = NewItem("gold", [Candidate("Fine.", "gold")], {"judged": "response", "utterance": "Well?"}, is_gold=True)
    with transaction.atomic():
        lock_project(lab.project)
        gold_id = add_items(batch, [gold])["gold"].pk
    judge = lab.worker()
    items = [claim["item"] for claim in judge_all(judge, batch.pk)]
    items.append(batch.task_kind.present_to(judge.id, gold_id, batch.options) | {"media_url": None})
    assert len({frozenset(item) for item in items}) == 1
    assert len({item["id"] for item in items} - set(batch.judged_items.values_list("pk", flat=True))) == 4


def test_nobody_judges_a_dialogue_that_they_wrote_part_of(lab):
    opener, writing = written_dialogues(lab, 1, max_turns=4)
    second, third, fourth, other = lab.workers(4)
    second.answer(writing)
    third.answer(writing)
    batches = [judging(lab, "rate", answers={"kind": kind}) for kind in ("utterance", "response")]
    # This turn is written after the earlier ones have become items.
    fourth.answer(writing)
    for batch in batches:
        for writer in (opener, second, third, fourth):
            assert writer.claim(batch)["reason"] == "no_work"
            assert writer.api.get(f"batches/{batch}/progress/")["left"] == 0
    assert [len(judge_all(other, batch)) for batch in batches] == [1, 2]


def test_two_who_answered_one_utterance_judge_each_other(lab):
    import_responses(lab, 1)
    writing, writers = lab.batch("response", answers_per_item=2), lab.workers(2)
    for writer, text in zip(writers, ("It is mine.", "Not mine."), strict=True):
        writer.answer(writing, {"verbal": text, "non_verbal": "Nod"})
    batch = judging(lab, "rate", answers={"batch": writing})
    assert [texts_judged(writer, batch) for writer in writers] == [["Not mine."], ["It is mine."]]


def test_a_batch_that_only_its_writers_could_judge_asks_for_more_workers(lab):
    opener, writing = written_dialogues(lab, 1)
    writer = lab.worker()
    writer.answer(writing)
    batch = judging(lab, "rate", {"whitelist": lab.whitelist(opener, writer)}, answers={})
    assert lab.worker().claim(batch, 403)["reason"] == "not_admitted"
    stored = Batch.objects.get(pk=batch)
    progress = progress_of(stored)
    assert worker_shortage_of(stored, progress, remaining_answers_of(stored, progress))


def test_nobody_picks_among_candidates_that_hold_their_own_text(lab):
    _, writing = written_dialogues(lab, 30)
    lender, twin = lab.workers(2)
    for writer in (lender, twin):
        writer.answer(writing, {"verbal": "We both said this.", "non_verbal": "Nod"})
    lab.worker().work_through(writing)
    release = release_to_test(lab)
    rows = lab.rows(release)
    free = [row["utterance"] for row in rows if "We both said this." not in (row["response"], *row["negatives"])]
    assert 0 < len(free) < 28
    batch = judging(lab, "select", {"answers_per_item": 2}, release=release)
    for writer in (lender, twin):
        assert sorted(claim["item"]["utterance"] for claim in judge_all(writer, batch)) == sorted(free)

    def choose(number):
        return ([*rows[number]["negatives"], "We both said this."].index("We both said this.") + 1) % 10

    rating = judging(lab, "rate", runs=[selection_run(lab, release, choose)])
    assert len(texts_judged(lender, rating)) == len(free)


def test_whoever_has_seen_a_true_response_is_not_asked_to_select_it(lab):
    import_responses(lab, 11)
    release, judge = release_to_test(lab), lab.worker()
    selecting = judging(lab, "select", release=release)
    skipped = judge.claim(selecting)
    judge.skip(skipped["lease"])
    drafted = judge.claim(selecting)
    judge.api.post(f"leases/{drafted['lease']}/draft/", {"draft": {"choice": 1}})
    let_leases_run_out()
    lab.worker().claim(selecting)
    seen = [claim["item"]["utterance"] for claim in (skipped, drafted)]
    for utterance in seen:
        assert len(judge_all(judge, judging(lab, "rate", answers={"text": truths(lab, release)[utterance]}))) == 1
    judge.api.post(f"leases/{skipped['lease']}/unskip/", expect=409)
    asked = [claim["item"]["utterance"] for claim in judge_all(judge, selecting)]
    assert len(asked) == 8 and not set(asked) & set(seen)
    again = judging(lab, "select", {"options": {"show_picture": False}}, release=release)
    assert len(judge_all(judge, again)) == 1


def test_a_later_turn_comes_after_the_one_that_it_gives_away(lab):
    _, writing = written_dialogues(lab, 6, max_turns=3)
    for writer in lab.workers(2):
        writer.work_through(writing)
    screen_new_answers(lab.project)
    release = release_to_test(lab)
    batch, judge, leaver = judging(lab, "select", {"answers_per_item": 2}, release=release), *lab.workers(2)
    assert len(judge_all(judge, batch)) == 12

    # The first turn that they leave goes to the tail of the queue, behind the turn that shows its true response.
    left = leaver.claim(batch)
    leaver.skip(left["lease"])
    assert len(judge_all(leaver, batch)) == 11
    leaver.api.post(f"leases/{left['lease']}/unskip/", expect=409)


def test_judges_who_screen_a_live_batch_at_once_fill_each_slot_once(lab, transactional_db):
    _, writing = written_dialogues(lab, 6)
    batch = judging(lab, "rate", {"answers_per_item": 2, "max_items": 5}, answers={"live": True})
    lab.worker().work_through(writing)
    at_once(lambda judge: judge_all(judge, batch), lab.workers(4))
    for judge in lab.workers(2):
        judge_all(judge, batch)
    judgments = Counter(one.item for one in usable_judgments(Batch.objects.get(pk=batch)))
    assert list(judgments.values()) == [2] * 5
