"""Creating, changing, pausing and closing batches."""

from collections.abc import Mapping
from typing import Any

from django.db import transaction
from django.utils import timezone, translation

from crowd.access import require_seen_whitelist
from crowd.filling import OPEN_BATCH
from crowd.kinds import KINDS, TaskKind
from crowd.merging import MergingKind, merge_unfinished_items
from crowd.models import Batch, BatchState
from crowd.slots import lock_batch, open_scheduled
from formats.money import format_money
from jobs.actions import end_job, enqueue
from jobs.models import UNFINISHED, Job, JobState
from projects.actions import lock_project
from projects.audit import audit
from projects.errors import Conflict, invalid
from projects.etags import Facts, require_etag
from projects.members import share_workers
from projects.models import Project, Staff

# The slots are laid out from these, so they are fixed once the batch has items.
SETTLED_FIELDS = ("answers_per_item", "follows")

SETTING_LABELS = {
    "name": "Name",
    "follows": "Follow a batch",
    "answers_per_item": "Answers per item",
    "max_items": "Most items",
    "lease_seconds": "Lease time, in seconds",
    "instructions": "Instructions",
    "whitelist": "Whitelist",
    "onboarding": "Onboarding",
    "rate": "Pay for an answer",
    "hold_for_review": "Hold answers until they are reviewed",
    "max_answers_per_worker": "Most answers",
    "max_answers_per_day": "Most answers a day",
    "max_minutes_per_day": "Most minutes a day",
    "instalment_items": "Items an instalment",
    "instalment_minutes": "Minutes between instalments",
}


def batch_facts(batch: Batch) -> Facts:
    """List the settings, but for the next instalment's time, which moves on by itself."""
    values = {name: getattr(batch, name) for name in SETTING_LABELS}
    for name in ("follows", "whitelist", "onboarding"):
        values[name] = values[name] and f"{values[name].name} (number {values[name].pk})"
    values["rate"] = format_money(batch.rate, batch.project.currency)
    options = {option.label: batch.options.get(option.name) for option in batch.task_kind.options}
    return {SETTING_LABELS[name]: value for name, value in values.items()} | options


def opening_facts(batch: Batch) -> Facts:
    """With the state, so that a tab left open cannot reopen what another admin has since paused or closed."""
    return {**batch_facts(batch), "State": batch.state}


def default_instructions(kind: TaskKind, project: Project) -> str:
    with translation.override(project.language):
        return kind.default_instructions()


@transaction.atomic
def create_batch(actor: Staff, project: Project, kind: str, name: str, **settings: Any) -> Batch:
    if kind not in KINDS:
        raise invalid("kind", f"Choose one of: {', '.join(KINDS)}.")
    share_workers(actor, project)
    require_seen_whitelist(actor, settings.get("whitelist"))
    task_kind = KINDS[kind]
    batch = Batch(
        project=project,
        kind=kind,
        name=name,
        instructions=default_instructions(task_kind, project),
        answers_per_item=task_kind.default_answers_per_item,
        options=task_kind.default_options(),
    )
    _configure(batch, settings)
    audit(actor, "batch.create", project, batch=batch.pk)
    return batch


@transaction.atomic
def change_batch(actor: Staff, batch: Batch, etag: str | None = None, **settings: Any) -> Batch:
    batch = lock_batch(batch.pk)
    require_etag(etag, batch_facts(batch))
    changed = {name: value for name, value in settings.items() if value != getattr(batch, name)}
    for name in SETTLED_FIELDS:
        if name in changed and batch.items.exists():
            raise invalid(name, "This cannot change once the batch has items. Start a new batch instead.")
    if changed.get("instalment_items") and batch.instalment_items is None and batch.items.exists():
        raise invalid("instalment_items", "The batch's items are already on offer. Start a new batch for instalments.")
    if changed.get("max_items") and changed["max_items"] < (held := batch.items.count()):
        raise invalid(
            "max_items",
            f"The batch already holds {held:,} items. To ask for fewer, close it: its unanswered items then go to the "
            "next batch that opens.",
        )
    require_seen_whitelist(actor, changed.get("whitelist"))
    if "options" in changed:
        _require_items_still_suit(batch, _merged_options(batch, changed["options"]))
    _configure(batch, changed)
    if "instalment_items" in changed and batch.instalment_items is None:
        open_scheduled(batch)
    audit(actor, "batch.change", batch.project, batch=batch.pk, **{name: str(new) for name, new in changed.items()})
    return batch


def _require_items_still_suit(batch: Batch, options: Mapping[str, bool]) -> None:
    kind = batch.task_kind
    suiting = batch.items.filter(kind.eligible_items(batch.options)).count()
    if (unsuitable := suiting - batch.items.filter(kind.eligible_items(options)).count()) > 0:
        raise invalid(
            "options",
            f"The batch has already taken items that this would leave out ({unsuitable:,}). Close it, and start a "
            "new batch with this option.",
        )


def _configure(batch: Batch, settings: Mapping[str, Any]) -> None:
    for name, value in settings.items():
        setattr(batch, name, _merged_options(batch, value) if name == "options" else value)
    batch.full_clean()
    if (start := settings.get("next_instalment_at")) and abs(start.year - timezone.now().year) > 5:
        raise invalid("next_instalment_at", "Choose a time within five years of now.")
    source_kind = batch.task_kind.source_kind
    if batch.follows is not None and (batch.follows.project_id, batch.follows.kind) != (batch.project_id, source_kind):
        allowed = f"only {source_kind} batches of its own project" if source_kind else "no other batch"
        raise invalid("follows", f"This kind of batch can follow {allowed}.")
    if batch.onboarding is not None and batch.onboarding.project_id != batch.project_id:
        raise invalid("onboarding", "Choose an onboarding of the batch's own project.")
    batch.save()


def _merged_options(batch: Batch, given: object) -> dict[str, bool]:
    known = batch.task_kind.default_options()
    if not isinstance(given, dict) or not all(name in known and isinstance(on, bool) for name, on in given.items()):
        raise invalid("options", f"Give true or false for any of: {', '.join(known)}.")
    return {**known, **batch.options, **given}


@transaction.atomic
def open_batch(actor: Staff, batch: Batch, items: int | None = None, etag: str | None = None) -> Job:
    """Start the job that takes free items and then opens the batch. On an open batch, it takes what is new.

    With `items`, it stops once the batch holds that many, so that an import made meanwhile costs nothing unseen.
    """
    require_etag(etag, opening_facts(lock_batch(batch.pk)))
    audit(actor, "batch.open", batch.project, batch=batch.pk)
    return enqueue(actor, batch.project, OPEN_BATCH, f"Open “{batch.name}”", batch=batch.pk, items=items)


@transaction.atomic
def pause_batch(actor: Staff, batch: Batch) -> None:
    _cancel_openings(batch)
    if not Batch.objects.filter(pk=batch.pk, state__in=[BatchState.OPEN, BatchState.PAUSED]).update(
        state=BatchState.PAUSED
    ):
        raise Conflict("not_open", "Only an open batch can be paused.")
    audit(actor, "batch.pause", batch.project, batch=batch.pk)


@transaction.atomic
def close_batch(actor: Staff, batch: Batch) -> None:
    """Workers may finish the item in hand. Items that nobody answered become free for later batches."""
    _cancel_openings(batch)
    if isinstance(batch.task_kind, MergingKind):
        lock_project(batch.project_id)
        merge_unfinished_items(batch.pk)
    Batch.objects.filter(pk=batch.pk).update(state=BatchState.CLOSED)
    audit(actor, "batch.close", batch.project, batch=batch.pk)


def _cancel_openings(batch: Batch) -> None:
    """The admin's last word stands, even over an opening that is still waiting its turn."""
    pending = batch.project.jobs.filter(type=OPEN_BATCH.name, state__in=UNFINISHED, parameters__batch=batch.pk)
    for job in pending.order_by("id"):
        end_job(job, pending.filter(pk=job.pk), JobState.CANCELLED)
