"""Starting, stopping and deleting learning curves, without training."""

import pytest

from annotation.erasing import erase_picture
from annotation.models import Picture
from jobs.parent_process import ProcessKilled
from modeling.learning_curves.job import checkpoint_path
from modeling.models import LearningCurve
from projects.models import Staff
from testkit import files
from tests.support.console import Tab, signed_in
from tests.support.training import pictured_release


def test_what_cannot_make_a_curve_is_refused_with_its_cause(lab):
    lab.import_dialogue(files.dialogue(24))
    release, small = lab.release(), lab.release(ratios=[0.5, 0.25, 0.25])
    for given, field, cause in [
        ({"task": "dialogs"}, "task", "response selection"),
        ({"task": "speech"}, "task", "has the tasks"),
        ({"recipe": "zero-shot"}, "recipe", "a recipe that trains"),
        ({"settings": {"recipe": "zero-shot"}}, "recipe", "a recipe that trains"),
        ({"settings": {"epochs": 0}}, "settings", "epochs"),
        ({"repeats": 6}, "repeats", "5"),
        ({"release": small}, "release", "this release has 12"),
    ]:
        assert cause in lab.api.post("learning-curves/", {"release": release, "task": "verbal"} | given, 400)[field][0]
    assert not LearningCurve.objects.exists()


def test_a_curve_is_started_cancelled_resumed_and_deleted_in_the_console(lab):
    lab.import_dialogue(files.dialogue(24))
    release = lab.release()
    listing = Tab(signed_in(), f"/console/projects/{lab.project}/runs/learning-curves/")
    assert "no such setting" in listing.press("Start", settings="epoch=2").text
    page = listing.press("Start", settings="epochs=2", repeats="3")
    [curve] = lab.api.get(f"learning-curves/?project={lab.project}")["results"]
    assert (curve["trainings"], curve["settings"]["epochs"], curve["state"]) == (15, 2, "queued")
    assert "unfinished" in lab.api.call("DELETE", f"learning-curves/{curve['id']}/", expect=409)["detail"]
    assert "Learning curves were made" in lab.api.call("DELETE", f"releases/{release}/", expect=409)["detail"]
    stopped = page.press("Cancel")
    page = stopped.press("Resume")
    assert "This one is queued" in stopped.press("Resume").text
    page.press("Cancel")
    assert "No learning curves yet" in Tab(signed_in(), f"{page.address}delete/").press("Delete").text
    lab.api.call("DELETE", f"releases/{release}/", expect=202)


@pytest.mark.any_deployment
def test_a_trainer_that_is_killed_before_a_new_checkpoint_is_not_started_again(lab, monkeypatch):
    lab.import_dialogue(files.dialogue(24))
    started, starts = lab.api.post("learning-curves/", {"release": lab.release(), "task": "verbal"}, 202), []

    def killed(context, *arguments):
        starts.append(context.job)
        if len(starts) == 1:
            checkpoint_path(context.job).write_bytes(b"half trained")
        raise ProcessKilled("Short of memory.")

    monkeypatch.setattr("modeling.gpus.run_process", killed)
    assert lab.wait(started, "failed")["error"] == "Short of memory." and len(starts) == 2


def test_an_erasure_stops_a_curve_and_takes_its_checkpoint(lab):
    body = {"release": pictured_release(lab, 24), "task": "verbal"}
    started = lab.api.post("learning-curves/", body, 202)
    (checkpoint := checkpoint_path(LearningCurve.objects.get().job)).write_bytes(b"half trained")
    lab.wait({"job": erase_picture(Staff.objects.get(), Picture.objects.get(path="p/1.png")).job_id})
    assert "being erased" in lab.api.get(f"learning-curves/{started['id']}/")["error"] and not checkpoint.exists()
    assert lab.api.post(f"learning-curves/{started['id']}/resume/", expect=409)["reason"] == "needs_reissue"
    assert lab.api.post("learning-curves/", body, 409)["reason"] == "needs_reissue"
