"""Ranking systems by their scores or by head-to-head preferences, and saying which differences are established."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from enum import StrEnum
from itertools import combinations
from typing import Any, NamedTuple

from judgment.statistics.intervals import CONFIDENCE, MIN_CLUSTERS, Estimate, Score, ScoreTable


class Preference(NamedTuple):
    """One comparison of two systems' responses. It has no winner if it was a tie."""

    item: Hashable
    worker: Hashable
    first: str
    second: str
    winner: str | None


class DifferenceFinding(StrEnum):
    ESTABLISHED = "established"
    MAY_BE_CHANCE = "may_be_chance"
    NOT_ESTABLISHED = "not_established"
    TOO_FEW = "too_few"


@dataclass(frozen=True)
class RankedSystem:
    """A system's rank is one more than the number of systems that are established to be above it."""

    system: str
    rank: int
    estimate: Estimate
    wins: int | None = None
    ties: int | None = None
    losses: int | None = None


@dataclass(frozen=True)
class Difference:
    """The estimate is `better`'s mean less `worse`'s, or `better`'s win rate against `worse`."""

    better: str
    worse: str
    estimate: Estimate
    finding: DifferenceFinding
    summary: str


@dataclass(frozen=True)
class Ranking:
    systems: list[RankedSystem]
    differences: list[Difference]


_SUMMARIES = {
    DifferenceFinding.ESTABLISHED: "{better} {verb} {worse}.",
    DifferenceFinding.MAY_BE_CHANCE: (
        "A difference between {better} and {worse} is not established: among {pairs} pairs, it may be chance."
    ),
    DifferenceFinding.NOT_ESTABLISHED: "A difference between {better} and {worse} is not established.",
    DifferenceFinding.TOO_FEW: (
        "A difference between {better} and {worse} is not established: that needs at least {least} items and "
        "{least} workers."
    ),
}


def rank_by_scores(scores: Iterable[Score], low: float = 0, high: float = 1) -> Ranking:
    """Rank systems by their mean scores on a scale, the highest first."""
    table = ScoreTable(scores, low, high)
    means = {system: table.combine({system: 1}) for system in table.systems}
    pairs = {(one, other): {one: 1, other: -1} for one, other in combinations(_best_first(means), 2)}
    differences = [
        _compare(table, pair, weights, len(pairs), even=0, verb="scores higher than") for pair, weights in pairs.items()
    ]
    ranked = [RankedSystem(system, _rank(system, differences), means[system]) for system in _best_first(means)]
    return Ranking(ranked, differences)


def rank_by_preferences(preferences: Iterable[Preference]) -> Ranking:
    """Rank systems by their win rates, in which a tie is half a win and each opponent counts equally."""
    # These are Evalica's average win rates, but its bootstrap takes judgments to be independent. In 100 simulated
    # studies with shared items and raters, its 95% interval held the truth 74 times.
    outcomes: dict[str, Counter[float]] = defaultdict(Counter)

    def scores() -> Iterator[Score]:
        for item, worker, first, second, winner in preferences:
            if first == second:
                continue
            for system, opponent in ((first, second), (second, first)):
                value = 0.5 if winner is None else float(winner == system)
                outcomes[system][value] += 1
                yield Score(item, worker, value, (system, opponent))

    table = ScoreTable(scores(), 0, 1)
    rates = {}
    for system in outcomes:
        matches = [pair for pair in table.systems if pair[0] == system]
        rates[system] = table.combine(dict.fromkeys(matches, 1 / len(matches)))
    met = [pair for pair in combinations(_best_first(rates), 2) if pair in table.systems]
    # A system may lose to one that is below it overall.
    pairs = [pair if table.combine({pair: 1}).value >= 0.5 else pair[::-1] for pair in met]
    differences = [_compare(table, pair, {pair: 1}, len(pairs), even=0.5, verb="is preferred to") for pair in pairs]
    ranked = [
        RankedSystem(system, _rank(system, differences), rates[system], *(outcomes[system][v] for v in (1, 0.5, 0)))
        for system in _best_first(rates)
    ]
    return Ranking(ranked, differences)


def _best_first(estimates: Mapping[str, Estimate]) -> list[str]:
    return sorted(estimates, key=lambda system: (-estimates[system].value, str(system)))


def _rank(system: str, differences: list[Difference]) -> int:
    return 1 + sum(one.worse == system and one.finding == DifferenceFinding.ESTABLISHED for one in differences)


def _compare(
    table: ScoreTable, pair: tuple[str, str], weights: Mapping[Any, float], pairs: int, even: float, verb: str
) -> Difference:
    """Return what one of this many pairs shows. Its estimate would be `even` if the two systems were alike."""
    estimate = table.combine(weights)
    if estimate.low is None:
        finding = DifferenceFinding.TOO_FEW
    elif estimate.low <= even:
        finding = DifferenceFinding.NOT_ESTABLISHED
    else:
        # This is Bonferroni's correction, as in the comparison of an experiment's conditions.
        strict = table.combine(weights, 1 - (1 - CONFIDENCE) / pairs)
        assert strict.low is not None
        finding = DifferenceFinding.ESTABLISHED if strict.low > even else DifferenceFinding.MAY_BE_CHANCE
    better, worse = pair
    summary = _SUMMARIES[finding].format(better=better, worse=worse, verb=verb, pairs=pairs, least=MIN_CLUSTERS)
    return Difference(better, worse, estimate, finding, summary)
