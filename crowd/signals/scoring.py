"""Pooling a worker's marks into a suspicion.

Each check gives odds: how much likelier its count is from someone with that bad habit than from an honest worker.
Honest workers differ, so their rate is drawn from a beta distribution; that is why a mild quirk never adds up to an
alarm, however many answers show it.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from math import exp, lgamma
from statistics import fmean

from crowd.signals.checks import ON_REQUEST, SIGNALS, Check, check_of
from crowd.signals.limits import ENOUGH_ANSWERS, LATELY, WINDOW
from crowd.signals.norms import Habits, Sample, tallies_of, usual_rate, usual_seconds

PRIOR_ODDS = 1 / 9
# The chance that a bad worker shows any one signal.
SHOWS = 0.12
# The shares of their answers in which they may show it.
BAD_SHARES = (0.15, 0.25, 0.35, 0.5, 0.7, 0.9)
LARGE_SHARES = (0.55, 0.7, 0.85, 0.97)
# Or they dabble: a few answers of every fault, with none that stands out.
DABBLES = 0.2
DABBLER_SHOWS = 0.75
SMALL_SHARES = (0.03, 0.08, 0.15, 0.25)
RUSHED = 1 / 3
NOTABLE = 3
MOST_ODDS = 1e9


@dataclass(frozen=True, slots=True)
class Finding:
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
    def check(self) -> Check:
        return check_of(self.mark)

    @property
    def notable(self) -> bool:
        """Worth giving as a reason."""
        return self.count > 1 and max(self.odds, self.dabbling_odds) >= NOTABLE


@dataclass(frozen=True, slots=True)
class Assessment:
    suspicion: float
    answers: int
    # For each signal that could be judged, its strongest finding. The strongest comes first.
    findings: list[Finding]


def assess(samples: Sequence[Sample], norms: Habits) -> Assessment:
    """The samples are one worker's, oldest first."""
    samples = samples[-WINDOW:]
    overall = _findings(samples, norms, lately=False)
    latest = _findings(samples[-LATELY:], norms, lately=True) if len(samples) > LATELY else overall
    # In a long record some run of answers looks bad by chance, so the latest run weighs less as the record grows.
    weight = LATELY / max(len(samples), 2 * LATELY)
    odds = PRIOR_ODDS * ((1 - weight) * _pooled(overall) + weight * _pooled(latest))
    suspicion = odds / (1 + odds) * min(len(samples) / ENOUGH_ANSWERS, 1) ** 2

    strongest = {one.check.signal: one for one in sorted(overall, key=_strength)}
    for one in sorted(latest, key=_strength):
        if one.notable and one.odds * weight > strongest[one.check.signal].odds * (1 - weight):
            strongest[one.check.signal] = one
    return Assessment(suspicion, len(samples), sorted(strongest.values(), key=_strength, reverse=True))


def _strength(finding: Finding) -> tuple[bool, float, bool, float]:
    """Low odds say more about the number of answers than about the worker, so among those the excess decides."""
    excess = finding.count - finding.usual * finding.out_of
    # An ordinary count for one field would read as if it were of whole answers.
    is_whole = ":" not in finding.mark
    return finding.notable, finding.odds if finding.notable else 0, is_whole, excess


def _findings(samples: Sequence[Sample], norms: Habits, lately: bool) -> list[Finding]:
    findings = []
    for kind, (marks, seconds) in tallies_of(samples).items():
        if seconds and (pace := usual_seconds(norms, kind)):
            marks["rushed"] = sum(one < pace * RUSHED for one in seconds), len(seconds)
        for mark, (count, out_of) in marks.items():
            check, usual = check_of(mark), usual_rate(norms, kind, mark)
            odds = partial(_odds, count, out_of, usual, check.likeness_at(usual))
            habit = odds(LARGE_SHARES if check.harmless_at_times else BAD_SHARES)
            dabbling = 1 if check.harmless_at_times else odds(SMALL_SHARES)
            findings.append(Finding(kind, mark, count, out_of, usual, habit, dabbling, lately))
    return findings


@lru_cache(maxsize=65536)
def _odds(count: int, out_of: int, usual: float, likeness: float, shares: tuple[float, ...]) -> float:
    rest, alpha, beta = out_of - count, usual * likeness, (1 - usual) * likeness
    honest = exp(_log_beta(alpha + count, beta + rest) - _log_beta(alpha, beta))
    rates = [usual + (1 - usual) * share for share in shares]
    return min(fmean(rate**count * (1 - rate) ** rest for rate in rates) / honest, MOST_ODDS)


def _log_beta(a: float, b: float) -> float:
    return lgamma(a) + lgamma(b) - lgamma(a + b)


def _pooled(findings: Sequence[Finding]) -> float:
    """One signal's checks overlap, so only the strongest counts. The signals themselves count as independent."""
    by_signal = defaultdict(list)
    for finding in findings:
        by_signal[finding.check.signal].append(finding)
    habit = dabbling = 1.0
    for own in by_signal.values():
        habit *= 1 - SHOWS + SHOWS * max(one.odds for one in own)
        dabbling *= 1 - DABBLER_SHOWS + DABBLER_SHOWS * max(one.dabbling_odds for one in own)
    # A bad worker shows at least one signal, so the case of none is taken out.
    clean = (1 - SHOWS) ** len(SIGNALS.keys() - ON_REQUEST | by_signal.keys())
    return (1 - DABBLES) * (habit - clean) / (1 - clean) + DABBLES * dabbling
