"""Counting the votes on each judged answer, for a review by a rule and for promoting the answers' writers."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any, NamedTuple

from django.db import transaction
from django.db.models import Exists, OuterRef, QuerySet

from crowd.models import Answer, Batch, Correction, Review, Verdict
from crowd.models.imports import as_spans
from crowd.review.bulk import chunks_with_progress
from crowd.review.decisions import MAX_ANSWERS_AT_ONCE, draft_review, extend_review
from crowd.review.effects import ReviewedAnswer, ReviewEffect, effect_of_parts
from formats.plurals import pluralise
from jobs.actions import enqueue
from jobs.context import JobContext
from jobs.files import chunked
from jobs.models import UNFINISHED, Job
from jobs.registry import JobType
from judgment.consensus import FIRST_JUDGMENTS, Passing, clean_passing, describe_passing, passes
from judgment.models import TIE, Mode, Role, ShownAnswer
from judgment.records import Judgment, usable_judgments
from projects.actions import lock_project
from projects.errors import Conflict, invalid
from projects.etags import Facts, require_etag
from projects.models import Staff, audit

MAX_DECIDED = 50_000
FAILING_VERDICTS = (Verdict.EXCLUDE, Verdict.REJECT)
MIN_VOTES_BOUNDS: dict[str, Any] = {"min_value": 1, "max_value": 100}
DEFAULT_ACCEPT_PERCENT, DEFAULT_FAIL_PERCENT = Decimal(75), Decimal(25)

_AT_ONCE = 500


class Count(NamedTuple):
    votes: int
    approving: int


class JudgedAnswer(NamedTuple):
    id: int
    worker: int | None
    # A paraphrase has one for each turn that was judged, and any other answer has one.
    counts: list[Count]
    # It was corrected after its first vote, so some votes are about another text.
    has_changed: bool


def default_min_votes(batch: Batch) -> int:
    return min(batch.answers_per_item, FIRST_JUDGMENTS)


def _shown(batch: Batch) -> QuerySet[ShownAnswer]:
    return ShownAnswer.objects.filter(
        judged__batch=batch, judged__is_gold=False, judged__item__withdrawn=False, role=Role.JUDGED
    )


def _answers_judged_in(batch: Batch) -> QuerySet[Answer]:
    return Answer.objects.filter(pk__in=_shown(batch).values("answer"))


def _approves(judgment: Judgment, answer_id: int, good: Passing) -> bool | None:
    if judgment.choice is None:
        return passes(good, judgment.values)
    return judgment.choice == TIE or judgment.answers[int(judgment.choice)] == answer_id


def _count_votes(batch: Batch, good: Passing, answers: QuerySet[Answer]) -> Iterator[JudgedAnswer]:
    """Yield the votes on each of these answers, in the order of their ids."""
    for some in chunked(list(answers.order_by("id").values_list("pk", flat=True)), _AT_ONCE):
        shown = ShownAnswer.objects.filter(answer__in=some, role=Role.JUDGED, judged__is_gold=False)
        voted = Answer.objects.filter(item=OuterRef(OuterRef("judged")), created_at__lt=OuterRef("created_at"))
        shown = shown.annotate(has_changed=Exists(Correction.objects.filter(Exists(voted), answer=OuterRef("answer"))))
        columns = "judged__batch", "answer", "judged", "answer__worker", "judged__context__speakers", "has_changed"
        rows = [row[1:] for row in shown.values_list(*columns) if row[0] == batch.pk]
        by_item = defaultdict(list)
        for judgment in usable_judgments(batch, items={item_id for _, item_id, *_ in rows}):
            by_item[judgment.item].append(judgment)
        # An answer that is compared with several others has its votes pooled.
        by_turn: dict[int, dict[int, list[bool | None]]] = defaultdict(lambda: defaultdict(list))
        writers, changed = {}, set()
        for answer_id, item_id, worker_id, speakers, has_changed in rows:
            by_turn[answer_id][len(speakers or ())] += [_approves(one, answer_id, good) for one in by_item[item_id]]
            writers[answer_id] = worker_id
            changed.update([answer_id] if has_changed else [])
        for answer_id in sorted(by_turn):
            counts = [Count(len(own) - own.count(None), own.count(True)) for own in by_turn[answer_id].values()]
            yield JudgedAnswer(answer_id, writers[answer_id], counts, answer_id in changed)


def tally_judged(batch: Batch, good: object, written_in: int | None) -> dict[int, tuple[int, int]]:
    """Return how many of each worker's answers have their votes, and how many of those most judges approved."""
    passing, least = clean_passing(batch, good, "good"), default_min_votes(batch)
    answers = _answers_judged_in(batch).exclude(worker=None)
    judged, approved = Counter[Any](), Counter[Any]()
    for answer in _count_votes(batch, passing, answers.filter(batch=written_in) if written_in else answers):
        if all(count.votes >= least for count in answer.counts):
            judged[answer.worker] += 1
            approved[answer.worker] += all(2 * count.approving > count.votes for count in answer.counts)
    return {worker_id: (count, approved[worker_id]) for worker_id, count in judged.items()}


@dataclass
class VoteRule:
    """When the votes of a batch's judges accept an answer, and when they fail it. All between is a close case."""

    batch: Batch
    # In `rate`, the answers to each question that approve. None stands for the ready sets' defaults.
    good: object = None
    min_votes: int = 0
    accept_percent: Decimal = DEFAULT_ACCEPT_PERCENT
    fail_percent: Decimal = DEFAULT_FAIL_PERCENT
    # These three are for the answers that fail.
    verdict: str = Verdict.EXCLUDE
    feedback: str = ""
    replace: bool = False

    def __post_init__(self) -> None:
        self.passing = clean_passing(self.batch, self.good, "good")
        self.min_votes = self.min_votes or default_min_votes(self.batch)
        if self.fail_percent >= self.accept_percent:
            raise invalid("fail_percent", "This must be below the percentage that accepts an answer.")
        if self.verdict not in FAILING_VERDICTS:
            raise invalid("verdict", f"Choose one of: {', '.join(FAILING_VERDICTS)}.")

    def __str__(self) -> str:
        vote = {
            Mode.RATE: describe_passing(self.passing),
            Mode.COMPARE: "it is preferred or tied",
            Mode.SELECT: "it is the one selected",
        }[self.batch.judge["mode"]]
        return (
            f"Accept an answer if {vote} in at least {self.accept_percent.normalize():f}% of its votes in "
            f"“{self.batch.name}”, and {self.verdict} it at {self.fail_percent.normalize():f}% or less. It needs "
            f"{pluralise(self.min_votes, 'vote')}."
        )

    def drafts(self) -> tuple[Review, Review]:
        """Return the unsaved reviews of the answers that pass and of those that fail."""
        project = self.batch.project
        return draft_review(project, Verdict.ACCEPT), draft_review(project, self.verdict, self.feedback, self.replace)


@dataclass
class VoteOutcome:
    """What a rule makes of the judged answers that have no verdict."""

    rule: VoteRule
    accepted: list[int] = field(default_factory=list)
    failed: list[int] = field(default_factory=list)
    close: list[int] = field(default_factory=list)
    too_few_votes: int = 0
    # Those beyond the most that one review decides.
    left_for_next: int = 0
    already_decided: int = 0
    effect: ReviewEffect = field(init=False)

    def measure_effect(self) -> None:
        passing, failing = self.rule.drafts()
        self.effect = effect_of_parts(self.rule.batch.project, [(passing, self.accepted), (failing, self.failed)])

    def facts(self) -> Facts:
        """List what the review would do. The counts that it leaves alone are not among them, as those keep changing."""
        moved = {label: value for label, value in self.effect.facts().items() if label != "Answers"}
        return {
            "Rule": str(self.rule),
            "Answers to accept": len(self.accepted),
            f"Answers to {self.rule.verdict}": len(self.failed),
            "Close cases, for the queue": len(self.close),
            "Which fail, and which are close": [self.failed, self.close, self.rule.feedback],
            **moved,
        }

    def untouched(self) -> Facts:
        counts = {
            "Answers whose own verdict stands": self.already_decided,
            "Answers with too few votes": self.too_few_votes,
            f"Answers left for a further review, as one takes at most {MAX_DECIDED:,}": self.left_for_next,
        }
        return {label: count for label, count in counts.items() if count}


def preview_votes(rule: VoteRule) -> VoteOutcome:
    judged = _answers_judged_in(rule.batch)
    outcome = VoteOutcome(rule, already_decided=judged.exclude(decided_as="").count())
    undecided = judged.filter(decision=None)
    for answer in _count_votes(rule.batch, rule.passing, undecided):
        if len(outcome.accepted) + len(outcome.failed) == MAX_DECIDED:
            outcome.left_for_next = undecided.filter(pk__gte=answer.id).count()
            break
        # Both sides are multiplied out, so that 3 of 4 is exactly 75%.
        if any(count.votes < rule.min_votes for count in answer.counts):
            outcome.too_few_votes += 1
        elif answer.has_changed:
            outcome.close.append(answer.id)
        elif all(count.approving * 100 >= rule.accept_percent * count.votes for count in answer.counts):
            outcome.accepted.append(answer.id)
        elif any(count.approving * 100 <= rule.fail_percent * count.votes for count in answer.counts):
            outcome.failed.append(answer.id)
        else:
            outcome.close.append(answer.id)
    outcome.measure_effect()
    return outcome


def decide_by_votes(actor: Staff, rule: VoteRule, etag: str | None = None) -> tuple[Review, Job | None]:
    """Give the verdicts as one review. `etag` is that of the preview's facts. Many answers are decided by a job."""
    outcome, project = preview_votes(rule), rule.batch.project
    is_large = outcome.effect.answers + len(outcome.close) > MAX_ANSWERS_AT_ONCE
    if is_large:
        require_etag(etag, outcome.facts())
    with transaction.atomic():
        lock_project(project.pk)
        if project.jobs.filter(type=DECIDE_BY_VOTES.name, state__in=UNFINISHED).exists():
            raise Conflict("deciding", "A job is already deciding by votes. Wait for it, or cancel it.")
        if not is_large:
            outcome.accepted, outcome.failed = _undecided(outcome.accepted), _undecided(outcome.failed)
            outcome.measure_effect()
            require_etag(etag, outcome.facts())
            if not outcome.effect.answers and not _unreferred(outcome.close):
                raise Conflict("no_answers", "The rule finds nothing new to decide, so nothing was done.")
        review = Review.objects.create(project=project, reviewer=actor, rule=str(rule))
        for part in rule.drafts():
            part.reviewer, part.part_of = actor, review
            part.save()
        audit(actor, "answer.decide_by_votes", project, review=review.pk, batch=rule.batch.pk)
        if not is_large:
            _extend(review, outcome.accepted, outcome.failed, outcome.close)
            return review, None
        spans = {name: as_spans(getattr(outcome, name)) for name in ("accepted", "failed", "close")}
        return review, enqueue(
            actor, project, DECIDE_BY_VOTES, "Decide by the judges’ votes", review=review.pk, **spans
        )


def _undecided(answer_ids: Sequence[int]) -> list[int]:
    return sorted(Answer.objects.filter(pk__in=answer_ids, decision=None).values_list("pk", flat=True))


def _unreferred(answer_ids: Sequence[int]) -> set[int]:
    referred = Review.close_cases.through.objects.filter(answer__in=answer_ids, review__undone_at=None)
    return set(answer_ids) - set(referred.values_list("answer", flat=True))


def _extend(review: Review, accepted: Sequence[int], failed: Sequence[int], close: Sequence[int]) -> None:
    """Apply a review by votes to more answers, unless an admin has decided on them since. Needs the project's lock."""
    for part in review.parts.select_related("reviewer"):
        if answer_ids := _undecided(accepted if part.verdict == Verdict.ACCEPT else failed):
            links = [ReviewedAnswer(review_id=review.pk, answer_id=answer_id) for answer_id in answer_ids]
            ReviewedAnswer.objects.bulk_create(links, ignore_conflicts=True)
            extend_review(part, answer_ids)
    review.close_cases.add(*close)


def _run_votes(context: JobContext) -> dict[str, Any]:
    given = context.job.parameters
    review = Review.objects.get(pk=given["review"])
    names = ("accepted", "failed", "close")
    name_of = {one: name for name in names for first, last in given[name] for one in range(first, last + 1)}
    for chunk in chunks_with_progress(context, sorted(name_of)):
        with context.commit():
            lock_project(review.project_id)
            if Review.objects.filter(pk=review.pk, undone_at__isnull=False).exists():
                break
            _extend(review, *([one for one in chunk if name_of[one] == name] for name in names))
    return {"answers": review.answers.count()}


DECIDE_BY_VOTES = JobType("decide_by_votes", _run_votes)
