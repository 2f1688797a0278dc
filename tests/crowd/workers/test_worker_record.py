import json

from django.db import connection
from django.test.utils import CaptureQueriesContext

from crowd.models import Answer, Participant, Worker
from crowd.pay.bonuses import add_adjustment
from crowd.pay.payouts import create_payout, mark_paid
from crowd.review.decisions import decide, decide_many
from crowd.workers.blocking import block_worker
from crowd.workers.invitations import enter_batch, sign_up_worker
from tests.support.console import signed_in
from tests.support.onboarding import MARKUP, WRONG, add_consent, add_onboarding, take_check


def test_earnings_are_split_by_where_they_stand_and_feedback_sits_beside_its_answer(lab, client, owner, project):
    batch, worker = lab.batch(pictures=5, rate=10, hold_for_review=True), lab.worker()
    paid, rejected, excluded, _held = (Answer.objects.get(pk=worker.answer(batch)) for _ in range(4))
    decide(owner, paid, "accept")
    mark_paid(owner, create_payout(owner, project))
    decide(owner, rejected, "reject")
    decide(owner, excluded, "exclude", f"Too general {MARKUP}")
    add_adjustment(owner, project, "bonus", [worker.id], 7, "key", "For your care")
    decide(owner, Answer.objects.get(pk=lab.worker().answer(batch)), "reject", "Not theirs")

    (earnings,) = worker.api.get("me/record/")["earnings"]
    figures = [earnings[name] for name in ("earned", "awaiting_review", "to_be_paid", "paid", "rejected")]
    assert figures == [37, 10, 17, 10, 10]
    assert [(one["amount"], one["note"]) for one in worker.api.get("me/adjustments/")["results"]] == [
        (7, "For your care")
    ]
    feedback = [(one["answer"], one["verdict"], one["feedback"]) for one in worker.api.get("me/feedback/")["results"]]
    assert feedback == [(excluded.data, "exclude", f"Too general {MARKUP}"), (rejected.data, "reject", "")]
    terms = worker.api.get(f"batches/{batch}/progress/?terms=true")["terms"]
    assert (terms["rate"], terms["earned"], terms["allowed"]) == (10, 30, None)

    page = client.get(f"{worker.link}record/").text
    assert all(part in page for part in ("$0.37", "$0.17", "For your care", "Too general", excluded.data["text"]))
    assert MARKUP not in page and "Not theirs" not in page
    for answer, status in ((excluded.pk, 200), (Answer.objects.latest("id").pk, 404)):
        assert client.get(f"{worker.link}record/pictures/{answer}/").status_code == status


def test_feedback_is_paged_at_a_fixed_number_of_queries(lab, client, owner, project):
    batch, worker = lab.batch(pictures=22, rate=1), lab.worker()
    worker.work_through(batch)
    decide_many(owner, project, list(Answer.objects.values_list("pk", flat=True)), "accept", "Fine")
    counts = []
    for number in (1, 2):
        with CaptureQueriesContext(connection) as queries:
            remarks = client.get(f"{worker.link}record/?feedback={number}").text.count("<blockquote")
        counts.append((remarks, len(queries)))
    assert counts == [(20, 17), (2, 17)]


def test_a_blocked_worker_keeps_their_record_and_never_sees_why(lab, client, owner, project):
    batch, worker = lab.batch(pictures=2, rate=10), lab.worker()
    worker.answer(batch)
    private = {"suspicion": 0.987, "reasons": ["SECRET"], "pause_reason": "SECRET"}
    Participant.objects.update_or_create(project=project, worker_id=worker.id, defaults=private)
    block_worker(owner, Worker.objects.get(), "SECRET", exclude_answers=True)
    pages = [client.get(worker.link + path).text for path in ("", f"batches/{batch}/", "record/", "withdraw/")]
    replies = [
        json.dumps(worker.api.get(f"me/{part}/")) for part in ("record", "feedback", "adjustments", "withdrawal")
    ]
    assert "can no longer work" in pages[0] and "can no longer work" in pages[1] and "$0.10" in pages[2]
    assert not any("SECRET" in text or "0.987" in text for text in pages + replies)


def test_home_lists_only_what_the_worker_may_enter(lab, client):
    lab.import_pictures(5)
    invited, (stranger, token) = lab.worker(), sign_up_worker("Stranger")
    listed = lab.api.post("whitelists/", {"name": "Few"})["id"]
    settings = {
        "Entered": {},
        "Invited": {"max_answers_per_day": 1},
        "Listed": {"whitelist": listed},
        "Checked": {"onboarding": add_onboarding(lab)["id"]},
    }
    batches = {name: lab.batch(name=name, max_items=1, **more) for name, more in settings.items()}
    enter_batch(stranger.pk, batches["Entered"])
    lab.api.post(f"whitelists/{listed}/members/", {"workers": [stranger.pk]})
    invited.answer(batches["Invited"])
    for _ in range(2):
        take_check(invited, batches["Checked"], WRONG)
    pages = [client.get(link).text for link in (invited.link, f"/w/{token}/")]
    assert [[name for name in batches if f">{name}<" in page] for page in pages] == [
        ["Entered", "Invited"],
        ["Entered", "Listed"],
    ]
    assert "Done for today" in pages[0]


def test_only_the_right_people_reach_the_gates(lab, client, staff_api):
    add_consent(lab)
    onboarding, member = add_onboarding(lab)["id"], lab.worker()
    batch, draft = (
        lab.batch(pictures=1, onboarding=onboarding, whitelist=lab.whitelist(member)),
        lab.draft_batch()["id"],
    )
    outsider, researcher, unlisted = staff_api("outsider", "admin"), staff_api("reader", "researcher"), lab.worker()
    lab.api.post(f"projects/{lab.project}/members/", {"name": "reader", "role": "researcher"})

    def statuses(api, routes):
        return {api.request(*route.split()).status_code for route in routes}

    consent, one = f"projects/{lab.project}/consent/", f"onboardings/{onboarding}/"
    in_project = [f"GET {consent}", f"POST {consent}", f"GET {consent}agreements/", f"GET {one}results/"]
    in_project += [f"GET {one}", f"PATCH {one}", f"DELETE {one}", f"POST {one}reset/"]
    shared = ["GET onboardings/", "GET workers/withdrawn/", f"POST workers/{member.id}/withdrawal/"]
    gates = [f"{method} batches/{batch}/{gate}/" for method in ("GET", "POST") for gate in ("consent", "onboarding")]
    own = ["GET me/record/", "GET me/feedback/", "GET me/adjustments/", "POST me/withdrawal/"]
    assert statuses(outsider, in_project) == {404} and outsider.get("onboardings/")["count"] == 0
    assert statuses(researcher, in_project + shared) == statuses(member.api, in_project + shared) == {403}
    assert statuses(lab.api, gates + own) == statuses(unlisted.api, gates) == {403}
    member.api.get(f"batches/{draft}/consent/", 404)
    for gate in ("consent", "introduction"):
        assert client.post(f"{unlisted.link}batches/{batch}/{gate}/").status_code == 403

    pages = [f"/console/{path}" for path in (consent, *(f"projects/{lab.project}/{one}{end}" for end in ("", "edit/")))]
    assert {signed_in("outsider").get(path).status_code for path in pages} == {404}
    pages += [f"/console/workers/{member.id}/withdraw/", "/console/workers/withdrawn/"]
    assert {signed_in("reader").post(path).status_code for path in pages} == {403}
    assert {signed_in().get(path).headers["X-Frame-Options"] for path in pages} == {"DENY"}
