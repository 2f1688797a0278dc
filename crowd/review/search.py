"""Finding a project's answers."""

from collections.abc import Collection
from typing import Any

from django.db.models import F, Prefetch, Q, QuerySet

from crowd import sql
from crowd.filters.hits import current_rule_set
from crowd.kinds import KINDS
from crowd.models import Answer, FilterHit, Item, Relevance, Review, Verdict, Worker, WorkerState
from crowd.models.answers import WITHOUT_TEXT
from crowd.pay.payouts import held_answers
from crowd.quality.signal_parameters import OFF_TOPIC
from crowd.review.usable import USABILITY_COLUMNS, why_unusable
from crowd.review.value_search import answered_with
from crowd.workers.names import name_contains
from formats.text import normalise
from projects.models import Project

ANSWER_STATUSES = {
    "unreviewed": "Not reviewed",
    "held": "Held for review",
    "accepted": "Accepted",
    "excluded": "Paid but excluded",
    "rejected": "Rejected",
    "returned": "Returned, and not revised",
    "filtered": "Hit by a filter",
    "off_topic": "Likely off topic",
    "close": "Close in the judges’ votes",
    "kept": "Kept",
}

RARE_STATUSES = ("held", "filtered", "off_topic", "close")
MAX_TEXT_LENGTH = 500
MAX_WORKER_NAME_LENGTH = 200

VERDICT_BY_STATUS = {
    "unreviewed": "",
    "accepted": Verdict.ACCEPT,
    "excluded": Verdict.EXCLUDE,
    "rejected": Verdict.REJECT,
    "returned": Verdict.RETURN,
}
KEPT_VERDICTS = ("", Verdict.ACCEPT)
OUT_VERDICTS = (Verdict.EXCLUDE, Verdict.REJECT, Verdict.RETURN)


def current_hits(project: Project) -> QuerySet[FilterHit]:
    return FilterHit.objects.filter(rule_set=current_rule_set(project))


def matching_answers(
    project: Project,
    kind: str = "",
    batch: int | None = None,
    worker: int | None = None,
    item: int | None = None,
    status: str = "",
    rule: str = "",
    text: str = "",
    worker_name: str = "",
    review: int | None = None,
    up_to: int | None = None,
    unreviewed: bool = False,
    question: str = "",
    value: str = "",
) -> QuerySet[Answer]:
    """Return the project's answers that meet every condition given.

    `up_to` is the id of the newest answer that an admin has seen, so that a bulk action takes no later one.
    """
    exact = {"kind": kind, "batch": batch, "worker": worker, "item": item, "reviews": review, "pk__lte": up_to}
    answers: QuerySet[Answer] = project.answer_set.all()
    is_narrow = bool(worker or worker_name or item or review or rule or status in RARE_STATUSES)
    if is_narrow:
        # Adding 0 suits no index. Otherwise SQLite would take the project's over those of the narrower conditions.
        answers = Answer.objects.alias(owner=F("project") + 0).filter(owner=project.pk)
    answers = answers.filter(**{name: value for name, value in exact.items() if value})
    if unreviewed:
        answers = answers.filter(_decided_as("", is_narrow))
    if worker_name:
        # The planner cannot tell how few workers a name matches, unless it is given them.
        named = Worker.objects.filter(name_contains(worker_name, [project])).values_list("pk", flat=True)
        answers = answers.filter(worker__in=sql.listed(list(named)))
    if text:
        # Invisible characters alone would otherwise be found in every answer.
        answers = answers.filter(search_text__contains=normalise(text)) if normalise(text) else answers.none()
    if question or value:
        answers = answered_with(project, answers, question, value)
    if rule:
        answers = answers.filter(pk__in=current_hits(project).filter(rule=rule).values("answer"))
    if status == "filtered":
        return answers.filter(pk__in=current_hits(project).values("answer"))
    if status == "off_topic":
        return answers.filter(pk__in=Relevance.objects.filter(project=project, score__lt=OFF_TOPIC).values("answer"))
    if status == "close":
        referred = Review.close_cases.through.objects.filter(review__project=project, review__undone_at=None)
        return answers.filter(_decided_as("", is_narrow), pk__in=referred.values("answer"))
    if status == "held":
        return answers.filter(pk__in=held_answers(project))
    if status == "kept":
        return answers.exclude(decided_as__in=OUT_VERDICTS).exclude(pk__in=ids_left_out(project))
    if status == "returned":
        answers = answers.filter(revision=None)
    return answers.filter(_decided_as(VERDICT_BY_STATUS[status], is_narrow)) if status else answers


def _decided_as(verdict: str, is_narrow: bool) -> Q:
    # The copy in the answer has an index, which SQLite could take over that of a narrower condition.
    return Q(decision__verdict=verdict or None) if is_narrow else Q(decided_as=verdict)


def ids_left_out(project: Project) -> QuerySet[Any, Any]:
    """Return the ids of the answers that are not kept for another reason than their verdict. Some come twice."""
    # What is out is rare, so lists of it cost less than joins to every answer.
    out = [
        held_answers(project),
        # "No response" in every field gives a release no row.
        project.answer_set.filter(WITHOUT_TEXT, kind__in=[name for name, kind in KINDS.items() if kind.fields]),
        # Its item is removed, or was made from an answer that is not kept, as a response's utterance may be.
        Answer.objects.filter(item__in=Item.objects.filter(project=project, withdrawn=True)),
        Answer.objects.filter(worker__in=Worker.objects.filter(state=WorkerState.WITHDRAWN)),
    ]
    # They are joined into one list, so that each answer is looked up once.
    return current_hits(project).values("answer").union(*(rows.values("pk") for rows in out), all=True)


def answers_with_details(project: Project, answer_ids: Collection[int]) -> list[Answer]:
    """Load the answers in the order given, each with its worker, its decision and its current filter hits."""
    answers = Answer.objects.select_related(
        "worker", "decision__review", "lease", "item", "revision", "revision_of", "relevance"
    )
    hits = Prefetch("hits", current_hits(project).order_by("rule", "field"))
    found = answers.prefetch_related(hits).in_bulk(answer_ids)
    return [found[answer_id] for answer_id in answer_ids]


def unusable_ids(project: Project, answer_ids: Collection[int]) -> set[int]:
    """Return the ids of the answers that are out for good, not merely waiting for a review."""
    rows = Answer.objects.filter(pk__in=answer_ids).values_list("pk", *USABILITY_COLUMNS)
    out = {pk for pk, *columns in rows if why_unusable(columns) not in (None, "awaiting_review")}
    return out | set(current_hits(project).filter(answer__in=answer_ids).values_list("answer", flat=True))


def verdict_of(answer: Answer) -> str:
    if hasattr(answer, "decision"):
        return answer.decision.verdict
    return "held" if answer.hold else Verdict.ACCEPT


def feedback_of(answer: Answer) -> str:
    return answer.decision.review.feedback if hasattr(answer, "decision") else ""


def comments_of(answer: Answer) -> dict[str, str]:
    return answer.decision.review.comments if hasattr(answer, "decision") else {}


def is_off_topic(answer: Answer) -> bool:
    return hasattr(answer, "relevance") and answer.relevance.score < OFF_TOPIC


def is_replaced(answer: Answer) -> bool:
    return answer.lease is not None and answer.lease.slot_id is None and not answer.lease.awaits_slot
