"""Housekeeping of a whole project: changing its language, copying its set-up, archiving it and deleting it."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from django.db import transaction
from django.db.models import Exists, Max, Model, OuterRef, Q, QuerySet
from django.utils import timezone, translation

from crowd.access import workers_of, workers_unknown_to
from crowd.batches.choice import selection_for_copy
from crowd.batches.editing import (
    copied_settings,
    create_batch,
    replace_instructions,
    translated_instructions,
    usual_instructions,
)
from crowd.batches.opening import close_live_batches, closing_facts
from crowd.filters.defaults import default_rules
from crowd.filters.editing import Rules, store_rules
from crowd.filters.hits import current_rule_set, rule_facts
from crowd.kinds import JudgingKind
from crowd.marketplace import marketplace
from crowd.models import (
    Answer,
    AnswerCount,
    Batch,
    ConsentText,
    ItemCount,
    Lease,
    LeaseState,
    LedgerCount,
    Onboarding,
    OnboardingEntry,
    PauseRule,
    PayoutState,
    RuleSet,
    Seat,
    Whitelist,
    Worker,
)
from crowd.onboarding.consent_form import current_consent_text
from crowd.overrides import copy_overrides
from crowd.pay.balances import Balance, balances_from_counter, balances_of, sum_balances
from crowd.privacy.forgetting import WORKERS_AT_ONCE, forget_workers
from crowd.privacy.purge import request_purge
from crowd.quality.refresh import start_rereading
from formats.money import format_money
from jobs import deletion
from jobs.access import PROJECT_DELETION
from jobs.actions import end_job, enqueue, run_again
from jobs.context import JobContext, JobRevoked
from jobs.deletion import Deleter, DeletionPreview, FileNames, name_some
from jobs.files import chunked
from jobs.models import Job, JobState
from jobs.registry import JobType
from projects.actions import checked_language, create_project, lock_project
from projects.etags import Facts, require_etag
from projects.languages import LANGUAGES, SOURCE_LANGUAGE, is_model_translated, page_language
from projects.models import Project, Staff, audit
from projects.staff_members import lock_staff, record_project_deletion

_RETRY_AFTER = timedelta(minutes=1)
_COPIED_SETTINGS = ("currency", "wage_floor", "time_zone")


@dataclass(frozen=True)
class LanguageChange:
    language: str
    rules: Rules
    # The batches that still have their default instructions, each with those of the new language.
    instructions: dict[Batch, str]
    facts: Facts


def preview_language(project: Project, language: str) -> LanguageChange:
    """Work out what another language changes. Whatever an admin wrote or edited stays as it is."""
    changed = Project(pk=project.pk, language=checked_language(language), has_overrides=project.has_overrides)
    rule_set = current_rule_set(project)
    old, new = ([rule.to_json() for rule in default_rules(one.language)] for one in (project, changed))
    removed = [rule for rule in rule_set.rules if rule in old and rule not in new]
    taken = {rule["name"] for rule in (*old, *rule_set.rules)}
    added = [rule for rule in new if rule["name"] not in taken]
    defaults = translated_instructions(project, usual_instructions(project), usual_instructions(changed))
    if changed.language != project.language:
        # A batch that was made before its language had a catalogue has the English ones.
        english = usual_instructions(Project(language=SOURCE_LANGUAGE))
        defaults |= translated_instructions(project, english, usual_instructions(changed))
    instructions = {batch: text for batch, text in defaults.items() if text.split() != batch.instructions.split()}
    facts = {
        "Language": f"{project.language} → {changed.language}",
        "Workers’ pages": _page_language(changed),
        "Default filter rules added": ", ".join(rule["name"] for rule in added) or "none",
        "Default filter rules removed": ", ".join(rule["name"] for rule in removed) or "none",
        "Batches whose default instructions are translated": len(instructions),
        "Batches whose own instructions stay": project.batches.count() - len(defaults),
        "Consent texts and onboardings that stay": project.consent_texts.count() + project.onboardings.count(),
        "Frozen releases that keep their language": project.releases.filter(manifest__isnull=False).count(),
        "The filter rules": list(rule_facts(rule_set).values()),
    }
    rules = [rule for rule in rule_set.rules if rule not in removed] + added
    return LanguageChange(changed.language, rules, instructions, facts)


def _page_language(project: Project) -> str:
    language = page_language(project.language)
    if language in LANGUAGES:
        name = translation.get_language_info(language)["name"]
        return f"in {name} (model-translated)" if is_model_translated(language) else f"in {name}"
    if project.overrides.filter(language=language).exists():
        return f"in the project’s overrides for {language}, and English for the rest"
    return "in each worker’s browser’s language, or else English"


@transaction.atomic
def change_language(actor: Staff, project: Project, language: str, etag: str | None = None) -> Project:
    project = lock_project(project.pk)
    change = preview_language(project, language)
    require_etag(etag, change.facts)
    if change.language == project.language:
        return project
    audit(actor, "project.change_language", project, old=project.language, new=change.language)
    project.language = change.language
    project.save(update_fields=["language"])
    replace_instructions(change.instructions)
    if change.rules != current_rule_set(project).rules:
        store_rules(actor, project, change.rules, f"The default rules for {change.language}")
    start_rereading(actor, project)
    return project


def project_copying_facts(actor: Staff, project: Project) -> Facts:
    consent, onboardings = current_consent_text(project.pk), list(project.onboardings.all())
    entries = [entry for onboarding in onboardings for entry in (*onboarding.examples, *onboarding.questions)]
    return {
        "Settings": f"{project.language}, {project.currency}, {project.time_zone}",
        "Filter rules": len(current_rule_set(project).rules),
        "Consent text": f"version {consent.version}" if consent else "none",
        "Overrides of workers’ text": project.overrides.count(),
        "Onboardings": len(onboardings),
        "Examples and questions that lose their picture": sum(entry.get("item") is not None for entry in entries),
        "Batches, as drafts": len(_batches_to_copy(project)),
        # With this, a form that is sent twice makes one copy.
        "Your projects": [actor.projects.aggregate(latest=Max("pk"))["latest"]],
    }


@transaction.atomic
def copy_project(actor: Staff, project: Project, name: str, etag: str | None = None) -> Project:
    """Make a project with this one's set-up, of which the actor is the only member."""
    project = lock_project(project.pk)
    lock_staff(actor.pk)
    require_etag(etag, project_copying_facts(actor, project))
    copy = create_project(actor, name, project.language, **{one: getattr(project, one) for one in _COPIED_SETTINGS})
    copy_overrides(project, copy)
    rules = current_rule_set(project).rules
    RuleSet.objects.create(project=copy, version=1, rules=rules, note="Copied", created_by=actor, applied=True)
    if consent := current_consent_text(project.pk):
        ConsentText.objects.create(project=copy, version=1, text=consent.text, created_by=actor)
    if pause_rule := PauseRule.objects.filter(project=project).first():
        pause_rule.project = copy
        pause_rule.save(force_insert=True)
    onboardings: dict[int | None, Onboarding] = {
        one.pk: copy.onboardings.create(
            name=one.name, examples=_without_items(one.examples), questions=_without_items(one.questions)
        )
        for one in project.onboardings.order_by("id")
    }
    batches: dict[int | None, Batch] = {}
    for batch in _batches_to_copy(project):
        own: dict[str, Any] = {
            "follows": batches.get(batch.follows_id),
            "onboarding": onboardings.get(batch.onboarding_id),
            "selection": selection_for_copy(batch, copy.pk),
        }
        if isinstance(kind := batch.task_kind, JudgingKind):
            own["judge"] = kind.judge_in_copy(batch, {pk or 0: one.pk for pk, one in batches.items()})
        batches[batch.pk] = create_batch(actor, copy, batch.kind, **copied_settings(batch) | own)
    audit(actor, "project.copy", project, copy=copy.pk)
    return copy


def _without_items(entries: list[OnboardingEntry]) -> list[OnboardingEntry]:
    return [entry | {"item": None} for entry in entries]


def _batches_to_copy(project: Project) -> list[Batch]:
    """Return the batches that are not archived, and those that they follow, each after the one that it follows."""
    ordered: dict[int, Batch] = {}

    def add(batch: Batch) -> None:
        if batch.follows:
            add(batch.follows)
        ordered.setdefault(batch.pk, batch)

    for batch in project.batches.filter(archived_at=None).order_by("id"):
        # Releases and runs stay behind, and with them the batches that judge them.
        kind = batch.task_kind
        if not isinstance(kind, JudgingKind) or kind.judge_in_copy(batch, {pk: pk for pk in ordered}):
            add(batch)
    return list(ordered.values())


def project_archiving_facts(project: Project) -> Facts:
    return {"Name": project.name, **closing_facts(project.batches.all())}


@transaction.atomic
def archive_project(actor: Staff, project: Project, etag: str | None = None) -> Project:
    """Close the project's batches, keep them from opening, and take it off the usual lists."""
    project = lock_project(project.pk)
    if not project.archived_at:
        require_etag(etag, project_archiving_facts(project))
        for batch in _archive(project):
            marketplace().follow_batch(actor, batch)
        audit(actor, "project.archive", project)
    return project


def _archive(project: Project) -> list[Batch]:
    """Archive the project, and return the batches that this closed."""
    closed = close_live_batches(project.batches.all())
    project.archived_at = project.archived_at or timezone.now()
    project.save(update_fields=["archived_at"])
    return closed


@transaction.atomic
def unarchive_project(actor: Staff, project: Project) -> Project:
    """Put the project back on the lists. Its batches stay closed, so nothing is spent until one is opened."""
    project = lock_project(project.pk)
    if project.archived_at:
        project.archived_at = None
        project.save(update_fields=["archived_at"])
        audit(actor, "project.unarchive", project)
    return project


def _preview_deletion(actor: Staff, project: Project) -> DeletionPreview:
    return _preview_with_balances(project, balances_from_counter(project))


def _preview_with_balances(project: Project, balances: list[Balance]) -> DeletionPreview:
    facts = {
        "Name": project.name,
        "Items": ItemCount.objects.filter(project=project.pk).total(),
        "Answers": AnswerCount.objects.filter(project=project.pk).total(),
        "Batches": project.batches.count(),
        "Releases": project.releases.count(),
        "Ledger entries": LedgerCount.objects.filter(project=project.pk).total(),
        "Members": project.members.count(),
        "Workers whom nothing else knows, and whose identity is erased": _workers_known_only_to(project).count(),
    }
    obstacles = _obstacles(project, project.jobs.all(), balances)
    if _active_leases(project).exists():
        obstacles.append("A worker has an item in hand. Archive the project, and wait for their time to run out.")
    return DeletionPreview(facts, obstacles)


def _workers_known_only_to(project: Project) -> QuerySet[Worker]:
    # A deletion that has recorded its totals can no longer give its project back.
    final = Job.objects.filter(type=PROJECT_DELETION, parameters__has_key="totals", project=OuterRef("pk"))
    others = Project.objects.filter(~Exists(final)).exclude(pk=project.pk)
    blocked = Worker.objects.filter(pk__in=project.blocks.values("worker"))
    return workers_unknown_to(others, Whitelist.objects.all()) & (workers_of(project) | blocked)


def _active_leases(project: Project) -> QuerySet[Lease]:
    return Lease.objects.filter(state=LeaseState.ACTIVE, expires_at__gt=timezone.now(), batch__project=project)


def _obstacles(project: Project, jobs: QuerySet[Job], balances: list[Balance]) -> list[str]:
    unfinished = deletion.unfinished_job_obstacles(jobs)
    return [*_money_obstacles(project, balances), *unfinished, *deletion.registered_obstacles(project)]


def _money_obstacles(project: Project, balances: list[Balance]) -> Iterator[str]:
    totals = sum_balances(balances)
    prepared = project.payouts.filter(state=PayoutState.PREPARED).order_by("id").values_list("pk", flat=True)
    for amount, sentence in (
        (totals.payable, "Workers are owed {}. Pay it in a payout."),
        (totals.owed_to_erased, "Workers who withdrew are owed {}. Pay it, or take it back with a correction."),
        (totals.held, "{} is held for answers that await review. Review them, and pay what they earned."),
        (totals.reserved, "{} awaits a marketplace’s rewards. Record those visits as paid or not paid."),
    ):
        if amount > 0:
            yield sentence.format(format_money(amount, project.currency))
    if numbers := name_some(prepared):
        amount_in_payouts = format_money(totals.in_payout, project.currency)
        yield f"{amount_in_payouts} is in payouts that are not settled (number {numbers}). Mark them paid."


@transaction.atomic
def _start_deletion(actor: Staff, project: Project, etag: str | None = None) -> Job:
    """Take the project out of everyone's reach, and queue the job that deletes it."""
    project = lock_project(project.pk)
    if project.deleting:
        return project.jobs.filter(type=DELETE_PROJECT.name).latest("id")
    _wait_for_submits(project)
    _preview_with_balances(project, balances_of(project)).require_allowed(etag)
    members = list(project.members.values_list("pk", flat=True))
    _archive(project)
    project.members.clear()
    Project.objects.filter(pk=project.pk).update(deleting=True)
    return enqueue(actor, project, DELETE_PROJECT, f"Delete project {project.pk}", members=members)


def _wait_for_submits(project: Project) -> None:
    """Lock the project's workers. A submit holds its worker's lock, so each one has then ended or is yet to begin."""
    seated = Worker.objects.filter(pk__in=Seat.objects.filter(batch__project=project).values("worker"))
    list(seated.order_by("id").select_for_update(no_key=True).values_list("pk"))


def _run_deletion(context: JobContext) -> dict[str, Any]:
    job = context.job
    if "totals" not in job.parameters:
        _check_again(context)
    deletion.free_files(context, job.parameters.get("files", {}))
    # An earlier attempt may have died after it deleted the project's own row.
    if job.project_id:
        _forget_its_workers(context)
        _delete_rows(context)
    return dict(job.parameters["totals"])


def _check_again(context: JobContext) -> None:
    """Record the project's totals, or give it back to its members if anything has come to need it.

    The request could not lock a worker whose first claim was still under way. No submit has begun since it ended.
    """
    job = context.job
    with context.commit():
        project = lock_project(job.project.pk)
        _wait_for_submits(project)
        balances = balances_of(project)
        if obstacles := _obstacles(project, project.jobs.exclude(pk=job.pk), balances):
            project.members.add(*job.parameters["members"])
            Project.objects.filter(pk=project.pk).update(deleting=False)
            cause = " ".join(["Nothing was deleted, and the project is archived.", *obstacles])
            # It ends in this transaction, so that no later attempt deletes a project that is in use again.
            end_job(job, context.current_attempt(), JobState.FAILED, error=cause, parameters={})
        else:
            pay = sum_balances(balances)
            totals = {"answers": Answer.objects.filter(project=project).count(), "earned": pay.earned, "paid": pay.paid}
            audit(job.created_by, "project.delete", project=project.pk, currency=project.currency, **totals)
            record_project_deletion(job.created_by, project, job.parameters["members"])
            _remember(context, totals=totals, project=project.pk)
    if obstacles:
        raise JobRevoked


def _forget_its_workers(context: JobContext) -> None:
    """Erase the workers who came by themselves to this project alone, since no admin could withdraw them later."""
    unseen = _workers_known_only_to(context.job.project)
    for worker_ids in chunked(list(unseen.values_list("pk", flat=True)), WORKERS_AT_ONCE):
        with context.commit():
            forget_workers(context.job.created_by, unseen, worker_ids)


def _delete_rows(context: JobContext) -> None:
    job, deleted = context.job, 0
    answers = max(job.parameters["totals"]["answers"], 1)
    answers_left = Answer.objects.filter(project=job.project_id).count()
    for model, ids in deletion.dependent_chunks(Project, [job.project.pk], job):
        with context.commit():
            lock_project(job.project.pk)
            files = _delete_chunk(context, model, ids)
        deletion.free_files(context, files)
        deleted += len(ids)
        if model is Answer:
            answers_left -= len(ids)
        context.progress(0.9 * (1 - answers_left / answers), f"Deleted {deleted:,} records")
    with context.commit():
        context.current_attempt().update(project=None)
        files = _delete_chunk(context, Project, [job.project.pk])
        request_purge()
    deletion.free_files(context, files)


def _delete_chunk(context: JobContext, model: type[Model], ids: list[int]) -> FileNames:
    """Delete rows and note their files on the job, so that an attempt after a crash still frees those."""
    if files := deletion.delete_chunk(model, ids):
        _remember(context, files=files)
    return files


def _remember(context: JobContext, **parameters: Any) -> None:
    context.job.parameters |= parameters
    context.current_attempt().update(parameters=context.job.parameters)


def retry_deletions() -> None:
    """Start failed deletions again, in the sweep. One that gave its project back has no `members` any more."""
    unfinished = Q(type=deletion.FREE_FILES.name) | Q(type=PROJECT_DELETION, parameters__has_key="members")
    failed = Job.objects.filter(unfinished, state=JobState.FAILED)
    for job in failed.filter(finished_at__lt=timezone.now() - _RETRY_AFTER):
        run_again(job)


DELETE_PROJECT = JobType(PROJECT_DELETION, _run_deletion, in_order=False, can_be_cancelled=False)
PROJECT_DELETER = Deleter(_preview_deletion, _start_deletion)
