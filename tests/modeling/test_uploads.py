"""Uploaded predictions as runs: from the request to the tables, the judges and the erasures."""

import csv
import json
from dataclasses import asdict

import pytest
from django.core.files.base import ContentFile
from django.core.files.storage import default_storage
from django.core.files.uploadedfile import SimpleUploadedFile

from annotation.erasing import erase_picture
from annotation.models import Picture
from crowd.models import Answer, Batch
from crowd.privacy.text_erasure import erase_text
from deixis.management.commands.doctor import check_files
from deixis.standalone_commands.score import score_command
from deixis.storage.inventory import stored_names
from modeling.learn.settings import Settings
from modeling.models import Run
from projects.content_store import read_stored
from projects.models import Staff
from tests.support.console import Tab, signed_in
from tests.support.judging import import_responses, judge_all, judging, release_to_test, selection_run
from tests.support.races import at_once
from tests.support.releases import card_of
from tests.support.uploads import json_lines, send, uploaded

WIN, SECOND = [1] + [0] * 9, [1, 2] + [0] * 8
NAME = "=<b>Mine</b> & 100%"


@pytest.fixture
def release(lab):
    import_responses(lab, pictures=6, responses=2)
    return release_to_test(lab)


@pytest.fixture
def rows(lab, release):
    return lab.rows(release, splits=["test"])


@pytest.fixture
def pages(lab):
    return f"/console/projects/{lab.project}/runs/"


def texts(rows):
    return [{"id": row["id"], "text": f"Generated for {row['id']}"} for row in rows]


def test_lines_are_matched_by_id_and_the_command_agrees_with_the_server(lab, release, rows, tmp_path, capsys):
    lines = [{"id": row["id"], "scores": WIN if at < 6 else SECOND} for at, row in enumerate(rows[:9])][::-1]
    run = uploaded(lab, release, lines)
    assert (run["recipe"], run["name"], run["details"]["missing"]) == ("uploaded", "Mine", 3)
    assert run["metrics"] == pytest.approx({"r10_at_1": 0.5, "r10_at_2": 0.75, "r10_at_5": 0.75, "r2_at_1": 13 / 18})
    assert "Questions with no prediction, counted as wrong: 3 of 12." in run["warnings"]
    asked = lab.api.get(f"runs/questions/?runs={run['id']}")["results"]
    assert [one["choices"][0]["true_rank"] for one in asked] == [1] * 6 + [2] * 3 + [None] * 3
    assert not list(stored_names("uploads"))

    downloaded = lab.api.request("GET", f"runs/{run['id']}/predictions.jsonl").content
    assert uploaded(lab, release, downloaded)["metrics"] == run["metrics"]
    assert "not this row's response" in uploaded(lab, release, downloaded, "failed", task="non_verbal")["error"]

    archive, file = tmp_path / "release.zip", tmp_path / "mine.jsonl"
    archive.write_bytes(lab.api.request("GET", f"releases/{release}/release.zip").content)
    file.write_bytes(json_lines(lines))
    assert score_command(["predictions", str(archive), str(file), "--task=verbal"]) == 0
    assert json.loads(capsys.readouterr().out) == {"metrics": run["metrics"], "details": run["details"]}
    for arguments, cause in (([archive, file], "Name the task"), ([file, archive], "comes before the file")):
        assert score_command(["predictions", *map(str, arguments)]) == 1
        assert cause in capsys.readouterr().err


@pytest.mark.any_deployment
def test_what_cannot_be_done_is_refused_with_its_cause(lab, release, rows, staff_api, pages):
    lines = [{"id": row["id"], "scores": WIN} for row in rows]
    assert "verbal" in send(lab.api, release, lines, task="spoken").json()["task"][0]
    assert "name" in send(lab.api, release, lines, name=" ").json()
    assert "encoding" in send(lab.api, release, lines, encoding="klingon").json()
    assert "empty" in send(lab.api, release, b"").json()["file"][0]
    assert not Run.objects.exists() and not list(stored_names("uploads"))

    bad = uploaded(lab, release, [*lines, lines[0]], "failed", name="R&D <1>", inputs="U+I")
    assert f"Line 13: The id {rows[0]['id']} is on line 1 already." in bad["error"] and bad["metrics"] is None
    (again,) = Tab(admin := signed_in(), f"{pages}{bad['id']}/").html.xpath("//a[.='Upload again']/@href")
    assert Tab(admin, again).html.xpath("//*[@name='name']/@value | //*[@name='inputs']/*[@selected]/@value") == [
        "R&D <1>",
        "U+I",
    ]
    assert "Upload its predictions again" in lab.api.post(f"runs/{bad['id']}/resume/", expect=409)["detail"]
    lab.api.post(f"jobs/{send(lab.api, release, lines).json()['job']}/cancel/")
    assert not list(stored_names("uploads"))

    researcher = staff_api("reader", "researcher")
    lab.api.post(f"projects/{lab.project}/members/", {"name": "reader", "role": "researcher"})
    run = send(researcher, release, lines).json()
    lab.wait(run)
    assert researcher.get(f"jobs/{run['job']}/")["result"]["missing"] == 0
    refusals = [lab.api.get(f"runs/{run['id']}/{name}", 409) for name in ("model.zip", "weights.safetensors")]
    refusals.append(lab.api.post(f"runs/{run['id']}/evaluate/", {"release": release}, 409))
    assert {refusal["reason"] for refusal in refusals} == {"no_model"}
    lab.wait(lab.api.call("DELETE", f"runs/{run['id']}/"))
    assert not list(stored_names("runs"))


@pytest.mark.any_deployment
def test_one_table_holds_every_kind_of_run_and_invents_no_figure(lab, release, rows, pages):
    trained = selection_run(lab, release, lambda number: number % 2)
    metrics = {"r10_at_1": 0.5, "r10_at_2": 0.5, "r10_at_5": 0.5, "r2_at_1": 0.5}
    Run.objects.update(metrics=metrics, settings=asdict(Settings(inputs="U")))
    chosen = [{"id": row["id"], "choice": row["response"]} for row in rows[:9]]
    chosen.append({"id": rows[9]["id"], "choice": rows[9]["negatives"][3]})
    choosing = uploaded(lab, release, chosen, name=NAME, inputs="U+I")
    writing = uploaded(lab, release, [{"id": row["id"], "text": row["response"]} for row in rows], name="Writer")
    assert choosing["metrics"] == {"r10_at_1": 0.75, "r10_at_2": None, "r10_at_5": None, "r2_at_1": None}
    query = f"?runs={trained},{choosing['id']},{writing['id']}"

    _, lead, none = (one["ahead"] for one in lab.api.get(f"runs/compare/{query}")["runs"])
    assert (list(lead), lead["r10_at_1"]["mean"], none) == (["r10_at_1"], 0.25, None)
    missed, *_ = lab.api.get(f"runs/questions/{query}&show=missed")["results"]
    assert [(one["response"], one["right"], one["true_rank"]) for one in missed["choices"]] == [
        (rows[9]["negatives"][0], False, 10),
        (rows[9]["negatives"][3], False, None),
        (rows[9]["response"], None, None),
    ]
    assert len(missed["references"]) == 2
    assert lab.api.get(f"runs/questions/{query}&show=missing")["count"] == 2
    # The upload reads the picture and the trained run does not, but they are different models.
    assert "picture_helped" not in lab.api.get(f"runs/questions/{query}&show=picture_helped", 400)["show"][0]
    blind = uploaded(lab, release, chosen[:4], inputs="U")["id"]
    assert lab.api.get(f"runs/questions/{query},{blind}&show=picture_helped")["count"] == 5

    sheet = list(csv.DictReader(lab.api.request("GET", f"runs/table.csv{query}").text.splitlines()))
    assert [(row["r10_at_1"], row["r10_at_5"], row["chrf"], row["missing"]) for row in sheet] == [
        ("50.0", "50.0", "", "0"),
        ("75.0", "", "", "2"),
        ("", "", "100.0", "0"),
    ]
    assert sheet[1]["encoders"].endswith(NAME) and not sheet[1]["encoders"].startswith("=")
    latex = lab.api.request("GET", f"runs/table.tex{query}").text
    assert r"\& 100\%" in latex and "2 of 12 predictions missing" in latex

    admin, paths = signed_in(), ["", f"compare/{query}", f"questions/{query}", f"{choosing['id']}/"]
    shown = [Tab(admin, pages + path).text for path in paths]
    assert all(NAME in text and "None" not in text for text in shown)
    assert "Download the model" not in shown[-1] and "R10@5" not in shown[-1]


@pytest.mark.any_deployment
def test_a_run_on_a_sample_is_compared_on_its_own_questions(lab, release, rows):
    trained = selection_run(lab, release, lambda number: number % 2)
    sampled = Run.objects.get(pk=uploaded(lab, release, [{"id": row["id"], "scores": WIN} for row in rows])["id"])
    lines = [json.loads(line) for line in read_stored(sampled.files["test_scores.jsonl"]).splitlines()]
    sampled.files["test_scores.jsonl"] = default_storage.save("runs/sample", ContentFile(json_lines(lines[7:0:-3])))
    sampled.details |= {"test_questions": 3, "sampled_from": 12}
    sampled.save()
    query = f"?runs={trained},{sampled.pk}"
    lead = lab.api.get(f"runs/compare/{query}")["runs"][1]["ahead"]["r10_at_1"]
    assert (lead["mean"], lead["questions"]) == (pytest.approx(2 / 3), 3)
    assert [one["id"] for one in lab.api.get(f"runs/questions/{query}")["results"]] == [r["id"] for r in rows[1:8:3]]
    assert "a sample of 3 of the 12 questions" in lab.api.request("GET", f"runs/table.tex{query}").text

    batch, note = judging(lab, "compare", runs=[trained, sampled.pk]), "a sample of 3 of the 12 questions"
    assert len(judge_all(lab.worker(), batch)) == 2
    assert [run.get("coverage") for run in lab.api.get(f"batches/{batch}/results/")["runs"]] == [None, note]
    assert f"“Mine” ({note})." in Tab(signed_in(), f"/console/projects/{lab.project}/batches/{batch}/results/").text
    assert note in lab.api.request("GET", f"batches/{batch}/results/tables.tex").text
    assert note in card_of(lab, release)


@pytest.mark.any_deployment
def test_one_click_drafts_a_comparison_of_generated_responses(lab, release, rows, pages):
    file = SimpleUploadedFile("mine.jsonl", json_lines(texts(rows[:5])))
    Tab(signed_in(), f"{pages}upload/").press("Upload and score", name="Writer", file=file)
    run = Run.objects.get()
    lab.wait({"job": run.job_id})
    page = Tab(signed_in(), f"{pages}{run.pk}/")
    assert "chrF" in page.text and "R10@1" not in page.text
    assert "nobody sees it yet" in page.press("Have the crowd compare").text
    batch = Batch.objects.get()
    assert (batch.state, batch.name, batch.items.count()) == ("draft", "Which is better?", 0)

    lab.open(batch.pk)
    judged = [sorted(claim["item"]["candidates"]) for claim in judge_all(lab.worker(), batch.pk)]
    assert sorted(judged) == sorted([f"Generated for {row['id']}", row["response"]] for row in rows[:5])
    coverage = "7 of 12 predictions missing, not judged"
    assert lab.api.get(f"batches/{batch.pk}/results/")["runs"] == [
        {"id": run.pk, "model": "Writer", "coverage": coverage}
    ]


def test_two_clicks_at_once_make_one_draft(lab, release, rows, pages, transactional_db):
    run = uploaded(lab, release, texts(rows))["id"]
    replies = at_once(lambda client: client.post(f"{pages}judge/", {"runs": run}), [signed_in(), signed_in()])
    assert {reply.url for reply in replies} == {f"/console/projects/{lab.project}/batches/{Batch.objects.get().pk}/"}


def test_an_erasure_takes_the_predictions_and_any_waiting_upload(lab, release, rows):
    run, waiting = uploaded(lab, release, texts(rows)), send(lab.api, release, texts(rows)).json()
    erasure = erase_picture(Staff.objects.get(), Picture.objects.get(path="p/1.png"))
    assert send(lab.api, release, texts(rows)).json()["reason"] == "needs_reissue"
    lab.wait({"job": erasure.job_id})
    assert b"Generated" not in b"".join(map(read_stored, stored_names()))
    assert lab.api.get(f"runs/{run['id']}/")["metrics"] == run["metrics"]
    assert lab.api.get(f"runs/{waiting['id']}/")["state"] == "failed"
    assert [result.level for result in check_files(deep=True)] == ["ok"]


def test_erased_text_is_taken_from_generated_responses_though_their_release_never_held_it(lab, release, rows, pages):
    secret = "I live at 12 Zanzibar Street"
    lab.import_dialogue([("Where do you live?", "p/0.png", "0", secret, "x")])
    clean = uploaded(lab, release, texts(rows))
    run = uploaded(lab, release, [{"id": rows[0]["id"], "text": f"Well, {secret}."}])
    lab.wait({"job": erase_text(Staff.objects.get(), Answer.objects.latest("id"), "verbal", secret).job_id})
    assert b"Zanzibar" not in b"".join(map(read_stored, stored_names()))
    assert lab.api.get(f"runs/questions/?runs={run['id']}", 409)["reason"] == "erased"
    assert "held text that was erased" in Tab(signed_in(), f"{pages}{run['id']}/").text
    assert lab.api.get(f"runs/questions/?runs={clean['id']}")["count"] == 12
    again = uploaded(lab, release, [{"id": rows[0]["id"], "text": f"Well, {secret}."}], "failed")
    assert f"erased from the project, so nothing was scored. Their ids: {rows[0]['id']}." in again["error"]
    assert b"Zanzibar" not in b"".join(map(read_stored, stored_names()))
