"""What a worker may see of their earnings, feedback and consent. Suspicion, hits and staff's reasons stay out."""

from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from typing import Any

from django.db.models import Case, CharField, Exists, F, Min, OuterRef, Q, QuerySet, Subquery, Sum, Value, When
from django.db.models.functions import Coalesce

from crowd.kinds import KINDS, AnswerData, JudgingKind
from crowd.marketplace import marketplace
from crowd.models import (
    Answer,
    Batch,
    Consent,
    Declaration,
    EntryKind,
    Item,
    LeaseState,
    LedgerEntry,
    PayoutState,
    Revision,
    Verdict,
)
from crowd.work.eligibility import answers_allowed
from crowd.work.worker_status import WorkerStatus
from projects.models import Project, Staff


@dataclass(frozen=True, slots=True)
class Earnings:
    """A worker's money in one project, in minor units."""

    project: Project
    currency: str
    # This counts bonuses, corrections and rejections, and the whole of each awaited reward.
    earned: int = 0
    awaiting_review: int = 0
    paid: int = 0
    # What was taken off for rejected answers.
    rejected: int = 0
    # What marketplaces have yet to pay for finished visits.
    rewards: int = 0

    @property
    def overpaid(self) -> int:
        """What comes off later earnings. It takes nothing from a reward, which the marketplace pays whole."""
        return max(self.paid + self.rewards - self.earned, 0)

    @property
    def owed(self) -> int:
        """All that is not yet marked paid, including what awaits review."""
        return self.earned - self.paid + self.overpaid

    @property
    def to_be_paid(self) -> int:
        """What is owed and awaits no review. Below zero if they were overpaid, unless a reward is still to come."""
        return (self.owed if self.rewards else self.earned - self.paid) - self.awaiting_review


def _ledger_entries(worker_id: int, project_ids: Iterable[int]) -> QuerySet[LedgerEntry]:
    # The ledger's index starts with the project.
    return LedgerEntry.objects.filter(project__in=list(project_ids), worker=worker_id)


def earnings_of(worker_id: int) -> list[Earnings]:
    """Return the worker's money in each project. Whatever says how much they are owed reads it here."""
    projects = Project.objects.in_bulk()
    # Rewards are read before the ledger, so that one which is paid meanwhile is never missing from both.
    rewards = marketplace().awaited_rewards(worker_id=worker_id)
    # A project that is being deleted owes nothing, though what is left of its ledger may no longer show that.
    entries = _ledger_entries(worker_id, (pk for pk in projects if not projects[pk].deleting)).exclude(amount=0)
    rows = entries.values_list("project", "currency").annotate(
        earned=Sum("amount"),
        held=Sum("amount", filter=Q(answer__hold__gt="", answer__decision=None, payout_line=None), default=0),
        paid=Sum("amount", filter=Q(payout_line__payout__state=PayoutState.PAID), default=0),
        rejected=-Sum("amount", filter=Q(kind=EntryKind.CORRECTION, answer__isnull=False), default=0),
    )
    found = {(pk, currency): Earnings(projects[pk], currency, *figures) for pk, currency, *figures in rows}
    for key, own in found.items():
        if also_held := marketplace().held_entries(own.project, worker_id):
            amount = entries.filter(also_held, currency=own.currency).aggregate(sum=Sum("amount", default=0))["sum"]
            found[key] = replace(own, awaiting_review=own.awaiting_review + amount)
    for reward in rewards:
        project = projects[reward.project_id]
        key = (project.pk, project.currency)
        own = found.get(key, Earnings(project, project.currency))
        found[key] = replace(own, earned=own.earned + reward.top_up, rewards=own.rewards + reward.amount)
    return [found[key] for key in sorted(found)]


def amounts_owed(worker_id: int, staff: Staff | None = None) -> dict[str, int]:
    """Return what the worker is owed, by currency. A staff member is shown only their own projects."""
    own = set(staff.projects.values_list("pk", flat=True)) if staff else None
    owed: Counter[str] = Counter()
    for earnings in earnings_of(worker_id):
        if own is None or earnings.project.pk in own:
            owed[earnings.currency] += earnings.owed
    return {currency: amount for currency, amount in owed.items() if amount > 0}


def is_owed_elsewhere(worker_id: int, staff: Staff | None) -> bool:
    if staff is None:
        return False
    owing = {earnings.project.pk for earnings in earnings_of(worker_id) if earnings.owed}
    return bool(owing - set(staff.projects.values_list("pk", flat=True)))


def adjustments_of(worker_id: int) -> QuerySet[LedgerEntry]:
    """Return the bonuses and corrections, and the first entry of each repricing, each with its whole `total`."""
    entries = _ledger_entries(worker_id, Project.objects.values_list("pk", flat=True))
    repricings = entries.filter(kind=EntryKind.REPRICING).values("batch", "created_at").annotate(first=Min("pk"))
    listed = entries.filter(Q(answer=None) | Q(pk__in=repricings.values("first")))
    together = entries.filter(batch=OuterRef("batch"), created_at=OuterRef("created_at")).exclude(note="")
    of_repricing = Subquery(together.values("worker").annotate(sum=Sum("amount")).values("sum"))
    total = Case(When(answer=None, then="amount"), default=of_repricing)
    return listed.annotate(total=total).select_related("project", "batch").order_by("-id")


def consents_of(worker_id: int) -> QuerySet[Consent]:
    return Consent.objects.filter(worker=worker_id).select_related("text__project").order_by("-id")


def declarations_of(worker_id: int) -> QuerySet[Declaration]:
    return Declaration.objects.filter(worker=worker_id).select_related("batch__project").order_by("-id")


def answers_with_feedback(worker_id: int) -> QuerySet[Answer]:
    """Return the answers that a reviewer wrote about or rejected, latest review first, each with its `state`."""
    remarked = Q(decision__review__feedback__gt="") | Q(decision__verdict=Verdict.REJECT)
    remarked |= Q(decision__isnull=False) & ~Q(decision__review__comments={})
    answers = Answer.objects.filter(remarked, worker=worker_id).annotate(state=_present_state())
    return answers.select_related("decision__review", "item", "batch", "project").order_by("-decision__review", "-id")


def _present_state() -> Case:
    """Select an answer's verdict, or for a returned one, what has become of it since."""
    # Every revision of a piece of work names its first answer.
    revisions = Revision.objects.filter(first=Coalesce(OuterRef("revision_of__first"), OuterRef("pk")))
    latest = revisions.annotate(state=_own_state("answer__")).order_by("-answer").values("state")[:1]
    return Case(When(Exists(revisions), then=Subquery(latest)), default=_own_state(""))


def _own_state(path: str) -> Case:
    """Select the state of the answer at this lookup path, which no revision has replaced."""
    is_returned = Q(**{f"{path}decision__verdict": Verdict.RETURN})
    return Case(
        When(is_returned & Q(**{f"{path}lease__state": LeaseState.RETURNED}), then=Value("return")),
        When(is_returned, then=Value("not_revised")),
        default=Coalesce(F(f"{path}decision__verdict"), Value("revised")),
        output_field=CharField(),
    )


def present_to_worker(items: Iterable[Item], batch: Batch | None = None) -> dict[int, dict[str, Any]]:
    """Present the items as `batch` does, or else with their kinds' default options."""
    return _present((item, batch) for item in items)


def present_as_answered(answers: Collection[Answer]) -> dict[int, dict[str, Any]]:
    """Present the items of one worker's answers, each as the batch in which they answered it did to them."""
    judgments = [answer for answer in answers if isinstance(KINDS[answer.kind], JudgingKind)]
    shown = _present((answer.item, answer.batch) for answer in answers if answer not in judgments)
    for answer in judgments:
        shown[answer.item_id] = KINDS[answer.kind].present_to(answer.worker_id or 0, answer.item_id, {})
        shown[answer.item_id]["kind"] = answer.kind
    return shown


def as_given(answer: Answer) -> AnswerData:
    """Return an answer's data as its worker sent it."""
    return KINDS[answer.kind].in_workers_view(answer.worker_id or 0, answer.item_id, answer.data)


def _present(items: Iterable[tuple[Item, Batch | None]]) -> dict[int, dict[str, Any]]:
    """Present each item as the batch beside it does. Each kind and set of options takes one query."""
    groups: dict[tuple[str, tuple[tuple[str, bool], ...]], list[int]] = {}
    for item, batch in items:
        chosen = batch.options if batch else {}
        options = {name: chosen.get(name, on) for name, on in KINDS[item.kind].default_options().items()}
        groups.setdefault((item.kind, tuple(options.items())), []).append(item.pk)
    return {
        item_id: {"id": item_id, "kind": kind, **shown}
        for (kind, switches), item_ids in groups.items()
        for item_id, shown in KINDS[kind].present(item_ids, dict(switches)).items()
    }


def batch_terms(status: WorkerStatus) -> dict[str, Any]:
    rate, currency = Batch.objects.values_list("rate", "project__currency").get(pk=status.batch_id)
    in_batch = _ledger_entries(status.worker_id, [status.project_id]).filter(batch=status.batch_id)
    rewards = marketplace().awaited_rewards(status.project_id, status.worker_id)
    top_ups = sum(reward.top_up for reward in rewards if reward.batch_id == status.batch_id)
    return {
        "answered": status.answered,
        "rate": rate,
        "currency": currency,
        "earned": in_batch.aggregate(sum=Sum("amount", default=0))["sum"] + top_ups,
        "allowed": answers_allowed(status),
        "quota": status.quota,
        "minutes_a_day": status.max_minutes_per_day,
    }
