"""Entrances as admins set them up, and as workers meet them."""

import json
import re

from django.db.models import Sum

from crowd.marketplace import unreserved_entries
from crowd.models import LedgerEntry, Payout
from crowd.pay.payouts import amounts_by_worker, payable_entries
from projects.models import Project
from testkit.entrances import EntranceClient, Visitor, new_browser
from tests.marketplaces.prolific_server import API_TOKEN, new_id

CODES = {"completed_code": "DONE1", "no_consent_code": "NOCONSENT", "failed_check_code": "FAILED"}


def config_on(page):
    return json.loads(re.search(r'<script id="config"[^>]*>(.*?)</script>', page.text)[1])


def payable_by_worker(lab):
    project = Project.objects.get(pk=lab.project)
    entries = payable_entries(project).filter(unreserved_entries(project))
    return {worker: total for worker, total in entries.values_list("worker").annotate(Sum("amount")) if total}


def paid_payouts(channel):
    return [amounts_by_worker(one) for one in Payout.objects.filter(channel=channel, state="paid").order_by("id")]


def earned_by(visitor):
    return LedgerEntry.objects.filter(worker=visitor.id).aggregate(total=Sum("amount"))["total"]


class ProlificStudy(EntranceClient):
    def __init__(self, lab, prolific, batch, **settings):
        self.prolific, self.study_id = prolific, new_id()
        save_token(lab)
        settings = {"study_id": self.study_id, "answers_per_visit": 2, "reward": 100, **CODES, **settings}
        super().__init__(lab, batch, "prolific", **settings)
        self.on_prolific = prolific.studies[self.study_id] = {
            **{"id": self.study_id, "name": "By hand", "status": "ACTIVE", "project": "project1"},
            **{"reward": settings["reward"], "total_available_places": 3, "estimated_completion_time": 5},
            "external_study_url": self.url,
            "completion_codes": [{"code": code, "actions": [{"action": "MANUALLY_REVIEW"}]} for code in CODES.values()],
        }

    def submission(self, participant=None):
        return self.prolific.start_submission(self.study_id, participant)

    def open(self, query, client=None):
        return (client or new_browser()).get(self.path, query)

    def enter(self, query=None):
        query, client = query or self.submission(), new_browser()
        visitor = Visitor(self.lab, client, self.open(query, client))
        visitor.query, visitor.participant = query, query["PROLIFIC_PID"]
        return visitor

    def complete(self, query=None):
        visitor = self.enter(query).work()
        assert visitor.finish()["Location"].endswith("cc=DONE1")
        self.prolific.set_status(visitor.query, "AWAITING REVIEW")
        return visitor

    def start(self, action, **body):
        return self.lab.api.post(f"entrances/{self.id}/{action}/", body, 202)

    def run(self, action, state="done", **body):
        job = self.lab.wait(self.start(action, **body), state)
        return job["result"] or job["error"]

    def payments(self):
        return self.lab.api.get(f"bonus-payments/?entrance={self.id}")["results"]


def save_token(lab, token=API_TOKEN, currency="USD", expect=200):
    return lab.api.call("PUT", f"projects/{lab.project}/prolific/", {"token": token, "currency": currency}, expect)
