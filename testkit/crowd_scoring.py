"""Runs the quality signals over a simulated crowd, and records when each worker is flagged."""

from collections import defaultdict
from dataclasses import dataclass

from crowd.filters.defaults import default_rules
from crowd.filters.rules import Matcher
from crowd.quality.answer_checks import AnswerChecker, AnswerContent
from crowd.quality.suspicion import AnswerSample, Habits, assess, habits_of, norms_have_shifted, norms_of
from formats.text import is_no_response
from testkit.simulated_crowd import Crowd, Submission

FIELD = "non_verbal"
MATCHER = Matcher(default_rules("ja"))


@dataclass
class WorkerOutcome:
    kind: str
    highest: float = 0
    # The answer after which their suspicion first reached the threshold.
    alarm_at: int | None = None


def _sample_of(reader: AnswerChecker, given: Submission, text_only: bool) -> AnswerSample:
    text = None if is_no_response(given.text) else given.text
    counts = (None, None) if text_only else (given.typed, given.pasted)
    seen = reader.read(
        AnswerContent(given.worker, given.item.id, "response", {FIELD: text}, {}, [given.item.prompt], *counts)
    )
    marks = seen.marks | ({"filtered": bool(MATCHER.hits(FIELD, text))} if text else {})
    return AnswerSample("response", marks, None if text_only else given.seconds)


def score_crowd(crowd: Crowd, text_only: bool, threshold: float) -> list[WorkerOutcome]:
    """Return each worker's outcome. Everyone is scored after every answer, so a passing alarm counts too."""
    reader, outcomes = AnswerChecker(1, "ja"), {one.id: WorkerOutcome(one.kind) for one in crowd.people}
    samples: dict[int, list[AnswerSample]] = defaultdict(list)
    norms: Habits = {}
    for number, submissions in enumerate(crowd.rounds(), start=1):
        for given in submissions:
            samples[given.worker].append(_sample_of(reader, given, text_only))
        if norms_have_shifted(norms, latest := norms_of(map(habits_of, samples.values()))):
            norms = latest
        for worker, outcome in outcomes.items():
            outcome.highest = max(outcome.highest, assess(samples[worker], norms).suspicion)
            if outcome.highest >= threshold:
                outcome.alarm_at = outcome.alarm_at or number
    return list(outcomes.values())
