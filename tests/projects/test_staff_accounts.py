"""Ending staff accounts, changing their roles and reissuing their links."""

import pytest
from django.core.management import CommandError
from django.test import Client

from projects.models import Project, Staff
from tests.support.access import add_member, invited_by, is_admitted, listed, operator, remove_member, staff_id
from tests.support.console import Tab, signed_in

ACTS = (("link/", None), ("end/", None), ("role/", {"role": "researcher"}))


def signs_in(link):
    return Client().get(link).url == "/console/"


def test_the_console_ends_the_account_of_someone_who_has_left_and_can_let_them_back(lab, colleague):
    session, admin = signed_in("colleague"), signed_in()
    removed = Tab(admin, f"/console/projects/{lab.project}/members/").press("Remove")
    assert "Their account still works" in removed.text
    ended = Tab(admin, "/console/staff/").press("End account")
    colleague.get("projects/", 401)
    assert session.get("/console/").url.startswith("/console/sign-in/")
    assert "ended" in str(lab.api.post(f"projects/{lab.project}/members/", {"name": "colleague", "role": "admin"}, 400))

    assert signs_in(ended.press("New link").html.xpath("//code/text()")[0])
    assert add_member(lab, "colleague")["link"] is None


def test_an_ended_account_leaves_its_projects_and_its_workers_go_on(lab, colleague):
    worker, batch = invited_by(colleague), lab.batch(pictures=1)
    assert lab.api.post(f"staff/{staff_id('colleague')}/end/")["ended_at"]
    assert [member["name"] for member in lab.api.get(f"projects/{lab.project}/")["members"]] == ["owner"]
    assert is_admitted(worker, batch)
    operator("link", "colleague")
    assert Staff.objects.get(name="colleague").ended_at is None


def test_a_role_changes_and_a_page_from_before_does_nothing(lab, colleague):
    accounts, members = (Tab(signed_in(), f"/console/{page}/") for page in ("staff", f"projects/{lab.project}/members"))
    etag = lab.api.get(f"projects/{lab.project}/")["members_etag"]
    assert f"colleague admin {Project.objects.get().name}" in accounts.text
    changed = accounts.press("Make researcher")
    colleague.get("workers/", 403)
    assert "Role: now researcher" in accounts.press("End account").text
    assert "Nothing was done" in members.press("Remove").text
    lab.api.call("DELETE", f"projects/{lab.project}/members/{staff_id('colleague')}/?etag={etag}", expect=409)
    changed.press("Make admin")
    assert colleague.get("workers/")["count"] == 0


def test_a_new_link_ends_every_other_way_in(lab):
    member = add_member(lab, "Ann", "researcher")
    token = lab.api.as_holder_of(operator("token", "Ann"))
    link = lab.api.post(f"staff/{member['id']}/link/")["link"]
    assert (signs_in(member["link"]), signs_in(link)) == (False, True)
    token.get("projects/", 401)


def test_adding_an_account_to_ones_project_gives_no_power_over_it(lab, colleague, stranger):
    assert listed(stranger.api, "staff/") == [staff_id("stranger")]
    stranger.api.post(f"staff/{staff_id('owner')}/link/", expect=404)
    remove_member(lab, "colleague")
    for name in ("owner", "colleague"):
        add_member(stranger, name)
        for act, body in ACTS:
            assert stranger.api.post(f"staff/{staff_id(name)}/{act}", body, 409)["reason"] == "not_yours"
    assert "End account" not in Tab(signed_in("stranger"), "/console/staff/").text
    assert colleague.get("projects/")["count"] == 1


def test_nobody_changes_the_founder_themselves_or_someone_with_another_project(lab, colleague):
    colleague.post("projects/", {"name": "Their own", "language": "en"})
    for api, name in ((colleague, "owner"), (colleague, "colleague"), (lab.api, "colleague")):
        for act, body in ACTS:
            api.post(f"staff/{staff_id(name)}/{act}", body, 409)


def test_the_operator_changes_any_role_but_that_of_a_projects_last_admin(lab, colleague):
    operator("role", "owner", "researcher")
    lab.api.get("workers/", 403)
    with pytest.raises(CommandError, match=f"Add another one to {Project.objects.get().name}"):
        operator("role", "colleague", "researcher")


def test_an_account_that_the_operator_made_can_be_ended_once_it_has_left_but_not_taken_over(lab, staff_api):
    bob = staff_api("bob", "admin")
    bob.post("whitelists/", {"name": "Made before joining"})
    add_member(lab, "bob")
    lab.api.post(f"staff/{staff_id('bob')}/end/", expect=409)
    remove_member(lab, "bob")
    lab.api.post(f"staff/{staff_id('bob')}/link/", expect=409)
    page = Tab(signed_in(), "/console/staff/")
    assert "New link" not in page.text
    page.press("End account")
    bob.get("projects/", 401)
