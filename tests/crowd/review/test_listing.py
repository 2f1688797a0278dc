"""Lists that are paged by counters, or narrowed by the text index, hold just what the plain query finds."""

import itertools
import random

import pytest
from django.core.management import call_command
from django.db.models import Max

from crowd.counters import recount, update_counters
from crowd.integrity import find_violations
from crowd.models import Answer, AnswerBlockCount, Item, LedgerEntry, TextBitmap, TextBlock
from crowd.models.counters import IDS_PER_BLOCK
from crowd.pay import csv_payouts
from crowd.pay.ledger import find_entries, matching_entries
from crowd.privacy.text_erasure import text_scope
from crowd.review import listing, text_bitmaps, text_index, text_lookup
from crowd.review.listing import find_answers
from crowd.review.queue import NO_WORKER, count_waiting
from crowd.review.removal import ITEM_FILTERS, find_items, matching_items
from crowd.review.search import ANSWER_STATUSES, matching_answers
from crowd.review.text_index import update_text_index
from crowd.review.text_lookup import answers_that_may_hold, narrowed_by_text
from crowd.tasks import sweep
from crowd.work.screening import screen_all_projects
from formats.text import normalise
from projects.models import Project
from tests.support.races import at_once

WORDS = ["kettle", "Window", "heavy", "100%", "a_b", "やかん", "お花", "重いですね", "ＴＥＡ", "größer", "мой"]
# Some blocks are neighbours, and some have gaps between them.
BLOCKS = [1, 2, 3, 5, 7, 9, 11, 12]


@pytest.fixture(autouse=True)
def small_limits(monkeypatch):
    monkeypatch.setattr(listing, "_FEW", 4)
    monkeypatch.setattr(text_index, "_FEWEST_INDEXED", 2)
    monkeypatch.setattr(text_bitmaps, "_FEWEST_USES", 2)
    monkeypatch.setattr(text_lookup, "_MAX_CANDIDATE_SHARE", 0.5)


@pytest.fixture
def project(lab):
    return Project.objects.get(pk=lab.project)


def scattered_ids(model):
    """Return ids beyond those in use: the first, the last and a few more of several blocks."""
    first = model.objects.aggregate(last=Max("pk", default=0))["last"] // IDS_PER_BLOCK
    return [(first + block) * IDS_PER_BLOCK + at for block in BLOCKS for at in (0, 1, 77, 4000, IDS_PER_BLOCK - 1)]


def add_answer(like, pk, text, **values):
    own = {"project_id": like.project_id, "kind": like.kind, "item_id": like.item_id, "origin": "imported"}
    return Answer.objects.create(pk=pk, data={"text": text}, **own | values)


@pytest.fixture
def answers(lab):
    """Store screened answers of random words in scattered blocks, with counters and index up to date."""
    batch, rng = lab.batch(pictures=1), random.Random(0)
    first = Answer.objects.get(pk=lab.worker().answer(batch))
    added = [
        add_answer(first, pk, " ".join(rng.sample(WORDS, 3)) + f" no{pk}.", batch_id=rng.choice([None, batch]))
        for pk in scattered_ids(Answer)
    ]
    sweep()
    update_text_index()
    return added


def assert_pages_alike(found, expected):
    assert len(found) == len(expected)
    assert list(found) == expected
    for size in (3, 17):
        assert [pk for start in range(0, len(expected) + size, size) for pk in found[start : start + size]] == expected


def assert_finds_the_same(project, **search):
    found, expected = find_answers(project, search), matching_answers(project, **search).order_by("-id")
    ids = list(expected.values_list("pk", flat=True))
    assert_pages_alike(found.ids, ids)
    assert (found.newest, found.id_sum) == (max(ids, default=None), sum(ids)), search
    return ids


def test_every_status_pages_as_its_plain_query_does(lab, reviewer, project, answers):
    ids, batch = [answer.pk for answer in answers], project.batches.get().pk
    reviewer.decide("accept", ids[:30:2])
    update_counters()
    reviewer.decide("exclude", ids[1:20:3])
    Answer.objects.filter(pk__in=ids[7::6]).exclude(batch=None).update(hold="Wait")
    lab.rules(body={"rules": [{"name": "Kettle", "type": "contains", "value": "kettle"}]})
    add_answer(answers[0], ids[-1] + 5, "Another project's", project_id=lab.another_project().project)
    scopes = [{}, {"batch": batch}, {"kind": "utterance", "unreviewed": True}, {"up_to": ids[22]}]
    scopes += [{"text": "e"}, {"text": "eav"}, {"text": "heavy", "up_to": ids[31]}, {"text": "やかん", "batch": batch}]
    found = {
        status
        for status, scope in itertools.product(["", *ANSWER_STATUSES], scopes)
        if len(assert_finds_the_same(project, status=status, **scope)) > 3
    }
    assert found >= {"", "unreviewed", "accepted", "excluded", "filtered", "kept"}


def test_a_review_lists_its_answers_only_in_its_project(lab, reviewer, project, answers):
    ids = [answer.pk for answer in answers[::2]]
    reviewer.decide("accept", ids)
    review = project.reviews.get().pk
    assert assert_finds_the_same(project, review=review) == ids[::-1]
    assert assert_finds_the_same(project, review=review, up_to=ids[9]) == ids[9::-1]
    assert assert_finds_the_same(Project.objects.get(pk=lab.another_project().project), review=review) == []


def test_an_etag_outlasts_later_answers_but_not_a_swap_of_verdicts(reviewer, project, answers):
    first, second, last = answers[0].pk, answers[1].pk, answers[-1].pk
    review = reviewer.decide("accept", [first])
    shown = find_answers(project, {"status": "unreviewed"})
    add_answer(answers[0], last + 1, "Later")
    again = {"status": "unreviewed", "up_to": shown.newest}
    assert find_answers(project, again).facts() == shown.facts()
    reviewer.undo(review)
    reviewer.decide("accept", [second])
    swapped = find_answers(project, again)
    assert len(swapped.ids) == len(shown.ids)
    assert swapped.facts() != shown.facts()


def test_the_index_finds_any_part_of_any_text(project, answers):
    rng, narrowed = random.Random(1), 0
    assert TextBlock.objects.filter(count=5).count() == len(BLOCKS) - 1
    for answer in answers:
        text, start = answer.data["text"], rng.randrange(12)
        part = normalise(text[start : start + rng.randint(2, 20)])
        assert answer.pk in assert_finds_the_same(project, text=part)
        narrowed += narrowed_by_text(project, Answer.objects.all(), part) is not None
    assert narrowed > len(answers) * 0.7
    assert assert_finds_the_same(project, text="nowhere") == []


def test_the_index_leaves_few_answers_to_read(project, answers):
    candidates, *others = narrowed_by_text(project, Answer.objects.all(), f"no{answers[7].pk}.").queries
    assert list(candidates) == [answers[7]]
    assert sum(part.count() for part in others) == 6


@pytest.mark.parametrize("part", ["ettl", "やかん"])
def test_the_answers_with_a_common_word_need_no_reading(project, answers, part):
    holding = matching_answers(project, text=part)
    counts = AnswerBlockCount.objects.totals_by("block")
    certain, queries = narrowed_by_text(project, holding, part, counts)
    read = [answer.pk for query in queries for answer in query]
    assert len(certain) >= 2
    assert sorted([*certain, *read]) == sorted(answer.pk for answer in holding)


@pytest.mark.parametrize("bytes_at_once", [50, 10_000])
def test_a_text_of_up_to_three_bytes_needs_no_reading(project, answers, monkeypatch, bytes_at_once):
    monkeypatch.setattr(text_bitmaps, "_BYTES_AT_ONCE", bytes_at_once)
    text_index.rebuild_text_index()
    counts, indexed = AnswerBlockCount.objects.totals_by("block"), answers[:-5]
    texts = {answer.pk: normalise(answer.data["text"]) for answer in indexed}
    parts = {normalise(text[at : at + size]) for text in texts.values() for at in range(40) for size in (1, 2, 3)}
    for part in sorted(one for one in parts | {"q", "zz", "猫"} if 0 < len(one.encode()) <= 3):
        certain, (candidates, *_) = narrowed_by_text(project, Answer.objects.all(), part, counts)
        assert (list(certain), list(candidates)) == ([pk for pk, text in texts.items() if part in text], []), part


def test_a_fuller_block_is_searched_by_bitmaps_and_by_lists(project, answers):
    rng, first = random.Random(2), (answers[0].pk // IDS_PER_BLOCK + 3) * IDS_PER_BLOCK
    own = {"project": project, "kind": "utterance", "item_id": answers[0].item_id, "screened": True}
    # With 512 answers, a list is as long as a bitmap.
    texts = [" ".join(rng.choices(WORDS, k=3)) + " q" * (n < 511) + " j" * (n < 512) for n in range(1500)]
    Answer.objects.bulk_create(
        Answer(pk=first + 5 * n, data={"text": text}, search_text=normalise(text), **own)
        for n, text in enumerate(texts)
    )
    recount()
    update_text_index()
    counts = AnswerBlockCount.objects.totals_by("block")
    for text in ("q", "j", "花", "heavy", "heavy kettle", "vy kett", "重いですね", "heavy kettle window", "ой"):
        found = find_answers(project, {"text": text}).ids
        assert list(found) == list(matching_answers(project, text=text).order_by("-id").values_list("pk", flat=True))
        assert len(found) > 0
    for phrase in ("heavy kettle", "vy kett", "いです", "重いです"):
        certain, _ = narrowed_by_text(project, Answer.objects.all(), phrase, counts)
        assert {first + 5 * n for n, text in enumerate(texts) if phrase in text} <= set(certain)


@pytest.mark.parametrize(
    "passage, data",
    [
        ("Ida Voss 555", {"text": "Ask ＩＤＡ  VO\nSS555"}),
        ("Müller-Straße", {"text": "MU\u0308LLER-STRASSE 1"}),
        ("ガーデン通り", {"text": "ｶﾞｰﾃﾞﾝ 通りです"}),
        ("山田", {"text": "山田さん"}),
        ("Al", {"text": "Ask Al"}),
        ("Ida Voss 555", {"text": "No search reads the rest", "labels": [{"a": "Ida"}, "Voss", ["555"]]}),
    ],
)
def test_the_preview_of_an_erasure_finds_by_the_index_what_reading_would(project, answers, passage, data):
    source = add_answer(answers[0], answers[1].pk + 1, passage)
    holding = [answers[place].pk + 1 for place in (7, 22, -3)]
    for pk in holding:
        add_answer(answers[0], pk, "")
    Answer.objects.filter(pk__in=holding).update(data=data)
    screen_all_projects()
    recount()
    update_text_index()
    assert TextBlock.objects.count() == len(BLOCKS) - 1
    assert text_scope(source, passage=passage).other_ids == holding
    read = sum(part.count() for part in answers_that_may_hold(project, [passage]))
    # The first answer and the last block have no index, and two letters get no help from it.
    assert read == (project.answer_set.count() if passage == "Al" else 1 + 6 + 3)


def test_answers_that_come_late_or_change_are_found_before_and_after_the_sweep(lab, project, answers):
    late = add_answer(answers[0], answers[1].pk + 1, "A zebra came late")
    # On SQLite no row can really come below a later one, so its counters do not look out for that.
    recount()
    update_text_index()
    screen_all_projects()
    lab.api.post(f"answers/{answers[12].pk}/correction/", {"answer": {"text": "Is that a zebra?"}})
    for indexed in (len(BLOCKS) - 3, len(BLOCKS) - 1):
        assert TextBlock.objects.count() == indexed
        assert assert_finds_the_same(project, text="zebra") == [answers[12].pk, late.pk]
        update_text_index()


def test_a_correction_while_its_block_is_indexed_is_not_lost(transactional_db, lab, project, answers, monkeypatch):
    TextBlock.objects.all().delete()
    build, corrected = text_index._index_of, answers[0].pk

    def correct(answer_id):
        lab.api.post(f"answers/{answer_id}/correction/", {"answer": {"text": "Is that a zebra?"}})

    def build_beside_a_correction(texts):
        if any(pk == corrected for pk, *_ in texts):
            at_once(correct, [corrected])
        return build(texts)

    with monkeypatch.context() as patched:
        patched.setattr(text_index, "_index_of", build_beside_a_correction)
        at_once(update_text_index, [60, 60])
    assert assert_finds_the_same(project, text="zebra") == [corrected]
    assert text_index.count_wrong_blocks() == 0


def test_an_erasure_takes_its_text_out_of_the_index(lab, project, answers):
    passage = f"no{answers[7].pk}."
    lab.wait(lab.api.post(f"answers/{answers[7].pk}/erase/", {"passage": passage, "everywhere": True, "confirm": True}))
    assert not TextBitmap.objects.filter(block__number=answers[7].pk // IDS_PER_BLOCK).exists()
    update_text_index()
    assert list(narrowed_by_text(project, Answer.objects.all(), passage).queries[0]) == []


def test_a_wrong_index_is_reported_and_a_recount_mends_it(project, answers):
    Answer.objects.filter(pk=answers[0].pk).update(search_text="changed by hand")
    assert "text index" in " ".join(find_violations())
    call_command("recount", verbosity=0)
    assert "text index" not in " ".join(find_violations())
    assert assert_finds_the_same(project, text="by hand") == [answers[0].pk]


def test_the_queue_counts_what_waits_by_worker(reviewer, project, answers):
    worker, batch = project.participants.get().worker_id, project.batches.get().pk
    reviewer.decide("accept", [answer.pk for answer in answers[:10]])
    in_batch = sum(answer.batch_id == batch for answer in answers[10:])
    assert count_waiting(project, {}) == count_waiting(project, {"up_to": 2**60}) == {worker: 1, NO_WORKER: 30}
    assert count_waiting(project, {"batch": batch}) == {worker: 1, NO_WORKER: in_batch}


def test_items_page_as_their_plain_query_does(project):
    for number, pk in enumerate(scattered_ids(Item)):
        states = {"withdrawn": number % 3 == 0, "removed": number % 6 == 0, "erased": number % 12 == 0}
        Item.objects.create(pk=pk, project=project, kind="gaze" if number % 7 == 0 else "response", **states)
    update_counters()
    for show in ITEM_FILTERS:
        expected = matching_items(project, "response", show=show).order_by("id").values_list("pk", flat=True)
        assert_pages_alike(find_items(project, "response", show=show), list(expected))
    assert len(find_items(project, "response", show="erased")) == 3


def test_the_ledger_pages_and_adds_up_as_its_plain_query_does(lab, project):
    batch, workers, rng = lab.batch(pictures=1), lab.workers(2), random.Random(0)
    for pk in scattered_ids(LedgerEntry):
        own = {"kind": rng.choice(["bonus", "correction"]), "batch_id": rng.choice([None, batch])}
        LedgerEntry.objects.create(pk=pk, project=project, worker_id=rng.choice(workers).id, amount=pk % 97, **own)
    payout = lab.api.post("payouts/", {"project": project.pk, "workers": [workers[1].id]})["id"]
    update_counters()
    searches = [{}, {"batch": batch, "worker": None}, {"kind": "bonus"}, {"worker": workers[0].id}, {"payout": payout}]
    for search in searches:
        (ids, total), expected = find_entries(project, **search), matching_entries(project, **search).order_by("-id")
        assert_pages_alike(ids, [entry.pk for entry in expected])
        assert total == sum(entry.amount for entry in expected) > 0


def test_a_payout_lists_its_entries_when_it_is_made_in_groups_and_after_one_bounces(lab, project, monkeypatch):
    monkeypatch.setattr(csv_payouts, "ENTRIES_AT_ONCE", 1)
    lab.batch(pictures=1)
    workers, rng = lab.workers(3), random.Random(0)
    for pk in scattered_ids(LedgerEntry):
        LedgerEntry.objects.create(pk=pk, project=project, worker_id=rng.choice(workers).id, kind="bonus", amount=1)
    payout = project.payouts.get(pk=lab.api.post("payouts/", {"project": project.pk})["id"])
    entries, admin = project.ledger.order_by("-id").values_list("pk", flat=True), project.members.get()
    assert_pages_alike(find_entries(project, payout=payout.pk)[0], list(entries))
    csv_payouts.mark_payment_unpaid(admin, payout, workers[1].id)
    assert_pages_alike(find_entries(project, payout=payout.pk)[0], list(entries.exclude(worker=workers[1].id)))
    assert not find_violations()
    csv_payouts.void_file_payout(admin, payout)
    assert len(find_entries(project, payout=payout.pk)[0]) == 0
