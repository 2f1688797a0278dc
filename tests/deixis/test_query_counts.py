"""No page or list asks once for each answer or worker."""

import re

from django.db import connection
from django.test.utils import CaptureQueriesContext

from crowd.models import ConsentText
from crowd.tasks import sweep
from testkit.full_project import fill_project
from testkit.routes import address_of, all_routes
from tests.support.console import signed_in

MOST = 30
PROJECT = "/console/projects/{project_id}/"
PINNED = {
    "/api/v1/answers/": 7,
    "/api/v1/batches/{pk}/dashboard/": 17,
    "/api/v1/projects/{pk}/balances/": 8,
    "/api/v1/projects/{pk}/ledger/": 6,
    "/api/v1/projects/{pk}/ranking/": 5,
    "/api/v1/workers/": 7,
    PROJECT: 16,
    f"{PROJECT}answers/": 13,
    f"{PROJECT}batches/{{batch_id}}/": 30,
    f"{PROJECT}pay/": 16,
    f"{PROJECT}review/": 9,
    f"{PROJECT}review/workers/": 15,
}


def test_the_queries_of_every_page_and_list_are_few_and_do_not_grow(lab):
    ids, client = fill_project(lab, "Text"), signed_in()
    batch = lab.batch("response", answers_per_item=20, rate=5)
    ConsentText.objects.all().delete()
    templates = [route.template for route in all_routes() if route.method == "GET"]
    templates = [one for one in templates if re.match("/api/v1/(?!schema)|/console/(?!enter|account/tok)", one)]

    def after_more_work():
        for worker in lab.workers(3):
            for verdict in ("accept", "reject", None):
                answer = worker.answer(batch)
                if verdict:
                    lab.api.post(f"answers/{answer}/decision/", {"verdict": verdict})
        sweep()
        counts = {}
        for template in templates:
            with CaptureQueriesContext(connection) as queries:
                client.get(address_of(template, ids | {"batches": batch}), {"project": lab.project, "count": 2})
            counts[template] = len(queries)
        return counts

    before, after = after_more_work(), after_more_work()
    assert {one: (before[one], count) for one, count in after.items() if count > min(before[one], MOST)} == {}
    assert {template: after[template] for template in PINNED} == PINNED
