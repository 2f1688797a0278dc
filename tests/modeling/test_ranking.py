"""Trying a run's model on a question of one's own."""

import io
import json
from datetime import timedelta
from pathlib import Path

import pytest
from django.core.files.base import ContentFile
from django.core.files.storage import default_storage
from django.core.files.uploadedfile import SimpleUploadedFile
from django.utils import timezone
from PIL import Image

from annotation.erasing import erase_picture
from annotation.models import Picture
from crowd.models import Answer
from crowd.privacy.text_erasure import erase_text
from crowd.tasks import sweep
from deixis.storage.inventory import stored_names
from jobs.child_process import EventWriter
from jobs.context import JobFailed
from jobs.models import Job
from jobs.runner import claim_job
from modeling.learn.rank import rank_folder
from modeling.learn.run_files import QUESTION, WEIGHTS
from modeling.models import Run
from modeling.ranking import request
from projects.models import AuditEvent
from testkit import files
from tests import ROOT
from tests.modeling.runs import finished
from tests.modeling.toy_dialogs import toy_release
from tests.support.console import Tab, signed_in
from tests.support.judging import selection_run
from tests.support.training import TINY, pictured_release

ASKED = {"utterance": "Is that Quetzal yours?", "candidates": ["Yes, the Quetzal is mine.", "No."]}
UPLOAD = files.marked_photo(6)


@pytest.fixture
def release(lab):
    return pictured_release(lab, 12, ratios=[0.4, 0.3, 0.3])


@pytest.fixture
def run(lab, release):
    """A finished run that reads every input, for tests that never load its model."""
    run = Run.objects.get(pk=selection_run(lab, release, lambda number: 0))
    run.files[WEIGHTS] = default_storage.save(f"runs/{run.pk}/{WEIGHTS}", ContentFile(b"weights"))
    run.settings |= {"inputs": "U+I+G", "history": True}
    run.save()
    return run.pk


@pytest.fixture
def given_to_model(monkeypatch):
    """In place of the process that ranks, record each question that it is given, with its picture's bytes."""
    questions = []

    def run_process(context, name, arguments, folder, handlers, environment):
        assert environment == {"CUDA_VISIBLE_DEVICES": ""}
        questions.append(question := json.loads((folder / QUESTION).read_bytes()))
        if "picture" in question:
            question["picture"] = Path(question["picture"]).read_bytes()
        return {"ranking": [{"response": text, "score": 0.0} for text in question["responses"]]}

    monkeypatch.setattr("modeling.ranking.job.run_process", run_process)
    monkeypatch.setattr("modeling.ranking.job.has_train_extra", lambda: True)
    return questions


@pytest.fixture
def ranks_in_process(monkeypatch):
    """The real ranking, without the seconds that a new process spends on importing torch."""

    def run_process(context, name, arguments, folder, handlers, environment):
        rank_folder(folder, EventWriter(stream := io.StringIO()))
        if (last := json.loads(stream.getvalue().splitlines()[-1]))["event"] == "error":
            raise JobFailed(last["message"])
        return last

    monkeypatch.setattr("modeling.ranking.job.run_process", run_process)


def rank(lab, run, expect=202, **fields):
    return lab.api.post(f"runs/{run}/rank/", ASKED | fields, expect)


def rank_upload(lab, run, picture=UPLOAD, expect=202, **fields):
    reply = lab.api.request("POST", f"runs/{run}/rank/", data=ASKED | fields, files={"picture": ("mine.jpg", picture)})
    assert reply.status_code == expect, reply.text
    return reply.json()


def is_question_stored():
    rows = [*Job.objects.values(), *AuditEvent.objects.values()]
    return "Quetzal" in str(rows) or bool(list(stored_names("uploads")))


def age(**span):
    moment = timezone.now() - timedelta(**span)
    Job.objects.filter(type="rank").update(created_at=moment)
    Job.objects.filter(type="rank").exclude(finished_at=None).update(finished_at=moment)


@pytest.mark.torch
@pytest.mark.any_deployment
def test_a_test_question_gets_the_scores_that_the_run_gave_it(lab, release, models, in_process, ranks_in_process):
    from tests.modeling.learn import small_models

    small_models.resnet(models / "lab/resnet")
    settings = TINY | {"image_model": "resnet50", "image_encoder": "lab/resnet", "epochs": 1}
    body = {"release": release, "task": "verbal", "recipe": "paper", "settings": settings}
    run = finished(lab, lab.api.post("runs/", body, 202))["id"]
    tested = json.loads(lab.api.request("GET", f"runs/{run}/predictions.jsonl").content.splitlines()[0])
    [row] = lab.api.get(f"runs/questions/?runs={run}&page_size=1")["results"]
    question = {name: row[name] for name in ("utterance", "media", "eye", "gaze")} | {
        "candidates": tested["candidates"]
    }

    def scores(run, **changes):
        result = lab.wait(rank(lab, run, **question | changes))["result"]
        ranked = {one["response"]: one["score"] for one in result["ranking"]}
        assert list(ranked.values()) == sorted(ranked.values(), reverse=True) and result["warnings"] == []
        return [ranked[text] for text in tested["candidates"]]

    assert scores(run) == pytest.approx(tested["scores"], abs=1e-4)
    assert scores(run, gaze=[0, 1]) != pytest.approx(tested["scores"], abs=1e-4)
    evaluation = finished(lab, lab.api.post(f"runs/{run}/evaluate/", {"release": release}, 202))["id"]
    assert scores(evaluation) == pytest.approx(tested["scores"], abs=1e-4)

    Path(default_storage.path(Run.objects.get(pk=run).files[WEIGHTS])).write_bytes(b"cut short")
    assert "The model failed" in lab.wait(rank_upload(lab, run), "failed")["error"] and not is_question_stored()


@pytest.mark.any_deployment
def test_an_upload_reaches_the_model_upright_and_without_metadata(lab, run, given_to_model):
    lab.wait(rank_upload(lab, run, eye=[0.25, 0.3], gaze="[0.8, 0.7]", history='["Hello.", "Hi."]'))
    lab.wait(rank_upload(lab, run, (ROOT / "tests/formats/heic/phone.heic").read_bytes()))
    turned, from_phone = given_to_model
    assert (turned["eye"], turned["gaze"], turned["history"]) == ([0.25, 0.3], [0.8, 0.7], ["Hello.", "Hi."])
    seen = Image.open(io.BytesIO(turned["picture"]))
    assert seen.size == (300, 200) and seen.getpixel((75, 60))[0] < 30 and b"Secret" not in turned["picture"]
    assert Image.open(io.BytesIO(from_phone["picture"])).format == "JPEG"
    assert not list(stored_names("uploads"))

    page = f"/console/projects/{lab.project}/runs/{run}/try/upload/"
    assert signed_in().post(page, {"picture": SimpleUploadedFile("a.jpg", UPLOAD)}).content == turned["picture"]
    assert "PDF" in signed_in().post(page, {"picture": SimpleUploadedFile("a.jpg", b"%PDF-1.7")}).json()["detail"]


@pytest.mark.any_deployment
def test_the_page_and_the_warnings_follow_what_the_model_reads(lab, run, given_to_model):
    def fields():
        page = Tab(signed_in(), f"/console/projects/{lab.project}/runs/{run}/")
        return {name for name in ("try-file", "prompt", "try-history") if page.html.xpath(f"//*[@id='{name}']")}

    def warnings(started):
        return " ".join(lab.wait(started)["result"]["warnings"])

    assert fields() == {"try-file", "prompt", "try-history"}
    assert "the text alone" in warnings(rank(lab, run))
    assert "without the gaze" in warnings(rank_upload(lab, run, eye=[0, 1]))
    Run.objects.update(settings=Run.objects.get().settings | {"inputs": "U+I", "history": False})
    assert fields() == {"try-file"} and warnings(rank_upload(lab, run)) == ""
    Run.objects.update(settings=Run.objects.get().settings | {"inputs": "U"})
    started = rank_upload(lab, run, eye=[0, 1], history=["Hello."])
    assert fields() == set() and not list(stored_names("uploads"))
    assert warnings(started).count("does not read") == 3 and given_to_model[-1].keys() == {"utterance", "responses"}
    assert ASKED["candidates"][0] in Tab(signed_in(), f"/console/projects/{lab.project}/jobs/{started['job']}/").text


@pytest.mark.any_deployment
def test_a_bad_question_is_refused_by_its_field(lab, release, run, monkeypatch):
    media = lab.rows(release)[0]["media"]
    bad = [
        ("utterance", {"utterance": " "}),
        ("utterance", {"utterance": "a" * 2001}),
        ("candidates", {"candidates": []}),
        ("candidates", {"candidates": "Yes"}),
        ("candidates", {"candidates": ["a"] * 101}),
        ("history", {"history": ["a"] * 21}),
        ("media", {"media": "manifest.json"}),
        ("eye", {"eye": [0.5, 0.5]}),
        *[("gaze", {"media": media, "gaze": point}) for point in ([120, 80], [0.5], ["nan", 0], "middle")],
    ]
    for field, fields in bad:
        assert list(rank(lab, run, 400, **fields)) == [field], fields
    assert "not both" in rank_upload(lab, run, expect=400, media=media)["picture"][0]
    assert "cut short" in rank_upload(lab, run, UPLOAD[:900], 400)["picture"][0]
    monkeypatch.setattr(request, "MAX_MEMBER_BYTES", 100)
    assert "larger than" in rank_upload(lab, run, expect=400)["picture"][0]
    assert not Job.objects.filter(type="rank").exists() and not is_question_stored()


@pytest.mark.any_deployment
def test_runs_that_cannot_rank_are_refused_by_name(lab, release):
    unfinished = lab.api.post("runs/", {"release": release, "task": "verbal"}, 202)["id"]
    assert "its job is queued" in rank(lab, unfinished, 409)["detail"]
    on_dialogs = lab.api.post("runs/", {"release": toy_release(lab, 4), "task": "dialogs"}, 202)["id"]
    assert rank(lab, on_dialogs, 409)["reason"] == "not_selection"
    without_model = selection_run(lab, release, lambda number: 0)
    for recipe, cause in (("zero-shot", "only prompted"), ("uploaded", "were uploaded")):
        Run.objects.filter(pk=without_model).update(recipe=recipe)
        refusal = rank(lab, without_model, 409)
        assert refusal["reason"] == "no_model" and cause in refusal["detail"]


@pytest.mark.any_deployment
def test_the_releases_pictures_are_listed_by_name(lab, release, run):
    lab.import_pictures(1, first=100)
    page = f"/console/projects/{lab.project}/runs/{run}/try/pictures/"
    media = {row["image"]: row["media"] for row in lab.rows(release)}
    found = signed_in().get(page, {"search": "P/1"}).json()["pictures"]
    assert found == [{"name": name, "media": media[name]} for name in ("p/1.png", "p/10.png", "p/11.png")]
    assert len(signed_in().get(page, {"page": 2}).json()["pictures"]) == 4


def test_nothing_of_a_question_outlasts_its_job_by_more_than_an_hour(lab, run, given_to_model):
    cancelled = rank_upload(lab, run)
    assert is_question_stored()
    lab.api.post(f"jobs/{cancelled['job']}/cancel/")
    assert not is_question_stored()

    # Its worker was killed before it could tidy up.
    Job.objects.filter(pk=rank_upload(lab, run)["job"]).update(state="failed", finished_at=timezone.now())
    sweep()
    assert not is_question_stored()

    done, never_taken = lab.wait(rank_upload(lab, run)), rank_upload(lab, run)
    age(minutes=59)
    sweep()
    assert lab.api.get(f"jobs/{done['id']}/")["result"] == done["result"]
    age(minutes=61)
    sweep()
    assert list(Job.objects.filter(type="rank").values_list("pk", "state")) == [(never_taken["job"], "failed")]
    assert not is_question_stored()


def test_a_waiting_ranking_says_what_it_waits_for_and_few_can_wait(lab, run, monkeypatch):
    def messages():
        sweep()
        return [lab.api.get(f"jobs/{one['job']}/")["message"] for one in started]

    started = [rank(lab, run), rank(lab, run)]
    assert messages() == ["Waiting for the ranker process", "Waiting for 1 earlier ranking"]
    age(minutes=1)
    assert all("deixis start ranker" in message for message in messages())
    claim_job(started[0]["job"])
    assert messages()[1] == "Waiting for 1 earlier ranking"
    monkeypatch.setattr(request, "MAX_UNFINISHED", 2)
    assert rank_upload(lab, run, expect=409)["reason"] == "too_many" and not list(stored_names("uploads"))


def test_a_run_is_not_deleted_under_a_ranking_and_takes_its_results_along(lab, run, given_to_model):
    started = rank(lab, run)
    assert "unfinished" in lab.api.call("DELETE", f"runs/{run}/", expect=409)["detail"]
    lab.wait(started)
    lab.wait(lab.api.call("DELETE", f"runs/{run}/", expect=202))
    sweep()
    assert not is_question_stored()


def test_an_erasure_drops_rankings_and_holds_the_run(lab, owner, run, given_to_model):
    lab.wait(rank(lab, run))
    waiting = rank_upload(lab, run)
    erasing = {"job": erase_picture(owner, Picture.objects.get(path="p/1.png")).job_id}
    assert rank(lab, run, 409)["reason"] == "needs_reissue"
    lab.wait(erasing)
    assert "being erased" in lab.wait(waiting, "failed")["error"] and not is_question_stored()
    page = f"/console/projects/{lab.project}/runs/{run}/"
    assert "Try it" not in Tab(signed_in(), page).text and signed_in().get(f"{page}try/pictures/").status_code == 409


@pytest.mark.any_deployment
def test_what_was_erased_cannot_be_tried_on_a_release_that_never_held_it(lab, owner, run):
    lab.import_pictures(1, first=100)
    lab.import_dialogue([("Is that Quetzal yours?", "p/101.png", "101", "It is.", "Nod")])
    answer = Answer.objects.get(kind="utterance", search_text__icontains="quetzal")
    lab.wait({"job": erase_text(owner, answer, passage="that Quetzal yours").job_id})
    lab.wait({"job": erase_picture(owner, Picture.objects.get(path="p/100.png")).job_id})
    assert "was erased" in rank(lab, run, 400)["utterance"][0]
    assert "was erased" in rank_upload(lab, run, files.picture(100, format="BMP"), 400, utterance="Hi")["picture"][0]
    rank_upload(lab, run, utterance="Hi")
