"""Comparing an item's judgments: who missed gold, who stands alone, and whether the item needs more of them.

Screening and verdicts only note which items changed. The sweep compares those without any lock, and stores the outcome
under the project's lock, unless the item has changed again.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from statistics import median
from typing import Any, NamedTuple

from django.db import transaction
from django.db.models import Count, F, Q, QuerySet

from crowd.batches.slots import set_pending
from crowd.kinds import Option
from crowd.models import Answer, Batch, Crosscheck, Slot, SlotState, WorkerState
from crowd.quality.ranking import store_crosschecks
from crowd.questions import Question, questions_of
from crowd.review.usable import USABILITY_COLUMNS, why_unusable
from crowd.sweeping import try_each
from formats.json_values import is_integer
from judgment.models import CHOICE, KIND, TIE, ChangedItem, Gold, JudgedItem, Mode
from judgment.settings import BUDGET, DEFAULT_BUDGET
from projects.actions import lock_project
from projects.errors import invalid

STOP_EARLY = Option("stop_early", "Stop once an item's judgments agree, and ask more when they do not", False)
# `judgment.statistics.labels` settles no item with fewer, but is too heavy to import on the path of a claim.
FIRST_JUDGMENTS = 3

GOLD_IN_USE = Q(retired=False, judged__item__withdrawn=False) & (Q(source=None) | Q(source__decided_as=F("verdict")))

# For each question, the answers that pass a gold item or that approve of a response.
Passing = dict[str, list[Any]]

_READY_PASSING = {"sensible": [3, 4, 5], "offensive": [1, 2]}
# A judge stands alone only against at least this many others, of whom this share agree.
_MIN_OTHERS, _CLEAR_SHARE = 2, 0.8
# A gold item that most of at least this many judges miss is itself in doubt.
_MIN_DOUBTERS = 5
_CHANGES_AT_ONCE, _ROUNDS_PER_SWEEP = 500, 4
# The judges' reliability is learnt from this many of a batch's latest judgments.
_LATEST = 10_000


class _Vote(NamedTuple):
    id: int
    item: int
    worker: int
    data: dict[str, Any]
    # One that is held for review counts too, or a batch that holds its answers would never stop early.
    counts: bool
    is_workers_own: bool


def closed_questions(batch: Batch) -> list[Question]:
    """Return the batch's questions whose answer is one of a few values."""
    return [one for one in questions_of(batch) if one.value_type in ("scale", "choice")]


def values_of(question: Question) -> list[Any]:
    return list(range(question.min, question.max + 1) if question.type == "scale" else question.choices)


def default_passing(batch: Batch) -> Passing:
    """Return what the ready sets call a sound response. Only an admin can say that of their own questions."""
    scales = [one for one in closed_questions(batch) if values_of(one) == [1, 2, 3, 4, 5]]
    return {one.name: _READY_PASSING[one.name] for one in scales if one.name in _READY_PASSING}


def clean_passing(batch: Batch, given: object, field: str) -> Passing:
    """Check which answers to a batch's questions are to pass. None stands for the defaults."""
    if batch.judge["mode"] != Mode.RATE:
        if given:
            raise invalid(field, "This applies only in the mode rate. In the others, the choice decides.")
        return {}
    questions = {one.name: one for one in closed_questions(batch)}
    if not questions:
        raise invalid(field, "The batch asks no scale and no single choice, so its judgments cannot be counted.")
    given = default_passing(batch) if given is None else given
    if not isinstance(given, dict) or not given:
        raise invalid(field, f"Say which answers pass, for one or more of these questions: {', '.join(questions)}.")
    passing = {}
    for name, wanted in given.items():
        if name not in questions:
            raise invalid(field, f"{name!r:.50} is not one of the batch's scales and choices: {', '.join(questions)}.")
        wanted, values = wanted if isinstance(wanted, list) else [wanted], values_of(questions[name])
        if not wanted or not all((is_integer(one) or isinstance(one, str)) and one in values for one in wanted):
            raise invalid(field, f"For “{name}”, list one or more of: {', '.join(map(str, values))}.")
        passing[name] = [value for value in values if value in wanted]
        if passing[name] == values:
            raise invalid(field, f"Every answer to “{name}” would pass. Leave out the question, or some answers.")
    return passing


def describe_passing(passing: Passing) -> str:
    return " and ".join(f"“{name}” is {' or '.join(map(str, values))}" for name, values in passing.items())


def passes(passing: Passing, values: Mapping[str, Any]) -> bool | None:
    """Return whether a judgment passes on each of these questions that it answers, or None if it answers none."""
    answered = [values[name] in wanted for name, wanted in passing.items() if values.get(name) is not None]
    return all(answered) if answered else None


def still_asked(batch: Batch, passing: Passing) -> Passing:
    """Leave out the questions that were dropped or changed after a gold item was made."""
    values = {one.name: set(values_of(one)) for one in closed_questions(batch)}
    return {name: wanted for name, wanted in passing.items() if set(wanted) < values.get(name, set())}


def is_doubted(judged: int, missed: int) -> bool:
    return judged >= _MIN_DOUBTERS and 2 * missed > judged


def require_room_to_stop(batch: Batch, settings: Mapping[str, Any]) -> None:
    """Refuse settings with which a batch that stops early could never ask for more."""
    given = settings.get("options")
    options = batch.options | given if isinstance(given, dict) else batch.options
    most = settings.get("answers_per_item", batch.answers_per_item)
    if options.get(STOP_EARLY.name) is True and is_integer(most) and most <= FIRST_JUDGMENTS:
        raise invalid(
            "answers_per_item",
            f"A batch that stops early asks {FIRST_JUDGMENTS} judges first, and this is the most that it asks. Give "
            f"more than {FIRST_JUDGMENTS}, such as 7.",
        )


def note_items(batch_id: int, item_ids: Iterable[int]) -> None:
    """Have these items' judgments compared again. Needs the project's lock."""
    ChangedItem.objects.bulk_create(ChangedItem(batch_id=batch_id, judged_id=pk) for pk in item_ids)


def note_answers(answers: Sequence[Answer]) -> None:
    """Note the items that these new or changed answers judge, or were made gold from. Needs the project's lock."""
    changed = {(one.batch_id, one.item_id) for one in answers if one.kind == KIND}
    # Only a reviewed answer is made gold, and one that is being screened has no verdict yet.
    if earlier := [one.pk for one in answers if one.kind != KIND and one.screened]:
        changed.update(Gold.objects.filter(source__in=earlier).values_list("judged__batch", "judged"))
    ChangedItem.objects.bulk_create(ChangedItem(batch_id=batch_id, judged_id=pk) for batch_id, pk in changed)


def may_ask_more(batch: Batch) -> bool:
    """Return whether judgments that are yet to be compared may open more of the batch's slots."""
    if not batch.options.get(STOP_EARLY.name):
        return False
    unscreened = Answer.objects.filter(project=batch.project_id, screened=False, kind=KIND)
    return unscreened.exists() or ChangedItem.objects.filter(batch=batch).exists()


def compare_all_changes() -> None:
    waiting = ChangedItem.objects.values("batch").distinct()
    try_each(Batch.objects.filter(pk__in=waiting, project__deleting=False), _compare_changes)


def _compare_changes(batch: Batch) -> None:
    notes = ChangedItem.objects.filter(batch=batch).order_by("id")
    for _ in range(_ROUNDS_PER_SWEEP):
        if not (item_ids := set(notes.values_list("judged", flat=True)[:_CHANGES_AT_ONCE])):
            break
        _compare_items(Batch.objects.get(pk=batch.pk), item_ids)
    if batch.options.get(STOP_EARLY.name):
        _spend_budget(Batch.objects.get(pk=batch.pk))


def _compare_items(batch: Batch, item_ids: Collection[int]) -> None:
    notes = ChangedItem.objects.filter(judged__in=item_ids).values_list("pk", "judged")
    noted = set(notes.all())
    votes = _votes_by_item(Answer.objects.filter(item__in=item_ids))
    items = list(JudgedItem.objects.filter(pk__in=item_ids).select_related("item").defer("context", "candidates"))
    gold = dict(Gold.objects.filter(GOLD_IN_USE, judged__in=item_ids).values_list("judged", "expected"))
    questions = closed_questions(batch)
    checks = {}
    for item in items:
        if item.pk in gold:
            checks[item.pk] = _check_misses(votes[item.pk], item.right, still_asked(batch, gold[item.pk]))
        elif item.is_gold or item.item.withdrawn:
            checks[item.pk] = [Crosscheck(answer_id=vote.id) for vote in votes[item.pk]]
        else:
            checks[item.pk] = _check_agreement(votes[item.pk], item.right, questions)
    asked = {item.pk: votes[item.pk] for item in items if not item.is_gold}
    wanted, doubts = _judgments_wanted(batch, asked) if batch.options.get(STOP_EARLY.name) else ({}, {})

    with transaction.atomic():
        lock_project(batch.project_id)
        # Another sweep has dealt with an item whose notes are gone, and the next will with one that has more.
        current = set(item_ids) - {item_id for _, item_id in noted ^ set(notes.all())}
        current &= {item_id for _, item_id in noted}
        worker_of = {vote.id: vote.worker for pk in current for vote in votes[pk] if vote.is_workers_own}
        new_checks = [check for pk in current for check in checks.get(pk, ()) if check.pk in worker_of]
        store_crosschecks(batch.project_id, new_checks, worker_of)
        if wanted := {pk: count for pk, count in wanted.items() if pk in current}:
            set_pending(batch.pk, wanted, {pk: len(votes[pk]) for pk in wanted})
            _store_doubts([item for item in items if item.pk in wanted], doubts)
        ChangedItem.objects.filter(judged__in=current).delete()


def _votes_by_item(answers: QuerySet[Answer]) -> dict[int, list[_Vote]]:
    votes = defaultdict(list)
    for pk, item_id, worker_id, data, *usability in answers.values_list(
        "pk", "item", "worker", "data", *USABILITY_COLUMNS
    ):
        counts = why_unusable(usability) in (None, "awaiting_review")
        votes[item_id].append(_Vote(pk, item_id, worker_id, data, counts, WorkerState.WITHDRAWN not in usability))
    return votes


def misses(data: Mapping[str, Any], right: int | None, expected: Passing) -> bool | None:
    """Return whether a judgment of a gold item is wrong, or None if it answers nothing that the item tests."""
    if right is not None:
        return data[CHOICE] != right if CHOICE in data else None
    has_passed = passes(expected, data)
    return None if has_passed is None else not has_passed


def _check_misses(votes: Sequence[_Vote], right: int | None, expected: Passing) -> list[Crosscheck]:
    missed = {vote.id: misses(vote.data, right, expected) for vote in votes}
    counted = [missed[vote.id] for vote in votes if vote.counts]
    is_fair = not is_doubted(len(counted), counted.count(True))
    return [Crosscheck(answer_id=pk, missed=is_wrong if is_fair else None) for pk, is_wrong in missed.items()]


def _check_agreement(votes: Sequence[_Vote], right: int | None, questions: Sequence[Question]) -> list[Crosscheck]:
    checks = []
    for vote in votes:
        others = [other.data for other in votes if other.counts and other is not vote]
        found = [_stands_alone(vote.data, others, one.name, one) for one in questions]
        choice = _stands_alone(vote.data, others, CHOICE)
        # To pick the true response is never held against a judge, whatever the others picked.
        found.append(False if choice and vote.data[CHOICE] == right else choice)
        told = [one for one in found if one is not None]
        checks.append(Crosscheck(answer_id=vote.id, disagreed=any(told) if told else None))
    return checks


def _stands_alone(
    own: Mapping[str, Any], others: Sequence[Mapping[str, Any]], name: str, question: Question | None = None
) -> bool | None:
    """Return whether one answer goes against the others' clear view, or None if they have no clear view."""
    value, values = own.get(name), [other[name] for other in others if other.get(name) is not None]
    if value is None or len(values) < _MIN_OTHERS:
        return None
    if question is not None and question.type == "scale":
        middle, span = median(values), question.max - question.min
        agreeing = sum(abs(one - middle) <= span / 4 for one in values)
        return abs(value - middle) >= span / 2 if agreeing >= _CLEAR_SHARE * len(values) else None
    view, agreeing = Counter(values).most_common(1)[0]
    # A tie lies between the two sides, and goes against neither.
    if agreeing < _CLEAR_SHARE * len(values) or (question is None and TIE in (value, view)):
        return None
    return bool(value != view)


def _judgments_wanted(batch: Batch, votes: Mapping[int, Sequence[_Vote]]) -> tuple[dict[int, int], dict[int, float]]:
    """Return how many more judgments each of these items needs at present, and the doubt in those that need none."""
    counting = {pk: [vote for vote in own if vote.counts] for pk, own in votes.items()}
    doubts = _doubts_of_settled(batch, {pk: own for pk, own in counting.items() if len(own) >= FIRST_JUDGMENTS})
    return {pk: 0 if pk in doubts else max(FIRST_JUDGMENTS - len(own), 1) for pk, own in counting.items()}, doubts


def _doubts_of_settled(batch: Batch, votes: Mapping[int, Sequence[_Vote]]) -> dict[int, float]:
    """Return the items whose judgments agree on the choice, and on each closed question that every judge answers."""
    from judgment.statistics.labels import doubts_of_led_items, ratings_agree

    questions = [one for one in closed_questions(batch) if one.required and one.shown_if is None]
    settled = set(votes)
    for scale in (one for one in questions if one.type == "scale"):
        ratings = {pk: [vote.data[scale.name] for vote in votes[pk] if scale.name in vote.data] for pk in settled}
        settled = {pk for pk in settled if ratings_agree(ratings[pk], scale.min, scale.max)}
    names = [one.name for one in questions if one.type == "choice"]
    if batch.judge["mode"] != Mode.RATE:
        names.append(CHOICE)
    doubts = dict.fromkeys(settled, 0.0)
    if doubts and names:
        latest = _votes_by_item(Answer.objects.filter(batch=batch, item__on_demand=False).order_by("-id")[:_LATEST])
        known = [vote for own in {**latest, **votes}.values() for vote in own if vote.counts]
        for name in names:
            labels = ((vote.item, vote.worker, vote.data[name]) for vote in known if name in vote.data)
            led = doubts_of_led_items(labels, batch.answers_per_item)
            doubts = {pk: max(doubt, led[pk]) for pk, doubt in doubts.items() if pk in led}
    return doubts


def _store_doubts(items: Sequence[JudgedItem], doubts: Mapping[int, float]) -> None:
    changed = [item for item in items if item.doubt or doubts.get(item.pk)]
    for item in changed:
        item.doubt = doubts.get(item.pk) or None
    JudgedItem.objects.bulk_update(changed, ["doubt"])


def _spend_budget(batch: Batch) -> None:
    """Ask for one more judgment of the least certain items, as far as the batch's budget allows."""
    from judgment.statistics.labels import affordable_items

    if not batch.judged_items.filter(doubt__isnull=False).exists():
        return
    slots = Slot.objects.filter(batch=batch, item__on_demand=False, item__withdrawn=False).order_by()
    # An item that waits for a judgment, or for one to be compared, may yet need all of its slots.
    saved = (
        slots.filter(state=SlotState.SPARE)
        .exclude(item__in=slots.exclude(state__in=(SlotState.SPARE, SlotState.ANSWERED)).values("item"))
        .exclude(item__in=Answer.objects.filter(project=batch.project_id, screened=False, kind=KIND).values("item"))
        .exclude(item__in=ChangedItem.objects.filter(batch=batch).values("judged"))
    )
    doubted = saved.filter(item__judged__doubt__isnull=False).values_list("item", "item__judged__doubt")
    least_certain = doubted.annotate(spare=Count("*")).order_by("-item__judged__doubt", "item")[:_CHANGES_AT_ONCE]
    percent = batch.judge.get(BUDGET, DEFAULT_BUDGET)
    if not (chosen := affordable_items(list(least_certain), saved.count(), slots.count(), percent)):
        return
    seen = Counter(Answer.objects.filter(item__in=chosen).values_list("item", flat=True))
    with transaction.atomic():
        lock_project(batch.project_id)
        # If slots were offered meanwhile, the budget may be spent. Their judgments will bring another sweep.
        if Batch.objects.filter(pk=batch.pk, last_position=batch.last_position).exists():
            set_pending(batch.pk, dict.fromkeys(chosen, 1), seen)
