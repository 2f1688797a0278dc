"""Reviewing answers through the API."""

from django.db.models import Sum

from crowd.models import LedgerEntry


class Reviewer:
    def __init__(self, lab):
        self.lab, self.api = lab, lab.api

    def decide(self, verdict, answers=None, expect=None, **more):
        body = {"project": self.lab.project, **({"verdict": verdict} if verdict else {}), **more}
        return self.api.post("reviews/", {**body, **({"answers": answers} if answers else {})}, expect)

    def undo(self, review):
        return self.api.post(f"reviews/{review['id']}/undo/")

    def verdicts(self):
        return [answer["verdict"] if answer["review"] else None for answer in self.lab.answers()]

    def found(self, query):
        return [answer["id"] for answer in self.lab.answers(query)]

    def queue(self, query=""):
        return [answer["id"] for answer in self.api.get(f"answers/queue/?project={self.lab.project}&{query}")]


def owed_to(worker):
    return LedgerEntry.objects.filter(worker=worker.id).aggregate(total=Sum("amount"))["total"]
