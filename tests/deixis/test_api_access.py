import io
import json
import re

import pytest
from django.core.management import call_command

from jobs.runner import run_job
from projects.credentials import issue_sign_in_path
from projects.models import AuditEvent, Staff
from testkit.full_project import fill_project
from testkit.lab import Lab

PUBLIC = {"health/"}
FOR_WORKERS = re.compile(r"leases/|me/|batches/\d+/(claim|progress|consent|declaration|onboarding)/")
FOR_RESEARCHERS = re.compile(
    r"GET (projects/(\d+/(endpoints/)?)?$|jobs/|releases/|simulations/)|POST jobs/|"
    r"(GET|POST) (exports|reports|runs|grids|learning-curves)/"
    r"|POST releases/\d+/predictions/"
)


@pytest.fixture
def routes(lab, openapi_schema):
    """Every documented route, with the ids of a project that has one of everything."""
    ids = fill_project(lab, "Text")
    routes = []
    for template, methods in openapi_schema["paths"].items():
        path = template.removeprefix("/api/v1/")
        own_id = ids.get(path.partition("/")[0])
        others = {"member": ids["members"], "worker": ids["workers"], "item": ids["items"], "position": 1}
        path = path.format(id=own_id, task="verbal", split="test", path="manifest.json", name="boxes", **others)
        routes += [(method.upper(), path) for method in methods if path not in PUBLIC]
    assert len(routes) > 140
    return routes


def statuses(api, routes):
    return {api.request(method, path).status_code for method, path in routes}


def test_no_token_or_a_wrong_one_opens_nothing(lab, routes):
    for token in (None, "dxs_" + "0" * 48, "dxw_" + "0" * 48):
        assert statuses(lab.api.as_holder_of(token), routes) == {401}
    assert lab.api.as_holder_of(None).get("health/") == {"status": "ok"}


def test_a_worker_is_refused_staff_routes_and_anothers_lease_answer_and_media(lab, routes):
    other = lab.worker().api
    assert statuses(other, [route for route in routes if not FOR_WORKERS.match(route[1])]) == {403}
    leases = [route for route in routes if route[1].startswith("leases/")]
    body = {"answer": {"text": "Mine now."}, "draft": {}, "reason": "Blurred"}
    assert [other.request(method, path, json=body).status_code for method, path in leases] == [404] * 8


def test_staff_cannot_act_as_workers(lab, routes):
    assert statuses(lab.api, [route for route in routes if FOR_WORKERS.match(route[1])]) == {403}


def test_another_projects_admin_finds_nothing(lab, routes, staff_api):
    outsider = staff_api("outsider", "admin")
    by_id = [route for route in routes if re.search(r"/\d+/", route[1]) and not FOR_WORKERS.match(route[1])]
    assert statuses(outsider, by_id) == {404}
    lists = ("projects", "batches", "jobs", "releases", "exports", "reports", "runs", "grids", "simulations")
    lists += ("workers", "whitelists", "staff", "learning-curves", "events", "webhooks", "deliveries")
    assert {outsider.get(f"{name}/")["count"] for name in lists} == {0}
    assert "project" in outsider.post("simulations/", {"project": lab.project, "domain": "fashion", "dialogs": 1}, 400)
    release = lab.api.get("releases/")["results"][0]["id"]
    assert "project" in outsider.get(f"answers/?project={lab.project}", 400)
    assert "project" in outsider.post("batches/", {"project": lab.project, "kind": "utterance", "name": "Mine"}, 400)
    assert "project" in outsider.post("releases/", {"project": lab.project, "name": "Mine"}, 400)
    assert "release" in outsider.post("runs/", {"release": release, "task": "verbal"}, 400)
    assert "release" in outsider.post("grids/", {"release": release}, 400)
    assert "release" in outsider.post("learning-curves/", {"release": release, "task": "verbal"}, 400)
    assert "project" in outsider.post("relevance-checks/", {"project": lab.project}, 400)
    run = lab.api.get("runs/")["results"][0]["id"]
    pages = ("compare/", "questions/", "table.csv", "table.tex")
    assert all("runs" in outsider.get(f"runs/{page}?runs={run}", 400) for page in pages)


def test_a_researcher_gets_releases_runs_and_simulations_once_a_member_and_nothing_else(lab, routes, staff_api):
    researcher, release = staff_api("reader", "researcher"), lab.api.get("releases/")["results"][0]["id"]
    split = f"releases/{release}/splits/verbal/test.jsonl"
    assert researcher.request("GET", split).status_code == 404
    member = lab.api.post(f"projects/{lab.project}/members/", {"name": "reader", "role": "researcher"})
    assert member["link"] is None
    assert researcher.request("GET", split, headers={"Accept": "application/x-ndjson"}).status_code == 200
    assert statuses(researcher, [route for route in routes if not FOR_RESEARCHERS.match(" ".join(route))]) == {403}
    jobs = researcher.get("jobs/")["results"]
    assert {job["type"] for job in jobs} == {"release", "export", "report", "run", "learning_curve", "simulation"}
    researcher.post(f"jobs/{jobs[0]['id']}/cancel/", expect=403)
    researcher.post(f"jobs/{researcher.post('runs/', {'release': release, 'task': 'verbal'}, 202)['job']}/cancel/")
    lab.api.call("DELETE", f"projects/{lab.project}/members/{member['id']}/", expect=204)
    assert researcher.request("GET", split).status_code == 404


def request_fields(schema):
    """The names in each writing route's body, by method and path, with a number standing for each id."""
    fields = {}
    for template, methods in schema["paths"].items():
        for method, operation in methods.items():
            if body := operation.get("requestBody", {}).get("content", {}).get("application/json"):
                component = schema["components"]["schemas"][body["schema"]["$ref"].rpartition("/")[2]]
                fields[method.upper(), re.sub(r"{\w+}", "0", template.removeprefix("/api/v1/"))] = component[
                    "properties"
                ]
    return fields


def test_odd_bodies_never_crash_a_route(lab, routes, openapi_schema):
    worker = lab.api.as_holder_of(lab.api.post(f"workers/{lab.api.get('workers/')['results'][0]['id']}/link/")["token"])
    fields = request_fields(openapi_schema)
    values = [None, 10**30, "\0\ud800", [[]], ["\0"], {"\ud800": "\0"}, True]
    # Last, since with an empty body these succeed, and would end the worker's lease.
    for method, path in sorted(routes, key=lambda route: bool(re.search("skip|block|withdrawal", route[1]))):
        if names := fields.get((method, re.sub(r"\d+", "0", path))):
            api = worker if FOR_WORKERS.match(path) else lab.api
            for body in [[1], "text", *(dict.fromkeys(names, value) for value in values)]:
                assert api.request(method, path, json=body).status_code < 500, (path, body)


@pytest.mark.parametrize(
    "value", ["1e999", "[" * 100 + "]" * 100, "[" * 5000 + "]" * 5000], ids=["huge", "deep", "deeper"]
)
def test_json_that_could_not_be_written_back_is_refused(lab, value):
    worker = lab.worker()
    path = f"leases/{worker.claim(lab.batch(pictures=1))['lease']}/draft/"
    body = '{"draft": {"text": ' + value + "}}"
    assert worker.api.request("POST", path, data=body, headers={"Content-Type": "application/json"}).status_code == 400


def test_common_slips_are_named(lab):
    assert "final /" in lab.api.post("projects", {"name": "Mine", "language": "en"}, 404)["detail"]
    assert "ja" in lab.api.post("projects/", {"name": "Mine", "language": "JP"}, 400)["language"][0]
    as_form = {"Content-Type": "application/x-www-form-urlencoded"}
    assert "application/json" in lab.api.request("POST", "workers/", data='{"name": "A"}', headers=as_form).text
    assert "Authorization: Token" in lab.api.as_holder_of(None).get("projects/", 401)["detail"]


def test_a_project_keeps_its_last_admin(lab):
    path = f"projects/{lab.project}/members/{Staff.objects.get().pk}/"
    assert lab.api.call("DELETE", path, expect=409)["reason"] == "last_admin"


def test_a_replaced_link_stops_working(lab, client):
    worker = lab.worker()
    new = lab.api.post(f"workers/{worker.id}/link/")
    assert [client.get(link).status_code for link in (worker.link, new["link"])] == [404, 200]
    worker.claim(lab.batch(), expect=401)


def test_no_token_or_link_is_stored(lab):
    secrets = [lab.api.token, lab.worker().api.token, issue_sign_in_path(None, Staff.objects.get()).split("/")[-2]]
    dump = io.StringIO()
    call_command("dumpdata", stdout=dump)
    assert {"crowd.worker", "projects.apitoken", "projects.signinlink"} <= {
        row["model"] for row in json.loads(dump.getvalue())
    }
    assert not any(secret[4:] in dump.getvalue() for secret in secrets)


def test_staff_writes_leave_audit_rows(lab):
    over_http = Lab(lab.api, run_job)
    over_http.batch(pictures=1)
    events = AuditEvent.objects.filter(project=over_http.project).order_by("id").values_list("actor__name", "action")
    assert list(events) == [
        ("owner", name) for name in ("project.create", "import.start", "batch.create", "batch.open")
    ]
