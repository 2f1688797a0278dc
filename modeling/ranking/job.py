"""The job of a ranking: it lays out the model and the question, and follows the process that ranks."""

from typing import Any

from django.core.files.storage import default_storage
from django.db.models import QuerySet

from jobs.context import JobContext, JobFailed
from jobs.files import scratch_folder
from jobs.models import Job
from jobs.parent_process import run_process
from jobs.registry import JobType
from modeling.learn.errors import has_train_extra
from modeling.learn.run_files import MODEL, QUESTION, SCORES, write_json
from modeling.models import Run
from modeling.training_job import fetch_files
from releases.holds import fail_unless_usable

_PICTURE = "picture.jpg"
# One question is quick on the CPU, and a run may need all of its GPU's memory.
_NO_GPU = {"CUDA_VISIBLE_DEVICES": ""}


def _rank(context: JobContext) -> dict[str, Any]:
    given = context.job.parameters
    if not (run := Run.objects.select_related("release", "source__release").filter(pk=given["run"]).first()):
        raise JobFailed(f"Run {given['run']} has been deleted.")
    fail_unless_usable(*run.releases)
    if not has_train_extra():
        raise JobFailed('Ranking needs the train extra where the ranker runs: pip install "/path/to/deixis[train]"')
    with scratch_folder(context.job) as folder:
        fetch_files(context, folder / MODEL, (pair for pair in run.model_files.items() if pair[0] != SCORES))
        question = dict(given["question"])
        if picture := given["media"] or given["file"]:
            fetch_files(context, folder, [(_PICTURE, picture)])
            question["picture"] = str(folder / _PICTURE)
        write_json(folder / QUESTION, question)
        done = run_process(context, "ranking", ["modeling.learn.rank", str(folder)], folder, {}, _NO_GPU)
    fail_unless_usable(*run.releases)
    return {"ranking": done["ranking"], "warnings": given["warnings"]}


def forget_question(job: Job) -> None:
    """Delete an ended job's uploaded picture and the texts among its parameters."""
    # The picture goes first, since only the parameters can tell a second attempt that it is to go.
    if upload := job.parameters.get("media"):
        default_storage.delete(upload)
    Job.objects.filter(pk=job.pk).update(parameters={"run": job.parameters["run"]})


def rankings() -> QuerySet[Job]:
    return Job.objects.filter(type=RANK.name)


RANK = JobType("rank", _rank, queue="ranking", in_order=False, open_to_researchers=True, clean_up=forget_question)
