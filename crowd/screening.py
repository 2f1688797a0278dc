"""Checking answers against the filters, and passing the usable ones on as items of the next task.

This happens after the submit, not in it, and always under the project's lock: so a submit stays cheap, and a change
of rules, a decision and a batch that is opening cannot overtake one another.
"""

from collections import defaultdict
from collections.abc import Sequence

from django.db import connection, transaction
from django.db.models import QuerySet

from crowd import slots
from crowd.filters.current import current_rule_set, find_hits, matcher_for
from crowd.kinds import KINDS
from crowd.models import Answer, Batch, BatchState, FilterHit, Item, RuleSet
from crowd.usable import USABILITY_COLUMNS, why_unusable
from formats.text import normalise
from projects.actions import lock_project

# Small enough that a worker's submit never waits long for SQLite's one write lock.
CHUNK = 500


def screen_new_answers(project_id: int, max_chunks: int | None = None) -> int:
    """Screen what has arrived since the last time, and return how many answers that was."""
    waiting = Answer.objects.filter(project=project_id, screened=False)
    total = chunks = 0
    while chunks != max_chunks and waiting.exists():
        with transaction.atomic():
            rule_set = current_rule_set(lock_project(project_id))
            answers = list(waiting.order_by("id")[:CHUNK])
            screen(rule_set, answers)
            _mark_screened(answers)
        total, chunks = total + len(answers), chunks + 1
    return total


def _mark_screened(answers: Sequence[Answer]) -> None:
    rows = [("\n".join(map(normalise, KINDS[one.kind].texts(one.data).values())), one.pk) for one in answers]
    with connection.cursor() as cursor:
        cursor.executemany("UPDATE crowd_answer SET screened = TRUE, search_text = %s WHERE id = %s", rows)


def screen_all_projects() -> None:
    for project_id in list(Answer.objects.filter(screened=False).values_list("project", flat=True).distinct()):
        screen_new_answers(project_id)


def screen_again(project_id: int, answers: QuerySet[Answer]) -> None:
    """After a change in whether these answers of the project can be used."""
    last_id, answers = 0, answers.order_by("id")
    while chunk := list(answers.filter(pk__gt=last_id)[:CHUNK]):
        with transaction.atomic():
            screen(current_rule_set(lock_project(project_id)), chunk)
        last_id = chunk[-1].pk


def screen(rule_set: RuleSet, answers: Sequence[Answer]) -> None:
    """Record the answers' hits, and bring the items made from them up to date. Safe to repeat."""
    matcher = matcher_for(rule_set)
    hits = [
        FilterHit(rule_set=rule_set, rule=rule, answer=answer, field=field)
        for answer in answers
        for field, rule in find_hits(matcher, answer)
    ]
    FilterHit.objects.bulk_create(hits, ignore_conflicts=True)
    for kind in KINDS.values():
        if sources := [answer for answer in answers if answer.kind == kind.source_kind]:
            rows = Answer.objects.filter(pk__in=[one.pk for one in sources]).values_list("pk", *USABILITY_COLUMNS)
            unusable = {hit.answer_id for hit in hits} | {row[0] for row in rows if why_unusable(row[1:])}
            _derive_items(kind.name, sources, unusable)


def _derive_items(kind: str, sources: Sequence[Answer], unusable: set[int]) -> None:
    existing = [item for item in Item.objects.filter(source__in=sources) if item.kind == kind]
    slots.set_withdrawn([item for item in existing if item.source_id in unusable and not item.withdrawn], True)
    restored = [item for item in existing if item.source_id not in unusable and item.withdrawn and not item.removed]
    slots.set_withdrawn(restored, False)

    known = {item.source_id for item in existing}
    created = Item.objects.bulk_create(
        Item(
            project_id=source.project_id,
            kind=kind,
            source=source,
            author_id=source.worker_id,
            withdrawn=source.pk in unusable,
        )
        for source in sources
        if source.pk not in known
    )

    batch_of = {source.pk: source.batch_id for source in sources}
    arrivals: dict[int, list[int]] = defaultdict(list)
    for item in restored + created:
        if item.source_id not in unusable and item.batch_id is None and (origin := batch_of[item.source_id or 0]):
            arrivals[origin].append(item.pk)
    for origin, item_ids in arrivals.items():
        _feed_followers(origin, kind, item_ids)


def _feed_followers(origin_id: int, kind: str, item_ids: list[int]) -> None:
    live = Batch.objects.filter(follows=origin_id, kind=kind, state__in=[BatchState.OPEN, BatchState.PAUSED])
    for follower in live.order_by("id"):
        free = Item.objects.filter(follower.task_kind.eligible_items(follower.options), pk__in=item_ids)
        rows = free.order_by("id").values_list("pk", "batch")
        slots.add_items(follower.pk, [item_id for item_id, batch_id in rows if batch_id is None])
