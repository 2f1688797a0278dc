"""The job that scores a project's answers with models that did not train on them."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from django.db import transaction

from crowd.models import Relevance
from crowd.signals.limits import OFF_TOPIC
from crowd.signals.refresh import refresh_ranking
from jobs.actions import enqueue
from jobs.context import JobContext, JobFailed
from jobs.files import scratch_folder
from jobs.models import UNFINISHED
from jobs.registry import JobType, register_job_type
from modeling.actions import refusals_as_errors
from modeling.devices import run_learner
from modeling.inputs import fetch, until_cancelled
from modeling.learn.run_files import SCORES, RunFiles
from modeling.learn.settings import recipe_settings
from modeling.models import RelevanceCheck
from modeling.relevance import findings
from modeling.relevance.findings import LEAST_ACCURACY, TEXT_ALONE, WITH_PICTURE, Judged, Judgements
from modeling.relevance.folds import FOLDS, NEGATIVES, Pair, halves, pairs_of, write_splits
from modeling.training import require_train_extra
from projects.actions import lock_project
from projects.audit import audit
from projects.errors import Conflict, invalid
from projects.models import Project, Staff

LEAST_ANSWERS = 100
_ROWS_A_WRITE = 2000


@transaction.atomic
def start_check(actor: Staff, project: Project, settings: Mapping[str, object] | None = None) -> RelevanceCheck:
    if fixed := {"inputs", "shuffle_gaze"} & set(settings or {}):
        raise invalid("settings", f"{min(fixed)}: The check chooses it.")
    with refusals_as_errors():
        complete = asdict(recipe_settings("fast", settings or {}, project.language))
    lock_project(project.pk)
    if project.relevance_checks.filter(job__state__in=UNFINISHED).exists():
        raise Conflict("under_way", "A relevance check is already under way in this project.")
    job = enqueue(actor, project, CHECK_RELEVANCE, "Check the answers' relevance")
    audit(actor, "relevance.check", project)
    return RelevanceCheck.objects.create(project=project, settings=complete, job=job)


def latest_finished(project: Project) -> RelevanceCheck | None:
    return project.relevance_checks.filter(result__isnull=False).order_by("-id").first()


def _check(context: JobContext) -> dict[str, Any]:
    check = RelevanceCheck.objects.select_related("project").get(job=context.job)
    require_train_extra()
    context.progress(0, "Reading the answers")
    pairs = list(until_cancelled(context, pairs_of(check.project)))
    with scratch_folder(context.job) as folder:
        judgements = _judge(context, check.settings, pairs, folder)
    models = findings.models_of(judgements)
    scores = findings.relevances(judgements, models)
    _store(context, check.project, scores)
    refresh_ranking(check.project_id, lambda fraction, message="": context.progress(0.99, "Ranking the workers"))
    batch_of = dict(check.project.answer_set.filter(batch__isnull=False).values_list("pk", "batch"))
    summary = {
        "scored": len(scores),
        "off_topic": sum(score < OFF_TOPIC for score in scores.values()),
        "warnings": _warnings(pairs, models),
    }
    check.result = summary | {"models": models, "batches": findings.picture_gains(judgements, pairs, batch_of)}
    with context.commit():
        check.save(update_fields=["result"])
    return {"check": check.pk, **summary}


def _judge(context: JobContext, settings: dict[str, Any], pairs: Sequence[Pair], folder: Path) -> Judgements:
    by_task = {task: [pair for pair in pairs if pair.task == task] for task in sorted({pair.task for pair in pairs})}
    plans = [
        (task, inputs)
        for task, own in by_task.items()
        if _is_enough(own)
        for inputs in (TEXT_ALONE, WITH_PICTURE)[: 1 + _is_enough([pair for pair in own if pair.picture])]
    ]
    if not plans:
        raise JobFailed(
            f"A relevance check needs {LEAST_ANSWERS} different responses of one task, to {2 * NEGATIVES} pictures or "
            "more. Collect or import more."
        )
    fetch(context, folder, {pair.picture for pair in pairs if pair.picture})
    files, judgements = RunFiles(folder), Judgements()
    for number, (task, inputs) in enumerate(plans):
        for fold, (train, test) in enumerate(halves(by_task[task], settings["seed"])):
            files.describe(settings | {"inputs": inputs}, None)
            write_splits(folder, train, test, settings["seed"], context.stop_if_revoked)
            _train(context, files, settings, number * FOLDS + fold, len(plans) * FOLDS)
            with (files.output / SCORES).open("rb") as lines:
                judged = {row["id"]: Judged.of(row["scores"]) for row in map(json.loads, lines)}
            judgements.setdefault((task, inputs), {}).update(judged)
    return judgements


def _is_enough(pairs: Sequence[Pair]) -> bool:
    responses, groups = {pair.response for pair in pairs if pair.is_usable}, {pair.group for pair in pairs}
    return len(responses) >= LEAST_ANSWERS and len(groups) >= 2 * NEGATIVES


def _train(context: JobContext, files: RunFiles, settings: dict[str, Any], done: int, total: int) -> None:
    def show(fraction: float, message: str = "") -> None:
        context.progress(0.98 * (done + fraction) / total, f"Model {done + 1} of {total}: {message}")

    run_learner(context, "training", files.command(), files.folder, {}, settings, show)


def _store(context: JobContext, project: Project, scores: Mapping[int, float]) -> None:
    """In short transactions, so that workers' submits never wait long."""
    stale = sorted(set(Relevance.objects.filter(project=project).values_list("pk", flat=True)) - set(scores))
    rows = [Relevance(answer_id=answer, project=project, score=score) for answer, score in scores.items()]
    for start in range(0, max(len(rows), len(stale)), _ROWS_A_WRITE):
        with context.commit():
            Relevance.objects.filter(pk__in=stale[start : start + _ROWS_A_WRITE]).delete()
            Relevance.objects.bulk_create(
                rows[start : start + _ROWS_A_WRITE],
                update_conflicts=True,
                unique_fields=["answer"],
                update_fields=["score"],
            )


def _warnings(pairs: Sequence[Pair], models: Sequence[Mapping[str, Any]]) -> list[str]:
    warnings = []
    for task in sorted({pair.task for pair in pairs}):
        own = [model for model in models if model["task"] == task]
        if not own:
            warnings.append(f"There are too few {task} responses to learn from, so they were not scored.")
        elif not any(model["used"] for model in own):
            warnings.append(
                f"For {task} responses the best model's R2@1 is {max(model['r2_at_1'] for model in own):.0%}, under "
                f"{LEAST_ACCURACY:.0%}, so its scores are not used. Check again with more answers."
            )
    return warnings


CHECK_RELEVANCE = register_job_type(JobType("relevance_check", _check, queue="training", in_order=False))
