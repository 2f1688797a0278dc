"""Workers and a reviewer at work on a real server, while its parts are killed in turn and its disk is filled."""

import errno
import hashlib
import os
import random
import subprocess
import tempfile
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import requests

from testkit import files, services
from testkit.lab import Lab, fresh_answer
from testkit.polling import eventually
from testkit.server import Server

RATE, WORKERS, PER_ITEM = 7, 8, 3


@contextmanager
def small_disk(megabytes):
    """Yield a folder, and whether it is a file system of its own. Mounting one needs root."""
    with tempfile.TemporaryDirectory(prefix="deixis-disk-") as folder:
        mount = ["mount", "-t", "tmpfs", "-o", f"size={megabytes}m,mode=755", "tmpfs", folder]
        is_own = os.geteuid() == 0 and subprocess.run(mount, capture_output=True).returncode == 0
        try:
            yield Path(folder), is_own
        finally:
            if is_own:
                subprocess.run(["umount", "--lazy", folder], check=True)


class FaultDrill:
    """Causes each fault in each round, and then checks that no acknowledged answer or earning was lost."""

    def __init__(self, folder, on_postgresql, seed, items=3000, pause=0.15):
        self.folder, self.on_postgresql, self.items, self.pause = folder, on_postgresql, items, pause
        self.random, self.stopping = random.Random(seed), threading.Event()
        self.acknowledged, self.jobs, self.statuses, self.faults_caused = {}, [], Counter(), []

    def run(self, rounds=1):
        with ExitStack() as stack:
            self._set_up(stack)
            faults = [self.kill_web, self.kill_worker]
            if self.on_postgresql:
                faults += [self.kill_redis, self.kill_postgresql]
            if self.can_fill:
                faults.append(self.fill_disk)
            with ThreadPoolExecutor(WORKERS + 1) as pool:
                reviewing = pool.submit(self._review, random.Random(self.random.random()))
                busy = [reviewing, *(pool.submit(self._work, worker) for worker in self.workers)]
                try:
                    for fault in (fault for _ in range(rounds) for fault in self.random.sample(faults, len(faults))):
                        self._await_answers(self.random.randint(10, 30))
                        fault()
                        self._await_answers(20)
                        eventually(self._jobs_have_ended, 240)
                        self.faults_caused.append(fault.__name__)
                finally:
                    self.stopping.set()
                    for future in busy:
                        future.result()
            self._verify()
        return self

    def _set_up(self, stack):
        self.disk, self.can_fill = stack.enter_context(small_disk(700))
        self.server = Server(self.folder)
        self.server.environment |= {"DEIXIS_DATA_DIR": str(self.disk / "data"), "DEIXIS_JOB_TIMEOUT": "5"}
        self.server.environment |= {"DATABASE_URL": "", "REDIS_URL": ""}
        if self.on_postgresql:
            (self.disk / "postgres").mkdir()
            self.postgres = stack.enter_context(services.Postgres(self.disk / "postgres", durable=True))
            self.redis = stack.enter_context(services.Redis())
            self.server.environment |= {"DATABASE_URL": self.postgres.url, "REDIS_URL": self.redis.url}
        self.lab = Lab(stack.enter_context(self.server).start().admin)
        self.lab.import_dialogue(files.dialogue(self.items, responses=1))
        self.workers = self.lab.workers(WORKERS)
        whitelist = self.lab.whitelist(*self.workers)
        self.batch = self.lab.batch("response", rate=RATE, answers_per_item=PER_ITEM, whitelist=whitelist)
        # The faults must meet stored totals and their triggers, and not only rows that are counted one by one.
        eventually(self._counters_have_caught_up, 120)

    def _counters_have_caught_up(self):
        return "the sweep has yet to add: 0." in self.server.output_of("doctor")

    def _send(self, api, method, path, body=None):
        """Return the reply's JSON, or None if the server was away."""
        try:
            reply = api.request(method, path, json=body)
        except requests.RequestException:
            self.statuses["no reply"] += 1
            return None
        self.statuses[reply.status_code] += 1
        assert reply.ok or reply.status_code >= 500, reply.text
        return reply.json() if reply.ok else None

    def _send_until_answered(self, *request):
        return eventually(lambda: self._send(*request), 180)

    def _work(self, worker):
        claimed = self._send_until_answered(worker.api, "POST", f"batches/{self.batch}/claim/")
        while not self.stopping.wait(self.pause):
            body = {"answer": fresh_answer(claimed["item"]), "next": True}
            reply = self._send_until_answered(worker.api, "POST", f"leases/{claimed['lease']}/submit/", body)
            self.acknowledged[reply["id"]] = (worker.id, claimed["item"]["id"], body["answer"])
            claimed = reply["next"]

    def _review(self, choices):
        api = self.lab.api.as_holder_of(self.lab.api.token)
        while not self.stopping.wait(4 * self.pause):
            if answers := list(self.acknowledged):
                verdict = choices.choice(["accept", "exclude", "reject"])
                self._send(api, "POST", f"answers/{choices.choice(answers)}/decision/", {"verdict": verdict})

    def _await_answers(self, count):
        wanted = len(self.acknowledged) + count
        eventually(lambda: len(self.acknowledged) >= wanted, 120)

    def _start_release(self):
        body = {"project": self.lab.project, "name": f"v{len(self.jobs)}"}
        self.jobs.append(job := self._send_until_answered(self.lab.api, "POST", "releases/", body)["job"])
        return job

    def _job(self, job):
        return self._send_until_answered(self.lab.api, "GET", f"jobs/{job}/")

    def _job_in_mid_run(self):
        job = self._start_release()
        while (state := self._job(job)["state"]) == "queued":
            time.sleep(0.01)
        return job if state == "running" else self._job_in_mid_run()

    def _jobs_have_ended(self):
        return all(self._job(job)["finished_at"] for job in self.jobs[-2:])

    def kill_web(self):
        services.kill_all(self.server.children("granian"))

    def kill_worker(self):
        victims = self.server.children("short,bulk")
        self._job_in_mid_run()
        services.kill_all(victims)

    def kill_redis(self):
        self.redis.kill()
        self._start_release()
        self._await_answers(40)
        self.redis.start()

    def kill_postgresql(self):
        self._job_in_mid_run()
        self.postgres.kill()
        time.sleep(1)
        self.postgres.start()

    def fill_disk(self):
        self._job_in_mid_run()
        with (self.disk / "ballast").open("wb", buffering=0) as ballast:
            # Again and again, since a job that fails gives its space back.
            for _ in range(15):
                try:
                    while ballast.write(bytes(1 << 20)):
                        pass
                except OSError as error:
                    assert error.errno == errno.ENOSPC
                time.sleep(0.2)
            with suppress(requests.RequestException):
                self.lab.api.session.post(
                    f"{self.server.url}/api/v1/projects/{self.lab.project}/imports/",
                    data={"format": "photos"},
                    files={"file": files.picture(1)},
                    timeout=5,
                )
        (self.disk / "ballast").unlink()
        # It stops if it cannot write its log.
        if self.on_postgresql and self.postgres.process.poll() is not None:
            self.postgres.start()

    def _everything(self, path):
        page = {"next": f"{self.server.url}/api/v1/{path}&page_size=1000"}
        while page["next"]:
            page = self.lab.api.session.get(page["next"]).json()
            yield from page["results"]

    def _verify(self):
        api, project = self.lab.api, f"project={self.lab.project}"
        answers = list(self._everything(f"answers/?{project}&batch={self.batch}"))
        assert {one["id"]: (one["worker"], one["item"], one["answer"]) for one in answers} == self.acknowledged
        assert len({(one["worker"], one["item"]) for one in answers}) == len(answers)
        assert max(Counter(one["item"] for one in answers).values()) == PER_ITEM
        paid = RATE * sum(one["verdict"] != "reject" for one in answers)
        eventually(self._counters_have_caught_up, 120)
        shown = api.get(f"batches/{self.batch}/dashboard/")
        assert (shown["cost"]["so_far"], self.lab.slots(self.batch)["answered"]) == (paid, len(answers))
        assert shown["acceptance"]["rejected"] == sum(one["verdict"] == "reject" for one in answers)
        assert sum(one["answers"] for one in shown["answers_over_time"]["periods"]) == len(answers)
        assert api.post("payouts/", {"project": self.lab.project})["total"] == paid

        eventually(lambda: all(job["finished_at"] for job in self._everything(f"jobs/?{project}")), 240)
        jobs = list(self._everything(f"jobs/?{project}"))
        self.endings = Counter(job["error"] or job["state"] for job in jobs)
        assert all(ending == "done" or "disk is full" in ending for ending in self.endings), self.endings
        for release in self._everything(f"releases/?{project}"):
            reply = api.request("GET", f"releases/{release['id']}/splits/verbal/train.jsonl")
            if manifest := api.get(f"releases/{release['id']}/")["manifest"]:
                assert hashlib.sha256(reply.content).hexdigest() == manifest["files"]["verbal/train.jsonl"]["sha256"]
            else:
                assert reply.status_code in (404, 409)
        assert "the ledger balances" in self.server.output_of("doctor", "--deep")
