"""Random histories of work, verdicts, corrections and withdrawals in longer dialogues, against a model of the turns."""

from collections import Counter
from dataclasses import dataclass, field

from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from crowd.integrity import find_violations
from crowd.models import Batch, Item, Slot
from crowd.privacy.withdrawal import withdraw
from crowd.work.screening import screen_new_answers
from tests.crowd.chains.test_chains import OPENING, import_utterances
from tests.support.reviewer import Reviewer, owed_to

WORKERS, RATE = 6, 3
# The first batch collects turns 2 and 3, and its follower turns 4 and 5.
LAST_TURNS = (3, 5)
anyone = st.integers(0, 1000)


@dataclass
class ModelTurn:
    """What the model knows of one response."""

    id: int
    worker: int
    item: int
    before: "list[ModelTurn]"
    said: str | None
    exclusions: list = field(default_factory=list)

    @property
    def number(self):
        return len(self.before) + 2


class Dialogues(RuleBasedStateMachine):
    def __init__(self, lab, seen):
        super().__init__()
        self.lab, self.seen = lab.another_project(), seen
        self.workers, self.reviewer = self.lab.workers(WORKERS), Reviewer(self.lab)
        self.turns, self.batches, self.withdrawn, self.filtered = {}, [], set(), None

    @initialize(cap=st.sampled_from([1, 2, None]))
    def start(self, cap):
        import_utterances(self.lab)
        self.cap = cap
        self.open_batch(answers_per_item=3)
        for number in range(4):
            self.answer(number, is_silent=False)

    def open_batch(self, **more):
        last = LAST_TURNS[len(self.batches)]
        self.batches.append(self.lab.batch("response", max_turns=last, max_branches=self.cap, rate=RATE, **more))

    @precondition(lambda self: len(self.batches) == 1)
    @rule()
    def follow(self):
        self.open_batch(follows=self.batches[0], answers_per_item=2)

    def counts(self, turn):
        own = not turn.exclusions and turn.worker not in self.withdrawn and turn.id != self.filtered
        return own and (not turn.before or self.goes_on(turn.before[-1]))

    def goes_on(self, turn):
        return self.counts(turn) and turn.said is not None

    def pick(self, number):
        return list(self.turns.values())[number % len(self.turns)]

    @rule(number=anyone, is_silent=st.sampled_from([False] * 5 + [True]))
    def answer(self, number, is_silent):
        for batch in reversed(self.batches):
            for worker in ((number + step) % WORKERS for step in range(2)):
                if worker not in self.withdrawn and (claimed := self.workers[worker].claim(batch))["lease"]:
                    self.submit(worker, claimed, None if is_silent else f"Line {len(self.turns)}.")
                    return

    def submit(self, worker, claimed, said):
        item = claimed["item"]
        source = self.turns.get(Item.objects.get(pk=item["id"]).source_id)
        before = [*source.before, source] if source else []
        assert [*item.get("history", []), item["utterance"]] == [OPENING, *(turn.said for turn in before)]
        assert all(self.goes_on(turn) and turn.worker != worker for turn in before)
        answer = {"verbal": said, "non_verbal": f"Act {len(self.turns)}."}
        answer_id = self.workers[worker].submit(claimed["lease"], answer)["id"]
        self.turns[answer_id] = ModelTurn(answer_id, worker, item["id"], before, said)
        self.seen[f"turn {len(before) + 2}"] += 1
        screen_new_answers(self.lab.project)

    @precondition(lambda self: self.turns)
    @rule(number=anyone, replace=st.booleans())
    def exclude_or_undo(self, number, replace):
        turn = self.pick(number)
        if turn.exclusions:
            self.reviewer.undo(turn.exclusions.pop())
            self.seen["undone"] += 1
        else:
            turn.exclusions.append(self.reviewer.decide("exclude", [turn.id], replace=replace))

    @precondition(lambda self: self.turns)
    @rule(number=anyone)
    def filter_or_undo(self, number):
        place = number % len(self.turns)
        self.filtered = None if self.filtered else self.pick(place).id
        if self.filtered:
            self.lab.rules(body={"rules": [{"name": "Act", "type": "contains", "value": f"Act {place}."}]})
        else:
            self.lab.rules("undo/")

    @precondition(lambda self: self.turns)
    @rule(number=anyone)
    def correct(self, number):
        turn = self.pick(number)
        turn.said = None if turn.said and number % 4 == 0 else f"Corrected {number}."
        self.lab.api.post(f"answers/{turn.id}/correction/", {"answer": {"verbal": turn.said}})

    @precondition(lambda self: len(self.turns) > 6 and not self.withdrawn)
    @rule(number=anyone)
    def withdraw(self, number):
        self.withdrawn.add(worker := self.pick(number).worker)
        withdraw(None, self.workers[worker].id)

    @invariant()
    def the_server_agrees(self):
        assert find_violations() == []
        later = Item.objects.filter(project=self.lab.project, depth__gt=0)
        assert all(item.withdrawn != self.goes_on(self.turns[item.source_id]) for item in later)
        assert not Slot.objects.filter(batch__in=self.batches, state="open", item__withdrawn=True).exists()
        held = {
            item.source_id: item.pk for one in Batch.objects.filter(pk__in=self.batches) for item in one.items.all()
        }
        answered = {turn.item for turn in self.turns.values()}
        for turn in self.turns.values():
            siblings = [one for one in self.turns.values() if one.item == turn.item and one.id in held]
            assert len(siblings) <= (self.cap or len(siblings))
            if turn.number >= LAST_TURNS[len(self.batches) - 1]:
                assert turn.id not in held
            elif self.goes_on(turn) and turn.id not in held:
                # Only a full cap leaves a response waiting, and no place in it is idle.
                assert len(siblings) == self.cap and all(
                    self.goes_on(one) or held[one.id] in answered for one in siblings
                )
                self.seen["waiting"] += 1
        earned = Counter(turn.worker for turn in self.turns.values())
        assert all(owed_to(self.workers[worker]) == count * RATE for worker, count in earned.items())

    def teardown(self):
        if counting := sorted(turn.id for turn in self.turns.values() if self.counts(turn)):
            rows = self.lab.rows(self.lab.release(), "non_verbal")
            assert sorted(row["id"] for row in rows) == counting
            for row in rows:
                said = [OPENING, *(turn.said for turn in self.turns[row["id"]].before)]
                assert [*row.get("history", []), row["utterance"]] == said


def test_turns_caps_pay_and_releases_follow_the_model(lab):
    seen = Counter()
    how = settings(
        max_examples=4,
        stateful_step_count=30,
        derandomize=True,
        deadline=None,
        database=None,
        # Shrinking a failure would take many minutes.
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    run_state_machine_as_test(lambda: Dialogues(lab, seen), settings=how)
    assert seen["turn 3"]


def test_the_model_holds_while_turns_of_a_whole_dialogue_go_out_and_come_back(lab):
    model = Dialogues(lab, Counter())
    model.start(cap=1)
    history = [
        *[("answer", 4, False), ("follow",), ("exclude_or_undo", 3, True), ("exclude_or_undo", 3, False)],
        *[("answer", number, False) for number in (1, 2, 3, 5, 0)],
        *[("exclude_or_undo", 0, True), ("answer", 5, True), ("exclude_or_undo", 0, False), ("filter_or_undo", 4)],
        *[("correct", 1), ("filter_or_undo", 0), ("correct", 0), ("correct", 4), ("withdraw", 6)],
    ]
    for name, *arguments in history:
        getattr(model, name)(*arguments)
        model.the_server_agrees()
    model.teardown()
    assert (+model.seen).keys() == {"turn 2", "turn 3", "turn 4", "turn 5", "undone", "waiting"}
