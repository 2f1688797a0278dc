"""Runs through an endpoint: what they send, their cap, and resuming them."""

import io
import json
import multiprocessing
import threading
import zipfile
from contextlib import contextmanager

import pytest
from django.core.management import call_command
from django.db import connection
from django.test.utils import CaptureQueriesContext

from annotation.erasing import erase_picture
from annotation.models import Picture
from crowd.models import Answer
from crowd.privacy.text_erasure import erase_text
from deixis.management.commands.backup import create_backup
from deixis.storage.inventory import stored_names
from jobs.recovery import recover_jobs
from jobs.runner import run_job
from modeling.endpoints.permissions import stop_restored_runs
from modeling.models import EndpointRequest, Run
from projects.content_store import read_stored
from testkit.polling import eventually
from tests.modeling.endpoints.stand_in import KEY, completion, error, hanging_up, knowing
from tests.modeling.runs import finished
from tests.modeling.toy_dialogs import toy_release
from tests.support.console import Tab, signed_in
from tests.support.races import at_once


def resumed(lab, run, expect=202, **body):
    return lab.api.post(f"runs/{run['id']}/resume/", body, expect)


def usage(lab, run):
    return lab.api.get(f"runs/{run['id']}/")["details"]["usage"]


def times_asked(stand_in):
    texts = [request.text for request in stand_in.requests]
    return sorted(map(texts.count, set(texts)))


@contextmanager
def working_on(started, stand_in, until):
    """Run a job in a thread, and enter the block once it waits for the reply to the request of this number."""

    def work():
        run_job(started["job"])
        connection.close()

    stand_in.script[until] = stand_in.held_back
    (worker := threading.Thread(target=work)).start()
    try:
        eventually(lambda: len(stand_in.requests) >= until)
        yield
    finally:
        stand_in.released.set()
        worker.join()


def test_a_run_sends_what_was_announced_and_records_its_tokens(lab, release, start, stand_in, name_endpoint):
    name_endpoint(PARALLEL="3", MODELS="first second")
    stand_in.usual = knowing
    preview = start(200, "runs/preview/", inputs="U+I+G", model="")
    assert (preview["requests"], preview["settings"]["max_requests"], stand_in.requests) == (12, 22, [])
    run = finished(lab, start(inputs="U+I+G", model=""))
    assert run["metrics"]["r10_at_1"] == 1 and run["settings"] == preview["settings"]
    counts = run["details"]["usage"]
    assert (counts["requests"], counts["prompt_tokens"], counts["completion_tokens"]) == (12, 1200, 24)
    for request in stand_in.requests:
        assert (request.path, request.body["model"]) == ("/v1/chat/completions", "first")
        assert request.body["messages"][0]["content"][0]["image_url"]["url"].startswith("data:image/jpeg")
    assert times_asked(stand_in) == [1] * 12 and not EndpointRequest.objects.exists()


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"endpoint": "http://127.0.0.1/v1"}, "endpoint: Must be the label"),
        ({"model": "dear"}, "offers only chat:8b"),
        ({"max_requests": 11}, "needs 12 requests"),
        ({"max_requests": 16}, "allows a run 15"),
        ({"api_key": "mine"}, "no such setting"),
        ({"device": "cuda"}, "device"),
    ],
)
@pytest.mark.any_deployment
def test_bad_settings_are_refused(start, name_endpoint, given, cause):
    name_endpoint(MODELS="chat:8b", MAX_REQUESTS="15")
    assert cause in start(400, **given)["settings"][0]


def test_retries_count_against_the_cap_and_resuming_asks_only_for_the_rest(lab, start, stand_in, name_endpoint):
    name_endpoint(PARALLEL="2")
    stand_in.script = {2: error(429, headers={"Retry-After": "0.05"}), 5: error(408), 8: error(503)}
    run = start(max_requests=13)
    assert "13 requests, retries included" in lab.wait(run, "failed")["error"]
    assert len(stand_in.requests) == usage(lab, run)["requests"] == 13 and usage(lab, run)["prompt_tokens"] == 1000
    assert "needs 15 requests in all" in resumed(lab, run, 400)["settings"][0]
    lab.wait(resumed(lab, run, max_requests=15))
    assert len(stand_in.requests) == usage(lab, run)["requests"] == 15


@pytest.mark.parametrize(
    ("failure", "cause", "tries"),
    [
        (error(401), "refused the key", 1),
        (error(503), "tried 3 times", 3),
        (error(429, headers={"Retry-After": "3600"}), "pause of 60 minutes", 1),
    ],
)
def test_a_lasting_failure_stops_the_run_and_loses_no_reply(lab, start, stand_in, failure, cause, tries):
    stand_in.script = dict.fromkeys(range(4, 4 + tries), failure)
    run = start()
    assert cause in lab.wait(run, "failed")["error"]
    assert len(stand_in.requests) == 3 + tries
    lab.wait(resumed(lab, run))
    assert times_asked(stand_in) == [*[1] * 11, 1 + tries]


def test_the_stored_requests_are_not_counted_anew_for_each_one(lab, start):
    def times_counted(sample):
        run = start(sample=sample)
        with CaptureQueriesContext(connection) as queries:
            lab.wait(run)
        return sum('"__count" FROM "modeling_endpointrequest"' in query["sql"] for query in queries)

    assert 0 < times_counted(2) == times_counted(8)


def test_lost_replies_count_as_wrong_until_someone_asks_for_them_again(lab, start, stand_in, transactional_db):
    stand_in.usual, stand_in.script = knowing, {2: hanging_up, 5: error(504), 7: error(429), 9: error(500)}
    run = finished(lab, start(max_requests=13))
    assert (run["metrics"]["r10_at_1"], run["details"]["missing"], len(stand_in.requests)) == (9 / 12, 3, 13)
    assert "No reply came to 3 requests" in str(run["warnings"]) and usage(lab, run)["lost_replies"] == 3
    path = f"runs/{run['id']}/ask-again/"
    assert "needs 16 requests in all" in lab.api.post(path, {}, 400)["settings"][0]
    replies = at_once(lambda _: lab.api.request("POST", path, json={"max_requests": 16}), range(2))
    assert sorted(reply.status_code for reply in replies) == [202, 409]
    again = finished(lab, next(reply.json() for reply in replies if reply.status_code == 202))
    assert again["metrics"]["r10_at_1"] == 1 and len(stand_in.requests) == usage(lab, again)["requests"] == 16
    assert lab.api.get(f"runs/{run['id']}/") == run and not EndpointRequest.objects.exists()
    assert lab.api.post(path, {}, 409)["reason"] == "nothing_lost"


@pytest.mark.any_deployment
def test_three_losses_in_a_row_stop_a_run_and_the_console_asks_before_repeating_them(lab, start, stand_in):
    stand_in.script, run = dict.fromkeys((2, 3, 4), hanging_up), start()
    assert "3 requests in a row were lost" in lab.wait(run, "failed")["error"]
    page = f"/console/projects/{lab.project}/runs/{run['id']}/"
    asked = Tab(signed_in(), page).press("Resume")
    assert "Lost replies, which count as wrong 3 Requests to make 8" in asked.text
    asked.confirm()
    lab.wait({"job": Run.objects.get().job_id})
    done = Tab(signed_in(), page)
    assert times_asked(stand_in) == [1] * 12 and done.text.count("Reply Lost") == 3
    asked = done.press("Ask again")
    assert "Requests to make 3" in asked.text and Run.objects.count() == 1
    asked.confirm()
    lab.wait({"job": Run.objects.latest("id").job_id})
    assert "already asked" in asked.confirm().text and "Ask again" not in Tab(signed_in(), page).text
    assert times_asked(stand_in) == [*[1] * 9, *[2] * 3]


@pytest.mark.any_deployment
def test_an_erased_text_leaves_the_replies_that_are_kept_beside_a_lost_one(lab, owner, start, stand_in):
    secret = "I live at 12 Zanzibar Street"
    lab.import_dialogue([("Where do you live?", "p/0.png", "0", secret, "x")])
    stand_in.script = {1: hanging_up, 2: completion(secret)}
    finished(lab, start(mode="generate", sample=2))
    assert EndpointRequest.objects.filter(reply=secret).exists()
    lab.wait({"job": erase_text(owner, Answer.objects.latest("id"), "verbal", secret).job_id})
    assert not EndpointRequest.objects.exclude(reply="").exists()


def test_refusals_and_empty_replies_count_as_wrong_and_are_not_asked_again(lab, release, start, stand_in):
    stand_in.usual = knowing
    stand_in.script = {1: completion(None, refusal="A"), 2: completion(""), 3: error(400, code="content_filter")}
    run = finished(lab, start())
    assert run["metrics"]["r10_at_1"] == 9 / 12 and len(stand_in.requests) == 12
    assert "refused 2 prompts" in str(run["warnings"]) and "1 prompt was empty" in str(run["warnings"])


def test_a_reasoning_model_is_asked_in_its_own_terms_and_stopped_if_it_never_gets_to_answer(lab, start, stand_in):
    stand_in.usual = completion("", "length")
    stand_in.script = {1: error(400, param="max_tokens"), 2: error(400, param="temperature")}
    assert "more reply_tokens" in lab.wait(start(), "failed")["error"] and len(stand_in.requests) == 12
    assert stand_in.requests[-1].body.keys() == {"model", "messages", "max_completion_tokens"}


@pytest.mark.any_deployment
def test_the_prompts_of_dialogs_are_counted_beforehand(lab, start, stand_in):
    dialogs = toy_release(lab, 4, ratios=[0.5, 0, 0.5])
    assert start(200, "runs/preview/", dialogs, "dialogs", sample=1)["requests"] == 6
    stand_in.usual = completion('{"act": "ASK:GET"}')
    assert finished(lab, start(release=dialogs, task="dialogs", sample=1))["metrics"]["act_f1"] == pytest.approx(1 / 3)
    assert len(stand_in.requests) == 6


def test_no_key_or_address_is_stored_or_shown(lab, start, stand_in, tmp_path, caplog, transactional_db):
    stand_in.script = {1: completion(KEY), 2: error(400, f"{KEY} is not for {stand_in.url}")}
    lab.wait(run := start(), "failed")
    call_command("dumpdata", stdout=(dump := io.StringIO()))
    lab.wait(resumed(lab, run))
    create_backup(tmp_path / "backup.zip")
    backup, page = zipfile.ZipFile(tmp_path / "backup.zip"), f"/console/projects/{lab.project}/runs/{run['id']}/"
    shown = [lab.api.get(path) for path in ("jobs/", "runs/", f"runs/{run['id']}/log/")]
    everything = str([dump.getvalue(), *map(backup.read, backup.namelist()), shown, Tab(signed_in(), page).text])
    assert "is not for" in json.dumps(shown) and "modeling.endpointrequest" in everything
    assert KEY not in everything + caplog.text and f":{stand_in.server_port}/" not in everything + caplog.text


@pytest.mark.parametrize("stop", ["cancel", "withdraw"])
def test_a_stopped_run_sends_no_more_and_keeps_the_reply_under_way(lab, start, stand_in, stop, transactional_db):
    run, endpoints = start(), f"projects/{lab.project}/endpoints/"
    with working_on(run, stand_in, until=4):
        if stop == "cancel":
            lab.api.post(f"jobs/{run['job']}/cancel/")
        else:
            lab.api.post(f"{endpoints}withdraw/", {"endpoint": "lab"}, 204)
    assert len(stand_in.requests) == usage(lab, run)["replies"] == 4
    lab.api.post(f"{endpoints}allow/", {"endpoint": "lab"})
    lab.wait(resumed(lab, run))
    assert times_asked(stand_in) == [1] * 12


def test_a_run_resumed_at_once_waits_for_the_reply_under_way(lab, start, stand_in, transactional_db):
    with working_on(run := start(), stand_in, until=4):
        lab.api.post(f"jobs/{run['job']}/cancel/")
        again = resumed(lab, run)

        def release_once_it_waits():
            eventually(lambda: "earlier requests" in lab.api.get(f"jobs/{again['job']}/")["message"], 20)
            stand_in.released.set()

        at_once(lambda step: step(), [lambda: run_job(again["job"]), release_once_it_waits])
    assert usage(lab, run)["requests"] == 12 and times_asked(stand_in) == [1] * 12


def test_a_hold_stops_a_run_and_an_erasure_takes_its_replies(lab, owner, start, stand_in, transactional_db):
    stand_in.usual, queued = completion("Zanzibar"), start(seed=1)
    with working_on(run := start(), stand_in, until=4):
        erasure = erase_picture(owner, Picture.objects.get(path="p/1.png"))
    assert all("erased material" in lab.wait(one, "failed")["error"] for one in (run, queued))
    assert len(stand_in.requests) == EndpointRequest.objects.filter(reply="Zanzibar").count() == 4
    lab.wait({"job": erasure.job_id})
    assert not EndpointRequest.objects.exclude(reply="").exists()
    assert resumed(lab, run, 409)["reason"] == "needs_reissue"
    lab.api.call("DELETE", f"runs/{run['id']}/", expect=202)
    assert not EndpointRequest.objects.exists()


@pytest.mark.any_deployment
def test_an_erased_text_leaves_the_prompts_that_quote_it_and_is_not_sent_again(lab, owner, start, stand_in):
    secret = "I live at 12 Zanzibar Street"
    lab.import_dialogue([("Where do you live?", "p/0.png", "0", secret, "x")])
    prompt, stand_in.script = f"For example: {secret}\n{{utterance}}\n{{candidates}}", {4: error(401)}
    done = finished(lab, start(prompt=prompt, sample=2))
    lab.wait(stopped := start(prompt=prompt, sample=3), "failed")
    lab.wait({"job": erase_text(owner, Answer.objects.latest("id"), "verbal", secret).job_id})
    assert "Zanzibar" not in str([lab.api.get("runs/"), *map(read_stored, stored_names())])
    assert lab.api.get(f"runs/questions/?runs={done['id']}")["count"] == 2
    assert "For example:" in Tab(signed_in(), f"/console/projects/{lab.project}/runs/{done['id']}/").text
    assert "prompt: It holds text that was erased" in start(400, prompt=prompt)["settings"][0]
    lab.wait(resumed(lab, stopped))
    assert ["Zanzibar" in request.text for request in stand_in.requests[4:]] == [False] * 3


@pytest.mark.any_deployment
def test_after_a_kill_the_request_under_way_is_not_repeated(lab, start, stand_in, settings, transactional_db):
    run, stand_in.script = start(), {6: stand_in.held_back}
    connection.close()
    (worker := multiprocessing.get_context("fork").Process(target=run_job, args=[run["job"]])).start()
    try:
        eventually(lambda: len(stand_in.requests) == 6)
    finally:
        worker.kill()
        worker.join()
    settings.JOB_TIMEOUT_SECONDS = 0
    recover_jobs()
    assert lab.wait(run)["attempt"] == 2
    assert times_asked(stand_in) == [1] * 12 and usage(lab, run)["lost_replies"] == 1


@pytest.mark.any_deployment
def test_a_restored_run_sends_nothing_until_it_is_resumed(lab, start, stand_in):
    done, run = finished(lab, start(sample=1)), start(sample=2)
    assert stop_restored_runs() == 1 and lab.api.get(f"runs/{done['id']}/")["state"] == "done"
    assert "restored from a backup" in lab.wait(run, "failed")["error"] and len(stand_in.requests) == 1
    lab.wait(resumed(lab, run))


def test_a_double_click_starts_one_run(lab, release, transactional_db):
    body = {"release": release, "task": "verbal", "recipe": "zero-shot", "settings": {"endpoint": "lab", "model": "a"}}
    replies = at_once(lambda _: lab.api.request("POST", "runs/", json=body).status_code, range(3))
    assert sorted(replies) == [202, 409, 409]


@pytest.mark.any_deployment
def test_the_console_shows_the_requests_before_a_start_and_a_resumption(lab, release, stand_in):
    form = Tab(signed_in(), f"/console/projects/{lab.project}/runs/zero-shot/")
    asked = form.press("Start", endpoint="lab", model="chat", settings="max_requests=12")
    assert "Requests to make 12" in asked.text and "and the pictures" in asked.text and not Run.objects.exists()
    page, stand_in.script = asked.confirm().address, {3: error(503)}
    assert "already asking" in asked.confirm().text
    lab.wait({"job": Run.objects.get().job_id}, "failed")
    stopped = Tab(signed_in(), page)
    assert "12 requests of at most 12, and given 11 replies. It counted 1,100 tokens" in stopped.text
    asked = stopped.press("Resume")
    assert "Requests to make 1 Cap on requests, retries included 23" in asked.text
    asked.confirm()
    lab.wait({"job": Run.objects.get().job_id})
    assert "13 requests of at most 23" in Tab(signed_in(), page).text


@pytest.mark.any_deployment
def test_cancelling_the_confirmation_brings_back_the_edited_prompt(lab, release):
    form, prompt = (
        Tab(signed_in(), f"/console/projects/{lab.project}/runs/zero-shot/"),
        "Pick. {utterance} {candidates}",
    )
    again = form.press("Start", endpoint="lab", model="chat", prompt=prompt).press("Cancel")
    assert again.html.xpath("//textarea[@name='prompt']")[0].value.strip() == prompt and not Run.objects.exists()
    again.press("Start", sample="2").confirm()
    assert Run.objects.values_list("settings__prompt", "settings__sample").get() == (prompt, 2)
