from crowd.filters.rules import Matcher
from crowd.kinds import KINDS, RuleAgainst
from crowd.models import Answer
from crowd.review.decisions import decide
from crowd.review.undo import undo_review
from crowd.work.screening import screen_new_answers
from projects.models import Project, Staff

ANN = {"eye": [0.2, 0.3], "gaze": [0.6, 0.6]}
ANN_NEARBY = {"eye": [0.22, 0.32], "gaze": [0.64, 0.62]}
ANN_BETWEEN = {"eye": [0.21, 0.31], "gaze": [0.62, 0.61]}
ANN_ELSEWHERE = {"eye": [0.2, 0.3], "gaze": [0.1, 0.9]}
BOB = {"eye": [0.8, 0.3], "gaze": [0.6, 0.6]}


class Marking:
    """One photograph, with a gaze, an utterance and a response batch that each follow the one before."""

    def __init__(self, lab, *looks, **settings):
        self.lab, self.project = lab, Project.objects.get(pk=lab.project)
        lab.import_photos(1)
        self.gaze = lab.batch("gaze", **{"answers_per_item": len(looks), **settings})
        self.utterances = lab.batch("utterance", follows=self.gaze)
        self.responses = lab.batch("response", follows=self.utterances, answers_per_item=1)
        self.marks = [self.mark(look) for look in looks]

    def mark(self, look):
        return Answer.objects.get(pk=self.lab.worker().answer(self.gaze, look))

    def speakers(self):
        screen_new_answers(self.project.pk)
        return [{name: one["item"][name] for name in ("eye", "gaze")} for one in self.lab.items("utterance")]

    def held(self):
        screen_new_answers(self.project.pk)
        return [one["answer"] for one in self.lab.answers("status=held")]

    def decide(self, number, verdict, **options):
        return decide(Staff.objects.get(), self.marks[number], verdict, **options)

    def undo(self, review):
        undo_review(review.reviewer, review)

    def converse(self):
        self.lab.worker().answer(self.utterances)
        self.lab.worker().answer(self.responses)

    def rows(self):
        """What a release would hold, and why it would leave a row out."""
        rows = KINDS["response"].release_rows(self.project, RuleAgainst(Matcher([])))
        kept = (row for row in rows if row.task == "verbal")
        return [row.left_out or {name: row.context.values[name] for name in ("eye", "gaze")} for row in kept]
