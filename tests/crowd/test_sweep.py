import re

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from crowd.models import Answer, Batch, Lease
from crowd.tasks import sweep
from crowd.work.screening import screen_new_answers


def test_a_fault_in_one_project_stops_neither_the_others_nor_later_steps(lab):
    lab.worker().answer(lab.batch(pictures=1))
    Answer.objects.update(data=["not what its kind stores"])
    sound = lab.another_project()
    batch = sound.batch(pictures=2, instalment_items=1)
    answer = sound.worker().answer(batch)
    Batch.objects.update(next_instalment_at=None)
    with pytest.raises(ExceptionGroup):
        sweep()
    assert (Answer.objects.get(pk=answer).screened, sound.slots(batch)["open"]) == (True, 1)


def test_screening_leaves_what_arrives_meanwhile_to_the_next_sweep(lab):
    batch, worker = lab.batch(pictures=3), lab.worker()
    worker.answer(batch)
    assert screen_new_answers(lab.project, progress=lambda *shown: worker.answer(batch)) == 1
    assert screen_new_answers(lab.project) == 1
    assert not Answer.objects.filter(screened=False).exists()


@pytest.mark.any_deployment
@pytest.mark.skipif(connection.vendor != "sqlite", reason="reads SQLite's plans")
def test_no_step_reads_through_a_table_that_grows_with_the_answers(lab):
    """SQLite has no statistics, so it plans for a small project as for a large one."""
    utterances = lab.batch(pictures=1)
    responses = lab.batch("response", follows=utterances)
    statements = []
    for batch in (utterances, responses):
        lab.worker().answer(batch)
        with CaptureQueriesContext(connection) as queries:
            sweep()
        statements += [one["sql"] for one in queries if one["sql"].lstrip().startswith("SELECT")]
    with connection.cursor() as cursor:
        steps = {row[3] for one in statements for row in cursor.execute(f"EXPLAIN QUERY PLAN {one}").fetchall()}
    growing = re.compile(r"SCAN crowd_(answer|decision|filterhit|item|lease|ledgerentry|reading|slot)\b")
    indexes = [*Answer._meta.indexes, *Lease._meta.indexes, *Lease._meta.constraints]
    partial = {index.name for index in indexes if index.condition}
    assert {step for step in steps if growing.match(step) and step.split()[-1] not in partial} == set()
