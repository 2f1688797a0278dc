"""The job of a learning curve: it trains on each share in turn, keeps only the scores, and ends with the forecast."""

import shutil
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

from django.conf import settings

from jobs.context import JobContext, JobFailed
from jobs.files import scratch_folder
from jobs.models import UNFINISHED, Job
from jobs.parent_process import Event
from jobs.registry import JobType
from modeling.gpus import run_torch_process
from modeling.learn.release_checks import release_identity
from modeling.learn.run_files import CHECKPOINT, SCORES, RunFiles
from modeling.learning_curves.points import Tested, conclude, point_of, read_test
from modeling.learning_curves.price import price_forecasts, price_rows
from modeling.learning_curves.shares import MIN_PICTURES, TrainingSplit, training_plan
from modeling.models import LearningCurve, Run
from modeling.training_job import (
    delete_checkpoint_files,
    prepare_run_folder,
    require_train_extra,
    restart_while_advancing,
)
from releases.holds import fail_unless_usable
from releases.models import split_file

# The part of the progress bar that the trainings fill. Pricing takes the rest.
_TRAINING_SHARE = 0.98


def too_few_pictures(count: int) -> str:
    return (
        f"A learning curve needs {MIN_PICTURES} training pictures or more to take shares of, and this release has "
        f"{count}. Collect more, or make a release with a larger training share."
    )


def _run(context: JobContext) -> dict[str, Any]:
    curve = LearningCurve.objects.select_related("release__project").get(job=context.job)
    fail_unless_usable(curve.release)
    try:
        if len(curve.points) < curve.trainings:
            _train_remaining(context, curve)
    finally:
        # A cancelled job's trainer may have saved one more checkpoint since the job was tidied up.
        if not Job.objects.filter(pk=context.job.pk, state__in=UNFINISHED).exists():
            delete_checkpoint(context.job)
    context.progress(_TRAINING_SHARE, "Forecasting")
    curve.result = conclude(curve.points, [Tested(**test) for test in curve.tests])
    price = price_rows(curve.release, curve.task, context.stop_if_revoked)
    curve.price = price | {"forecasts": price_forecasts(price, curve.result["forecasts"])}
    with context.commit():
        fail_unless_usable(curve.release)
        curve.save(update_fields=["result", "price"])
    # Researchers read this, so it has no price.
    return {"learning_curve": curve.pk, **{name: curve.result[name] for name in ("verdict", "summary", "warnings")}}


def _train_remaining(context: JobContext, curve: LearningCurve) -> None:
    require_train_extra()
    release, plan = curve.release, training_plan(curve.settings["seed"], curve.repeats)
    with scratch_folder(context.job) as folder:
        run = Run(release=release, task=curve.task, recipe=curve.recipe, settings=curve.settings)
        files = prepare_run_folder(context, run, folder, checkpoint_path(context.job))
        train, test = (folder / split_file(curve.task, split) for split in ("train", "test"))
        whole = TrainingSplit(train.rename(folder / "whole.jsonl"), context.stop_if_revoked)
        if whole.pictures < MIN_PICTURES:
            raise JobFailed(too_few_pictures(whole.pictures))
        for share, seed in plan[len(curve.points) :]:
            size, own = whole.write_share(train, share, seed), curve.settings | {"seed": seed}
            files.write_settings(own, release_identity(release.manifest or {}))
            done = _train(context, files, own, [share for share, _ in plan], len(curve.points))
            curve.points.append(point_of(share, size, own, done))
            curve.tests.append(asdict(read_test(test, files.output / SCORES)))
            shutil.rmtree(files.output)
            with context.commit():
                fail_unless_usable(release)
                curve.save(update_fields=["points", "tests"])


def _train(context: JobContext, files: RunFiles, own: Mapping[str, Any], shares: list[float], place: int) -> Event:
    def show(fraction: float, message: str = "") -> None:
        done = (sum(shares[:place]) + fraction * shares[place]) / sum(shares)
        context.progress(_TRAINING_SHARE * done, f"Training {place + 1} of {len(shares)}: {message}")

    def start() -> Event:
        show(0, "Starting")
        return run_torch_process(context, "training", files.command(), files.folder, {}, own, show)

    return restart_while_advancing(start, files)


def checkpoint_path(job: Job) -> Path:
    """Return a path outside the job's folder, so that a later attempt can go on with the training that was cut off."""
    return Path(settings.SCRATCH_DIR) / f"curve-of-job-{job.pk}-{CHECKPOINT}"


def delete_checkpoint(job: Job) -> None:
    delete_checkpoint_files(checkpoint_path(job))


TRAIN_CURVE = JobType(
    "learning_curve", _run, queue="training", in_order=False, open_to_researchers=True, clean_up=delete_checkpoint
)
