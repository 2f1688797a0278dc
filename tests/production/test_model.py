"""Random histories of claims, submits, reviews and payouts, against a model of what each worker holds and is owed."""

from collections import Counter
from dataclasses import dataclass, field

from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule, run_state_machine_as_test

from crowd.integrity import breaches
from crowd.models import Lease, Slot
from crowd.pay.balances import balances
from crowd.review.decisions import return_freed_slots
from crowd.work.expiry import expire_all_leases
from projects.models import Project
from tests.support import files
from tests.support.clock import let_leases_run_out
from tests.support.lab import fresh_answer

ITEMS, PER_ITEM, RATE = 2, 2, 7
workers, anyone = st.integers(0, 3), st.integers(0, 1000)


@dataclass
class Given:
    worker: int
    item: int
    lease: int
    # The verdicts that stand, by review.
    verdicts: dict = field(default_factory=dict)

    @property
    def earns(self):
        return 0 if self.verdicts and self.verdicts[max(self.verdicts)] == "reject" else RATE


class Collection(RuleBasedStateMachine):
    def __init__(self, lab, seen):
        super().__init__()
        self.lab, self.seen = lab.another_project(), seen
        self.lab.import_dialogue(files.dialogue(ITEMS, responses=1))
        self.batch = self.lab.batch("response", answers_per_item=PER_ITEM, rate=RATE)
        self.workers = self.lab.workers(4)
        self.held, self.lapsed, self.finished, self.answers, self.paid = {}, {}, set(), {}, Counter()

    def owed(self, worker):
        return sum(one.earns for one in self.answers.values() if one.worker == worker) - self.paid[worker]

    @rule(worker=workers)
    def claim(self, worker):
        reply = self.workers[worker].claim(self.batch)
        if worker in self.held:
            assert reply["lease"] == self.held[worker]["lease"]
        elif reply["lease"]:
            assert (worker, reply["item"]["id"]) not in self.finished
            self.held[worker] = reply
            self.lapsed.pop(reply["lease"], None)
        else:
            open_slots = Slot.objects.filter(batch=self.batch, state="open")
            assert all((worker, slot.item_id) in self.finished for slot in open_slots)
            self.seen["refused"] += 1

    def send(self, worker, claimed):
        body = {"answer": fresh_answer(claimed["item"])}
        reply = self.workers[worker].api.request("POST", f"leases/{claimed['lease']}/submit/", json=body)
        if reply.ok:
            assert not reply.json()["duplicate"]
            self.answers[reply.json()["id"]] = Given(worker, claimed["item"]["id"], claimed["lease"])
            self.finished.add((worker, claimed["item"]["id"]))
        return reply.status_code

    @rule(worker=workers)
    def answer(self, worker):
        self.claim(worker)
        if claimed := self.held.pop(worker, None):
            assert self.send(worker, claimed) == 200

    @rule(worker=workers)
    def skip(self, worker):
        if claimed := self.held.pop(worker, None):
            self.workers[worker].skip(claimed["lease"])
            self.finished.add((worker, claimed["item"]["id"]))

    @precondition(lambda self: self.held)
    @rule()
    def time_passes(self):
        let_leases_run_out()
        expire_all_leases()
        return_freed_slots()
        self.lapsed |= {claimed["lease"]: (worker, claimed) for worker, claimed in self.held.items()}
        self.held = {}

    @precondition(lambda self: self.lapsed)
    @rule()
    def submit_late(self):
        worker, claimed = self.lapsed.popitem()[1]
        has_room = Slot.objects.filter(item=claimed["item"]["id"], state="open").exists()
        assert self.send(worker, claimed) == (200 if has_room else 409)
        self.seen["late"] += 1

    def pick(self, number):
        return sorted(self.answers.items())[number % len(self.answers)]

    @precondition(lambda self: self.answers)
    @rule(number=anyone)
    def submit_again(self, number):
        answer, given = self.pick(number)
        reply = self.workers[given.worker].submit(given.lease, fresh_answer({"utterance": ""}))
        assert reply == {"id": answer, "duplicate": True}

    @precondition(lambda self: self.answers)
    @rule(number=anyone, verdict=st.sampled_from(["accept", "exclude", "reject"]), replace=st.booleans())
    def review(self, number, verdict, replace):
        answer, given = self.pick(number)
        body = {"answers": [answer], "verdict": verdict, "replace": replace and verdict != "accept"}
        given.verdicts[self.lab.api.post("reviews/", {"project": self.lab.project, **body})["id"]] = verdict

    @precondition(lambda self: any(one.verdicts for one in self.answers.values()))
    @rule(number=anyone)
    def undo(self, number):
        standing = [(review, one) for one in self.answers.values() for review in one.verdicts]
        review, given = standing[number % len(standing)]
        self.lab.api.post(f"reviews/{review}/undo/")
        del given.verdicts[review]
        self.seen["undone"] += 1

    @precondition(lambda self: any(self.owed(worker) > 0 for worker in range(4)))
    @rule(void=st.booleans())
    def pay(self, void):
        due = +Counter({worker: self.owed(worker) for worker in range(4)})
        payout = self.lab.api.post("payouts/", {"project": self.lab.project})
        assert payout["total"] == due.total()
        self.lab.api.post(f"payouts/{payout['id']}/{'void' if void else 'paid'}/")
        if not void:
            self.paid += due
            self.seen["paid"] += 1

    @invariant()
    def the_server_agrees(self):
        assert breaches() == []
        payable = {one.worker.pk: one.payable for one in balances(Project.objects.get(pk=self.lab.project))}
        assert [payable.get(one.id, 0) for one in self.workers] == [self.owed(worker) for worker in range(4)]
        leases = Lease.objects.filter(batch=self.batch)
        assert {one.pk for one in leases if one.state == "active"} == {one["lease"] for one in self.held.values()}
        assert max(Counter(one.item_id for one in leases if one.slot_id).values(), default=0) <= PER_ITEM


def test_slots_leases_review_and_pay_follow_the_model(lab):
    seen = Counter()
    how = settings(
        max_examples=12,
        stateful_step_count=40,
        derandomize=True,
        deadline=None,
        database=None,
        suppress_health_check=list(HealthCheck),
    )
    run_state_machine_as_test(lambda: Collection(lab, seen), settings=how)
    assert seen.keys() == {"refused", "late", "undone", "paid"}
