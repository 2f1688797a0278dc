"""Entrances as admins set them up, and as workers meet them."""

import json
import re
from urllib.parse import urlsplit

from django.db.models import Sum
from django.test import Client

from crowd.models import LedgerEntry, Payout
from crowd.pay.payouts import amounts_by_worker, payable_entries
from crowd.reservations import unreserved
from crowd.workers import worker_with_token
from projects.models import Project
from tests.marketplaces.prolific_server import API_TOKEN, new_id
from tests.support.lab import Worker

CODES = {"completed_code": "DONE1", "no_consent_code": "NOCONSENT", "failed_check_code": "FAILED"}


def browser():
    return Client(enforce_csrf_checks=True)


def offer_on(page):
    return re.search(r'name="offer" value="([^"]+)"', page.text)[1]


def code_on(page):
    found = re.search(r'id="code"[^>]*>([^<]+)<', page.text)
    return found and found[1]


def config_on(page):
    return json.loads(re.search(r'<script id="config"[^>]*>(.*?)</script>', page.text)[1])


def payable(lab):
    project = Project.objects.get(pk=lab.project)
    entries = payable_entries(project).filter(unreserved(project))
    return {worker: total for worker, total in entries.values_list("worker").annotate(Sum("amount")) if total}


def paid(channel):
    return [amounts_by_worker(one) for one in Payout.objects.filter(channel=channel, state="paid").order_by("id")]


def earned(visitor):
    return LedgerEntry.objects.filter(worker=visitor.id).aggregate(total=Sum("amount"))["total"]


class Visitor(Worker):
    """Made from the reply that sent a browser to work."""

    def __init__(self, lab, client, reply):
        assert reply.status_code == 302, reply.text
        self.token, batch = re.fullmatch(r"/w/(\w+)/batches/(\d+)/", reply["Location"]).groups()
        self.browser, self.batch, worker = client, int(batch), worker_with_token(self.token)
        super().__init__(lab.api, {"token": self.token, "id": worker.pk, "link": f"/w/{self.token}/", "name": ""})

    def work(self, count=2):
        self.answers = [self.answer(self.batch) for _ in range(count)]
        return self

    def finish(self, query="", **headers):
        return self.browser.get(f"/m/finish/{self.token}/{self.batch}/{query}", headers=headers)


class Entrance:
    def __init__(self, lab, batch, kind, **settings):
        made = lab.api.post("entrances/", {"batch": batch, "kind": kind, **settings}, 201)
        self.lab, self.batch, self.id, self.url = lab, batch, made["id"], made["url"]
        self.path = made["url"] and urlsplit(made["url"]).path

    def change(self, expect=200, **settings):
        return self.lab.api.call("PATCH", f"entrances/{self.id}/", settings, expect)

    def visits(self, *fields):
        visits = self.lab.api.get(f"entrances/{self.id}/visits/")["results"]
        return [tuple(visit[field] for field in fields) for visit in visits]

    def settle(self, paid, visits=None):
        visits = visits or [visit for (visit,) in self.visits("id")]
        return self.lab.api.post(f"entrances/{self.id}/rewards/", {"visits": visits, "paid": paid})["changed"]

    def press_start(self, path, client, **typed):
        return client.post(path, {"offer": offer_on(client.get(path)), **typed})

    def enter(self, path=None, client=None, **typed):
        client = client or browser()
        return Visitor(self.lab, client, self.press_start(path or self.path, client, **typed))


class LinkTask(Entrance):
    def __init__(self, lab, batch, **settings):
        super().__init__(lab, batch, "links", **{"answers_per_visit": 2, **settings})
        rows = [line.split("\t") for line in self.download(self.make_links(5)).text.splitlines()[1:]]
        self.questions, self.links = [row[0] for row in rows], [urlsplit(row[1]).path for row in rows]

    def make_links(self, count, template=None, expect=201, **options):
        files = {"template": ("template.tsv", template)} if template else None
        data = {"entrance": self.id, "count": count, **options}
        reply = self.lab.api.request("POST", "link-files/", data=data, files=files)
        assert reply.status_code == expect, reply.text
        return reply.json()

    def download(self, made):
        return self.lab.api.request("GET", f"link-files/{made['id']}/download/")

    def complete(self, number, client=None):
        visitor = self.enter(self.links[number], client).work()
        visitor.code = code_on(visitor.finish())
        return visitor

    def reconcile(self, text, encoding="utf-8", expect=201):
        files = {"file": ("results.csv", text.encode(encoding))}
        reply = self.lab.api.request("POST", "reconciliations/", data={"entrance": self.id}, files=files)
        assert reply.status_code == expect, reply.text
        return reply.json()

    def record(self, reconciliation):
        return self.lab.wait(self.lab.api.post(f"reconciliations/{reconciliation['id']}/record/", expect=202))["result"]


class Study(Entrance):
    def __init__(self, lab, prolific, batch, **settings):
        self.prolific, self.study_id = prolific, new_id()
        save_token(lab)
        settings = {"study_id": self.study_id, "answers_per_visit": 2, "reward": 100, **CODES, **settings}
        prolific.rewards[self.study_id] = settings["reward"]
        super().__init__(lab, batch, "prolific", **settings)

    def submission(self, participant=None):
        return self.prolific.start_submission(self.study_id, participant)

    def open(self, query, client=None):
        return (client or browser()).get(self.path, query)

    def enter(self, query=None):
        query, client = query or self.submission(), browser()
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
