import re

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.db import connection
from django.test import Client
from django.test.utils import CaptureQueriesContext

from crowd.models import Worker
from crowd.workers.whitelists import create_whitelist
from frontend.console.urls import within_project
from marketplaces.models import BonusPayment, Entrance, LinkFile, ParticipantGroup, Reconciliation
from projects.models import Staff
from testkit.entrances import LinkEntrance
from tests.marketplaces.prolific_server import API_TOKEN, new_id
from tests.marketplaces.support import CODES, paid_payouts, payable_by_worker
from tests.support.console import Tab, signed_in

MARKUP = "<script>alert(1)</script>"


@pytest.fixture
def base(lab):
    return f"/console/projects/{lab.project}/entrances/"


@pytest.fixture
def world(lab, study):
    """One of everything, with markup wherever text can go. Returns the console's paths and the REST routes."""
    task = LinkEntrance(lab, study.batch, name=MARKUP)
    study.change(name=MARKUP)
    task.make_links(1, f"url,{MARKUP}\n,{MARKUP}\n".encode(), format="csv")
    task.reconcile(f"id,code\n,{task.complete(0).code}\n,{MARKUP}\n")
    study.complete()
    study.run("approve")
    study.prolific.faults["pay"] = ["cut"]
    study.run("bonuses", "failed")
    whitelist = create_whitelist(Staff.objects.get(), MARKUP).pk
    lab.api.post("participant-groups/", {"project": lab.project, "whitelist": whitelist, "group_id": new_id()})
    Worker.objects.update(name=MARKUP)

    rows = {"link-files": LinkFile, "reconciliations": Reconciliation, "bonus-payments": BonusPayment}
    ids = {name: model.objects.last().pk for name, model in {**rows, "participant-groups": ParticipantGroup}.items()}
    by_name = dict(zip(("link_file", "reconciliation", "bonus_payment", "group"), ids.values(), strict=True))
    by_name["batch"] = study.batch
    paths = {
        f"/console/projects/{lab.project}/"
        + re.sub(r"<id:(\w+)_id>", lambda part, one=one: str(by_name.get(part[1], one.id)), str(route.pattern))
        for route in within_project
        if route.lookup_str.startswith("frontend.console.marketplaces.")
        for one in (task, study)
    }
    ids["entrances"] = study.id
    routes = [(method, f"projects/{lab.project}/prolific/") for method in ("GET", "PUT", "DELETE")]
    for template, methods in lab.api.get("schema/")["paths"].items():
        path = template.removeprefix("/api/v1/")
        if own_id := ids.get(path.partition("/")[0]):
            routes += [(method.upper(), path.format(id=own_id)) for method in methods]
    return sorted(paths), routes


def test_only_the_projects_admins_get_anywhere_and_text_stays_text(lab, world, staff_api):
    paths, routes = world
    outsider, researcher = staff_api("outsider", "admin"), staff_api("reader", "researcher")
    lab.api.post(f"projects/{lab.project}/members/", {"name": "reader", "role": "researcher"})
    for client, status in ((signed_in("outsider"), 404), (signed_in("reader"), 403), (Client(), 302)):
        assert {send(path).status_code for path in paths for send in (client.get, client.post)} == {status}

    by_id = [route for route in routes if re.search(r"/\d+/", route[1])]
    assert len(by_id) > 20
    for api, some, status in ((researcher, routes, 403), (lab.worker().api, routes, 403), (outsider, by_id, 404)):
        assert {api.request(*route).status_code for route in some} == {status}
    assert {outsider.get(path)["count"] for method, path in set(routes) - set(by_id) if method == "GET"} == {0}
    entrance = Entrance.objects.get(kind="links")
    assert "batch" in outsider.post("entrances/", {"batch": entrance.batch_id, "kind": "public"}, 400)
    assert "entrance" in outsider.post("link-files/", {"entrance": entrance.pk, "count": 1}, 400)

    admin = signed_in()
    pages = [reply.text for reply in map(admin.get, paths) if reply["Content-Type"].startswith("text/html")]
    assert not any(MARKUP in page or API_TOKEN in page for page in pages)
    assert sum("&lt;script&gt;alert(1)" in page for page in pages) >= 10
    assert all(admin.post(path).status_code < 500 for path in paths)


def test_link_and_code_from_the_first_form_to_the_ledger(lab, base):
    admin = signed_in()
    assert "Make a batch" in admin.get(base).text
    batch = lab.batch(pictures=2, rate=10)
    form = {"batch": batch, "name": "Yahoo", "is_open": "on", "people_per_link": 1, "hold_minutes": 30}
    page = admin.post(f"{base}new/?kind=links", {**form, "answers_per_visit": 2, "fixed_code": "さくら"}).text
    assert "only ASCII letters" in page and 'value="さくら"' in page
    links = admin.post(f"{base}new/?kind=links", {**form, "answers_per_visit": 2})["Location"]
    assert Entrance.objects.get().reward == 20 and "Yahoo" in admin.get(f"{base}?batch={batch}").text

    options = {"count": 2, "format": "tsv", "encoding": "utf-8"}
    assert "No column is named" in admin.post(links, {**options, "template": SimpleUploadedFile("t", b"a,b")}).text
    Tab(admin, links).press("Make links", count=2)
    assert admin.get(f"{base}link-files/{LinkFile.objects.get().pk}/").text.count("/m/link/") == 2

    task = LinkEntrance(lab, batch)
    visitor = task.complete(0)
    assert task.questions[0] in admin.get(f"{base}{task.id}/visits/", {"q": f" {visitor.code.lower()}"}).text
    assert lab.api.post("payouts/", {"project": lab.project}, 409)["reason"] == "nothing_owed"
    report = admin.post(f"{base}{task.id}/results/", {"file": SimpleUploadedFile("r.csv", visitor.code.encode())})
    assert "Record 1 reward as paid" in admin.get(report["Location"]).text
    Tab(admin, report["Location"]).press("Record").confirm()
    lab.wait({"job": Reconciliation.objects.get().job_id})
    assert paid_payouts("link and code") == [{visitor.id: 20}]
    lab.api.post("payouts/", {"project": lab.project}, 409)


def test_a_study_is_approved_and_paid_from_the_console(lab, study, base, prolific):
    def press(path, button, **form):
        Tab(admin, f"{base}{study.id}/{path}").press(button, **form).confirm()
        return lab.wait({"job": lab.api.get("jobs/")["results"][0]["id"]})

    admin = signed_in()
    page = Tab(admin, f"{base}prolific/").press("Save token", token=API_TOKEN, currency="GBP").reply.text
    assert "never converted" in page and API_TOKEN not in page
    first, second = study.complete(), study.complete()
    assert press("visits/", "Approve on", visits=study.visits("id")[0])["result"]["rewards_paid"] == 1
    assert press("visits/", "Approve finished")["result"]["rewards_paid"] == 1
    assert "Owed beyond the rewards: $1.00" in admin.get(f"{base}{study.id}/bonuses/").text
    press("bonuses/", "Pay through", leave_out=second.id)
    assert prolific.paid == {first.participant: 50} and payable_by_worker(lab) == {second.id: 50}

    assert lab.api.post("payouts/", {"project": lab.project}, 201)["total"] == 50
    lab.api.post(f"entrances/{study.id}/bonuses/", expect=409)


def test_settings_that_would_go_wrong_later_are_refused(lab, study):
    def refused(**settings):
        return list(lab.api.post("entrances/", {"batch": study.batch, **settings}, 400))

    good = {"kind": "prolific", "study_id": new_id(), "answers_per_visit": 2, **CODES}
    assert refused(kind="turk") == ["kind"]
    assert refused(kind="public", reward=5) == ["reward"]
    assert refused(kind="prolific") == ["answers_per_visit", "study_id", "completed_code"]
    assert refused(**good, reward=0) == ["reward"]
    assert refused(**{**good, "study_id": study.study_id}) == refused(**{**good, "study_id": "12"}) == ["study_id"]
    assert refused(**{**good, "failed_check_code": "DONE1"}) == ["failed_check_code"]
    assert lab.api.post("link-files/", {"entrance": study.id, "count": 1}, 409)["reason"] == "wrong_kind"
    lab.api.call("DELETE", f"projects/{lab.project}/prolific/")
    assert refused(**good) == ["verification"]
    assert lab.api.request("PATCH", f"entrances/{study.id}/", data={"name": "Renamed"}).json()["is_open"]


def test_pages_make_no_query_for_each_visit(lab, study, base):
    def count_queries():
        with CaptureQueriesContext(connection) as queries:
            for path in ("", f"{study.id}/", f"{study.id}/visits/", f"{study.id}/bonuses/"):
                assert admin.get(base + path).status_code == 200
        return len(queries)

    admin, counts = signed_in(), []
    for people in (1, 3):
        for _ in range(people):
            study.complete()
        study.run("approve")
        counts.append(count_queries())
    assert counts[0] == counts[1]
