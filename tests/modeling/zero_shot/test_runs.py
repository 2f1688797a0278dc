"""Zero-shot runs on a release: the API, the console and `deixis train`."""

import json

import pytest
from django.conf import settings

from deixis.standalone_commands import train
from jobs.parent_process import ProcessKilled
from modeling import gpus
from modeling.models import Run
from testkit import files
from tests.modeling.learn.folders import train as train_in_process
from tests.modeling.runs import finished
from tests.modeling.toy_dialogs import toy_release
from tests.modeling.zero_shot.folders import letters_in
from tests.support.console import Tab, signed_in
from tests.support.training import pictured_release

pytestmark = [pytest.mark.any_deployment, pytest.mark.usefixtures("in_process")]


def start(lab, release, task="verbal", **given):
    return lab.api.post("runs/", {"release": release, "task": task, "recipe": "zero-shot", "settings": given}, 202)


def test_a_killed_run_goes_on_by_itself_and_a_sample_is_compared_on_its_own_questions(lab, responder, monkeypatch):
    release, real = pictured_release(lab, ratios=[0, 0, 1]), gpus.run_process

    def killed_once(*arguments):
        monkeypatch.setattr(gpus, "run_process", real)
        responder.script = lambda prompt: "A" if len(responder.asked) < 3 else 1 / 0
        with pytest.raises(Exception, match="ZeroDivisionError"):
            real(*arguments)
        responder.script = lambda prompt: "A"
        raise ProcessKilled("It was killed.")

    monkeypatch.setattr(gpus, "run_process", killed_once)
    whole = finished(lab, start(lab, release))
    assert (whole["details"]["resumed_replies"], len(responder.asked)) == (3, whole["details"]["test_questions"])
    assert whole["settings"]["inputs"] == "U+I+G" and "{candidates}" in whole["settings"]["prompt"]
    assert responder.asked[0].view.gaze and not list(settings.SCRATCH_DIR.glob("run-*"))
    sample = finished(lab, start(lab, release, sample=7))
    ahead = lab.api.get(f"runs/compare/?runs={whole['id']},{sample['id']}")["runs"][1]["ahead"]
    assert sample["metrics"] != whole["metrics"] and ahead["r10_at_1"]["mean"] == 0


def test_the_form_starts_a_run_whose_page_shows_its_prompt_and_replies(lab, responder):
    lab.import_dialogue(files.dialogue(40))
    lab.release(ratios=[0, 0, 1])
    form = Tab(signed_in(), f"/console/projects/{lab.project}/runs/zero-shot/")
    refused = form.press("Start", prompt="<b>Pick</b> {utterance}", sample=14, settings="reply_tokens=5")
    assert refused.reply.context["form"].errors == {"prompt": ["Must hold the placeholder {candidates}."]}
    assert list(form.press("Start", settings="epochs=2").reply.context["form"].errors) == ["settings"]
    assert not Run.objects.exists()
    page = refused.press("Start", prompt="<b>Pick</b> {utterance}\r\n{candidates}")
    responder.script = lambda prompt: "A" if responder.asked else "<i>Pass</i>"
    run = Run.objects.get()
    lab.wait({"job": run.job_id})
    assert letters_in(responder.asked[0].text)
    text = Tab(page.client, page.address).text
    assert "<b>Pick</b> {utterance} {candidates}" in text and "1–12 of 14" in text
    unparsed = Tab(page.client, f"{page.address}?replies=unparsed").text
    assert unparsed.count("Read as") == 1 and "<i>Pass</i> Read as Nothing" in unparsed
    Tab(page.client, f"{form.address}?like={run.pk}").press("Start")
    assert Run.objects.latest("id").settings == run.settings


def test_dialogs_are_tracked_and_answered_on_a_sample(lab, responder):
    def script(prompt):
        if "The user means" in prompt.text:
            return "It costs $20."
        asks_price = prompt.text.rpartition("\nUser: ")[2].startswith("How much")
        return '{"act": "ASK:GET", "request_slots": ["price"]}' if asks_price else "?"

    responder.script = script
    release = toy_release(lab, 4, ratios=[0, 0, 1])
    run = finished(lab, start(lab, release, "dialogs", sample=2))
    scores = [run["metrics"][name] for name in ("act_f1", "request_slot_f1", "object_f1", "failure_f1")]
    assert scores == [0.5, 1, 0, None] and run["metrics"]["bleu"] > 0.3
    assert "Replies that could not be parsed, counted as wrong: 4 of 12." in run["warnings"]
    assert "ASK:GET, REQUEST:ADD_TO_CART, REQUEST:GET" in responder.asked[0].text
    assert ", on the left\n" in responder.asked[0].text and "It costs" not in responder.asked[0].text
    admin, base = signed_in(), f"/console/projects/{lab.project}/runs/"
    assert "a sample of 2 of the 4 dialogs" in Tab(admin, f"{base}compare/?runs={run['id']}").text
    assert "a sample of 2 of the 4 dialogs" in lab.api.request("GET", f"runs/table.tex?runs={run['id']}").text
    assert "turn 1" in Tab(admin, f"{base}{run['id']}/").text
    shown = [Tab(admin, f"{base}{run['id']}/dialogs/?page={page}").reply.context["tested"] for page in (1, 2)]
    assert [one.predictions[0]["act"] for one in shown] == ["ASK:GET"] * 2


def test_the_command_runs_on_a_download(lab, responder, monkeypatch, tmp_path, capsys):
    lab.import_dialogue(files.dialogue(40))
    (tmp_path / "release.zip").write_bytes(lab.api.request("GET", f"releases/{lab.release()}/release.zip").content)
    monkeypatch.setattr(train, "_run_trainer", lambda files: train_in_process(**vars(files)))
    arguments = [str(tmp_path / "release.zip"), "--task=verbal", "--recipe=zero-shot", f"--out={tmp_path / 'run'}"]
    assert train.train_command([*arguments, "--set", "prompt={utterance}?\n{candidates}", "--set", "sample=2"]) == 0
    assert json.loads(capsys.readouterr().out)["details"]["test_questions"] == len(responder.asked) == 2
    assert json.loads((tmp_path / "run/output/settings.json").read_bytes())["prompt"] == "{utterance}?\n{candidates}"
