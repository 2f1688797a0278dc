"""Checking answers against the filters, and passing the usable ones on as items of the next task.

This happens after the submit, so that a submit stays cheap. The rules are tried outside any transaction. What they
found is stored under the project's lock, so a change of rules, a decision and an opening cannot overtake one another.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from django.db import connection, transaction
from django.db.models import F, QuerySet

from crowd.batches import slots
from crowd.batches.selection import offer_items
from crowd.filters.hits import current_rule_set, find_hits, matcher_for, store_hits
from crowd.kinds import KINDS, AnswerData
from crowd.merging import MergingKind, merge_answers
from crowd.models import LIVE_STATES, Answer, Batch, FilterHit, Item
from crowd.questions import added_questions, added_search_lines
from crowd.review.usable import USABILITY_COLUMNS, why_unusable
from crowd.sweeping import try_each
from formats.text import normalise
from jobs.context import Progress, no_progress
from jobs.files import chunked
from projects.actions import lock_project
from projects.models import Project

# A chunk is small enough that a worker's submit never waits long for SQLite's one write lock.
CHUNK = 500
# The limit keeps a backlog from starving other projects, or making sweeps pile up.
CHUNKS_PER_SWEEP = 20


def screen_new_answers(project_id: int, max_chunks: int | None = None, progress: Progress = no_progress) -> int:
    """Screen what has arrived since the last time, and return how many answers that was."""
    waiting = Answer.objects.filter(project=project_id, screened=False)
    total = chunks = 0
    while chunks != max_chunks and (answers := list(waiting.order_by("id")[:CHUNK])):
        progress(0, f"Screened {total:,} new answers")
        project = Project.objects.get(pk=project_id)
        rule_set, added = current_rule_set(project), added_questions(project)
        matcher = matcher_for(rule_set)
        hits = {answer.pk: find_hits(matcher, answer, added) for answer in answers}
        search_texts = {answer.pk: search_text_of(answer.kind, answer.data) for answer in answers}
        with transaction.atomic():
            if current_rule_set(lock_project(project_id)) != rule_set:
                continue
            # One that was corrected meanwhile is screened already, and by its new text.
            states = Answer.objects.filter(pk__in=hits).values_list("pk", "screened")
            pending = [answer_id for answer_id, is_screened in states if not is_screened]
            store_hits(rule_set, {answer_id: hits[answer_id] for answer_id in pending})
            _mark_screened({answer_id: search_texts[answer_id] for answer_id in pending})
            _sync_derived_items(project_id, answers)
        total, chunks = total + len(answers), chunks + 1
    return total


def search_text_of(kind: str, data: AnswerData) -> str:
    """Return what a search reads. It is empty only if the answer gives nothing at all, not even a number."""
    own = "\n".join(map(normalise, KINDS[kind].texts(data).values()))
    return "\n".join([own, *added_search_lines(KINDS[kind], data)])


def _mark_screened(search_texts: Mapping[int, str]) -> None:
    rows = [(text, answer_id) for answer_id, text in search_texts.items()]
    with connection.cursor() as cursor:
        cursor.executemany("UPDATE crowd_answer SET screened = TRUE, search_text = %s WHERE id = %s", rows)


def screen_all_projects() -> None:
    waiting = (
        Answer.objects.filter(screened=False, project__deleting=False).values_list("project", flat=True).distinct()
    )
    try_each(waiting, lambda project_id: screen_new_answers(project_id, CHUNKS_PER_SWEEP))


def update_derived_items(project_id: int, answers: QuerySet[Answer]) -> None:
    """Update the items made from these answers, after a change in whether the answers can be used."""
    last_id, answers = 0, answers.order_by("id")
    while chunk := list(answers.filter(pk__gt=last_id)[:CHUNK]):
        with transaction.atomic():
            lock_project(project_id)
            _sync_derived_items(project_id, chunk)
        last_id = chunk[-1].pk


def _sync_derived_items(project_id: int, answers: Sequence[Answer]) -> None:
    """Bring the items made from these answers up to date. It tries no rule, is safe to repeat, and needs the lock."""
    for kind in KINDS.values():
        if sources := [answer for answer in answers if answer.kind == kind.source_kind]:
            source_kind = KINDS[sources[0].kind]
            if isinstance(source_kind, MergingKind):
                merger = merge_answers(source_kind, project_id, [source.pk for source in sources])
                usable_ids, unusable_ids = merger.supported, merger.unsupported
            else:
                usable_ids, unusable_ids = _derive_items(kind.name, sources)
            changed = _apply_usability(kind.name, usable_ids, unusable_ids)
            # Items made from the answers to these items are withdrawn and restored with them.
            if changed and any(later.source_kind == kind.name for later in KINDS.values()):
                for affected in chunked(Answer.objects.filter(item__in=changed), CHUNK):
                    _sync_derived_items(project_id, affected)


def _derive_items(kind: str, sources: Sequence[Answer]) -> tuple[list[int], list[int]]:
    """Give each screened answer its item. Returns the items whose answers are usable, and the others."""
    source_ids = [source.pk for source in sources]
    rows = Answer.objects.filter(pk__in=source_ids).values_list("pk", "screened", "item__withdrawn", *USABILITY_COLUMNS)
    screened, unusable = set(), set()
    for answer_id, is_screened, item_withdrawn, *usability in rows:
        if is_screened:
            screened.add(answer_id)
        if item_withdrawn or why_unusable(usability):
            unusable.add(answer_id)
    # An answer that the rules have yet to see gets its item when they have.
    sources = [source for source in sources if source.pk in screened]
    unusable.update(FilterHit.objects.filter(answer__in=source_ids).values_list("answer", flat=True))
    items = [item for item in Item.objects.filter(source__in=sources) if item.kind == kind]
    known = {item.source_id for item in items}
    items += Item.objects.bulk_create(
        Item(
            project_id=source.project_id,
            kind=kind,
            source=source,
            root=source,
            author_id=source.worker_id,
            withdrawn=source.pk in unusable,
        )
        for source in sources
        if source.pk not in known
    )
    usable_ids = [item.pk for item in items if item.source_id not in unusable]
    return usable_ids, [item.pk for item in items if item.source_id in unusable]


def _apply_usability(kind: str, usable_ids: Sequence[int], unusable_ids: Sequence[int]) -> list[int]:
    """Withdraw, restore and hand on derived items. Returns those that were withdrawn or restored."""
    found = Item.objects.annotate(origin=F("source__batch")).in_bulk([*usable_ids, *unusable_ids])
    usable = [found[item_id] for item_id in usable_ids if not found[item_id].removed]
    withdrawn = [found[item_id] for item_id in unusable_ids if not found[item_id].withdrawn]
    restored = [item for item in usable if item.withdrawn]
    slots.set_withdrawn(withdrawn, True)
    slots.set_withdrawn(restored, False)

    arrivals: dict[int, list[int]] = defaultdict(list)
    for item in usable:
        if item.origin:
            arrivals[item.origin].append(item.pk)
    for origin, item_ids in arrivals.items():
        _add_to_following_batches(origin, kind, item_ids)
    return [item.pk for item in withdrawn + restored]


def _add_to_following_batches(origin_id: int, kind: str, item_ids: list[int]) -> None:
    live = Batch.objects.filter(follows=origin_id, kind=kind, state__in=LIVE_STATES)
    for follower in live.order_by("id"):
        offer_items(follower, item_ids)
