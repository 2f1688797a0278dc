"""Paid work, with its times chosen by the test."""

import csv
import io
import itertools
from datetime import timedelta

from django.utils import timezone

from crowd.models import Answer, Lease, Worker, WorkerState
from crowd.review.decisions import decide_many
from crowd.work.claim import claim
from crowd.work.submit import submit
from projects.models import Project, Staff
from testkit.lab import fresh_answer

_keys = itertools.count(1)


def owner():
    return Staff.objects.get(name="owner")


def project_of(lab):
    return Project.objects.get(pk=lab.project)


def work(worker, batch, *seconds):
    """Claim and submit an answer for each of these durations, and return their ids."""
    person, ids = Worker.objects.get(pk=worker.id), []
    for spent in seconds:
        grant = claim(person, batch)
        # A submit counts from the lease's start to its end, if that has passed. Stopping the clock would not do, as
        # races call this in threads.
        ended = timezone.now() - timedelta(milliseconds=1)
        Lease.objects.filter(pk=grant.lease_id).update(started_at=ended - timedelta(seconds=spent), expires_at=ended)
        ids.append(submit(person, grant.lease_id, fresh_answer(grant.item)).answer_id)
    return ids


def backdate(answer_ids, **ago):
    Answer.objects.filter(pk__in=answer_ids).update(created_at=timezone.now() - timedelta(**ago))


def decide(lab, answer_ids, verdict):
    return decide_many(owner(), project_of(lab), answer_ids, verdict)


def erase(worker):
    erased = {"state": WorkerState.WITHDRAWN, "erased_at": timezone.now(), "name": f"Withdrawn worker {worker.id}"}
    Worker.objects.filter(pk=worker.id).update(**erased)


def adjust(lab, route, workers, amount, expect=201, **more):
    """Post a bonus or a correction, as `route` says, with a new idempotency key."""
    body = {"workers": [one.id for one in workers], "amount": amount, "key": str(next(_keys)), **more}
    return lab.api.post(f"projects/{lab.project}/{route}/", body, expect)


def change(lab, expect=200, **settings):
    """Change the project's settings."""
    return lab.api.call("PATCH", f"projects/{lab.project}/", settings, expect)


def balance(lab, worker):
    """Return the amounts of the worker's balance that are not zero."""
    found = lab.api.get(f"projects/{lab.project}/workers/{worker.id}/dashboard/")["balance"]
    return {
        name: amount for name, amount in found.items() if amount and name not in ("worker", "name", "carried_forward")
    }


def ledger(lab, query=""):
    return lab.api.get(f"projects/{lab.project}/ledger/?{query}")["results"][::-1]


def pay_out(lab, expect=201, **selection):
    return lab.api.post("payouts/", {"project": lab.project, **selection}, expect)


def preview(lab, **selection):
    return lab.api.post("payouts/preview/", {"project": lab.project, **selection}, 200)


def amounts(payout):
    return {payment["worker"]: payment["amount"] for payment in payout["payments"]}


def csv_rows(content):
    assert content.startswith(b"\xef\xbb\xbf")
    return list(csv.DictReader(io.StringIO(content.decode("utf-8-sig"), newline="")))
