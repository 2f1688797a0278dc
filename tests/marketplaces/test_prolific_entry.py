import socket
import time

import pytest
from django.core.cache import cache

from crowd.models import Batch, ConsentText, Onboarding, OnboardingResult, Worker
from marketplaces.models import Visit
from marketplaces.prolific.participants import worker_for_participant
from projects.models import Staff
from testkit.entrances import code_on, new_browser
from tests.marketplaces.prolific_server import new_id, new_key
from tests.marketplaces.support import ProlificStudy, save_token
from tests.support.races import at_once


@pytest.fixture
def signed_study(study):
    study.change(verification="signed")
    return study


def test_a_participant_works_and_is_sent_back_with_the_same_code_each_time(study, prolific):
    """Row 14."""
    assert study.url.endswith("/?PROLIFIC_PID={{%PROLIFIC_PID%}}&STUDY_ID={{%STUDY_ID%}}&SESSION_ID={{%SESSION_ID%}}")
    visitor = study.enter().work(1)
    assert visitor.finish()["Location"].startswith("/w/")
    visitor.work(1)
    back = f"{prolific.url}/submissions/complete?cc=DONE1"
    assert visitor.finish()["Location"] == back
    prolific.set_status(visitor.query, "AWAITING REVIEW")
    assert study.open(visitor.query)["Location"] == study.open(visitor.query, visitor.browser)["Location"] == back
    assert visitor.claim(study.batch)["reason"] == "visit_done"
    framed = visitor.finish(**{"Sec-Fetch-Dest": "iframe"})
    assert code_on(framed) == "DONE1" and f'href="{back}" target="_blank"' in framed.text


def test_one_participant_is_one_worker_however_often_they_submit(lab, study, prolific, transactional_db):
    participant = new_id()
    listed = worker_for_participant(f" {participant.upper()}")
    assert [study.complete(study.submission(participant)).id for _ in range(2)] == [listed, listed]
    assert study.visits("outcome", "answers") == [("completed", 2)] * 2
    assert participant not in Worker.objects.get().name

    lab.import_pictures(2, first=10)
    studies, newcomer = [study, ProlificStudy(lab, prolific, lab.batch())], new_id()
    arrivals = [(one, one.submission(newcomer)) for one in studies] * 2
    assert len({visitor.id for visitor in at_once(lambda pair: pair[0].enter(pair[1]), arrivals)}) == 1
    assert (Worker.objects.count(), Visit.objects.count()) == (2, 4)


def test_ids_that_prolific_does_not_confirm_let_nobody_in(study, prolific):
    real, of_another_study, returned = study.submission(), prolific.start_submission(new_id()), study.submission()
    prolific.set_status(returned, "RETURNED")
    for query in (
        {},
        {**real, "PROLIFIC_PID": new_id()},
        {**real, "SESSION_ID": new_id()},
        {**real, "SESSION_ID": "../studies"},
        {**real, "PROLIFIC_PID": "{{%PROLIFIC_PID%}}\0"},
        of_another_study,
        {**of_another_study, "STUDY_ID": study.study_id},
    ):
        assert "could not confirm" in study.open(query).text
    assert "already ended" in study.open(returned).text
    assert new_browser().head(study.path, real).status_code == 405
    assert not Worker.objects.exists()


def test_while_prolific_is_down_nobody_new_gets_in_and_the_page_says_why(lab, study, prolific, settings, caplog):
    inside, query = study.enter(), study.submission()
    prolific.faults["fetch"] = [500, 429, 302, lambda: (200, "<html>"), "cut"]
    replies = [study.open(query) for _ in range(5)]
    save_token(lab, "a-revoked-token")
    replies.append(study.open(query))
    save_token(lab)
    with socket.socket() as not_listening:
        not_listening.bind(("127.0.0.1", 0))
        settings.PROLIFIC_API_URL = f"http://127.0.0.1:{not_listening.getsockname()[1]}"
        replies.append(study.open(query))

    settings.PROLIFIC_API_URL, settings.PROLIFIC_TIMEOUT_SECONDS = prolific.url, 0.4
    prolific.faults["fetch"] = ["hang"]
    replies.append(study.open(query))
    assert all(reply.status_code == 503 and "cannot reach Prolific" in reply.text for reply in replies)
    assert "refused the API token" in caplog.text and "a-revoked-token" not in caplog.text
    assert Worker.objects.count() == 1
    assert study.open(inside.query, inside.browser).status_code == 302

    cache.clear()
    settings.PROLIFIC_TIMEOUT_SECONDS = 20
    assert study.enter(query).id != inside.id


def test_a_signed_token_is_checked_in_full(signed_study, prolific):
    query = signed_study.submission()
    for forged in (
        query,
        {**query, "prolific_token": "not.a.token"},
        prolific.signed(query, key=new_key()),
        prolific.signed(query, algorithm="none"),
        prolific.signed(query, algorithm="HS256", key="a shared secret of thirty-two bytes"),
        prolific.signed(query, exp=time.time() - 60),
        prolific.signed(query, exp=None),
        prolific.signed(query, aud="http://elsewhere.invalid/testserver"),
        prolific.signed(query, aud=None),
        prolific.signed(query, prolific="text"),
        {**prolific.signed(query), "PROLIFIC_PID": new_id()},
        {**prolific.signed(query), "SESSION_ID": new_id()},
        prolific.signed({**query, "STUDY_ID": new_id()}),
    ):
        assert signed_study.open(forged).status_code == 403
    assert not Worker.objects.exists()

    audiences = ("testserver", ["http://testserver"], signed_study.url)
    assert len({signed_study.enter(prolific.signed(query, aud=audience)).id for audience in audiences}) == 1
    assert prolific.calls == {"keys": 1}


def test_keys_are_fetched_again_for_a_new_id_but_not_for_each_made_up_one(signed_study, prolific):
    query = signed_study.submission()
    prolific.faults["keys"] = [503, lambda: (200, {"keys": []})]
    assert [signed_study.open(prolific.signed(query)).status_code for _ in range(3)] == [503, 503, 302]
    prolific.signing_keys["second"] = new_key()
    visitor = signed_study.enter(prolific.signed(query, kid="second"))
    for kid in ("x", "y"):
        assert signed_study.open(prolific.signed(query, kid=kid, key=prolific.first_key)).status_code == 403
    assert prolific.calls["keys"] == 4

    expired = prolific.signed(query, exp=time.time() - 60)
    assert signed_study.open(expired, visitor.browser).status_code == 302
    anothers = signed_study.enter(prolific.signed(signed_study.submission())).query
    assert signed_study.open({**anothers, "prolific_token": ""}, visitor.browser).status_code == 403


def test_declining_and_failing_the_check_have_codes_of_their_own(lab, study):
    consenting = study.enter()
    assert consenting.finish("?declined=1")["Location"].startswith("/w/")

    onboarding = Onboarding.objects.create(project_id=lab.project, name="Check")
    Batch.objects.update(onboarding=onboarding)
    failing = study.enter()
    assert failing.finish()["Location"].startswith("/w/")
    OnboardingResult.objects.create(worker_id=failing.id, onboarding=onboarding, attempts=2)
    assert failing.finish()["Location"].endswith("?cc=FAILED")

    ConsentText.objects.create(project_id=lab.project, version=1, text="Agree?", created_by=Staff.objects.get())
    declining = study.enter()
    assert declining.finish()["Location"].startswith("/w/")
    assert declining.finish("?declined=1")["Location"].endswith("?cc=NOCONSENT")
    study.change(no_consent_code="")
    assert "return your submission" in study.enter().finish("?declined=1").text

    # Until Prolific has ended the submission, they can think again.
    assert study.enter(declining.query).claim(study.batch)["reason"] == "consent_needed"


def test_an_outsider_to_the_whitelist_is_asked_to_return_the_submission(lab, study):
    lab.api.call("PATCH", f"batches/{study.batch}/", {"whitelist": lab.whitelist(lab.worker())})
    reply = study.open(study.submission())
    assert reply.status_code == 403 and "selected workers" in reply.text and "return your submission" in reply.text
    assert Worker.objects.count() == 1
