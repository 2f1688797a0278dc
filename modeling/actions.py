"""Starting, evaluating, resuming and deleting runs."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from django.core.exceptions import ValidationError
from django.db import transaction
from django.db.models import Q, QuerySet

from crowd.privacy.text_erasure import erased_text_finder
from jobs import deletion
from jobs.actions import enqueue
from jobs.context import JobContext
from jobs.files import delete_stored_folder
from jobs.models import Job, JobState
from modeling.endpoints.planning import audited_settings, plan_requests, require_still_wanted, uses_endpoint
from modeling.endpoints.request_log import hand_over_requests, lost_requests
from modeling.learn.release_checks import PlanError, check_evaluation, plan_run
from modeling.learn.settings import SettingsError
from modeling.learn.zero_shot.settings import ZERO_SHOT, prompts_in
from modeling.models import Grid, Run
from modeling.training_job import TRAIN, delete_checkpoint
from projects.actions import lock_project
from projects.errors import Conflict, invalid
from projects.models import Project, Staff, audit
from releases.holds import require_usable
from releases.models import Release


@contextmanager
def as_validation_errors() -> Iterator[None]:
    try:
        yield
    except PlanError as error:
        raise invalid(error.field, str(error)) from error
    except SettingsError as error:
        raise ValidationError({"settings": [f"{name}: {why}" for name, why in error.reasons.items()]}) from error


def complete_settings(
    release: Release, task: str, recipe: str | None = None, settings: Mapping[str, object] | None = None
) -> dict[str, Any]:
    """Return a new run's settings with the recipe's defaults filled in, or refuse them."""
    require_usable(release)
    with as_validation_errors():
        complete = plan_run(release.manifest or {}, task, recipe, settings or {})
    if (prompts := prompts_in(complete)) and (holds_erased_text := erased_text_finder(release.project)):
        for name in (name for name, prompt in prompts.items() if holds_erased_text(prompt)):
            raise invalid("settings", f"{name}: It holds text that was erased from the project. Take that out.")
    return complete


def start_run(
    actor: Staff,
    release: Release,
    task: str,
    recipe: str | None = None,
    settings: Mapping[str, object] | None = None,
    grid: Grid | None = None,
) -> Run:
    complete = complete_settings(release, task, recipe, settings)
    if uses_endpoint(complete):
        complete = plan_requests(release, complete).settings
    verb = "Prompt a model with" if complete["recipe"] == ZERO_SHOT else "Train"
    with transaction.atomic():
        require_still_wanted(release, complete)
        job = enqueue(actor, release.project, TRAIN, f"{verb} {task} on “{release.name}”")
        run = Run.objects.create(
            release=release, task=task, recipe=complete["recipe"], settings=complete, job=job, grid=grid
        )
        audit(actor, "run.start", release.project, run=run.pk, **audited_settings(complete))
    return run


@transaction.atomic
def evaluate_run(actor: Staff, run: Run, release: Release, task: str | None = None) -> Run:
    """Queue a new run, which tests this one's model on another release."""
    source = run.source or run
    require_model(source)
    require_predictions(source)
    require_usable(release)
    task = task or run.task
    with as_validation_errors():
        check_evaluation(release.manifest or {}, task, source.settings)
    job = enqueue(actor, release.project, TRAIN, f"Test run {source.pk} on “{release.name}”")
    evaluation = Run.objects.create(
        release=release, task=task, recipe=source.recipe, settings=source.settings, job=job, source=source
    )
    audit(actor, "run.evaluate", release.project, run=evaluation.pk, source=source.pk)
    return evaluation


def resume_run(actor: Staff, run: Run, max_requests: int | None = None) -> Run:
    """Queue a new job, which goes on from the run's checkpoint, or from an endpoint's replies, if it has any."""
    require_resumable(run)
    settings = run.settings
    if uses_endpoint(settings):
        cap = settings["max_requests"] if max_requests is None else max_requests
        settings = plan_requests(run.release, settings | {"max_requests": cap}, run).settings
    elif max_requests is not None:
        raise invalid("max_requests", "This run uses no endpoint.")
    with transaction.atomic():
        require_still_wanted(run.release, settings)
        run = Run.objects.select_for_update(no_key=True).get(pk=run.pk)
        require_resumable(run)
        run.job, run.settings = enqueue(actor, run.release.project, TRAIN, run.job.title), settings
        run.save(update_fields=["job", "settings"])
        audit(actor, "run.resume", run.release.project, run=run.pk, **audited_settings(settings))
    return run


def ask_for_lost_replies(actor: Staff, run: Run, max_requests: int | None = None) -> Run:
    """Queue a new run, which takes over a finished one's replies and asks its endpoint for those that were lost."""
    require_lost_replies(run)
    cap = run.settings["max_requests"] if max_requests is None else max_requests
    settings = plan_requests(run.release, run.settings | {"max_requests": cap}, run).settings
    with transaction.atomic():
        require_still_wanted(run.release, settings)
        # The project is locked now, so a second click finds the requests gone.
        require_lost_replies(run)
        job = enqueue(actor, run.release.project, TRAIN, run.job.title)
        details = {"temperature": run.details["temperature"]}
        successor = Run.objects.create(
            release=run.release, task=run.task, recipe=run.recipe, settings=settings, job=job, details=details
        )
        hand_over_requests(run, successor)
        audit(actor, "run.ask_again", job.project, run=successor.pk, source=run.pk, **audited_settings(settings))
    return successor


def require_lost_replies(run: Run) -> None:
    require_predictions(run)
    if not lost_requests(run).exists():
        raise Conflict("nothing_lost", f"Run {run.pk} has lost no reply, or a later run has already asked for them.")


def require_resumable(run: Run) -> None:
    if run.is_uploaded:
        raise Conflict("no_model", f"Run {run.pk} trains nothing, so it cannot resume. Upload its predictions again.")
    if run.job.state not in (JobState.FAILED, JobState.CANCELLED):
        raise Conflict("not_stopped", f"Only a failed or cancelled run resumes. This one is {run.job.state}.")
    _require_usable_releases(run)


def require_model(run: Run) -> None:
    if not run.has_model:
        cause = (
            "its predictions were uploaded" if run.is_uploaded else "it only prompted one that was trained elsewhere"
        )
        raise Conflict("no_model", f"Run {run.pk} has no model of its own: {cause}.")


def require_trained(run: Run) -> None:
    if not run.files:
        raise Conflict("not_trained", f"Run {run.pk} has no model or predictions: its job is {run.job.state}.")


def require_predictions(run: Run) -> None:
    """Refuse unless a run has finished, and what it repeats of its releases may be shown."""
    _require_usable_releases(run)
    require_trained(run)
    if run.has_lost_responses:
        raise Conflict("erased", f"The responses of run {run.pk} held text that was erased, so they were deleted.")


def _require_usable_releases(run: Run) -> None:
    for release in run.releases:
        require_usable(release)


def runs_affected_by(release: Release) -> QuerySet[Run]:
    """Return the project's runs on a release, and its tests of the models that were trained on it."""
    runs = Run.objects.filter(Q(release=release) | Q(source__release=release), release__project=release.project_id)
    return runs.select_related("job").defer("log", "losses").order_by("id")


def _preview_deletion(actor: Staff, run: Run) -> deletion.DeletionPreview:
    tests = deletion.name_some(run.evaluations.order_by("id").values_list("pk", flat=True))
    obstacles = [f"Other runs test its model (number {tests}). Delete those first."] if tests else []
    facts = {"Run": run.pk, "Release": run.release.name, "State": run.job.state, "Its files": len(run.files)}
    unfinished = deletion.unfinished_job_obstacles(Job.objects.filter(pk=run.job_id))
    return deletion.DeletionPreview(facts, [*obstacles, *deletion.registered_obstacles(run), *unfinished])


@transaction.atomic
def _delete_run(actor: Staff, run: Run, etag: str | None = None) -> Job:
    project = lock_project(run.release.project_id)
    run = deletion.lock_for_deletion(run)
    _preview_deletion(actor, run).require_allowed(etag)
    audit(actor, "run.delete", project, run=run.pk)
    files = deletion.delete_with_dependents(run)
    if run.grid_id:
        Grid.objects.filter(pk=run.grid_id, runs=None).delete()
    return deletion.start_freeing(actor, project, f"run {run.pk}", files)


def _free_runs(context: JobContext, run_ids: Sequence[str]) -> None:
    for run_id in run_ids:
        delete_stored_folder(context, f"runs/{run_id}")
        delete_checkpoint(int(run_id))


def runs_needing_release(release: Release) -> Iterator[str]:
    if runs := deletion.name_some(release.runs.order_by("id").values_list("pk", flat=True)):
        yield f"Runs were made on it (number {runs}). Delete those first."


def runs_needing_project(project: Project) -> Iterator[str]:
    elsewhere = Run.objects.filter(source__release__project=project).exclude(release__project=project)
    if runs := deletion.name_some(elsewhere.order_by("id").values_list("pk", flat=True)):
        yield f"Runs of other projects test its models (number {runs}). Delete those first."


RUN_DELETER = deletion.Deleter(_preview_deletion, _delete_run)
RUN_FILES = deletion.OwnedFiles(Run, lambda runs: map(str, runs.values_list("pk", flat=True)), _free_runs)
