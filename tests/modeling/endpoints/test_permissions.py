"""Who lets a project's data leave, and what stops when that is withdrawn."""

import pytest

from projects.models import AuditEvent
from tests.support.console import Tab, signed_in
from tests.support.training import pictured_release

LAB = {"endpoint": "lab"}


def test_an_admin_is_told_what_would_leave_and_allows_it_for_one_project(lab, name_endpoint, stand_in):
    path, other = f"projects/{lab.project}/endpoints/", lab.another_project()
    (shown,) = lab.api.get(path)["results"]
    assert (shown["allowed"], shown["allowed_by"]) == (False, None)
    assert shown["facts"]["Who receives the data"] == "The lab’s own server" and "127.0.0.1" not in str(shown)
    assert "Choose from: lab" in lab.api.post(f"{path}allow/", {"endpoint": stand_in.url}, 400)["endpoint"][0]
    for _ in range(2):
        assert lab.api.post(f"{path}allow/", LAB | {"etag": shown["etag"]})["allowed_by"] == "owner"
    assert not lab.api.get(f"projects/{other.project}/endpoints/")["results"][0]["allowed"]
    lab.api.post(f"{path}withdraw/", LAB, 204)
    events = AuditEvent.objects.filter(action__startswith="endpoint", project=lab.project).order_by("id")
    assert [(one.actor.name, one.action, one.detail["endpoint"]) for one in events] == [
        ("owner", "endpoint.allow", "lab"),
        ("owner", "endpoint.withdraw", "lab"),
    ]


def test_a_permission_lapses_when_the_label_gets_another_address(lab, start, name_endpoint, stand_in):
    path, queued = f"projects/{lab.project}/endpoints/", start()
    etag = lab.api.get(path)["results"][0]["etag"]
    name_endpoint(URL=f"{stand_in.url}/elsewhere")
    assert "address has changed" in lab.wait(queued, "failed")["error"] and stand_in.requests == []
    assert lab.api.post(f"{path}allow/", LAB | {"etag": etag}, 409)["reason"] == "changed"
    assert lab.api.post(f"{path}allow/", LAB)["allowed"]


def test_without_permission_nothing_starts_resumes_or_is_evaluated(lab, release, start, stand_in):
    lab.wait(done := start(sample=2))
    queued, elsewhere = start(), pictured_release(lab.another_project(), 8, ratios=[0.5, 0, 0.5])
    refusals = [start(409, release=elsewhere)]
    lab.api.post(f"projects/{lab.project}/endpoints/withdraw/", LAB, 204)
    assert "withdrew the permission" in lab.wait(queued, "failed")["error"]
    refusals += [start(409), start(409, "runs/preview/"), lab.api.post(f"runs/{queued['id']}/resume/", expect=409)]
    assert {refusal["reason"] for refusal in refusals} == {"endpoint_not_allowed"}
    assert lab.api.post(f"runs/{done['id']}/evaluate/", {"release": elsewhere}, 409)["reason"] == "no_model"
    assert len(stand_in.requests) == 2


@pytest.mark.any_deployment
def test_the_console_asks_first_and_shows_a_researcher_no_button(lab, name_endpoint, staff_api):
    staff_api("reader", "researcher")
    lab.api.post(f"projects/{lab.project}/members/", {"name": "reader", "role": "researcher"})
    page = f"/console/projects/{lab.project}/runs/endpoints/"
    asked = Tab(signed_in(), page).press("Allow")
    assert "People in them can be recognised" in asked.text
    assert "not allowed" in Tab(signed_in("reader"), page).text and "Allow" not in Tab(signed_in("reader"), page).text
    allowed = asked.confirm()
    assert "allowed By owner" in allowed.text
    assert "not allowed" in allowed.press("Withdraw").confirm().text
