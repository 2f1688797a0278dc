"""The REST API as admins and workers use it, whether in this process or on a real server."""

import itertools
import json

import requests

from testkit import files
from testkit.polling import eventually

_serial = itertools.count(1)


class ApiClient:
    """Sends requests with one token. `call`, `get` and `post` check the status and return the JSON."""

    def __init__(self, url, token, session_class=requests.Session):
        self.url, self.token, self.session_class = url, token, session_class
        self.session = session_class()
        self.session.trust_env = False
        if token:
            self.session.headers["Authorization"] = f"Token {token}"

    def as_holder_of(self, token):
        return ApiClient(self.url, token, self.session_class)

    def request(self, method, path, **options):
        return self.session.request(method, f"{self.url}/api/v1/{path}", timeout=120, **options)

    def call(self, method, path, body=None, expect=None):
        response = self.request(method, path, json=body)
        is_expected = response.status_code == expect if expect else response.ok
        assert is_expected, f"{response.status_code} {response.text}"
        return response.json() if response.content else None

    def get(self, path, expect=200):
        return self.call("GET", path, expect=expect)

    def post(self, path, body=None, expect=None):
        return self.call("POST", path, body, expect)


class WorkerClient:
    """The API as one worker uses it."""

    def __init__(self, api, invitation):
        self.api = api.as_holder_of(invitation["token"])
        self.id, self.link, self.name = invitation["id"], invitation["link"], invitation["name"]

    def claim(self, batch, expect=200):
        return self.api.post(f"batches/{batch}/claim/", expect=expect)

    def submit(self, lease, answer, expect=200, **more):
        return self.api.post(f"leases/{lease}/submit/", {"answer": answer, **more}, expect)

    def skip(self, lease):
        return self.api.post(f"leases/{lease}/skip/")

    def answer(self, batch, answer=None):
        """Claim and submit one item, and return the answer's id."""
        claimed = self.claim(batch)
        return self.submit(claimed["lease"], answer or fresh_answer(claimed["item"]))["id"]

    def work_through(self, batch):
        """Answer until nothing is offered, and return the ids of the items."""
        done, claimed = [], self.claim(batch)
        while claimed["lease"]:
            done.append(claimed["item"]["id"])
            claimed = self.submit(claimed["lease"], fresh_answer(claimed["item"]), next=True)["next"]
        return done


def fresh_answer(item):
    """Return a valid answer to a gaze, utterance or response item. No two texts are alike."""
    number = next(_serial)
    if "utterance" in item:
        return {"verbal": f"I would say line {number}.", "non_verbal": f"Wave for {number} seconds"}
    if "eye" not in item:
        return {"eye": [0.25, 0.5], "gaze": [0.75, 0.2]}
    return {"text": f"Look at thing number {number}."}


class Lab:
    """An admin with a project of their own, and the steps that tests and benchmarks take in it.

    With `run_job`, a job runs in this process when it is waited for.
    """

    def __init__(self, api, run_job=None, language="en"):
        self.api, self._run_job = api, run_job
        self.project = self._add_project(language)

    def another_project(self, language="en"):
        return Lab(self.api, self._run_job, language)

    def wait(self, started, state="done", seconds=240):
        """Return the job that a request started, once it has ended in this state."""
        if self._run_job:
            self._run_job(started["job"])

        def finished_job():
            job = self.api.get(f"jobs/{started['job']}/")
            return job if job["finished_at"] else None

        job = eventually(finished_job, seconds)
        assert job["state"] == state, job
        return job

    def upload(self, format, table, media=None, **fields):
        parts = {"file": ("table.txt", table), **({"media": ("media.zip", media)} if media else {})}
        return self.api.request(
            "POST", f"projects/{self.project}/imports/", data={"format": format, **fields}, files=parts
        )

    def import_file(self, format, table, media=None, state="done", **fields):
        """Upload a file and wait for its import. Return the job's result, or its error."""
        response = self.upload(format, table, media, **fields)
        assert response.status_code == 202, response.text
        job = self.wait(response.json(), state)
        return job["result"] or job["error"]

    def import_pictures(self, count, first=0):
        pictures = {f"p/{number}.png": files.picture(number) for number in range(first, first + count)}
        return self._add_items("gazefollow", files.gaze_table(pictures), files.zipped(pictures))

    def import_photos(self, count, first=0):
        photos = {f"own/{number}.png": files.picture(number) for number in range(first, first + count)}
        return self._add_items("photos", files.zipped(photos))

    def items(self, kind):
        return self.api.get(f"projects/{self.project}/items/?kind={kind}&page_size=1000")["results"]

    def import_dialogue(self, rows):
        return self._add_items("vfd", files.vfd_table(rows))

    def worker(self, name=None):
        return WorkerClient(self.api, self.api.post("workers/", {"name": name or f"Worker {next(_serial)}"}, 201))

    def workers(self, count):
        return [self.worker() for _ in range(count)]

    def whitelist(self, *workers):
        whitelist = self.api.post("whitelists/", {"name": f"List {next(_serial)}"}, 201)["id"]
        self.api.post(f"whitelists/{whitelist}/members/", {"workers": [worker.id for worker in workers]}, 200)
        return whitelist

    def draft_batch(self, kind="utterance", expect=201, **settings):
        return self.api.post("batches/", {"project": self.project, "kind": kind, "name": kind, **settings}, expect)

    def open(self, batch):
        return self.wait(self.api.post(f"batches/{batch}/open/", expect=202))["result"]

    def batch(self, kind="utterance", pictures=0, **settings):
        """Return the id of a new open batch, having first imported this many pictures."""
        if pictures:
            self.import_pictures(pictures)
        return self._add_open_batch(kind, **settings)

    def slots(self, batch):
        return self.api.get(f"batches/{batch}/")["slots"]

    def answers(self, query=""):
        return self.api.get(f"answers/?project={self.project}&page_size=1000&{query}")["results"][::-1]

    def rules(self, path="", body=None, method="POST"):
        """Change the project's filter rules, and return the result of the job that applies them."""
        return self.wait(self.api.call(method, f"projects/{self.project}/rules/{path}", body, 202))["result"]

    def release(self, **settings):
        """Freeze a release, and return its id."""
        started = self.api.post("releases/", {"project": self.project, "name": "v1", **settings}, 202)
        self.wait(started)
        return started["id"]

    def rows(self, release, task="verbal", splits=("train", "validation", "test")):
        replies = [self.api.request("GET", f"releases/{release}/splits/{task}/{split}.jsonl") for split in splits]
        assert all(reply.status_code == 200 for reply in replies)
        return [json.loads(line) for reply in replies for line in reply.content.decode().splitlines()]

    # The tests' LocalLab replaces these set-up steps with factories.

    def _add_project(self, language):
        return self.api.post("projects/", {"name": f"Project {next(_serial)}", "language": language}, 201)["id"]

    def _add_items(self, format, table, media=None):
        return self.import_file(format, table, media)

    def _add_open_batch(self, kind, **settings):
        batch = self.draft_batch(kind, **settings)["id"]
        self.open(batch)
        return batch
