"""A learning curve that really trains."""

from datetime import timedelta

import pytest
from django.utils import timezone

from deixis.storage.inventory import stored_names
from jobs.models import Job
from jobs.parent_process import ProcessKilled
from jobs.recovery import recover_jobs
from jobs.runner import run_job
from modeling import gpus
from modeling.learning_curves.job import checkpoint_path
from testkit import files
from tests.modeling.runs import finished
from tests.support.console import Tab, signed_in
from tests.support.training import TINY

pytestmark = pytest.mark.torch


class WorkerKilled(BaseException):
    """Ends an attempt as a killed worker does, without a word to the job's row."""


def test_a_curve_outlives_kills_and_a_cancel_and_ends_with_a_forecast_that_only_admins_see_priced(
    lab, staff_api, in_process, monkeypatch, settings
):
    lab.import_dialogue(files.dialogue(50))
    release = lab.release(ratios=[0.7, 0, 0.3])
    lab.worker().answer(lab.batch("response", rate=1234))
    body = {"release": release, "task": "verbal", "settings": {**TINY, "epochs": 2, "batch_size": 16}}
    started = lab.api.post("learning-curves/", body | {"repeats": 1}, 202)
    path, job = f"learning-curves/{started['id']}/", Job.objects.get(pk=started["job"])
    train, trained_rows, mishaps = gpus.run_process, [], iter(["", "trainer", "", "worker", "", "cancel"])

    def eventful(context, name, arguments, folder, *others):
        if (mishap := next(mishaps, "")) in ("trainer", "worker"):
            checkpoint_path(job).write_bytes(b"half trained")
            raise ProcessKilled("Killed.") if mishap == "trainer" else WorkerKilled
        if mishap == "cancel":
            lab.api.post(f"jobs/{job.pk}/cancel/")
        trained_rows.append(len((folder / "verbal/train.jsonl").read_bytes().splitlines()))
        return train(context, name, arguments, folder, *others)

    monkeypatch.setattr(gpus, "run_process", eventful)
    with pytest.raises(WorkerKilled):
        run_job(job.pk)
    assert len(lab.api.get(path)["points"]) == 2 and checkpoint_path(job).exists()
    Job.objects.filter(pk=job.pk).update(heartbeat_at=timezone.now() - timedelta(days=1))
    recover_jobs()
    lab.wait(started, "cancelled")
    assert len(lab.api.get(path)["points"]) == 3
    ended = lab.wait(lab.api.post(f"{path}resume/", expect=202))

    curve = lab.api.get(path)
    assert [point["rows"] for point in curve["points"]] == [9, 15, 27, 54, 105]
    # Only the training that was cancelled is done twice.
    assert trained_rows == [9, 15, 27, 54, 54, 105]
    assert not list(settings.SCRATCH_DIR.glob("curve-*")) and not list(stored_names("runs"))
    assert curve["points"][-1]["metrics"] == finished(lab, lab.api.post("runs/", body))["metrics"]
    twice, _ = curve["result"]["forecasts"]
    assert twice["rows"] == 210 and twice["interval"][0] < twice["r10_at_1"] < twice["interval"][1]
    assert curve["price"]["forecasts"][0]["cost"] == 150 * 1234

    researcher = staff_api("reader", "researcher")
    lab.api.post(f"projects/{lab.project}/members/", {"name": "reader", "role": "researcher"})
    assert researcher.get(path) == curve | {"price": None} == researcher.get("learning-curves/")["results"][0]
    assert researcher.get(f"jobs/{ended['id']}/")["result"].keys() == {
        "learning_curve",
        "verdict",
        "summary",
        "warnings",
    }
    address = f"/console/projects/{lab.project}/runs/{path}"
    for name in ("owner", "reader"):
        page = Tab(signed_in(name), address)
        assert curve["result"]["summary"] in page.text and len(page.html.xpath("//figure//circle")) == 5
        assert ("1,851.00" in page.text) == ("12.34" in page.text) == (name == "owner")
