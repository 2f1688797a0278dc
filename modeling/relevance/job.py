"""The job that scores a project's answers with models that did not train on them."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from django.db import transaction

from crowd.models import Answer, Relevance
from crowd.quality.refresh import refresh_ranking
from crowd.quality.signal_parameters import OFF_TOPIC
from jobs.actions import enqueue
from jobs.context import JobContext, JobFailed
from jobs.files import scratch_folder
from jobs.models import UNFINISHED
from jobs.registry import JobType
from modeling.actions import as_validation_errors
from modeling.gpus import run_torch_process
from modeling.learn.run_files import SCORES, RunFiles
from modeling.learn.settings import selection_settings
from modeling.models import RelevanceCheck
from modeling.relevance.folds import FOLDS, NEGATIVES, ResponsePair, response_pairs, split_into_folds, write_splits
from modeling.relevance.scores import (
    MIN_ACCURACY,
    TEXT_ALONE,
    WITH_PICTURE,
    AnswerScore,
    AnswerScores,
    picture_gains,
    relevance_by_answer,
    summarise_models,
)
from modeling.training_job import fetch_files, require_train_extra, until_cancelled
from projects.actions import lock_project
from projects.errors import Conflict, invalid
from projects.models import Project, Staff, audit

MIN_ANSWERS = 100
_ROWS_PER_WRITE = 2000


@transaction.atomic
def start_check(actor: Staff, project: Project, settings: Mapping[str, object] | None = None) -> RelevanceCheck:
    if fixed := {"inputs", "shuffle_gaze"} & set(settings or {}):
        raise invalid("settings", f"{min(fixed)}: The check chooses it.")
    with as_validation_errors():
        complete = asdict(selection_settings("fast", settings or {}, project.language))
    lock_project(project.pk)
    if project.relevance_checks.filter(job__state__in=UNFINISHED).exists():
        raise Conflict("under_way", "A relevance check is already under way in this project.")
    job = enqueue(actor, project, CHECK_RELEVANCE, "Check the answers' relevance")
    audit(actor, "relevance.check", project)
    return RelevanceCheck.objects.create(project=project, settings=complete, job=job)


def latest_finished_check(project: Project) -> RelevanceCheck | None:
    return project.relevance_checks.filter(result__isnull=False).order_by("-id").first()


def _check(context: JobContext) -> dict[str, Any]:
    check = RelevanceCheck.objects.select_related("project").get(job=context.job)
    require_train_extra()
    context.progress(0, "Reading the answers")
    pairs = list(until_cancelled(context, response_pairs(check.project)))
    with scratch_folder(context.job) as folder:
        held_out = _score_held_out(context, check.settings, pairs, folder)
    models = summarise_models(held_out)
    scores = relevance_by_answer(held_out, models)
    _store_scores(context, check.project, scores)
    refresh_ranking(check.project_id, lambda fraction, message="": context.progress(0.99, "Ranking the workers"))
    batch_of = dict(check.project.answer_set.filter(batch__isnull=False).values_list("pk", "batch"))
    summary = {
        "scored": len(scores),
        "off_topic": sum(score < OFF_TOPIC for score in scores.values()),
        "warnings": _warnings(pairs, models),
    }
    check.result = summary | {"models": models, "batches": picture_gains(held_out, pairs, batch_of)}
    with context.commit():
        check.save(update_fields=["result"])
    return {"check": check.pk, **summary}


def _score_held_out(
    context: JobContext, settings: dict[str, Any], pairs: Sequence[ResponsePair], folder: Path
) -> AnswerScores:
    by_task = {task: [pair for pair in pairs if pair.task == task] for task in sorted({pair.task for pair in pairs})}
    plans = []
    for task, own in by_task.items():
        if _is_enough(own):
            plans.append((task, TEXT_ALONE))
        if _is_enough([pair for pair in own if pair.picture]):
            plans.append((task, WITH_PICTURE))
    if not plans:
        raise JobFailed(
            f"A relevance check needs {MIN_ANSWERS} different responses of one task, to {2 * NEGATIVES} pictures or "
            "more. Collect or import more."
        )
    fetch_files(context, folder, {pair.picture for pair in pairs if pair.picture})
    files, held_out = RunFiles(folder), AnswerScores()
    for number, (task, inputs) in enumerate(plans):
        for fold, (train, test) in enumerate(split_into_folds(by_task[task], settings["seed"])):
            files.write_settings(settings | {"inputs": inputs}, None)
            write_splits(folder, train, test, settings["seed"], context.stop_if_revoked)
            _train_fold(context, files, settings, number * FOLDS + fold, len(plans) * FOLDS)
            with (files.output / SCORES).open("rb") as lines:
                by_answer = {row["id"]: AnswerScore.of(row["scores"]) for row in map(json.loads, lines)}
            held_out.setdefault((task, inputs), {}).update(by_answer)
    return held_out


def _is_enough(pairs: Sequence[ResponsePair]) -> bool:
    responses, groups = {pair.response for pair in pairs if pair.is_usable}, {pair.group for pair in pairs}
    return len(responses) >= MIN_ANSWERS and len(groups) >= 2 * NEGATIVES


def _train_fold(context: JobContext, files: RunFiles, settings: dict[str, Any], done: int, total: int) -> None:
    def show(fraction: float, message: str = "") -> None:
        context.progress(0.98 * (done + fraction) / total, f"Model {done + 1} of {total}: {message}")

    run_torch_process(context, "training", files.command(), files.folder, {}, settings, show)


def _store_scores(context: JobContext, project: Project, scores: Mapping[int, float]) -> None:
    """Write in short transactions, so that workers' submits never wait long."""
    stale = sorted(set(Relevance.objects.filter(project=project).values_list("pk", flat=True)) - set(scores))
    rows = [Relevance(answer_id=answer, project=project, score=score) for answer, score in scores.items()]
    for start in range(0, max(len(rows), len(stale)), _ROWS_PER_WRITE):
        with context.commit():
            Relevance.objects.filter(pk__in=stale[start : start + _ROWS_PER_WRITE]).delete()
            # An import may have been undone since its answers were read.
            lock_project(project.pk)
            some = rows[start : start + _ROWS_PER_WRITE]
            standing = set(Answer.objects.filter(pk__in=[row.pk for row in some]).values_list("pk", flat=True))
            Relevance.objects.bulk_create(
                [row for row in some if row.pk in standing],
                update_conflicts=True,
                unique_fields=["answer"],
                update_fields=["score"],
            )


def _warnings(pairs: Sequence[ResponsePair], models: Sequence[Mapping[str, Any]]) -> list[str]:
    warnings = []
    for task in sorted({pair.task for pair in pairs}):
        own = [model for model in models if model["task"] == task]
        if not own:
            warnings.append(f"There are too few {task} responses to learn from, so they were not scored.")
        elif not any(model["used"] for model in own):
            warnings.append(
                f"For {task} responses the best model's R2@1 is {max(model['r2_at_1'] for model in own):.0%}, under "
                f"{MIN_ACCURACY:.0%}, so its scores are not used. Check again with more answers."
            )
    return warnings


CHECK_RELEVANCE = JobType("relevance_check", _check, queue="training", in_order=False)
