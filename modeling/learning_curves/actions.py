"""Starting, resuming and deleting learning curves."""

from collections.abc import Iterator, Mapping

from django.db import transaction
from django.http import Http404

from jobs import deletion
from jobs.actions import enqueue
from jobs.models import Job, JobState
from modeling.actions import as_validation_errors
from modeling.learn.release_checks import plan_run
from modeling.learn.settings import DEFAULT_RECIPE, DIALOGS, SELECTION_RECIPES
from modeling.learning_curves.job import TRAIN_CURVE, too_few_pictures
from modeling.learning_curves.shares import MIN_PICTURES
from modeling.models import LearningCurve
from projects.actions import lock_project
from projects.errors import Conflict, invalid
from projects.models import Staff, audit
from releases.frozen import FrozenRelease
from releases.holds import require_usable
from releases.models import Release

DEFAULT_REPEATS, MAX_REPEATS = 2, 5


@transaction.atomic
def start_curve(
    actor: Staff,
    release: Release,
    task: str,
    recipe: str | None = None,
    settings: Mapping[str, object] | None = None,
    repeats: int = DEFAULT_REPEATS,
) -> LearningCurve:
    require_usable(release)
    frozen, settings = FrozenRelease(release), settings or {}
    recipe = recipe or str(settings.get("recipe") or DEFAULT_RECIPE)
    if task == DIALOGS:
        raise invalid("task", "A learning curve takes shares of pictures, so it is for a task of response selection.")
    if recipe not in SELECTION_RECIPES:
        raise invalid("recipe", f"A learning curve needs a recipe that trains: {' or '.join(SELECTION_RECIPES)}.")
    if not 1 <= repeats <= MAX_REPEATS:
        raise invalid("repeats", f"Give a whole number from 1 to {MAX_REPEATS}.")
    with as_validation_errors():
        complete = plan_run(frozen.manifest, task, recipe, settings)
    # The job counts the pictures again, since the manifest of an early release may not.
    counts = frozen.entry(task)["splits"]["train"]
    if (pictures := counts.get("images") or counts["rows"]) < MIN_PICTURES:
        raise invalid("release", too_few_pictures(pictures))
    job = enqueue(actor, release.project, TRAIN_CURVE, f"Learning curve of {task} on “{release.name}”")
    curve = LearningCurve.objects.create(
        release=release, task=task, recipe=recipe, settings=complete, repeats=repeats, job=job
    )
    audit(actor, "learning_curve.start", release.project, learning_curve=curve.pk)
    return curve


@transaction.atomic
def resume_curve(actor: Staff, curve: LearningCurve) -> LearningCurve:
    """Queue a new job, which does only the trainings that the curve lacks."""
    if not (present := LearningCurve.objects.select_for_update(no_key=True).filter(pk=curve.pk).first()):
        raise Http404("This has been deleted.")
    if (state := present.job.state) not in (JobState.FAILED, JobState.CANCELLED):
        raise Conflict("not_stopped", f"Only a failed or cancelled learning curve resumes. This one is {state}.")
    require_usable(present.release)
    present.job = enqueue(actor, present.release.project, TRAIN_CURVE, present.job.title)
    present.save(update_fields=["job"])
    audit(actor, "learning_curve.resume", present.release.project, learning_curve=curve.pk)
    return present


def _preview_deletion(actor: Staff, curve: LearningCurve) -> deletion.DeletionPreview:
    facts = {"Learning curve": curve.pk, "Release": curve.release.name, "State": curve.job.state}
    return deletion.DeletionPreview(facts, deletion.unfinished_job_obstacles(Job.objects.filter(pk=curve.job_id)))


@transaction.atomic
def _delete_curve(actor: Staff, curve: LearningCurve, etag: str | None = None) -> None:
    project = lock_project(curve.release.project_id)
    curve = deletion.lock_for_deletion(curve)
    _preview_deletion(actor, curve).require_allowed(etag)
    audit(actor, "learning_curve.delete", project, learning_curve=curve.pk)
    deletion.delete_with_dependents(curve)


def curves_needing_release(release: Release) -> Iterator[str]:
    if curves := deletion.name_some(release.learning_curves.order_by("id").values_list("pk", flat=True)):
        yield f"Learning curves were made on it (number {curves}). Delete those first."


CURVE_DELETER = deletion.Deleter(_preview_deletion, _delete_curve)
