"""Creating and copying a batch, and validating and changing its settings."""

from collections.abc import Mapping
from typing import Any

from django.db import transaction
from django.db.models import Max
from django.utils import timezone

from crowd.access import require_seen_whitelist
from crowd.batches.chains import check_chain_settings
from crowd.batches.choice import Choice, clean_selection, selection_for_copy
from crowd.batches.experiments import batches_in, followers_of, lock_for_arm_change, place_in_arm
from crowd.batches.questions import (
    clean_questions,
    lock_out_submits,
    record_wording,
    require_changeable,
    require_text_to_follow,
)
from crowd.batches.raising import require_rise, start_raising
from crowd.batches.selection import Selection
from crowd.batches.slots import lock_batch, open_scheduled
from crowd.kinds import KINDS, JudgingKind, TaskKind
from crowd.models import MAX_NAME_LENGTH, Batch, Whitelist
from formats.money import format_money
from projects.actions import lock_project
from projects.errors import invalid
from projects.etags import Facts, require_etag
from projects.languages import SOURCE_LANGUAGE, using_language, using_project_language
from projects.models import Project, Staff, audit
from projects.staff_members import share_workers

# The slots are laid out from these, so they are fixed once the batch has items.
FIXED_SETTINGS = ("selection", "follows", "follows_imported", "max_turns", "max_branches")

SETTING_LABELS = {
    "name": "Name",
    "follows": "Follow a batch",
    "follows_imported": "Continue imported responses",
    "max_turns": "Turns in a dialogue",
    "max_branches": "Responses continued per turn",
    "allow_own_turns": "Allow a worker's own turns",
    "experiment": "Experiment",
    "condition": "Condition",
    "answers_per_item": "Answers per item",
    "max_items": "Most items",
    "lease_seconds": "Lease time, in seconds",
    "instructions": "Instructions",
    "whitelist": "Whitelist",
    "onboarding": "Onboarding",
    "rate": "Pay for an answer",
    "hold_for_review": "Hold answers until they are reviewed",
    "ask_declaration": "Ask for a no-AI declaration",
    "block_pasting": "Block pasting",
    "count_tab_leaves": "Count leaving the tab",
    "hold_assistant_voice": "Hold text in an AI assistant’s voice",
    "max_answers_per_worker": "Most answers",
    "max_answers_per_day": "Most answers a day",
    "max_minutes_per_day": "Most minutes a day",
    "instalment_items": "Items an instalment",
    "instalment_minutes": "Minutes between instalments",
}


def batch_facts(batch: Batch) -> Facts:
    """List the batch's settings, except the next instalment's time, which moves on by itself."""
    values = {name: getattr(batch, name) for name in SETTING_LABELS}
    for name in ("follows", "whitelist", "onboarding"):
        if related := values[name]:
            values[name] = f"{related.name} (number {related.pk})"
    values["rate"] = format_money(batch.rate, batch.project.currency)
    options = {option.label: batch.options.get(option.name) for option in batch.task_kind.options}
    chosen = {"Which items": Choice(**batch.selection).describe()}
    if isinstance(kind := batch.task_kind, JudgingKind):
        chosen["What is judged"] = kind.describe_judge(batch)
    return (
        {SETTING_LABELS[name]: value for name, value in values.items()}
        | chosen
        | options
        | {"Questions": [batch.wording]}
    )


def default_instructions(kind: TaskKind, project: Project) -> str:
    with using_project_language(project):
        return kind.default_instructions()


def usual_instructions(project: Project) -> list[str]:
    """Return every default text of instructions in the project's language, always in the same order."""
    with using_project_language(project):
        return [text for kind in KINDS.values() for text in kind.instruction_variants()]


def translated_instructions(project: Project, old: list[str], new: list[str]) -> dict[Batch, str]:
    """Return the batches whose instructions are among the `old` defaults, each with the `new` text in its place."""
    translated = {tuple(before.split()): after for before, after in zip(old, new, strict=True)}
    found = {batch: translated.get(tuple(batch.instructions.split())) for batch in project.batches.order_by("id")}
    return {batch: text for batch, text in found.items() if text is not None}


def replace_instructions(instructions: Mapping[Batch, str]) -> None:
    for batch, text in instructions.items():
        # An edit of a batch takes no lock on the project, and one that has just got in must stand.
        Batch.objects.filter(pk=batch.pk, instructions=batch.instructions).update(instructions=text)


@transaction.atomic
def create_batch(actor: Staff, project: Project, kind: str, name: str, **settings: Any) -> Batch:
    if kind not in KINDS:
        raise invalid("kind", f"Choose one of: {', '.join(KINDS)}.")
    _lock_for_questions(project, settings)
    lock_for_arm_change(project, settings)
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
    _settle_judging(batch, settings)
    batch.questions = clean_questions(batch, settings.pop("questions", None))
    settings["selection"] = clean_selection(batch, settings.get("selection"), settings.get("experiment", ""))
    _save_settings(batch, settings)
    if batch.questions is not None:
        record_wording(actor, batch)
    audit(actor, "batch.create", project, batch=batch.pk)
    return batch


def copied_settings(batch: Batch) -> dict[str, Any]:
    """Return what `create_batch` needs for a draft like this batch. Its instalments start when it opens."""
    settings = {name: getattr(batch, name) for name in (*SETTING_LABELS, "options", "questions", "plain_instructions")}
    return settings | {"judge": batch.judge, "selection": selection_for_copy(batch, batch.project_id)}


def batch_copying_facts(batch: Batch) -> Facts:
    settings = batch_facts(batch)
    shown = ("Which items", "Answers per item", "Pay for an answer", "Follow a batch", "Whitelist", "Onboarding")
    return {
        **{label: settings[label] or "none" for label in shown},
        "Its other settings": list(settings.values()),
        # With this, a form that is sent twice makes one copy.
        "The project’s batches": [batch.project.batches.aggregate(latest=Max("pk"))["latest"]],
    }


@transaction.atomic
def copy_batch(actor: Staff, batch: Batch, name: str, etag: str | None = None) -> Batch:
    """Make a draft with the batch's settings, and none of its items or entrances."""
    project = lock_project(batch.project_id)
    batch = lock_batch(batch.pk)
    require_etag(etag, batch_copying_facts(batch))
    copy = create_batch(actor, project, batch.kind, **copied_settings(batch) | {"name": name})
    audit(actor, "batch.copy", project, batch=batch.pk, copy=copy.pk)
    return copy


def default_labels(batch: Batch) -> dict[str, str]:
    """Return the experiment and the condition that a batch has, or gets when a condition is added to it."""
    experiment = batch.experiment or batch.name[:80]
    if not batch.experiment and batches_in(batch.project_id, experiment).exists():
        experiment = f"{experiment} {batch.pk}"
    return {"experiment": experiment, "own_condition": batch.condition or "control"}


def condition_facts(batch: Batch) -> Facts:
    followers = [follower for follower in followers_of(batch) if not follower.archived_at]
    return {
        **batch_copying_facts(batch),
        "Batches that follow it, which are copied too": ", ".join(follower.name for follower in followers) or "none",
        "Their settings": [list(batch_facts(follower).values()) for follower in followers],
    }


@transaction.atomic
def add_condition(
    actor: Staff, batch: Batch, condition: str, experiment: str = "", own_condition: str = "", etag: str | None = None
) -> Batch:
    """Copy a batch and its followers as drafts in a new condition, and return the batch's copy.

    A batch that is in no experiment is first put in `experiment`, as `own_condition`.
    """
    project = lock_project(batch.project_id)
    batch.refresh_from_db()
    labels = default_labels(batch)
    joining = {"experiment": experiment or labels["experiment"], "condition": own_condition or labels["own_condition"]}
    lock_for_arm_change(project, joining, batch.pk)
    batch = lock_batch(batch.pk)
    require_etag(etag, condition_facts(batch))
    if batch.arm is None:
        batch = change_batch(actor, batch, None, **joining)
    elif batch.arm != batch.pk:
        raise invalid("batch", f"This batch has its condition from batch {batch.arm}. Add the condition to that one.")
    elif list(joining.values()) != [batch.experiment, batch.condition]:
        raise invalid("experiment", f"The batch is already the condition “{batch.condition}” of “{batch.experiment}”.")
    if batches_in(project.pk, batch.experiment).filter(condition=condition).exists():
        raise invalid("condition", f"The experiment already has a condition “{condition}”. Choose another label.")

    copies = {batch.pk: create_batch(actor, project, batch.kind, **copied_settings(batch) | {"condition": condition})}
    for follower in followers_of(batch):
        if follower.follows_id in copies and not follower.archived_at:
            settings: dict[str, Any] = copied_settings(follower) | {
                "follows": copies[follower.follows_id],
                "condition": condition,
            }
            copies[follower.pk] = create_batch(actor, project, follower.kind, **settings)
    audit(actor, "batch.add_condition", project, batch=batch.pk, copy=copies[batch.pk].pk)
    return copies[batch.pk]


def name_for_copy(name: str) -> str:
    return f"Copy of {name}"[:MAX_NAME_LENGTH]


@transaction.atomic
def change_batch(actor: Staff, batch: Batch, etag: str | None = None, **settings: Any) -> Batch:
    if settings.keys() & {"answers_per_item", "selection"}:
        lock_project(batch.project_id)
    _lock_for_questions(batch.project, settings)
    lock_for_arm_change(batch.project, settings, batch.pk)
    if "questions" in settings:
        lock_out_submits(batch.pk)
    batch = lock_batch(batch.pk)
    require_etag(etag, batch_facts(batch))
    _settle_judging(batch, settings)
    if "questions" in settings:
        settings["questions"] = clean_questions(batch, settings["questions"])
        require_changeable(batch, settings["questions"])
    if "selection" in settings:
        experiment = settings.get("experiment", batch.experiment)
        settings["selection"] = clean_selection(batch, settings["selection"], experiment)
    changed = {name: value for name, value in settings.items() if value != getattr(batch, name)}
    for name in FIXED_SETTINGS:
        if name in changed and batch.items.exists():
            field = "items" if name == "selection" else name
            raise invalid(field, "This cannot change once the batch has items. Start a new batch instead.")
    is_raising = "answers_per_item" in changed and batch.items.exists()
    if is_raising:
        require_rise(batch, changed["answers_per_item"])
    if changed.get("instalment_items") and batch.instalment_items is None and batch.items.exists():
        raise invalid("instalment_items", "The batch's items are already on offer. Start a new batch for instalments.")
    if changed.get("max_items") and changed["max_items"] < (held := Selection(batch).count_started()):
        raise invalid(
            "max_items",
            f"The batch already holds {held:,} items. To ask for fewer, close it: its unanswered items then go to the "
            "next batch that opens.",
        )
    require_seen_whitelist(actor, changed.get("whitelist"))
    if "options" in changed:
        _require_items_stay_eligible(batch, _merged_options(batch, changed["options"]))
    if "instructions" in changed:
        batch.plain_instructions = False
    _save_settings(batch, changed)
    if "questions" in changed:
        record_wording(actor, batch)
        # The version holds the text, so the audit row need only point to it.
        changed["questions"] = f"version {batch.wording}"
    if "judge" in changed:
        # A search may quote what someone wrote.
        changed["judge"] = batch.judge["mode"]
    if "instalment_items" in changed and batch.instalment_items is None:
        open_scheduled(batch)
    if is_raising:
        start_raising(actor, batch)
    audit(actor, "batch.change", batch.project, batch=batch.pk, **{name: str(new) for name, new in changed.items()})
    return batch


def _settle_judging(batch: Batch, settings: dict[str, Any]) -> None:
    if isinstance(kind := batch.task_kind, JudgingKind):
        kind.settle_settings(batch, settings)
    elif settings.get("judge") is not None:
        raise invalid("judge", f"A batch of the kind {batch.kind} judges nothing. Leave this out, or change the kind.")


def _lock_for_questions(project: Project, settings: Mapping[str, Any]) -> None:
    """Take the project's lock for settings that are checked against its other batches' questions."""
    if settings.keys() & {"questions", "follows", "max_turns", "judge"}:
        lock_project(project.pk)


def _require_items_stay_eligible(batch: Batch, options: Mapping[str, bool]) -> None:
    kind = batch.task_kind
    eligible_now = batch.items.filter(kind.eligible_items(batch.options)).count()
    left_out = eligible_now - batch.items.filter(kind.eligible_items(options)).count()
    if left_out > 0:
        raise invalid(
            "options",
            f"The batch has already taken items that this would leave out ({left_out:,}). Close it, and start a "
            "new batch with this option.",
        )


def _save_settings(batch: Batch, settings: Mapping[str, Any]) -> None:
    for name, value in settings.items():
        setattr(batch, name, _merged_options(batch, value) if name == "options" else value)
    batch.full_clean()
    if (start := settings.get("next_instalment_at")) and abs(start.year - timezone.now().year) > 5:
        raise invalid("next_instalment_at", "Choose a time within five years of now.")
    kinds = batch.task_kind.followed_kinds()
    if batch.follows is not None and (batch.follows.project_id != batch.project_id or batch.follows.kind not in kinds):
        allowed = f"only {' or '.join(kinds)} batches of its own project" if kinds else "no other batch"
        raise invalid("follows", f"This kind of batch can follow {allowed}.")
    check_chain_settings(batch)
    fit_default_instructions(batch)
    if batch.onboarding is not None and batch.onboarding.project_id != batch.project_id:
        raise invalid("onboarding", "Choose an onboarding of the batch's own project.")
    # The lock makes this and the whitelist's deletion take turns.
    locked = Whitelist.objects.select_for_update(no_key=True)
    if batch.whitelist_id and not locked.filter(pk=batch.whitelist_id).exists():
        raise invalid("whitelist", "This whitelist has just been deleted.")
    require_text_to_follow(batch)
    batch.save()
    place_in_arm(batch, settings)


def fit_default_instructions(batch: Batch) -> None:
    """Swap instructions that nobody has edited for those that fit the batch's turns and pictures."""
    # A batch that was made before its language had a catalogue has the English ones.
    for language in (using_project_language(batch.project), using_language(SOURCE_LANGUAGE)):
        with language:
            if batch.instructions.split() in [one.split() for one in batch.task_kind.instruction_variants()]:
                batch.instructions = batch.task_kind.instructions_for(batch)


def _merged_options(batch: Batch, given: object) -> dict[str, bool]:
    known = batch.task_kind.default_options()
    if not isinstance(given, dict) or not all(name in known and isinstance(on, bool) for name, on in given.items()):
        raise invalid("options", f"Give true or false for any of: {', '.join(known)}.")
    return {**known, **batch.options, **given}
