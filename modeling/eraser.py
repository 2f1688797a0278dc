"""The runs' part in an erasure: predictions, vocabularies, logs, checkpoints and cached features.

A run keeps its metrics and its weights. It is listed on its release's page, for an admin to delete.
"""

import json
import sqlite3
from collections.abc import Collection, Iterator
from contextlib import closing

from django.core.files.storage import default_storage
from django.db.models import Q, QuerySet

from crowd.imports.job import delete_uploads
from crowd.models import ErasureKind
from crowd.privacy.erasure import Eraser, Scope
from jobs.context import JobContext
from jobs.deletion import OwnedFiles
from jobs.files import delete_stored_folder
from jobs.models import Job
from modeling.comparison import stored_rows
from modeling.endpoints.request_log import erase_replies
from modeling.gpus import feature_cache_path
from modeling.learn.run_files import QUOTING_FILES, REPLIES, RESULT, SCORES, SETTINGS, TURNS
from modeling.learn.settings import DIALOGS
from modeling.learn.zero_shot.settings import ZERO_SHOT, prompts_in
from modeling.learning_curves.job import TRAIN_CURVE
from modeling.models import UPLOADED, EndpointRequest, LearningCurve, Run
from modeling.relevance.job import CHECK_RELEVANCE
from modeling.training_job import TRAIN, delete_checkpoint
from modeling.uploads import SCORE_UPLOAD, written_texts
from projects.content_store import read_stored
from projects.etags import Facts
from releases.eraser import releases_holding, stop_jobs
from releases.models import ErasureCheck
from releases.scrubbing import Unwanted

_SECONDS_FOR_CACHE_LOCK = 600


def _runs_quoting(release_ids: list[int]) -> QuerySet[Run]:
    # A model of dialogs writes replies, which may repeat what it was trained on.
    return Run.objects.filter(Q(release__in=release_ids) | Q(source__release__in=release_ids, task=DIALOGS))


def _facts(scope: Scope) -> Facts:
    run_ids = _runs_quoting(releases_holding(scope)).order_by("id").values_list("pk", flat=True)
    facts: dict[str, object] = {"Runs that lose their predictions": ", ".join(map(str, run_ids)) or "None"}
    others = _generating_runs(scope).exclude(pk__in=list(run_ids)).values_list("pk", flat=True)
    if Unwanted.of(scope).texts and others:
        facts["Runs that lose their generated responses if any repeats it"] = ", ".join(map(str, others))
    if prompted := _runs_prompted_with(scope, Unwanted.of(scope)):
        facts["Runs that lose it from their prompt, and their replies"] = ", ".join(str(run.pk) for run in prompted)
    return facts


def _generating_runs(scope: Scope) -> QuerySet[Run]:
    writes = Q(details__predicted="text") | Q(recipe=UPLOADED, task=DIALOGS)
    return Run.objects.filter(writes, release__project=scope.project).order_by("id")


def _erase_from_generated(context: JobContext, scope: Scope, unwanted: Unwanted) -> None:
    """Delete the generated responses that repeat an erased text, which their own release need not hold."""
    uploads = Job.objects.filter(project=scope.project, type=SCORE_UPLOAD.name)
    if unwanted.texts:
        stop_jobs(list(uploads.values_list("pk", flat=True)))
        for run in _generating_runs(scope).only("files"):
            if any(_lines_hold_text(run.files[name], unwanted) for name in (SCORES, TURNS) if name in run.files):
                erase_replies(run)
                _delete_files(context, run, QUOTING_FILES)
    # A process that was killed as its job ended has left the upload.
    for job in uploads.exclude(finished_at=None):
        delete_uploads(job)


def _runs_prompted_with(scope: Scope, unwanted: Unwanted) -> list[Run]:
    runs = Run.objects.filter(release__project=scope.project, recipe=ZERO_SHOT).defer("log").order_by("id")
    return [run for run in runs if any(map(unwanted.is_in, prompts_in(run.settings).values()))]


def _erase_from_prompts(context: JobContext, scope: Scope, unwanted: Unwanted) -> None:
    """Mask an erased text in the templates of zero-shot runs, and delete all that repeats those templates."""
    stop_jobs([run.job_id for run in _runs_prompted_with(scope, unwanted)])
    # They are read again, since one may have stored its files just before it was stopped.
    for run in _runs_prompted_with(scope, unwanted):
        _delete_files(context, run, [SETTINGS, *(QUOTING_FILES if run.task == DIALOGS else [REPLIES])])
        delete_checkpoint(run.pk)
        erase_replies(run)
        # The templates go last, since only they can tell a second attempt that the rest is to go.
        Run.objects.filter(pk=run.pk).update(settings=run.settings | unwanted.masked(prompts_in(run.settings)))


def _lines_hold_text(storage_name: str, unwanted: Unwanted) -> bool:
    return not default_storage.exists(storage_name) or any(
        unwanted.is_in(text) for line in stored_rows(storage_name) for text in written_texts(line)
    )


def _erase(context: JobContext, scope: Scope) -> None:
    runs, unwanted = _runs_quoting(releases_holding(scope)), Unwanted.of(scope)
    # A relevance check works on its own copy of all the project's answers and pictures.
    stop_jobs([*runs.values_list("job", flat=True), *scope.project.relevance_checks.values_list("job", flat=True)])
    curves = LearningCurve.objects.filter(release__in=releases_holding(scope))
    stop_jobs(list(curves.values_list("job", flat=True)))
    for run in runs.defer("log", "losses").iterator(1):
        _delete_files(context, run, QUOTING_FILES)
        Run.objects.filter(pk=run.pk).update(log="")
        delete_checkpoint(run.pk)
        erase_replies(run)
    _erase_from_prompts(context, scope, unwanted)
    _erase_from_generated(context, scope, unwanted)
    # A run's result names its release, which may itself have been named with the text.
    for run in Run.objects.filter(release__project=scope.project).only("files") if unwanted.texts else ():
        if RESULT in run.files and _holds_text(run.files[RESULT], unwanted):
            _delete_files(context, run, [RESULT])
    # The trainer's last words may name a picture. A resumed run no longer points to its earlier jobs, so all are read.
    failed = Job.objects.filter(project=scope.project, type__in=[TRAIN.name, TRAIN_CURVE.name]).exclude(error="")
    for pk, error in failed.values_list("pk", "error"):
        if any(name in error for name in unwanted.pictures):
            Job.objects.filter(pk=pk).update(error="Its message named a picture that has been erased.")
    if scope.kind != ErasureKind.TEXT:
        empty_feature_cache()


def _delete_files(context: JobContext, run: Run, names: Collection[str]) -> None:
    kept = {name: stored for name, stored in run.files.items() if name not in names}
    # The files go first, since only the row can tell a second attempt that they are to go.
    delete_stored_folder(context, f"runs/{run.pk}", keep=set(kept.values()))
    with context.commit():
        Run.objects.filter(pk=run.pk).update(files=kept)


def _holds_text(storage_name: str, unwanted: Unwanted) -> bool:
    if not default_storage.exists(storage_name):
        return True
    content = json.loads(read_stored(storage_name))
    return bool(unwanted.masked(content) != content)


def empty_feature_cache() -> None:
    """Delete every cached feature. Its key is a hash that includes the encoder, so one picture's cannot be found."""
    if feature_cache_path().exists():
        # The file itself stays, because another project's run may have it open.
        with closing(sqlite3.connect(feature_cache_path(), timeout=_SECONDS_FOR_CACHE_LOCK)) as cache:
            if cache.execute("SELECT 1 FROM sqlite_master WHERE name = 'features'").fetchone():
                cache.executescript("DELETE FROM features; VACUUM")


def _leftovers(scope: Scope) -> Iterator[str]:
    held = ErasureCheck.objects.filter(erasure=scope.erasure_id, found=True).values_list("release", flat=True)
    for pk, files, log in _runs_quoting(list(held)).values_list("pk", "files", "log"):
        if log or not QUOTING_FILES.isdisjoint(files):
            yield f"Run {pk} still has its predictions, its vocabulary or its log."
    if EndpointRequest.objects.filter(run__release__in=list(held)).exclude(reply="").exists():
        yield "A run still has an endpoint's replies."


def _caches_used_by(jobs: QuerySet[Job]) -> list[str]:
    return ["features"] if jobs.filter(type__in=[TRAIN.name, TRAIN_CURVE.name, CHECK_RELEVANCE.name]).exists() else []


# Jobs are deleted only with their project, whose pictures' features must not outlive it.
CACHED_FEATURES = OwnedFiles(Job, _caches_used_by, lambda context, caches: empty_feature_cache())
RUNS_ERASER = Eraser("runs", ErasureKind.values, _erase, facts=_facts, leftovers=_leftovers)
