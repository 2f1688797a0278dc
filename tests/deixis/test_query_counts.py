"""No page or list asks once for each answer or worker."""

import re

from django.db import connection
from django.test import Client
from django.test.utils import CaptureQueriesContext

from crowd.models import ConsentText, Worker
from crowd.tasks import sweep
from crowd.workers.invitations import issue_extra_token
from marketplaces.models import Visit
from testkit.full_project import fill_project
from testkit.lab import WorkerClient
from testkit.routes import address_of, all_routes
from tests.support.console import signed_in

MAX_QUERIES = 34
PROJECT = "/console/projects/{project_id}/"
PINNED = {
    "/api/v1/answers/": 8,
    "/api/v1/batches/{pk}/dashboard/": 19,
    "/api/v1/projects/{pk}/balances/": 9,
    "/api/v1/projects/{pk}/ledger/": 6,
    "/api/v1/projects/{pk}/ranking/": 5,
    "/api/v1/workers/": 7,
    PROJECT: 17,
    f"{PROJECT}answers/": 14,
    f"{PROJECT}batches/{{batch_id}}/": 34,
    f"{PROJECT}pay/": 18,
    f"{PROJECT}review/": 8,
    f"{PROJECT}review/workers/": 16,
}

# Every other GET route must answer 200, since a refusal makes few queries whatever the page would.
NOT_COUNTED = {
    "It has no rows to grow with": ["/schema/", "/enter/{secret}/", "/tokens/{token_id}/revoke/"],
    "It sends one stored file": ["/answers/{pk}/speech/", "/{name}", "/media/{item}/", "/runs/{pk}/files/{path}"],
    "It needs a release that is held": ["/releases/{pk}/keep/", "/releases/{release_id}/keep/", "/{pk}/reissue/"],
    "It reads each column of text in turn": ["/answers/{pk}/erase/"],
    "It asks each table that can keep a row, a chunk of rows at a time": ["/imports/{pk}/undo/"],
    "It needs a dialog with media": ["/dialogs/{pk}/erase/", "/dialogs/{item_id}/erase/"],
    "It needs a table that awaits its columns": ["/imports/{pk}/columns/", "/{import_id}/columns/"],
    "It needs a corrected file that waits": ["/imports/{pk}/apply/", "/{import_id}/differences/"],
    "It needs a batch of judgments, and tests/judgment counts its queries": [
        *["/batches/{pk}/results/", "/{batch_id}/results/", "/estimate/", "/results/tables.tex"],
        *[f"/results/{name}.csv" for name in ("figures", "judges", "judgments", "labels")],
        *["/gold/", "/gold/frequency/", "/votes/"],
    ],
    "It needs a trained run": [
        "/model.zip",
        "/predictions.jsonl",
        "/weights.safetensors",
        "runs/compare/",
        "runs/questions/",
        "runs/table.csv",
        "runs/table.tex",
    ],
    "It needs a Prolific study, and tests/marketplaces counts its queries": ["/approve/", "{entrance_id}/bonuses/"],
    "It needs a Prolific token": ["/study/", "/prolific-study/"],
    "It needs an onboarding or a consent text": ["/batches/{pk}/onboarding/", "/batches/{pk}/consent/"],
    "It has one row, for the worker who asks": ["/batches/{pk}/declaration/"],
}
FOR_WORKERS = re.compile(r"/api/v1/(me/|leases/|batches/\{id\}/progress/)")


def counted_templates():
    endings = tuple(ending for endings in NOT_COUNTED.values() for ending in endings)
    templates = [route.template for route in all_routes() if route.method == "GET"]
    return [one for one in templates if one.startswith(("/api/v1/", "/console/")) and not one.endswith(endings)]


def test_the_queries_of_every_page_and_list_are_few_and_do_not_grow(lab):
    ids, admin = fill_project(lab, "Text"), signed_in()
    ids["batches"] = lab.batch("response", answers_per_item=20, rate=5)
    ConsentText.objects.all().delete()
    # This worker answers in both rounds, so that their own pages have more to show too.
    token = issue_extra_token(Worker.objects.get(pk=ids["workers"]))
    regular = WorkerClient(lab.api, {"id": ids["workers"], "token": token, "link": "", "name": ""})
    as_regular = Client(headers={"Authorization": f"Token {token}"})
    query = {"project": lab.project, "count": 2}
    own_queries = {
        "/api/v1/projects/{pk}/items/": {"kind": "response"},
        "/api/v1/projects/{pk}/gallery/": {"kind": "response"},
        "/api/v1/projects/{pk}/items/remove/": {"kind": "utterance", "everything": "true"},
        "/api/v1/projects/{pk}/items/restore/": {"kind": "utterance", "everything": "true"},
        "/api/v1/batches/{pk}/raise/": {"answers_per_item": 21},
        f"{PROJECT}batches/{{batch_id}}/raise/": {"answers_per_item": 21},
        "/api/v1/batches/{pk}/reprice/": {"rate": 1},
        f"{PROJECT}batches/{{batch_id}}/reprice/": {"rate": "0.01"},
        "/api/v1/entrances/{pk}/rewards/": {"visits": Visit.objects.get().pk, "paid": "true"},
    }

    def add_work():
        for worker in [regular, *lab.workers(3)]:
            for verdict in ("accept", "reject", None):
                answer = worker.answer(ids["batches"])
                if verdict:
                    lab.api.post(f"answers/{answer}/decision/", {"verdict": verdict})
        sweep()

    def count_queries():
        counts, refused = {}, {}
        for template in counted_templates():
            client = as_regular if FOR_WORKERS.match(template) else admin
            with CaptureQueriesContext(connection) as queries:
                reply = client.get(address_of(template, ids), own_queries.get(template, query))
            if reply.status_code == 200:
                counts[template] = len(queries)
            # A console view does not say that it takes only POST until it is asked.
            elif reply.status_code != 405:
                refused[template] = reply.status_code
        assert refused == {}
        return counts

    add_work()
    before = count_queries()
    add_work()
    after = count_queries()
    assert {one: (before[one], count) for one, count in after.items() if count > min(before[one], MAX_QUERIES)} == {}
    assert {template: after[template] for template in PINNED} == PINNED
