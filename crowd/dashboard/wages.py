"""Hourly wages.

A worker's wage is all their ledger entries over all the time that their answers took, so bonuses raise it and
rejections lower it. That of a batch or a project is the median of its workers' wages.
"""

import math
import statistics
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from django.db.models import QuerySet, Sum

from crowd.models import Seat


@dataclass(frozen=True)
class WorkTotals:
    answers: int = 0
    seconds: float = 0
    pay: int = 0

    def __add__(self, other: "WorkTotals") -> "WorkTotals":
        return WorkTotals(self.answers + other.answers, self.seconds + other.seconds, self.pay + other.pay)

    @property
    def hourly(self) -> float | None:
        return self.pay * 3600 / self.seconds if self.seconds else None


@dataclass(frozen=True)
class Wage:
    hourly: int | None
    floor: int | None
    workers: int
    workers_below_floor: int
    # The least pay an answer at which the median worker, at their pace so far, would earn the floor.
    rate_for_floor: int | None

    @property
    def below_floor(self) -> bool:
        return self.hourly is not None and self.floor is not None and self.hourly < self.floor


def work_by_batch(seats: QuerySet[Seat], entries: QuerySet[Any]) -> dict[int | None, dict[int, WorkTotals]]:
    """Return the totals by batch id and then by worker id. Entries that belong to no batch are under None.

    The entries are the ledger's, or those of its counter.
    """
    sums = entries.values_list("batch", "worker").annotate(pay=Sum("amount"))
    pay = {(batch_id or None, worker_id): amount for batch_id, worker_id, amount in sums}
    work: dict[int | None, dict[int, WorkTotals]] = defaultdict(dict)
    rows = seats.filter(answered__gt=0).values_list("batch", "worker", "answered", "seconds")
    for batch_id, worker_id, answers, seconds in rows:
        work[batch_id][worker_id] = WorkTotals(answers, seconds, pay.pop((batch_id, worker_id), 0))
    for (group, worker_id), amount in pay.items():
        work[group][worker_id] = WorkTotals(pay=amount)
    return work


def work_by_worker(batches: Iterable[Mapping[int, WorkTotals]]) -> dict[int, WorkTotals]:
    totals: dict[int, WorkTotals] = defaultdict(WorkTotals)
    for batch in batches:
        for worker_id, work in batch.items():
            totals[worker_id] += work
    return dict(totals)


def wage_of(workers: Collection[WorkTotals], floor: int | None) -> Wage:
    wages = [work.hourly for work in workers if work.hourly is not None]
    if not wages:
        return Wage(None, floor, 0, 0, None)
    hourly = round_wage_down(statistics.median(wages))
    if floor is None:
        return Wage(hourly, None, len(wages), 0, None)
    answers_per_hour = statistics.median(work.answers * 3600 / work.seconds for work in workers if work.seconds)
    below = sum(round_wage_down(wage) < floor for wage in wages)
    return Wage(hourly, floor, len(wages), below, math.ceil(round(floor / answers_per_hour, 6)))


def round_wage_down(wage: float) -> int:
    """Round down, so that a wage just under the floor is not shown as on it, but allow for a float's error."""
    return math.floor(round(wage, 6))
