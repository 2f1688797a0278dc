"""Steps for the tests of who sees which workers, whitelists and accounts."""

import io

from django.core.management import call_command

from crowd.access import batches_admitting
from crowd.work.eligibility import access_refusal
from crowd.work.worker_status import read_worker_status
from projects.models import Staff
from testkit.lab import WorkerClient


def invited_by(api, name="Invited"):
    return WorkerClient(api, api.post("workers/", {"name": name}))


def is_admitted(worker, batch):
    """Return whether the worker may claim in the batch, and check that their list of tasks agrees."""
    may_claim = access_refusal(read_worker_status(worker.id, batch)) is None
    assert batches_admitting(worker.id).filter(pk=batch).exists() == may_claim
    return may_claim


def listed(api, path):
    """Return the ids on the first page of a list route."""
    return [one["id"] for one in api.get(path)["results"]]


def staff_id(name):
    return Staff.objects.get(name=name).pk


def add_member(lab, name, role="admin"):
    return lab.api.post(f"projects/{lab.project}/members/", {"name": name, "role": role})


def remove_member(lab, name):
    lab.api.call("DELETE", f"projects/{lab.project}/members/{staff_id(name)}/", expect=204)


def import_list(api, whitelist, text):
    return api.request("POST", f"whitelists/{whitelist}/import/", files={"file": ("list.csv", text)})


def operator(*arguments):
    """Run a management command, as the server's operator would, and return what it printed."""
    call_command(*map(str, arguments), stdout=(printed := io.StringIO()))
    return printed.getvalue().strip()
