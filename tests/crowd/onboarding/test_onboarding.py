import json

import pytest

from crowd.models import Item, Onboarding, OnboardingResult
from tests.support.console import Tab, signed_in
from tests.support.onboarding import (
    EXAMPLES,
    MARKUP,
    QUESTIONS,
    RIGHT,
    WRONG,
    add_consent,
    add_onboarding,
    hidden_fields,
    take_check,
)
from tests.support.races import at_once


@pytest.fixture
def onboarding(lab):
    lab.import_pictures(3)
    pictured = {**EXAMPLES[0], "item": Item.objects.earliest("id").pk}
    return add_onboarding(lab, examples=[pictured, {**EXAMPLES[1], "reason": MARKUP}])["id"]


@pytest.fixture
def batch(lab, onboarding):
    return lab.batch(onboarding=onboarding, options={"show_gaze_line": False})


def test_the_second_attempt_can_pass_and_a_third_needs_a_reset(lab, onboarding, batch):
    learner, failer = lab.workers(2)
    assert learner.claim(batch)["reason"] == "onboarding_needed"
    assert take_check(learner, batch, WRONG) == {"passed": False, "attempts": 1, "attempts_left": 1}
    assert take_check(learner, batch, RIGHT)["passed"] and learner.claim(batch)["lease"]

    for choices in (WRONG, WRONG, RIGHT):
        state = take_check(failer, batch, choices)
    assert state == {"passed": False, "attempts": 2, "attempts_left": 0}
    assert failer.claim(batch, 403)["reason"] == "check_failed"
    results = lab.api.get(f"onboardings/{onboarding}/results/")["results"]
    assert [(one["worker"], one["outcome"]) for one in results] == [(failer.id, "failed"), (learner.id, "passed")]

    counts = lab.api.post(f"onboardings/{onboarding}/reset/", {"worker": failer.id})
    assert (counts["passed"], counts["failed"]) == (1, 0)
    assert take_check(failer, batch, RIGHT) == {"passed": True, "attempts": 1, "attempts_left": 0}


def test_racing_submits_use_one_attempt_each_and_never_a_third(lab, batch, transactional_db):
    worker, path = lab.worker(), f"batches/{batch}/onboarding/"
    edition = worker.api.get(path)["edition"]

    def send(attempt):
        body = {"attempt": attempt, "edition": edition, "choices": RIGHT if attempt == 3 else WRONG}
        return worker.api.as_holder_of(worker.api.token).request("POST", path, json=body).status_code

    assert at_once(send, [1] * 6) == [200] * 6
    assert OnboardingResult.objects.values_list("attempts", "passed").get() == (1, False)
    assert set(at_once(send, [2, 2, 2, 3, 3, 3])) <= {200, 409}
    assert OnboardingResult.objects.values_list("attempts", "passed").get() == (2, False)


def test_an_incomplete_outdated_or_unconsented_check_uses_no_attempt(lab, onboarding, batch):
    worker = lab.worker()
    for choices in ([1], [1, 3], [1, -1], [1, None], [1, 0, 0], "10"):
        assert "choices" in take_check(worker, batch, choices, 400)
    before = worker.api.get(f"batches/{batch}/onboarding/")["edition"]
    lab.api.call("PATCH", f"onboardings/{onboarding}/", {"questions": QUESTIONS[::-1]})
    assert take_check(worker, batch, RIGHT, 409, edition=before)["reason"] == "changed"
    add_consent(lab)
    assert take_check(worker, batch, RIGHT[::-1], 409)["reason"] == "consent_needed"
    assert not OnboardingResult.objects.exists()


def test_nothing_that_a_worker_gets_depends_on_the_right_choices(lab, client, onboarding, batch):
    worker = lab.worker()

    def seen():
        return worker.api.get(f"batches/{batch}/onboarding/"), client.get(worker.link, follow=True).text

    before = seen()
    lab.api.call(
        "PATCH", f"onboardings/{onboarding}/", {"questions": [{**q, "right": 1 - q["right"]} for q in QUESTIONS]}
    )
    assert seen() == before and "Who is speaking?" in before[1] and MARKUP not in before[1]


def test_an_example_opens_its_own_picture_only_and_as_the_batch_shows_it(lab, client, batch):
    worker = lab.worker()
    item = worker.api.get(f"batches/{batch}/onboarding/")["examples"][0]["item"]
    assert item["eye"] and item["gaze"] is None
    page = f"{worker.link}batches/{batch}/introduction/"
    assert f'/introduction/{item["id"]}/"' in client.get(page).text and "/api/" not in client.get(page).text
    for item_id, status in ((item["id"], 200), (item["id"] + 1, 404)):
        assert client.get(f"{page}{item_id}/").status_code == status
        assert worker.api.request("GET", f"batches/{batch}/onboarding/media/{item_id}/").status_code == status


def test_the_page_keeps_an_incomplete_form_and_counts_a_resent_one_once(lab, client, batch):
    worker = lab.worker()
    path = f"{worker.link}batches/{batch}/introduction/"
    first = hidden_fields(client.get(path))
    incomplete = client.post(path, {**first, "question-0": 1})
    assert "No attempt was used" in incomplete.text and 'value="1" required checked' in incomplete.text
    for _ in range(2):
        again = client.post(path, {**first, "question-0": 1, "question-1": 2}, follow=True)
    assert "one attempt left" in again.text and OnboardingResult.objects.get().attempts == 1
    assert client.post(path, {**hidden_fields(again), "question-0": 1, "question-1": 0}).url.endswith(f"/{batch}/")
    reread = client.get(path).text
    assert "Shall I carry that?" in reread and "Who is speaking?" not in reread


def test_examples_alone_need_only_be_read(lab):
    batch, worker = lab.batch(pictures=1, onboarding=add_onboarding(lab, questions=[])["id"]), lab.worker()
    assert take_check(worker, batch, [])["passed"] and worker.claim(batch)["lease"]


def test_bad_material_is_refused_with_its_place_and_cause(lab):
    other = lab.another_project()
    other.import_pictures(1)
    faults = [
        ({"examples": [], "questions": []}, "at least one"),
        ({"examples": {}}, "Give a list"),
        ({"examples": EXAMPLES * 16}, "at most 30"),
        ({"examples": [EXAMPLES[0], {**EXAMPLES[1], "reason": " "}]}, "Number 2, reason"),
        ({"examples": [{**EXAMPLES[0], "good": "yes"}]}, "good (true)"),
        ({"examples": [{**EXAMPLES[0], "text": "\0"}]}, "NUL"),
        ({"examples": [{**EXAMPLES[0], "itme": 1}]}, "only these"),
        ({"examples": [{**EXAMPLES[0], "item": Item.objects.get().pk}]}, "no item"),
        ({"examples": [{**EXAMPLES[0], "item": 10**30}]}, "no item"),
        ({"questions": [{**QUESTIONS[0], "choices": ["Only"]}]}, "from 2 to 6"),
        ({"questions": [{**QUESTIONS[0], "choices": ["Yes", "ｙｅｓ"]}]}, "are the same"),
        ({"questions": [{**QUESTIONS[0], "right": 2}]}, "from 0 to 1"),
        ({"questions": [{**QUESTIONS[0], "right": True}]}, "from 0 to 1"),
    ]
    for given, cause in faults:
        assert cause in json.dumps(add_onboarding(lab, 400, **given)), given
    assert not Onboarding.objects.exists()


def test_the_editor_keeps_what_was_typed_and_skips_empty_and_removed_cards(lab):
    admin, base = signed_in(), f"/console/projects/{lab.project}/onboardings/"
    form = {
        **hidden_fields(admin.get(f"{base}new/")),
        **{"name": "Basics", "examples-TOTAL_FORMS": 3, "examples-1-quality": "good"},
        **{"examples-0-quality": "bad", "examples-0-text": MARKUP, "examples-0-reason": "Markup"},
        **{"examples-2-quality": "good", "examples-2-text": "Half done", "examples-2-remove": "on"},
        **{"questions-0-text": "Which?", "questions-0-choice_0": "This", "questions-0-choice_2": "That"},
    }
    refused = admin.post(f"{base}new/", form).text
    assert "Mark the right choice" in refused and "Which?" in refused and MARKUP not in refused
    saved_at = admin.post(f"{base}new/", {**form, "questions-0-right": 2}).url
    saved = Onboarding.objects.get()
    assert saved.examples == [{"good": False, "text": MARKUP, "reason": "Markup", "item": None}]
    assert saved.questions == [{"text": "Which?", "choices": ["This", "That"], "right": 1, "item": None}]
    assert (
        'name="questions-0-right" value="1" id="id_questions-0-right_1" checked' in admin.get(f"{saved_at}edit/").text
    )


def test_the_console_resets_a_result_and_deletes_only_what_no_batch_uses(lab, onboarding, batch):
    admin, worker, path = signed_in(), lab.worker(), f"/console/projects/{lab.project}/onboardings/{onboarding}/"
    take_check(worker, batch, WRONG)
    assert worker.name in admin.get(path).text
    assert "uses this onboarding" in admin.post(f"{path}delete/", follow=True).text
    Tab(admin, path).press("Reset")
    assert not OnboardingResult.objects.exists()
    take_check(worker, batch, WRONG)
    lab.api.call("PATCH", f"batches/{batch}/", {"onboarding": None})
    lab.api.call("DELETE", f"onboardings/{onboarding}/", expect=204)
    assert worker.claim(batch)["lease"]


def test_a_stale_editor_is_refused_and_then_saves_only_what_was_typed(lab, onboarding):
    path = f"onboardings/{onboarding}/"
    stale, etag = Tab(signed_in(), f"/console/projects/{lab.project}/{path}edit/"), lab.api.get(path)["etag"]
    lab.api.call("PATCH", path, {"name": "Renamed", "questions": QUESTIONS[:1], "etag": etag})
    lab.api.call("PATCH", path, {"questions": QUESTIONS, "etag": etag}, 409)
    refused = stale.press("Save", **{"examples-0-text": "Shall I help?"})
    assert "Name: now Renamed; Questions: changed" in refused.text
    assert Onboarding.objects.get().examples[0]["text"] == EXAMPLES[0]["text"]
    refused.press("Save")
    saved = Onboarding.objects.get()
    assert (saved.name, len(saved.questions), saved.examples[0]["text"]) == ("Renamed", 1, "Shall I help?")


def test_a_reset_does_not_forget_a_pass_that_it_did_not_show(lab, onboarding, batch):
    worker, path = lab.worker(), f"onboardings/{onboarding}/"
    take_check(worker, batch, WRONG)
    stale = Tab(signed_in(), f"/console/projects/{lab.project}/{path}")
    (result,) = lab.api.get(f"{path}results/")["results"]
    take_check(worker, batch, RIGHT)
    assert "Result: now passed" in stale.press("Reset").text
    lab.api.post(f"{path}reset/", {"worker": worker.id, "etag": result["etag"]}, 409)
    assert OnboardingResult.objects.get().passed


def test_deleting_says_how_many_results_go_and_refuses_if_there_are_more(lab, onboarding, batch):
    path = f"onboardings/{onboarding}/"
    lab.api.call("PATCH", f"batches/{batch}/", {"onboarding": None})
    asked = Tab(signed_in(), f"/console/projects/{lab.project}/{path}").press("Delete")
    etag = lab.api.get(path)["deletion_etag"]
    assert "results deleted with it 0" in asked.text
    OnboardingResult.objects.create(onboarding_id=onboarding, worker_id=lab.worker().id, passed=True)
    lab.api.call("DELETE", f"{path}?etag={etag}", expect=409)
    refused = asked.confirm()
    assert "results deleted with it: now 1" in refused.text
    refused.press("Delete").confirm()
    assert not Onboarding.objects.exists()
