"""Everything that the dashboard of a batch, a worker or a project shows. Amounts are in minor units."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime

from django.db.models import F, QuerySet, Subquery
from django.utils import timezone

from crowd.batches.progress import BatchProgress, progress_of
from crowd.dashboard.answer_stats import (
    Acceptance,
    AnswerTimes,
    Timeline,
    acceptance_by,
    acceptance_of,
    answer_times_of,
    answer_times_of_batch,
    timeline_of,
)
from crowd.dashboard.finish_estimate import (
    FinishEstimate,
    RemainingAnswers,
    WorkerShortage,
    estimate_finish,
    remaining_answers_of,
    worker_shortage_of,
)
from crowd.dashboard.wages import Wage, WorkTotals, wage_of, work_by_batch, work_by_worker
from crowd.marketplace import AwaitedReward, marketplace
from crowd.models import Answer, Batch, BatchState, LedgerCount, Seat, Worker
from crowd.models.counters import Totals
from crowd.pay.balances import Balance, balance_of
from projects.models import Project


@dataclass(frozen=True)
class Cost:
    so_far: int
    to_finish: int
    # The part of `to_finish` that is for items still to come from a followed batch.
    upstream: int

    @property
    def total(self) -> int:
        return self.so_far + self.to_finish


@dataclass(frozen=True)
class BatchFigures:
    batch: Batch
    progress: BatchProgress
    remaining: RemainingAnswers
    finish: FinishEstimate
    shortage: WorkerShortage | None
    timeline: Timeline
    times: AnswerTimes
    acceptance: Acceptance
    cost: Cost
    wage: Wage
    work: dict[int, WorkTotals]


@dataclass(frozen=True)
class WorkInBatch:
    batch: Batch
    work: WorkTotals
    acceptance: Acceptance
    wage: Wage


@dataclass(frozen=True)
class WorkerFigures:
    project: Project
    worker: Worker
    timeline: Timeline
    times: AnswerTimes
    acceptance: Acceptance
    work: WorkTotals
    wage: Wage
    balance: Balance
    batches: list[WorkInBatch]


@dataclass(frozen=True)
class BatchPay:
    batch: Batch
    cost: Cost
    wage: Wage


@dataclass(frozen=True)
class ProjectFigures:
    project: Project
    cost: Cost
    wage: Wage
    work: dict[int, WorkTotals]
    # Drafts are left out, since they may all be counting on the same free items.
    batches: list[BatchPay]


def batch_figures(batch: Batch, progress: BatchProgress | None = None) -> BatchFigures:
    answers, progress = batch.answer_set.all(), progress or progress_of(batch)
    remaining = remaining_answers_of(batch, progress)
    first, last = _first_and_last_answer_at(answers)
    pay = LedgerCount.objects.filter(project=batch.project_id, batch=batch.pk)
    work = _work_with_rewards(batch.seat_set.all(), pay, marketplace().awaited_rewards(batch.project_id))[batch.pk]
    # A batch that still wants answers is drawn up to now, so that a standstill shows.
    end = timezone.now() if batch.state == BatchState.OPEN and not progress.complete else last
    shortage = worker_shortage_of(batch, progress, remaining)
    return BatchFigures(
        batch=batch,
        progress=progress,
        remaining=remaining,
        finish=estimate_finish(batch, progress, remaining, shortage, first, last),
        shortage=shortage,
        timeline=timeline_of(batch, first, end, batch.project.time_zone),
        times=answer_times_of_batch(batch),
        acceptance=acceptance_of(batch.project_id, batch=batch.pk),
        cost=_cost(batch, work, remaining),
        wage=wage_of(work.values(), batch.project.wage_floor),
        work=work,
    )


def worker_figures(project: Project, worker: Worker) -> WorkerFigures:
    # Adding 0 keeps SQLite to the worker's index, and off the project's, which holds everyone's answers.
    answers = worker.answer_set.alias(owner=F("project") + 0).filter(owner=project.pk)
    own = {"project": project.pk, "worker": worker.pk}
    rewards = marketplace().awaited_rewards(project.pk, worker.pk)
    seats = worker.seat_set.filter(batch__project=project)
    work = _work_with_rewards(seats, LedgerCount.objects.filter(**own), rewards)
    total, acceptance = work_by_worker(work.values()).get(worker.pk, WorkTotals()), acceptance_by("batch", **own)
    batches = [
        WorkInBatch(batch, done, acceptance.get(batch.pk, Acceptance()), wage_of([done], project.wage_floor))
        for batch in project.batches.order_by("-id")
        if (done := work[batch.pk].get(worker.pk))
    ]
    return WorkerFigures(
        project=project,
        worker=worker,
        timeline=timeline_of(answers, *_first_and_last_answer_at(answers), project.time_zone),
        times=answer_times_of(answers),
        acceptance=acceptance_of(**own),
        work=total,
        wage=wage_of([total], project.wage_floor),
        balance=balance_of(project, worker, rewards),
        batches=batches,
    )


def project_figures(project: Project, counted: Iterable[tuple[Batch, BatchProgress]] = ()) -> ProjectFigures:
    progress = dict(counted)
    seats, pay = Seat.objects.filter(batch__project=project), LedgerCount.objects.filter(project=project.pk)
    work = _work_with_rewards(seats, pay, marketplace().awaited_rewards(project.pk))
    batches = []
    for batch in project.batches.exclude(state=BatchState.DRAFT).select_related("follows").order_by("-id"):
        remaining = remaining_answers_of(batch, progress.get(batch) or progress_of(batch))
        wage = wage_of(work[batch.pk].values(), project.wage_floor)
        batches.append(BatchPay(batch, _cost(batch, work[batch.pk], remaining), wage))
    totals = work_by_worker(work.values())
    cost = Cost(
        so_far=sum(one.pay for one in totals.values()),
        to_finish=sum(one.cost.to_finish for one in batches),
        upstream=sum(one.cost.upstream for one in batches),
    )
    return ProjectFigures(project, cost, wage_of(totals.values(), project.wage_floor), totals, batches)


def _work_with_rewards(
    seats: QuerySet[Seat], pay: Totals, rewards: Iterable[AwaitedReward]
) -> dict[int | None, dict[int, WorkTotals]]:
    """Return the work by batch and worker, with the whole of each awaited reward as pay, as balances have it."""
    work = work_by_batch(seats, pay)
    for reward in rewards:
        in_batch = work[reward.batch_id]
        in_batch[reward.worker_id] = in_batch.get(reward.worker_id, WorkTotals()) + WorkTotals(pay=reward.top_up)
    return work


def _cost(batch: Batch, work: dict[int, WorkTotals], remaining: RemainingAnswers) -> Cost:
    to_come = (remaining.answers + remaining.besides) * batch.rate
    return Cost(sum(one.pay for one in work.values()), to_come, remaining.upstream * batch.rate)


def _first_and_last_answer_at(answers: QuerySet[Answer]) -> tuple[datetime | None, datetime | None]:
    # A subquery is used, since SQLite finds either end in an index, but MIN and MAX at once by reading all of it.
    last = Subquery(answers.order_by("-created_at").values("created_at")[:1])
    return answers.order_by("created_at").values_list("created_at", last).first() or (None, None)
