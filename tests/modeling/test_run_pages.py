"""Starting, watching and stopping runs."""

import pytest

from jobs.context import JobContext, JobRevoked
from modeling.models import Run
from modeling.training_job import prepare_run_folder
from testkit import files
from tests.modeling.runs import finished
from tests.modeling.toy_dialogs import toy_release
from tests.support.console import Tab, signed_in
from tests.support.training import TINY


@pytest.fixture
def release(lab):
    lab.import_dialogue(files.dialogue(40))
    return lab.release()


def test_the_preselected_task_has_rows_in_the_release_that_is_shown(lab):
    dialogs = toy_release(lab, 6)
    lab.import_dialogue([(*row[:3], "", row[4]) for row in files.dialogue(40)])
    lab.release()
    for query, task in ((f"?release={dialogs}", "dialogs"), ("", "non_verbal"), ("?release=x", "non_verbal")):
        page = Tab(signed_in(), f"/console/projects/{lab.project}/runs/{query}")
        assert page.html.xpath("//select[@name='task']")[0].value == task


def test_the_form_has_the_settings_own_bounds(lab, release):
    page = Tab(signed_in(), f"/console/projects/{lab.project}/runs/")
    bounds = {field.name: (field.get("min"), field.get("max")) for field in page.html.xpath("//input[@type='number']")}
    assert (bounds["epochs"], bounds["learning_rate"]) == (("1", "1000"), ("1e-08", "1"))
    refused = page.client.post(page.address, {"release": release, "task": "verbal", "epochs": 1001})
    assert list(refused.context["form"].errors) == ["epochs"] and not Run.objects.exists()


@pytest.mark.torch
def test_a_log_holds_only_the_trainers_own_lines(lab, release):
    run = finished(lab, lab.api.post("runs/", {"release": release, "task": "verbal", "settings": TINY | {"epochs": 1}}))
    lines = lab.api.get(f"runs/{run['id']}/log/")["log"].splitlines()
    assert "Tested on" in lines[-1] and [line for line in lines if line[2:3] + line[5:6] != "::"] == []


def test_a_stored_log_is_shown_without_terminal_codes(lab, release):
    run = lab.api.post("runs/", {"release": release, "task": "verbal"})["id"]
    Run.objects.update(log="\x1b[1mLoading\x1b[0m\r\n 10%\r100%\n")
    assert lab.api.get(f"runs/{run}/log/")["log"] == "Loading\n100%\n"
    assert "Log Loading 100%" in Tab(signed_in(), f"/console/projects/{lab.project}/runs/{run}/").text


def test_cancelling_a_grid_spares_a_run_that_was_started_again_unseen(lab, release):
    grid = lab.api.post("grids/", {"release": release, "recipe": "fast"}, 202)
    stale = Tab(signed_in(), f"/console/projects/{lab.project}/runs/grids/{grid['id']}/")
    lab.api.post(f"jobs/{grid['runs'][0]['job']}/cancel/")
    lab.api.post(f"runs/{grid['runs'][0]['id']}/resume/", expect=202)
    assert "Runs started again" in stale.press("Cancel").text
    assert lab.api.post(f"grids/{grid['id']}/cancel/", {"etag": grid["etag"]}, 409)["reason"] == "changed"
    assert lab.api.get(f"grids/{grid['id']}/")["state"] == "queued"
    Tab(stale.client, stale.address).press("Cancel")
    assert lab.api.get(f"grids/{grid['id']}/")["state"] == "cancelled"


def test_long_lists_of_tasks_and_settings_are_refused(lab, release):
    assert "at most 10" in lab.api.post("grids/", {"release": release, "tasks": ["verbal"] * 11}, 400)["tasks"][0]
    request = {"release": release, "task": "verbal", "settings": dict.fromkeys(map(str, range(101)), 1)}
    (reason,) = lab.api.post("runs/", request, 400)["settings"]
    assert "at most 100" in reason


def test_a_cancelled_run_stops_copying_its_release(lab, release, tmp_path):
    lab.api.post("runs/", {"release": release, "task": "verbal"})
    context = JobContext(Run.objects.get().job)
    context._revoked.set()
    with pytest.raises(JobRevoked):
        prepare_run_folder(context, Run.objects.get(), tmp_path, tmp_path / "checkpoint")
    assert not (tmp_path / "verbal/test.jsonl").exists()
