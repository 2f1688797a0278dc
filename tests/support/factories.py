"""Factories: each stores one thing through the product's own write functions, without a request."""

import itertools

from django.core.files.uploadedfile import SimpleUploadedFile

from crowd.batches.editing import create_batch
from crowd.batches.opening import open_batch
from crowd.imports.job import start_import
from crowd.models import Batch
from crowd.workers.invitations import invite_worker
from crowd.workers.whitelists import add_to_whitelist, create_whitelist
from jobs.runner import run_job
from projects.actions import create_project
from projects.staff_members import ensure_staff

_serial = itertools.count(1)


def make_staff(name="owner", role="admin"):
    staff, _ = ensure_staff(None, name, role)
    return staff


def make_project(admin, language="en"):
    return create_project(admin, f"Project {next(_serial)}", language)


def make_worker(admin, name=None):
    """Return an invited worker and their token."""
    return invite_worker(admin, name or f"Worker {next(_serial)}")


def make_whitelist(admin, worker_ids=()):
    whitelist = create_whitelist(admin, f"List {next(_serial)}")
    add_to_whitelist(admin, whitelist, worker_ids)
    return whitelist


def make_import(admin, project, format, table, media=None):
    """Import these bytes, and return the finished job's result."""
    media_file = SimpleUploadedFile("media.zip", media) if media else None
    return _result_of(start_import(admin, project, format, SimpleUploadedFile("table.txt", table), media_file))


def make_open_batch(admin, project, kind="utterance", name=None, **settings):
    """Return a batch that has taken the project's free items. A setting that names another row is given as its id."""
    for setting, value in settings.items():
        if value and (model := Batch._meta.get_field(setting).related_model):
            settings[setting] = model.objects.get(pk=value)
    batch = create_batch(admin, project, kind, name or kind, **settings)
    _result_of(open_batch(admin, batch))
    return batch


def _result_of(job):
    run_job(job.pk)
    job.refresh_from_db(fields=["state", "error", "result"])
    assert job.state == "done", job.error
    return job.result
