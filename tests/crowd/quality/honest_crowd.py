"""A response batch with a few honest workers in it."""

import itertools
import random

from crowd.models import Answer, Worker
from crowd.tasks import sweep
from crowd.work.claim import claim
from crowd.work.submit import TypingCounts, submit
from testkit import files

JUNK = {"verbal": "asdfghjkl", "non_verbal": None}
_serial = itertools.count()


def fresh_line():
    return " ".join(random.Random(next(_serial)).sample([*files.THINGS, "red", "old", "big", "wet", "new"], 7))


class HonestCrowd:
    def __init__(self, lab, honest=3):
        self.lab, self.api, self.base = lab, lab.api, f"projects/{lab.project}/"
        lab.import_dialogue(files.dialogue(40, responses=1))
        self.batch = lab.batch("response", answers_per_item=8, rate=25)
        self.honest = [self.worker() for _ in range(honest)]

    def worker(self, answer=None, count=10, **how):
        worker = self.lab.worker()
        self.work(worker, answer, count, **how)
        return worker

    def work(self, worker, answer=None, count=10, seconds=20, pasted=False):
        """`answer` is an answer, or makes one from the item."""
        row = Worker.objects.get(pk=worker.id)
        for _ in range(count):
            grant = claim(row, self.batch)
            given = answer(grant.item) if callable(answer) else answer or {"verbal": fresh_line(), "non_verbal": None}
            receipt = submit(row, grant.lease_id, given, TypingCounts(0, 99) if pasted else TypingCounts(99, 0))
            Answer.objects.filter(pk=receipt.answer_id).update(seconds=seconds)

    def ranking(self, query=""):
        sweep()
        return self.api.get(f"{self.base}ranking/?{query}")["results"]

    def standing(self, worker):
        sweep()
        return self.api.get(f"{self.base}ranking/{worker.id}/")

    def set_rule(self, expect=200, **rule):
        return self.api.call("PATCH", f"{self.base}pause-rule/", rule, expect)
