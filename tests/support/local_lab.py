"""The Lab of the tests that call the app in their own process."""

from rest_framework.test import RequestsClient

from crowd.workers.invitations import link_path
from jobs.models import Job
from jobs.runner import run_job
from projects.credentials import issue_token, staff_with_token
from projects.models import Project
from testkit.lab import ApiClient, Lab, WorkerClient
from tests.support import factories

URL = "http://testserver"


def local_api(staff):
    """Return an API client for this staff account, whose requests go straight to Django's handler."""
    return ApiClient(URL, issue_token(None, staff), RequestsClient)


def _run_in_turn(job_id):
    """Run a job, after any erasure that it would wait for. A withdrawal starts those without anyone asking."""
    earlier = Job.objects.filter(pk__lt=job_id, erasure__isnull=False, erasure__created_by=None, state="queued")
    for pk in [*earlier.order_by("pk").values_list("pk", flat=True), job_id]:
        run_job(pk)


class LocalLab(Lab):
    """A Lab whose set-up steps are factories. Its other methods call the API, and jobs run when they are waited for."""

    def __init__(self, api, language="en"):
        self.admin = staff_with_token(api.token)
        super().__init__(api, _run_in_turn, language)

    def another_project(self, language="en"):
        return LocalLab(self.api, language)

    def worker(self, name=None):
        worker, token = factories.make_worker(self.admin, name)
        invitation = {"id": worker.pk, "name": worker.name, "token": token, "link": URL + link_path(token)}
        return WorkerClient(self.api, invitation)

    def whitelist(self, *workers):
        return factories.make_whitelist(self.admin, [worker.id for worker in workers]).pk

    def _add_project(self, language):
        return factories.make_project(self.admin, language).pk

    def _add_items(self, format, table, media=None):
        return factories.make_import(self.admin, Project.objects.get(pk=self.project), format, table, media)

    def _add_open_batch(self, kind, **settings):
        return factories.make_open_batch(self.admin, Project.objects.get(pk=self.project), kind, **settings).pk
