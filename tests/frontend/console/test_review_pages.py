from datetime import UTC, datetime

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from crowd.models import Batch
from projects.models import Staff
from tests.support.console import Tab


@pytest.fixture
def base(lab, client):
    client.force_login(Staff.objects.get())
    return f"/console/projects/{lab.project}/"


def test_pages_take_as_many_queries_for_many_answers_as_for_few(lab, reviewer, client, base):
    batch, first = lab.batch(pictures=16), lab.worker()

    def work(workers):
        for worker in workers:
            reviewer.decide("exclude", [worker.answer(batch)], feedback="Look again")
            worker.answer(batch)

    def count_queries():
        counts = []
        for path in ("answers/", "review/", f"review/cards/?of={first.id}", "review/workers/", "decisions/"):
            client.get(base + path)
            with CaptureQueriesContext(connection) as queries:
                assert client.get(base + path).status_code == 200
            counts.append(len(queries))
        return counts

    work([first])
    few = count_queries()
    work([first, first, *lab.workers(4)])
    assert count_queries() == few


def test_all_found_spares_answers_that_came_after_the_page_and_a_faulty_search_decides_nothing(
    lab, reviewer, client, base
):
    batch, worker = lab.batch(pictures=2), lab.worker()
    form = {"everything": "on", "up_to": worker.answer(batch), "verdict": "reject", "feedback": "Keep this text"}
    grid = Tab(client, f"{base}answers/?batch={batch}")
    worker.answer(batch)
    for query in ("worker=abc", "batch=999999", "status=nonsense"):
        page = client.post(f"{base}answers/?{query}", form).text
        assert "is not valid" in page and reviewer.verdicts() == [None, None]
    assert "Keep this text" in client.post(f"{base}answers/", {**form, "everything": ""}).text
    grid.press("Reject", everything="on").confirm()
    assert reviewer.verdicts() == ["reject", None]


def test_the_batch_form_takes_major_units_and_local_time_and_leaves_the_schedule_alone(lab, client, base):
    lab.api.call("PATCH", f"projects/{lab.project}/", {"time_zone": "Asia/Tokyo"})
    form = {
        "name": "Rounds",
        "answers_per_item": 1,
        "lease_seconds": 60,
        "instructions": "Write.",
        "instalment_items": 5,
    }
    year = datetime.now().year + 1
    assert (
        "five years"
        in client.post(f"{base}batches/new/utterance/", {**form, "next_instalment_at": "0001-01-01T00:00"}).text
    )
    assert "0.125" in client.post(f"{base}batches/new/utterance/", {**form, "rate": "0.125"}).text
    page = client.post(
        f"{base}batches/new/utterance/", {**form, "rate": "0.25", "next_instalment_at": f"{year}-04-01T09:00"}
    ).url
    assert 'value="0.25"' in client.get(page).text
    Tab(client, page).press("Save settings", rate="0.30")
    assert Batch.objects.values_list("rate", "next_instalment_at").get() == (30, datetime(year, 4, 1, tzinfo=UTC))
