"""Repricing a batch's past answers after its rate was mistyped.

An answer's price is its earning plus its repricings. Each changed answer gets a repricing entry for the difference.
Where that difference is not owed, another entry cancels it: a correction if the answer is rejected, and an offset if a
marketplace's fixed reward has already paid for it. All entries of one repricing bear the same time.

A raise reaches every answer and every item in hand. A cut reaches only the answers that the admin was shown.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any, NamedTuple

from django.db import connection, transaction
from django.db.models import Max, Q, QuerySet
from django.utils.translation import gettext as _

from crowd.batches.slots import lock_batch
from crowd.marketplace import FixedReward, marketplace
from crowd.models import Answer, Batch, EntryKind, Lease, LeaseState, LedgerCount, LedgerEntry, PayoutState, Worker
from crowd.models.pay import PRICE_KINDS
from crowd.pay.balances import balances_of
from crowd.pay.bonuses import MAX_AMOUNT
from crowd.pay.ledger import prices_by_answer
from crowd.pay.payouts import REPRICING_JOB, sums_by_worker
from crowd.pay.rejections import rejected_earners
from crowd.work.worker_status import lock_worker
from formats.money import format_money
from formats.plurals import pluralise
from formats.text import is_storable
from jobs.actions import enqueue
from jobs.context import JobContext
from jobs.models import Job
from jobs.registry import JobType
from projects.actions import lock_project
from projects.errors import Conflict, invalid
from projects.etags import Facts, require_etag
from projects.languages import page_language, using_project_language
from projects.models import Staff, audit

# The ledger's note also holds a sentence that gives the new rate.
MAX_NOTE_LENGTH = 200
CHUNK = 500

_ADD_ENTRY = """
    INSERT INTO crowd_ledgerentry
        (answer_id, kind, amount, project_id, worker_id, batch_id, currency, note, created_by_id, created_at)
    VALUES (%s, %s, %s, %s, %s, %s, %s, %s, %s, %s)
"""


class _Price(NamedTuple):
    worker: int
    answer: int
    price: int


@dataclass(frozen=True)
class RateChange:
    """Which answers get which price. Amounts are in minor units."""

    rate: int
    # Only answers that have this price now, if it is given.
    old_rate: int | None
    # No answer with a higher id is lowered.
    lower_up_to: int

    def selects(self, price: int) -> bool:
        return price != self.rate and self.old_rate in (None, price)

    def applies_to(self, one: _Price, is_erased: bool) -> bool:
        # Nobody could pay an erased worker what a raise would make them owed.
        is_allowed = not is_erased if one.price < self.rate else one.answer <= self.lower_up_to
        return self.selects(one.price) and is_allowed


@dataclass
class WorkerRepricing:
    """What a repricing does to one worker's pay in the batch."""

    worker: Worker
    answers: int = 0
    lowered: int = 0
    rejected: int = 0
    # All that they have earned in the batch, as its dashboard shows it.
    before: int = 0
    change: int = 0
    # The parts of `before` that are in payouts.
    in_payout: int = 0
    paid: int = 0
    # What the whole project would still owe them. Below zero, it comes off later earnings.
    owed_after: int = 0

    @property
    def after(self) -> int:
        return self.before + self.change


@dataclass(frozen=True)
class RepricingPreview:
    batch: Batch
    change: RateChange
    workers: list[WorkerRepricing]
    # Answers of erased workers that are not raised.
    erased_answers: int
    # Items that were taken at a higher rate and are not yet submitted.
    leases_kept: int

    @property
    def answers(self) -> int:
        return sum(one.answers for one in self.workers)

    @property
    def lowered(self) -> int:
        return sum(one.lowered for one in self.workers)

    @property
    def added(self) -> int:
        return sum(max(one.change, 0) for one in self.workers)

    @property
    def taken_back(self) -> int:
        return -sum(min(one.change, 0) for one in self.workers)

    @property
    def needs_confirmation(self) -> bool:
        # A raise can take pay back too: a rejected answer's whole price comes off a fixed reward.
        return bool(self.lowered or self.taken_back)

    @property
    def overpaid(self) -> int:
        return -sum(min(one.owed_after, 0) for one in self.workers if one.change < 0)

    @property
    def batch_rate(self) -> int:
        """Return the batch's own rate afterwards. It is corrected too, unless another rate is the mistyped one."""
        return self.change.rate if self.change.selects(self.batch.rate) else self.batch.rate

    def facts(self) -> Facts:
        amounts = {
            "Pay for an answer": self.change.rate,
            "The batch's rate": self.batch.rate,
            "Pay added": self.added,
            "Pay taken back": self.taken_back,
            "Already in payouts": sum(one.paid + one.in_payout for one in self.workers),
        }
        return {
            "Answers": self.answers,
            **{label: format_money(amount, self.batch.project.currency) for label, amount in amounts.items()},
            "Each worker's change": [[one.worker.pk, one.answers, one.change] for one in self.workers],
        }


def _prices(entries: QuerySet[LedgerEntry]) -> QuerySet[Any]:
    return prices_by_answer(entries).order_by("worker", "answer").values_list(*_Price._fields)


def _new_entries(
    prices: Sequence[_Price], rate: int, rejected: Collection[int], rewards: Collection[FixedReward]
) -> Iterator[tuple[int, EntryKind, int]]:
    """Yield the answer, kind and amount of each entry that brings one worker's answers to the rate."""
    earned = {reward: reward.earned for reward in rewards}
    for _worker, answer, price in prices:
        difference = rate - price
        yield answer, EntryKind.REPRICING, difference
        if answer in rejected:
            yield answer, EntryKind.CORRECTION, -difference
        # A visit is worth its reward or its answers' prices, whichever is more.
        if reward := next((one for one in rewards if one.after_answer < answer <= one.last_answer), None):
            worth_before = max(reward.amount, earned[reward])
            earned[reward] += difference
            if offset := max(reward.amount, earned[reward]) - worth_before - difference:
                yield answer, EntryKind.OFFSET, offset


def preview_repricing(
    batch: Batch, rate: int | None = None, old_rate: int | None = None, up_to: int | None = None
) -> RepricingPreview:
    """Work out a repricing to `rate`, or else to the batch's own. Answers with an id above `up_to` are left out.

    The counter tells whose entries need reading. The repricing itself reads them all, and checks its etag.
    """
    change = _rate_change(batch, rate, old_rate, up_to)
    if not (concerned := _workers_to_reprice(batch, change)):
        return RepricingPreview(batch, change, [], 0, _count_in_hand(batch, change))
    return _preview_from(batch.ledger.filter(worker__in=concerned), batch, change)


def _rate_change(batch: Batch, rate: int | None, old_rate: int | None, up_to: int | None) -> RateChange:
    rate = batch.rate if rate is None else rate
    if not 0 <= rate <= MAX_AMOUNT:
        raise invalid("rate", f"A rate is from 0 to {format_money(MAX_AMOUNT, batch.project.currency)}.")
    newest = Answer.objects.aggregate(newest=Max("pk", default=0))["newest"]
    return RateChange(rate, old_rate, newest if up_to is None else min(up_to, newest))


def _preview_from(entries: QuerySet[LedgerEntry], batch: Batch, change: RateChange) -> RepricingPreview:
    rate, entries = change.rate, entries.filter(answer__lte=change.lower_up_to)
    workers, rejected = Worker.objects.filter(seat__batch=batch).in_bulk(), rejected_earners(batch.answer_set.all())
    rewards = defaultdict(list)
    for reward in marketplace().fixed_rewards(batch.pk):
        rewards[reward.worker_id].append(reward)
    rows, erased_answers = [], 0
    all_prices = map(_Price._make, _prices(entries).iterator())
    for worker_id, own in groupby(all_prices, key=lambda one: one.worker):
        worker = workers.get(worker_id) or Worker.objects.get(pk=worker_id)
        selected = [one for one in own if change.selects(one.price)]
        prices = [one for one in selected if change.applies_to(one, bool(worker.erased_at))]
        erased_answers += len(selected) - len(prices)
        if prices:
            row = WorkerRepricing(worker, len(prices), lowered=sum(one.price > rate for one in prices))
            row.rejected = sum(one.answer in rejected for one in prices)
            row.change = sum(amount for *_, amount in _new_entries(prices, rate, rejected, rewards[worker_id]))
            rows.append(row)
    if rows:
        _add_present_sums(batch, rows)
    return RepricingPreview(batch, change, rows, erased_answers, _count_in_hand(batch, change))


def _count_in_hand(batch: Batch, change: RateChange) -> int:
    active = Lease.objects.filter(batch=batch, state=LeaseState.ACTIVE, expires_at__isnull=False)
    return active.filter(rate__gt=change.rate).count()


def _workers_to_reprice(batch: Batch, change: RateChange) -> set[int]:
    """Return the workers who earned at a rate that the change selects, or whose prices an earlier one has moved."""
    priced = LedgerCount.objects.filter(project=batch.project_id, batch=batch.pk, kind__in=PRICE_KINDS)
    counts = priced.totals_by("worker", "kind", "rate")
    return {worker for worker, kind, rate in counts if kind == EntryKind.REPRICING or change.selects(rate)}


def _add_present_sums(batch: Batch, rows: Sequence[WorkerRepricing]) -> None:
    rewards = marketplace().awaited_rewards(batch.project_id)
    earned = defaultdict(int, sums_by_worker(batch.ledger.all()))
    for reward in rewards:
        if reward.batch_id == batch.pk:
            earned[reward.worker_id] += reward.top_up
    in_payout, paid = (
        sums_by_worker(batch.ledger.filter(payout_line__payout__state=state))
        for state in (PayoutState.PREPARED, PayoutState.PAID)
    )
    owed = {one.worker: one.earned - one.in_payout - one.paid for one in balances_of(batch.project, rewards=rewards)}
    for row in rows:
        pk = row.worker.pk
        row.before, row.in_payout, row.paid = earned[pk], in_payout.get(pk, 0), paid.get(pk, 0)
        row.owed_after = owed[row.worker] + row.change


def start_repricing(
    actor: Staff,
    batch: Batch,
    rate: int | None = None,
    old_rate: int | None = None,
    up_to: int | None = None,
    note: str = "",
    confirm: bool = False,
    etag: str | None = None,
) -> Job:
    """Correct the batch's rate, and start the job that reprices its answers. `etag` is that of the preview's facts."""
    earlier = _last_job_id(batch)
    # This comes before the transaction, since it reads all of the batch's entries.
    preview = _preview_from(batch.ledger.all(), batch, _rate_change(batch, rate, old_rate, up_to))
    _check_request(preview, note, confirm, etag)
    change, project = preview.change, batch.project
    with transaction.atomic():
        lock_project(project.pk)
        if _last_job_id(batch) != earlier or lock_batch(batch.pk).rate != batch.rate:
            raise Conflict("changed", "The batch's rate has just changed, so nothing was done. Look at it again.")
        Batch.objects.filter(pk=batch.pk).update(rate=preview.batch_rate)
        terms = {"batch": batch.pk, "rate": change.rate, "old_rate": old_rate}
        terms["lower_up_to"] = change.lower_up_to if preview.lowered else 0
        sums = {"answers": preview.answers, "added": preview.added, "taken_back": preview.taken_back}
        audit(actor, "batch.reprice", project, batch_rate_before=batch.rate, **terms, **sums)
        return enqueue(actor, project, REPRICE, f"Reprice “{batch.name}”", note=note.strip(), **terms)


def _last_job_id(batch: Batch) -> int | None:
    """Return the id of the batch's last repricing, or refuse if it is still under way."""
    job = batch.project.jobs.filter(type=REPRICE.name, parameters__batch=batch.pk).order_by("id").last()
    if job and not job.is_finished:
        raise Conflict("repricing", f"Job {job.pk} is already repricing this batch. Wait for it to finish.")
    return job.pk if job else None


def _check_request(preview: RepricingPreview, note: str, confirm: bool, etag: str | None) -> None:
    if len(note) > MAX_NOTE_LENGTH or not is_storable(note):
        raise invalid("note", f"Write plain text of at most {MAX_NOTE_LENGTH} characters.")
    if not preview.answers:
        raise Conflict("nothing_to_reprice", "No answer's pay would change, so nothing was done.")
    require_etag(etag, preview.facts())
    if preview.needs_confirmation and not note.strip():
        raise invalid("note", "This lowers pay that workers were shown. Tell them why.")
    if preview.needs_confirmation and not confirm:
        lowered = pluralise(preview.lowered, "answer") if preview.lowered else "visits with a rejected answer"
        raise invalid(
            "confirm", f"This lowers the pay that workers were shown for {lowered}. Confirm that you mean to."
        )


def _run_repricing(context: JobContext) -> dict[str, Any]:
    job, given = context.job, context.job.parameters
    batch = Batch.objects.select_related("project").get(pk=given["batch"])
    change = RateChange(given["rate"], given["old_rate"], given["lower_up_to"])
    with using_project_language(batch.project):
        rate = format_money(change.rate, batch.project.currency, page_language(batch.project.language))
        opening = _("The pay for an answer was corrected to %(rate)s.") % {"rate": rate}
    note = f"{opening} {given['note']}".strip()
    worker_ids = list(batch.seat_set.order_by("worker").values_list("worker", flat=True))
    for done, worker_id in enumerate(worker_ids):
        context.progress(done / len(worker_ids), f"Done {done:,} of {len(worker_ids):,} workers")
        _reprice_worker(context, batch, worker_id, change, note)
    added = batch.ledger.filter(kind=EntryKind.REPRICING, created_at=job.created_at)
    dearer = prices_by_answer(batch.ledger.all()).filter(price__gt=change.rate)
    left = sum(change.selects(one["price"]) for one in dearer.iterator())
    warnings = [f"{pluralise(left, 'answer')} came after the preview at a higher rate. Reprice again to lower them."]
    counts = {"answers_repriced": added.count(), "workers": added.values("worker").distinct().count()}
    return {**counts, "warnings": warnings if left else []}


def _reprice_worker(context: JobContext, batch: Batch, worker_id: int, change: RateChange, note: str) -> None:
    entries = LedgerEntry.objects.filter(project=batch.project_id, worker=worker_id, batch=batch)
    # From this commit on, whatever the worker submits earns at least the new rate, so the list below misses nothing.
    with context.commit():
        lock_project(batch.project_id)
        lock_worker(worker_id)
        for state in (LeaseState.ACTIVE, LeaseState.EXPIRED, LeaseState.TAKEN_DOWN):
            leases = Lease.objects.filter(worker=worker_id, batch=batch, state=state, rate__lt=change.rate)
            leases.filter(Q() if change.old_rate is None else Q(rate=change.old_rate)).update(rate=change.rate)
    # Only this job changes a price, so the prices can be read outside the transactions.
    selected = [one for one in map(_Price._make, _prices(entries)) if change.selects(one.price)]
    for start in range(0, len(selected), CHUNK):
        with context.commit():
            # Verdicts, payouts and rewards hold the project's lock, and the erasure of an identity holds the worker's.
            lock_project(batch.project_id)
            lock_worker(worker_id)
            is_erased = Worker.objects.filter(pk=worker_id, erased_at__isnull=False).exists()
            prices = [one for one in selected[start : start + CHUNK] if change.applies_to(one, is_erased)]
            _store_prices(context.job, batch, worker_id, prices, change.rate, note)


def _store_prices(job: Job, batch: Batch, worker_id: int, prices: Sequence[_Price], rate: int, note: str) -> None:
    answers = Answer.objects.filter(pk__in=[one.answer for one in prices])
    # A reward that is still to be paid finds the new prices when it is recorded.
    rewards = [reward for reward in marketplace().fixed_rewards(batch.pk, worker_id) if reward.is_paid]
    moment = connection.ops.adapt_datetimefield_value(job.created_at)
    shared = (batch.project_id, worker_id, batch.pk, batch.project.currency, note, job.created_by_id, moment)
    entries = _new_entries(prices, rate, rejected_earners(answers), rewards)
    with connection.cursor() as cursor:
        cursor.executemany(_ADD_ENTRY, [(answer, kind.value, amount, *shared) for answer, kind, amount in entries])
    # An answer that is returned to its writer shows them its lease's rate.
    Lease.objects.filter(worker=worker_id, item__in=list(answers.values_list("item", flat=True))).update(rate=rate)


# Stopping halfway would leave some workers at one rate and some at another.
REPRICE = JobType(REPRICING_JOB, _run_repricing, can_be_cancelled=False)
