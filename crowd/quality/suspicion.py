"""Comparing a worker's marks with the crowd's norms, and pooling them into a suspicion.

Each check gives odds: how much likelier its count is from someone with that bad habit than from an honest worker.
Honest workers differ, so their rate is drawn from a beta distribution; that is why a mild quirk never adds up to an
alarm, however many answers show it.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from itertools import chain
from math import exp, lgamma
from statistics import fmean, median
from typing import NamedTuple

from crowd.quality.signal_parameters import (
    ENOUGH_ANSWERS,
    OPTIONAL_SIGNALS,
    RECENT_WINDOW,
    SCORING_WINDOW,
    SIGNALS,
    Marks,
    SignalCheck,
    check_of,
)

# A habit needs this many answers, and a norm this many workers.
MIN_ANSWERS = 5
MIN_WORKERS = 3
# Whoever is faster than this is a program, and must not set the pace for people.
MIN_SECONDS = 1.0
PACE = "seconds"

PRIOR_ODDS = 1 / 9
# The chance that a bad worker shows any one signal.
SIGNAL_CHANCE = 0.12
# The shares of their answers in which they may show it.
BAD_SHARES = (0.15, 0.25, 0.35, 0.5, 0.7, 0.9)
LARGE_SHARES = (0.55, 0.7, 0.85, 0.97)
# A bad worker may instead dabble: a few answers of every fault, with none that stands out.
DABBLER_CHANCE = 0.2
DABBLER_SIGNAL_CHANCE = 0.75
SMALL_SHARES = (0.03, 0.08, 0.15, 0.25)
RUSHED_SHARE = 1 / 3
NOTABLE_ODDS = 3
MAX_ODDS = 1e9


# By task kind: the median seconds under PACE, and the rate of each mark.
Habits = dict[str, dict[str, float]]


class AnswerSample(NamedTuple):
    kind: str
    marks: Marks
    seconds: float | None = None
    copied_from: int | None = None


class MarkCounts(NamedTuple):
    # For each mark, how many answers met it and how many were judged.
    marks: dict[str, tuple[int, int]]
    seconds: list[float]


def count_marks(samples: Sequence[AnswerSample]) -> dict[str, MarkCounts]:
    by_kind = {}
    for kind in sorted({sample.kind for sample in samples}):
        own = [sample for sample in samples if sample.kind == kind]
        counts = Counter(chain.from_iterable(sample.marks.items() for sample in own))
        marks = {mark: (counts[mark, True], counts[mark, True] + counts[mark, False]) for mark, _ in sorted(counts)}
        # Declining to respond is quick for everyone, so it says nothing of speed.
        seconds = [one.seconds for one in own if one.seconds is not None and not one.marks.get("empty")]
        by_kind[kind] = MarkCounts(marks, seconds)
    return by_kind


def habits_of(samples: Sequence[AnswerSample]) -> Habits:
    habits: Habits = {}
    for kind, (marks, seconds) in count_marks(samples).items():
        habits[kind] = {mark: round(met / out_of, 3) for mark, (met, out_of) in marks.items() if out_of >= MIN_ANSWERS}
        if len(seconds) >= MIN_ANSWERS:
            habits[kind][PACE] = round(median(seconds), 3)
    return habits


def norms_of(crowd: Iterable[Habits]) -> Habits:
    """Return the medians over workers, which neither a few bad ones nor one very busy one can move."""
    values: dict[tuple[str, str], list[float]] = defaultdict(list)
    for habits in crowd:
        for kind, figures in habits.items():
            for name, value in figures.items():
                if name != PACE or value >= MIN_SECONDS:
                    values[kind, name].append(value)
    norms: Habits = {}
    for (kind, name), series in values.items():
        if len(series) >= MIN_WORKERS:
            norms.setdefault(kind, {})[name] = median(series)
    return norms


def usual_rate(norms: Habits, kind: str, mark: str) -> float:
    check = check_of(mark)
    return min(max(norms.get(kind, {}).get(mark, 0), check.usual), check.ceiling)


def is_telling(norms: Habits, kind: str, mark: str) -> bool:
    """Return whether a mark says anything of a worker. To disagree does not where most of the crowd does so."""
    check = check_of(mark)
    return not check.needs_consensus or norms.get(kind, {}).get(mark, 1) <= check.ceiling


def usual_seconds(norms: Habits, kind: str) -> float | None:
    return norms.get(kind, {}).get(PACE)


def norms_have_shifted(old: Habits, new: Habits) -> bool:
    """Return whether the norms have changed enough to score every worker again."""
    for kind, figures in new.items():
        for name, value in figures.items():
            if name == PACE:
                if not 0.85 < (usual_seconds(old, kind) or 0) / value < 1.18:
                    return True
                continue
            has_moved = abs(usual_rate(old, kind, name) - usual_rate(new, kind, name)) > 0.04
            if has_moved or is_telling(old, kind, name) != is_telling(new, kind, name):
                return True
    return False


@dataclass(frozen=True, slots=True)
class SignalEvidence:
    kind: str
    mark: str
    count: int
    out_of: int
    usual: float
    odds: float
    dabbling_odds: float
    # It rests on the latest answers only.
    lately: bool

    @property
    def check(self) -> SignalCheck:
        return check_of(self.mark)

    @property
    def notable(self) -> bool:
        return self.count > 1 and max(self.odds, self.dabbling_odds) >= NOTABLE_ODDS


@dataclass(frozen=True, slots=True)
class Assessment:
    suspicion: float
    answers: int
    # For each signal that could be judged, its strongest finding. The strongest comes first.
    findings: list[SignalEvidence]


def assess(samples: Sequence[AnswerSample], norms: Habits) -> Assessment:
    """Assess one worker from their answers, which come oldest first."""
    samples = samples[-SCORING_WINDOW:]
    overall = _collect_evidence(samples, norms, lately=False)
    latest = overall
    if len(samples) > RECENT_WINDOW:
        latest = _collect_evidence(samples[-RECENT_WINDOW:], norms, lately=True)
    # In a long record some run of answers looks bad by chance, so the latest run weighs less as the record grows.
    weight = RECENT_WINDOW / max(len(samples), 2 * RECENT_WINDOW)
    odds = PRIOR_ODDS * ((1 - weight) * _pooled_odds(overall) + weight * _pooled_odds(latest))
    suspicion = odds / (1 + odds) * min(len(samples) / ENOUGH_ANSWERS, 1) ** 2

    strongest = {one.check.signal: one for one in sorted(overall, key=_strength)}
    for one in sorted(latest, key=_strength):
        if one.notable and one.odds * weight > strongest[one.check.signal].odds * (1 - weight):
            strongest[one.check.signal] = one
    return Assessment(suspicion, len(samples), sorted(strongest.values(), key=_strength, reverse=True))


def _strength(finding: SignalEvidence) -> tuple[bool, float, bool, float]:
    """Return a sort key. Low odds mostly reflect the number of answers, so among those the excess decides."""
    excess = finding.count - finding.usual * finding.out_of
    # An ordinary count for one field would read as if it were of whole answers.
    is_whole = ":" not in finding.mark
    return finding.notable, finding.odds if finding.notable else 0, is_whole, excess


def _collect_evidence(samples: Sequence[AnswerSample], norms: Habits, lately: bool) -> list[SignalEvidence]:
    findings = []
    for kind, (marks, seconds) in count_marks(samples).items():
        if seconds and (pace := usual_seconds(norms, kind)):
            marks["rushed"] = sum(one < pace * RUSHED_SHARE for one in seconds), len(seconds)
        for mark, (count, out_of) in marks.items():
            if not is_telling(norms, kind, mark):
                continue
            check, usual = check_of(mark), usual_rate(norms, kind, mark)
            odds = partial(_odds, count, out_of, usual, check.concentration_at(usual))
            habit = odds(LARGE_SHARES if check.harmless_at_times else BAD_SHARES)
            dabbling = 1 if check.harmless_at_times else odds(SMALL_SHARES)
            findings.append(SignalEvidence(kind, mark, count, out_of, usual, habit, dabbling, lately))
    return findings


@lru_cache(maxsize=65536)
def _odds(count: int, out_of: int, usual: float, concentration: float, shares: tuple[float, ...]) -> float:
    rest, alpha, beta = out_of - count, usual * concentration, (1 - usual) * concentration
    honest = exp(_log_beta(alpha + count, beta + rest) - _log_beta(alpha, beta))
    rates = [usual + (1 - usual) * share for share in shares]
    return min(fmean(rate**count * (1 - rate) ** rest for rate in rates) / honest, MAX_ODDS)


def _log_beta(a: float, b: float) -> float:
    return lgamma(a) + lgamma(b) - lgamma(a + b)


def _pooled_odds(findings: Sequence[SignalEvidence]) -> float:
    """Pool the signals as independent. One signal's checks overlap, so only its strongest counts."""
    by_signal = defaultdict(list)
    for finding in findings:
        by_signal[finding.check.signal].append(finding)
    habit = dabbling = 1.0
    for own in by_signal.values():
        habit *= 1 - SIGNAL_CHANCE + SIGNAL_CHANCE * max(one.odds for one in own)
        dabbling *= 1 - DABBLER_SIGNAL_CHANCE + DABBLER_SIGNAL_CHANCE * max(one.dabbling_odds for one in own)
    # A bad worker shows at least one signal, so the case of none is taken out.
    clean = (1 - SIGNAL_CHANCE) ** len(SIGNALS.keys() - OPTIONAL_SIGNALS | by_signal.keys())
    return (1 - DABBLER_CHANCE) * (habit - clean) / (1 - clean) + DABBLER_CHANCE * dabbling
