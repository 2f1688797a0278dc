"""Random histories of work, reviews, repricings, payouts and withdrawals, against a model of slots and of pay."""

from collections import Counter
from dataclasses import dataclass, field
from datetime import timedelta
from itertools import count
from urllib.parse import urlencode

import pytest
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule, run_state_machine_as_test

from crowd.counters import digests, update_counters
from crowd.integrity import find_violations
from crowd.models import Lease, Slot, Worker
from crowd.pay.balances import balances_from_counter, balances_of
from crowd.privacy.withdrawal import finish_withdrawals
from crowd.review.decisions import return_freed_slots
from crowd.work.leases import expire_all_leases
from projects.models import Project
from testkit import files
from testkit.lab import fresh_answer
from tests.support.leases import let_leases_run_out

ITEMS, PER_ITEM = 2, 2
workers, anyone = st.integers(0, 3), st.integers(0, 1000)
rates = st.sampled_from([0, 3, 7, 20])
verdicts = st.sampled_from(["accept", "exclude", "reject"])


@dataclass
class ModelAnswer:
    """What the model knows of one submitted answer."""

    worker: int
    batch: int
    item: int
    lease: int
    answer: dict
    # As its claim showed it, or as it was repriced since.
    rate: int
    # The verdicts that stand, by review, each with whether it leaves a rejection alone.
    verdicts: dict = field(default_factory=dict)

    def verdict(self, without=None):
        standing = None
        for review, (verdict, keeps_rejections) in sorted(self.verdicts.items()):
            if review != without and not (keeps_rejections and standing == "reject"):
                standing = verdict
        return standing

    @property
    def earns(self):
        return 0 if self.verdict() == "reject" else self.rate


@dataclass
class ModelBatch:
    """What the model knows of one batch."""

    id: int
    rate: int
    per_item: int
    tops_up: bool
    # How many slots each of its items has.
    slots: dict
    # What a page of its settings that was opened earlier shows.
    settings_page: dict
    # The claims that are in hand, by worker, and those whose time ran out, by lease.
    held: dict = field(default_factory=dict)
    lapsed: dict = field(default_factory=dict)


class Collection(RuleBasedStateMachine):
    def __init__(self, lab, seen):
        super().__init__()
        self.lab, self.seen = lab.another_project(), seen
        self.lab.import_dialogue(files.dialogue(ITEMS, responses=1))
        self.items = [item["id"] for item in self.lab.items("response")]
        self.workers = self.lab.workers(4)
        self.finished, self.answers, self.paid = set(), {}, Counter()
        self.withdrawn, self.erased = set(), set()
        # What pages that were opened earlier show: a verdict on a worker's answers, and a payout.
        self.verdict_page = self.payout_page = None
        # The batches share their items. Workers and admins act in `batch`, which is one of them.
        self.batches = []
        self.steps = count()
        self.add_batch(PER_ITEM, {})

    def add_batch(self, per_item, choice):
        draft = self.lab.draft_batch("response", answers_per_item=per_item, rate=7, items=choice)
        self.batch = ModelBatch(draft["id"], 7, per_item, "top_up" in choice, {}, draft)
        self.batches.append(self.batch)
        self.ask_for_more(self.items, "open/", lambda shown: self.lab.open(draft["id"]))

    def answers_elsewhere(self, item):
        """Count what a top-up counts: the imported answer, and the other batches' usable or awaited ones."""
        others = [one.id for one in self.batches if one is not self.batch]
        awaited = Slot.objects.filter(item=item, batch__in=others, state__in=["open", "leased"]).count()
        given = [one for one in self.answers.values() if one.item == item and one.batch in others]
        return (
            1 + awaited + sum(one.verdict() in (None, "accept") and one.worker not in self.withdrawn for one in given)
        )

    def ask_for_more(self, items, preview, confirm):
        """Give these items the slots that they lack, and check that the preview said what that costs."""
        batch, added = self.batch, 0
        for item in items:
            wanted = batch.per_item - (self.answers_elsewhere(item) if batch.tops_up else 0)
            if (lacking := wanted - batch.slots.get(item, 0)) > 0:
                batch.slots[item], added = wanted, added + lacking
        shown = self.lab.api.get(f"batches/{batch.id}/{preview}")
        assert (shown["answers"], shown["cost"]) == (added, added * batch.rate)
        confirm(shown)
        self.seen["topped up"] += batch.tops_up and added > 0

    @precondition(lambda self: len(self.batches) < 3)
    @rule(per_item=st.integers(1, 5), choice=st.sampled_from(["reuse", "top_up"]))
    def share_the_items(self, per_item, choice):
        self.add_batch(per_item, {choice: True})

    @precondition(lambda self: len(self.batches) > 1)
    @rule(number=anyone)
    def turn_to_batch(self, number):
        self.batch = self.batches[number % len(self.batches)]

    @precondition(lambda self: self.batch.slots and self.batch.per_item < 6)
    @rule()
    def raise_answers(self):
        def confirm(shown):
            body = {"answers_per_item": batch.per_item, "etag": shown["etag"]}
            batch.settings_page = self.lab.api.call("PATCH", f"batches/{batch.id}/", body)

        batch = self.batch
        batch.per_item += 1
        self.ask_for_more(list(batch.slots), f"raise/?answers_per_item={batch.per_item}", confirm)
        self.seen["raised"] += 1

    def has_been_given(self, worker, item):
        in_hand = [one.held[worker]["item"]["id"] for one in self.batches if worker in one.held]
        return (worker, item) in self.finished or item in in_hand

    def owed(self, worker):
        return sum(one.earns for one in self.answers.values() if one.worker == worker) - self.paid[worker]

    def due(self):
        return +Counter({worker: self.owed(worker) for worker in range(4)})

    def send_as_admin(self, path, body, method="POST"):
        reply = self.lab.api.request(method, path, json=body)
        assert reply.ok or reply.status_code == 409, reply.text
        return reply

    @rule(worker=workers)
    def claim(self, worker):
        if worker in self.withdrawn:
            assert self.workers[worker].api.request("POST", f"batches/{self.batch.id}/claim/").status_code in (401, 403)
            return
        reply = self.workers[worker].claim(self.batch.id)
        if worker in self.batch.held:
            assert (
                reply["lease"] == self.batch.held[worker]["lease"] and reply["rate"] == self.batch.held[worker]["rate"]
            )
        elif reply["lease"]:
            assert not self.has_been_given(worker, reply["item"]["id"])
            self.batch.held[worker] = reply
            # Someone who comes back to an item is not paid less than they were first told.
            earlier = self.batch.lapsed.pop(reply["lease"], (worker, {"rate": 0}))[1]
            assert reply["rate"] == max(self.batch.rate, earlier["rate"])
            # A worker has one lease for an item, which moves to the batch that offered it last.
            self.seen["lease moved"] += any(one.lapsed.pop(reply["lease"], None) for one in self.batches)
        else:
            open_slots = Slot.objects.filter(batch=self.batch.id, state="open")
            # A cursor is rewound only twice a minute to an item that another batch has let go.
            lapsed = [
                claimed["item"]["id"] for one in self.batches for by, claimed in one.lapsed.values() if by == worker
            ]
            assert all(self.has_been_given(worker, slot.item_id) or slot.item_id in lapsed for slot in open_slots)
            self.seen["refused"] += 1

    def send(self, worker, claimed):
        body = {"answer": fresh_answer(claimed["item"])}
        reply = self.workers[worker].api.request("POST", f"leases/{claimed['lease']}/submit/", json=body)
        if reply.ok:
            assert not reply.json()["duplicate"]
            self.answers[reply.json()["id"]] = ModelAnswer(
                worker, self.batch.id, claimed["item"]["id"], claimed["lease"], body["answer"], claimed["rate"]
            )
            self.finished.add((worker, claimed["item"]["id"]))
            self.seen["at an earlier rate"] += claimed["rate"] != self.batch.rate
        return reply.status_code

    @rule(worker=workers)
    def answer(self, worker):
        self.claim(worker)
        if claimed := self.batch.held.pop(worker, None):
            assert self.send(worker, claimed) == 200

    @rule(worker=workers)
    def skip(self, worker):
        if claimed := self.batch.held.pop(worker, None):
            self.workers[worker].skip(claimed["lease"])
            self.finished.add((worker, claimed["item"]["id"]))

    @precondition(lambda self: self.batch.held)
    @rule()
    def time_passes(self):
        let_leases_run_out()
        expire_all_leases()
        return_freed_slots()
        for batch in self.batches:
            batch.lapsed |= {claimed["lease"]: (worker, claimed) for worker, claimed in batch.held.items()}
            batch.held = {}

    @precondition(lambda self: self.batch.lapsed)
    @rule()
    def submit_late(self):
        lease, (worker, claimed) = next(iter(self.batch.lapsed.items()))
        has_room = Slot.objects.filter(batch=self.batch.id, item=claimed["item"]["id"], state="open").exists()
        assert self.send(worker, claimed) == (200 if has_room else 409)
        if has_room:
            del self.batch.lapsed[lease]
        self.seen["late"] += 1

    def pick(self, number):
        return sorted(self.answers.items())[number % len(self.answers)]

    @precondition(lambda self: self.answers)
    @rule(number=anyone)
    def submit_again(self, number):
        answer, given = self.pick(number)
        if given.worker not in self.withdrawn:
            submit = self.workers[given.worker].submit
            assert submit(given.lease, given.answer) == {"id": answer, "duplicate": True}
            assert submit(given.lease, fresh_answer({"utterance": ""}), 409)["reason"] == "submitted"

    @rule(rate=rates, from_an_old_page=st.booleans())
    def change_rate(self, rate, from_an_old_page):
        if not from_an_old_page:
            self.batch.settings_page = self.lab.api.get(f"batches/{self.batch.id}/")
        body = {"rate": rate, "etag": self.batch.settings_page["etag"]}
        changed = self.send_as_admin(f"batches/{self.batch.id}/", body, "PATCH").ok
        assert changed == (self.batch.settings_page["rate"] == self.batch.rate)
        self.batch.rate = rate if changed else self.batch.rate
        self.seen["stale settings"] += not changed

    @precondition(lambda self: self.answers)
    @rule(rate=rates, old_rate=st.none() | rates)
    def reprice(self, rate, old_rate):
        def is_selected(price):
            return price != rate and old_rate in (None, price)

        selected = [one for one in self.answers.values() if one.batch == self.batch.id and is_selected(one.rate)]
        changing = [one for one in selected if one.rate > rate or one.worker not in self.erased]
        terms = {"rate": rate} if old_rate is None else {"rate": rate, "old_rate": old_rate}
        shown = self.lab.api.get(f"batches/{self.batch.id}/reprice/?{urlencode(terms)}")
        body = {**terms, "note": "Mistyped.", "confirm": True, "etag": shown["etag"]}
        reply = self.send_as_admin(f"batches/{self.batch.id}/reprice/", body)
        assert (reply.ok, shown["answers"]) == (bool(changing), len(changing))
        self.seen["not raised for the erased"] += len(selected) - len(changing)
        if not reply.ok:
            return
        self.lab.wait(reply.json())
        for one in changing:
            one.rate = rate
        self.batch.rate = rate if is_selected(self.batch.rate) else self.batch.rate
        for claimed in [*self.batch.held.values(), *(claimed for _, claimed in self.batch.lapsed.values())]:
            if is_selected(claimed["rate"]):
                claimed["rate"] = max(claimed["rate"], rate)
        owed = {self.workers[one.worker].id: self.owed(one.worker) for one in changing}
        assert {one["worker"]: one["owed_after"] for one in shown["workers"]} == owed
        self.seen["repriced"] += 1

    def lifts_for_erased(self, given, verdict):
        return given.worker in self.erased and given.verdict() == "reject" and verdict != "reject"

    @precondition(lambda self: self.answers)
    @rule(number=anyone, verdict=verdicts, replace=st.booleans())
    def review(self, number, verdict, replace):
        answer, given = self.pick(number)
        body = {"answers": [answer], "verdict": verdict, "replace": replace and verdict != "accept"}
        reply = self.send_as_admin("reviews/", {"project": self.lab.project, **body})
        assert reply.ok != self.lifts_for_erased(given, verdict)
        if reply.ok:
            given.verdicts[reply.json()["id"]] = (verdict, False)
        self.seen["kept for the erased"] += not reply.ok

    def answers_of(self, worker):
        return {
            answer: (given.verdict(), given.rate) for answer, given in self.answers.items() if given.worker == worker
        }

    @precondition(lambda self: self.answers and not self.verdict_page)
    @rule(number=anyone, verdict=verdicts)
    def preview_a_verdict(self, number, verdict):
        worker = self.pick(number)[1].worker
        body = {"project": self.lab.project, "verdict": verdict, "search": {"worker": self.workers[worker].id}}
        self.verdict_page = (worker, self.answers_of(worker), body, self.lab.api.post("reviews/preview/", body))

    @precondition(lambda self: self.verdict_page)
    @rule()
    def confirm_the_verdict(self):
        (worker, answers_then, body, shown), self.verdict_page = self.verdict_page, None
        before, reply = self.owed(worker), self.send_as_admin("reviews/", {**body, "etag": shown["etag"]})
        if not reply.ok:
            assert self.answers_of(worker) != answers_then
            self.seen["stale verdict"] += 1
            return
        assert self.answers_of(worker).keys() == answers_then.keys()
        for answer in answers_then:
            self.answers[answer].verdicts[reply.json()["id"]] = (body["verdict"], True)
        assert self.owed(worker) == before - shown["taken_back"] and not shown["restored"]

    @precondition(lambda self: any(one.verdicts for one in self.answers.values()))
    @rule(number=anyone)
    def undo(self, number):
        standing = sorted({review for one in self.answers.values() for review in one.verdicts})
        review = standing[number % len(standing)]
        affected = [one for one in self.answers.values() if review in one.verdicts]
        shown = self.send_as_admin(f"reviews/{review}/undo/", None, "GET")
        assert shown.ok != any(self.lifts_for_erased(one, one.verdict(without=review)) for one in affected)
        assert self.send_as_admin(f"reviews/{review}/undo/", {}).ok == shown.ok
        if shown.ok:
            before = sum(one.earns for one in affected)
            for one in affected:
                del one.verdicts[review]
            assert sum(one.earns for one in affected) - before == shown.json()["restored"] - shown.json()["taken_back"]
            self.seen["undone"] += 1
        self.seen["kept for the erased"] += not shown.ok

    @precondition(lambda self: self.due() and not self.payout_page)
    @rule()
    def preview_a_payout(self):
        self.payout_page = self.lab.api.post("payouts/preview/", {"project": self.lab.project})
        assert self.payout_page["total"] == self.due().total()

    @precondition(lambda self: self.payout_page)
    @rule()
    def pay_what_was_previewed(self):
        shown, self.payout_page = self.payout_page, None
        reply = self.send_as_admin("payouts/", {"project": self.lab.project, "etag": shown["etag"]})
        due = {self.workers[worker].id: amount for worker, amount in self.due().items()}
        assert reply.ok == (due == {one["worker"]: one["amount"] for one in shown["payments"]})
        if reply.ok:
            self.settle(reply.json(), void=False)
        self.seen["stale payout"] += not reply.ok

    @precondition(lambda self: self.due())
    @rule(void=st.booleans())
    def pay(self, void):
        self.settle(self.lab.api.post("payouts/", {"project": self.lab.project}), void)

    def settle(self, payout, void):
        assert payout["total"] == self.due().total()
        self.lab.api.post(f"payouts/{payout['id']}/{'void' if void else 'paid'}/")
        if not void:
            self.paid += self.due()
            self.seen["paid"] += 1

    @precondition(lambda self: self.answers and len(self.withdrawn) < 2)
    @rule(number=anyone, in_protest=st.booleans())
    def withdraw(self, number, in_protest):
        worker = self.pick(number)[1].worker
        if in_protest:
            self.review(number, "reject", replace=False)
        if worker not in self.withdrawn:
            self.workers[worker].api.post("me/withdrawal/", {"confirm": True})
            self.withdrawn.add(worker)
            for batch in self.batches:
                batch.held.pop(worker, None)
                batch.lapsed = {lease: pair for lease, pair in batch.lapsed.items() if pair[0] != worker}
            self.erased |= {worker} if self.owed(worker) <= 0 else set()
            self.seen["withdrew while owed"] += worker not in self.erased

    @precondition(lambda self: self.withdrawn - self.erased)
    @rule()
    def sweep_withdrawals(self):
        finish_withdrawals()
        self.erased |= {worker for worker in self.withdrawn if self.owed(worker) <= 0}

    @invariant()
    def the_server_agrees(self):
        assert find_violations() == []
        # Between updates, the steps meet both counted rows and new ones.
        if next(self.steps) % 3 == 0:
            update_counters()
        balances = balances_of(project := Project.objects.get(pk=self.lab.project))
        assert balances_from_counter(project) == balances
        payable = {one.worker.pk: one.payable for one in balances}
        assert [payable.get(one.id, 0) for one in self.workers] == [self.owed(worker) for worker in range(4)]
        erased = Worker.objects.filter(erased_at__isnull=False).values_list("pk", flat=True)
        assert {worker for worker, one in enumerate(self.workers) if one.id in erased} == self.erased
        assert all(self.owed(worker) <= 0 for worker in self.erased)
        for batch in self.batches:
            leases = Lease.objects.filter(batch=batch.id)
            assert {one.pk for one in leases if one.state == "active"} == {one["lease"] for one in batch.held.values()}
            assert Counter(Slot.objects.filter(batch=batch.id).values_list("item", flat=True)) == batch.slots
            assert Counter(one.item_id for one in leases if one.slot_id) <= Counter(batch.slots)


@pytest.fixture(autouse=True)
def digests_of_any_size(monkeypatch):
    monkeypatch.setattr(digests, "FEW_ANSWERS", 1)
    monkeypatch.setattr(digests, "QUIET_AFTER", timedelta(0))


def test_slots_leases_review_and_pay_follow_the_model(lab):
    seen = Counter()
    how = settings(
        max_examples=14,
        stateful_step_count=60,
        derandomize=True,
        deadline=None,
        database=None,
        suppress_health_check=list(HealthCheck),
    )
    run_state_machine_as_test(lambda: Collection(lab, seen), settings=how)
    assert seen["undone"] and seen["paid"]


def test_the_model_holds_through_each_rare_turn_of_events(lab):
    """Which of these a random history reaches varies with the modules that Hypothesis finds loaded."""
    model = Collection(lab, seen := Counter())
    history = [
        *[("claim", 0), ("change_rate", 20, False), ("change_rate", 3, True), ("answer", 0)],
        *[("preview_a_verdict", 0, "exclude"), ("preview_a_payout",), ("answer", 0), ("claim", 0)],
        *[("confirm_the_verdict",), ("pay_what_was_previewed",), ("claim", 1), ("time_passes",), ("submit_late",)],
        *[("withdraw", 2, True), ("undo", 0), ("review", 0, "exclude", True), ("undo", 1)],
        *[("withdraw", 0, False), ("sweep_withdrawals",), ("pay", False), ("sweep_withdrawals",)],
        *[("answer", 2), ("claim", 3), ("reprice", 20, None), ("answer", 3), ("reprice", 3, 20)],
    ]
    for name, *arguments in history:
        getattr(model, name)(*arguments)
        model.the_server_agrees()
    assert model.erased == {0, 1}
    assert (+seen).keys() == {
        *["refused", "late", "undone", "paid", "at an earlier rate", "withdrew while owed", "kept for the erased"],
        *["stale settings", "stale verdict", "stale payout", "repriced", "not raised for the erased"],
    }


def test_the_model_holds_for_items_that_batches_share(lab):
    model = Collection(lab, seen := Counter())
    history = [
        *[("answer", 0), ("claim", 1), ("share_the_items", 1, "reuse"), ("answer", 0), ("claim", 0), ("time_passes",)],
        *[("turn_to_batch", 0), ("time_passes",), ("turn_to_batch", 1), ("answer", 1), ("review", 0, "reject", False)],
        *[("raise_answers",), ("share_the_items", 5, "top_up"), ("answer", 2), ("raise_answers",), ("answer", 3)],
        *[("reprice", 20, None), ("withdraw", 0, False), ("raise_answers",), ("pay", False)],
    ]
    for name, *arguments in history:
        getattr(model, name)(*arguments)
        model.the_server_agrees()
    assert {"lease moved", "raised", "topped up", "repriced"} <= (+seen).keys()
