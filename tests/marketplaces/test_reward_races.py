import threading
from contextlib import suppress

import pytest
from django.db import connection

from jobs.models import Job
from jobs.runner import run_job
from marketplaces.prolific import approval
from tests.marketplaces.prolific_server import new_id
from tests.marketplaces.support import ProlificStudy
from tests.support.races import at_once


def test_two_projects_settle_the_same_people_the_other_way_round(lab, prolific, monkeypatch, transactional_db):
    if connection.vendor == "sqlite":
        pytest.skip("SQLite has one writer at a time")
    people, jobs = [new_id(), new_id()], []
    for one, statuses in ((lab, ["APPROVED", "RETURNED"]), (lab.another_project(), ["RETURNED", "APPROVED"])):
        study = ProlificStudy(one, prolific, one.batch(pictures=4, answers_per_item=5, rate=50))
        for person, status in zip(people, statuses, strict=True):
            prolific.set_status(study.complete(study.submission(person)).query, status)
        jobs.append(study.start("check")["job"])
    halfway, release_rewards = threading.Barrier(2, timeout=1), approval.release_rewards

    def release_together(*arguments):
        # Both get here at once only if each holds a worker whom the other still needs.
        with suppress(threading.BrokenBarrierError):
            halfway.wait()
        return release_rewards(*arguments)

    monkeypatch.setattr(approval, "release_rewards", release_together)
    at_once(run_job, jobs)
    assert list(Job.objects.filter(pk__in=jobs).values_list("state", "error")) == [("done", "")] * 2
