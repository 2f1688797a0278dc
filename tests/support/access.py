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
    """By the claim's rule, with which the worker's list of tasks must agree."""
    may_claim = access_refusal(read_worker_status(worker.id, batch)) is None
    assert batches_admitting(worker.id).filter(pk=batch).exists() == may_claim
    return may_claim


def listed(api, path):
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
    call_command(*map(str, arguments), stdout=(printed := io.StringIO()))
    return printed.getvalue().strip()
