from django.db import transaction
from django.db.models import Exists, OuterRef, Prefetch, QuerySet

from crowd.filters.current import current_rule_set
from crowd.models import Answer, Decision, FilterHit, Verdict
from crowd.screening import screen
from projects.actions import lock_project
from projects.audit import audit
from projects.errors import invalid
from projects.models import Project, Staff

STATUSES = {"kept": "Kept", "filtered": "Hit by a filter", "excluded": "Excluded"}


@transaction.atomic
def decide(actor: Staff, answer: Answer, verdict: str) -> None:
    """Excluding an answer also cancels the open slots of the items made from it; accepting it reopens them."""
    if verdict not in Verdict.values:
        raise invalid("verdict", f"Choose one of: {', '.join(Verdict.values)}.")
    project = lock_project(answer.project_id)
    Decision.objects.update_or_create(answer=answer, defaults={"verdict": verdict, "reviewer": actor})
    screen(current_rule_set(project), [answer])
    audit(actor, "answer.decide", project, answer=answer.pk, verdict=verdict)


def find_answers(
    project: Project, kind: str = "", batch: int | None = None, status: str = "", rule: str = ""
) -> QuerySet[Answer]:
    """The project's answers, newest first, each with its decision and its hits under the current rules."""
    hits = FilterHit.objects.filter(rule_set=current_rule_set(project))
    answers = project.answer_set.select_related("worker", "decision").prefetch_related(Prefetch("hits", hits))
    if kind:
        answers = answers.filter(kind=kind)
    if batch is not None:
        answers = answers.filter(batch=batch)
    if rule:
        answers = answers.filter(pk__in=hits.filter(rule=rule).values("answer"))
    if status == "filtered":
        answers = answers.filter(pk__in=hits.values("answer"))
    elif status == "excluded":
        answers = answers.filter(decision__verdict=Verdict.EXCLUDE)
    elif status == "kept":
        answers = answers.exclude(decision__verdict=Verdict.EXCLUDE).exclude(Exists(hits.filter(answer=OuterRef("pk"))))
    return answers.order_by("-id")


def verdict_of(answer: Answer) -> str:
    return answer.decision.verdict if hasattr(answer, "decision") else Verdict.ACCEPT
