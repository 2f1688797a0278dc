"""Entrances as admins set them up, and as workers meet them."""

import re
from urllib.parse import urlsplit

from django.test import Client

from crowd.workers.invitations import worker_with_token
from testkit.lab import WorkerClient


def new_browser():
    """Return a Django test client that checks CSRF tokens and has no cookies yet."""
    return Client(enforce_csrf_checks=True)


def offer_on(page):
    return re.search(r'name="offer" value="([^"]+)"', page.text)[1]


def code_on(page):
    found = re.search(r'id="code"[^>]*>([^<]+)<', page.text)
    return found and found[1]


class Visitor(WorkerClient):
    """A worker who came through an entrance, made from the redirect that sent their browser to work."""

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


class EntranceClient:
    """An entrance made through the API, with the steps of its admin and of its visitors."""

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
        client = client or new_browser()
        return Visitor(self.lab, client, self.press_start(path or self.path, client, **typed))


class LinkEntrance(EntranceClient):
    """An entrance with five one-time links, which a marketplace would hand out."""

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
