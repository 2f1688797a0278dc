"""Checking answers against the filters, and passing the usable ones on as items of the next task.

This happens after the submit, so that a submit stays cheap. The rules are tried outside any transaction. What they
found is stored under the project's lock, so a change of rules, a decision and an opening cannot overtake one another.
"""

from collections import defaultdict
from collections.abc import Sequence

from django.db import transaction
from django.db.models import QuerySet

from crowd import sql
from crowd.batches import slots
from crowd.batches.chains import offer_next_turns
from crowd.batches.selection import offer_items
from crowd.bulk_writes import update_rows
from crowd.filters.hits import current_rule_set, find_hits, matcher_for, store_hits
from crowd.kinds import KINDS, AnswerData, JudgingKind
from crowd.merging import MergingKind, merge_answers
from crowd.models import LIVE_STATES, Answer, Batch, Item
from crowd.questions import added_questions, added_search_lines
from crowd.review.usable import usable_sources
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
        hits, search_texts = {}, {}
        # In one pass, so that each text is normalised once.
        for answer in answers:
            hits[answer.pk] = find_hits(matcher, answer, added)
            search_texts[answer.pk] = search_text_of(answer.kind, answer.data)
        with transaction.atomic():
            if current_rule_set(lock_project(project_id)) != rule_set:
                continue
            # One that was corrected meanwhile is screened already, and by its new text.
            states = Answer.objects.filter(pk__in=sql.listed(hits)).values_list("pk", "screened")
            pending = [answer_id for answer_id, is_screened in states if not is_screened]
            store_hits(rule_set, {answer_id: hits[answer_id] for answer_id in pending})
            update_rows(Answer, ["screened", "search_text"], [(True, search_texts[pk], pk) for pk in pending])
            _sync_derived_items(project_id, answers)
        total, chunks = total + len(answers), chunks + 1
        # In a busy project a few more have always come by now, and each would pay for a transaction of its own.
        if len(answers) < CHUNK:
            break
    return total


def search_text_of(kind: str, data: AnswerData) -> str:
    """Return what a search reads. It is empty only if the answer gives nothing at all, not even a number."""
    own = "\n".join(map(normalise, KINDS[kind].texts(data).values()))
    return "\n".join([own, *added_search_lines(KINDS[kind], data)])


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
        changed = []
        if sources := [answer for answer in answers if answer.kind == kind.source_kind]:
            source_kind = KINDS[sources[0].kind]
            if isinstance(source_kind, MergingKind):
                merger = merge_answers(source_kind, project_id, [source.pk for source in sources])
                usable_ids, unusable_ids = merger.supported, merger.unsupported
            else:
                _derive_items(kind.name, sources)
                usable_ids, unusable_ids = _items_by_usability(kind.name, sources)
            changed += _apply_usability(usable_ids, unusable_ids)
            _add_to_following_batches(kind.name, usable_ids)
        if kind.has_turns and (turns := [answer for answer in answers if answer.kind == kind.name]):
            changed += _apply_usability(*_items_by_usability(kind.name, turns))
            offer_next_turns(project_id, turns)
        # Items made from the answers to these items are withdrawn and restored with them.
        if changed and any(kind.name in later.followed_kinds() for later in KINDS.values()):
            for affected in chunked(Answer.objects.filter(item__in=changed), CHUNK):
                _sync_derived_items(project_id, affected)
        if isinstance(kind, JudgingKind):
            kind.follow_answers(project_id, answers)


def _derive_items(kind: str, sources: Sequence[Answer]) -> None:
    """Give each answer its item, unless the rules have yet to see it or it has nothing to respond to."""
    rows = Answer.objects.filter(pk__in=[source.pk for source in sources]).order_by("id")
    Item.objects.bulk_create(
        Item(project_id=project_id, kind=kind, source_id=answer_id, root_id=answer_id, author_id=worker_id)
        for answer_id, project_id, worker_id, data, is_screened, item_id in rows.values_list(
            "pk", "project", "worker", "data", "screened", "derived_items"
        )
        if is_screened and item_id is None and KINDS[sources[0].kind].can_be_continued(data)
    )


def _items_by_usability(kind: str, sources: Sequence[Answer]) -> tuple[list[int], list[int]]:
    """Return the items made from those of the answers that are usable, and the items made from the others."""
    items = Item.objects.filter(source__in=sql.listed([source.pk for source in sources]))
    rows = items.order_by("id").values_list("pk", "kind", "source", "source__screened")
    source_of = {pk: source_id for pk, item_kind, source_id, is_screened in rows if item_kind == kind and is_screened}
    usable = usable_sources(list(source_of.values()))
    usable_ids = [item_id for item_id, source_id in source_of.items() if source_id in usable]
    return usable_ids, [item_id for item_id, source_id in source_of.items() if source_id not in usable]


def _apply_usability(usable_ids: Sequence[int], unusable_ids: Sequence[int]) -> list[int]:
    """Withdraw and restore derived items, and return those that changed."""
    found = Item.objects.in_bulk([*usable_ids, *unusable_ids])
    withdrawn = [found[item_id] for item_id in unusable_ids if not found[item_id].withdrawn]
    restored = [found[item_id] for item_id in usable_ids if found[item_id].withdrawn and not found[item_id].removed]
    slots.set_withdrawn(withdrawn, True)
    slots.set_withdrawn(restored, False)
    return [item.pk for item in withdrawn + restored]


def _add_to_following_batches(kind: str, item_ids: Sequence[int]) -> None:
    arrivals: dict[int | None, list[int]] = defaultdict(list)
    for item_id, origin_id in Item.objects.filter(pk__in=item_ids).values_list("pk", "source__batch"):
        arrivals[origin_id].append(item_id)
    live = Batch.objects.filter(follows__in=list(filter(None, arrivals)), kind=kind, state__in=LIVE_STATES)
    for follower in live.order_by("id"):
        offer_items(follower, arrivals[follower.follows_id])
