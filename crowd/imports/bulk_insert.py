"""Storing imported answers in bulk, already screened."""

from collections import deque
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import copy_context
from itertools import cycle
from json.encoder import encode_basestring
from operator import not_
from typing import NamedTuple

from django.db import connection, connections, transaction
from django.utils import timezone

from crowd import sql
from crowd.bulk_writes import insert_many, reserve_ids
from crowd.filters.rules import Matcher
from crowd.kinds import KINDS
from crowd.models import Origin, RuleSet
from crowd.models.imports import ANSWERS, note_rows
from formats.text import normalise
from jobs.threads import quick_thread_switches

# With statistics from when its tables were empty, PostgreSQL takes many minutes to freeze a few hundred rows.
ROWS_WORTH_ANALYZING = 50


def answer_ids_by_import_key(project_id: int, keys: Collection[str]) -> dict[str, int]:
    """Return the ids of the project's answers that have these import keys, which are UUIDs in hex."""
    # The project is checked here, not in the query, where it could draw the planner to all of its answers.
    statement = (
        "SELECT import_key, id, project_id FROM crowd_answer WHERE import_key {among} AND import_key IS NOT NULL"
    )
    rows = sql.fetch_among(statement, keys, "uuid")
    return {getattr(key, "hex", key): answer_id for key, answer_id, owner in rows if owner == project_id}


# Each field with each rule that hits it.
_Hits = tuple[tuple[str, str], ...]
# An answer's data as JSON, its search text and its hits.
ScreenedAnswer = tuple[str, str, _Hits]
# An item's id and its answer, by import key.
NewAnswers = Mapping[str, tuple[int, ScreenedAnswer]]


def screen_answers(
    matcher: Matcher, columns: Mapping[str, Sequence[str | None]], is_blank: Callable[[str], bool] = not_
) -> list[ScreenedAnswer]:
    """Do what screening does for answers that have only their kind's own texts, which are given by field.

    `is_blank` must be true of the texts that the kind's `texts` leaves out.
    """
    members, searched, hits = [], [], []
    for field, texts in columns.items():
        normalised: dict[str | None, str] = {one: normalise(one) for one in set(texts) if one and not is_blank(one)}
        suspects = matcher.suspects(normalised.values())
        found: dict[str | None, _Hits] = {
            text: tuple((field, rule) for rule in matcher.hits(field, text))
            for text, folded in normalised.items()
            if text and folded in suspects
        }
        members.append(["null" if text is None else encode_basestring(text) for text in texts])
        searched.append(map(normalised.get, texts))
        hits.append([found.get(text, ()) for text in texts])
    template = "{" + ", ".join(f'"{field}": %s' for field in columns) + "}"
    data = [template % row for row in zip(*members, strict=True)]
    search_texts = ["\n".join(filter(None, row)) for row in zip(*searched, strict=True)]
    return list(zip(data, search_texts, [sum(row, ()) for row in zip(*hits, strict=True)], strict=True))


class StoredAnswers(NamedTuple):
    # By import key.
    ids: dict[str, int]
    # By an answer's id and a kind, the item of that kind that was made from it.
    derived_items: dict[tuple[int, str], int]


def store_answers(rule_set: RuleSet, kind: str, answers: NewAnswers) -> StoredAnswers:
    """Store answers and the items made from them. Needs the project's lock."""
    ids, items = reserve_ids("crowd_answer", len(answers)), dict[tuple[int, str], int]()
    _insert_answers(rule_set, kind, answers, ids)
    for following in KINDS.values():
        if following.source_kind != kind:
            continue
        item_ids = {item_id for item_id, _ in answers.values()}
        rows = sql.fetch_among("SELECT id FROM crowd_item WHERE id {among} AND withdrawn", item_ids)
        withdrawn = {item_id for (item_id,) in rows}
        derived = [
            (answer_id, answer_id, bool(hits) or item_id in withdrawn)
            for answer_id, (item_id, (_, _, hits)) in zip(ids, answers.values(), strict=True)
        ]
        shared = {"project_id": rule_set.project_id, "kind": following.name, "removed": False}
        derived_ids = reserve_ids("crowd_item", len(derived))
        insert_many("crowd_item", derived_ids, shared, ["source_id", "root_id", "withdrawn"], derived)
        items |= {(answer_id, following.name): pk for answer_id, pk in zip(ids, derived_ids, strict=True)}
    return StoredAnswers(dict(zip(answers, ids, strict=True)), items)


@contextmanager
def background_inserts(kind: str) -> Iterator[Callable[[RuleSet, NewAnswers], None]]:
    """Yield a function that stores answers of a kind that no items are made from.

    On PostgreSQL, chunks are stored while the caller prepares the next. That needs no lock: if the rules change
    meanwhile, their job waits for the import's, and then reads every answer.
    """

    @transaction.atomic
    def store(rule_set: RuleSet, answers: NewAnswers, ids: Sequence[int] | None = None) -> None:
        _insert_answers(rule_set, kind, answers, reserve_ids("crowd_answer", len(answers)) if ids is None else ids)

    if connection.vendor != "postgresql" or connection.in_atomic_block:
        yield store
        return
    with quick_thread_switches(), ThreadPoolExecutor(1) as first, ThreadPoolExecutor(1) as second:
        # One connection copies a chunk while the other checks the foreign keys of the last, and commits it.
        helpers, pending = cycle([first, second]), deque[Future[None]]()

        def hand_over(rule_set: RuleSet, answers: NewAnswers) -> None:
            # The ids are reserved here, so that the same file always gives its rows ids in the same order.
            ids = reserve_ids("crowd_answer", len(answers))
            if len(pending) == 2:
                pending.popleft().result()
            pending.append(next(helpers).submit(copy_context().run, store, rule_set, answers, ids))

        try:
            yield hand_over
            for one in pending:
                one.result()
        finally:
            first.submit(connections.close_all)
            second.submit(connections.close_all)


def _insert_answers(rule_set: RuleSet, kind: str, answers: NewAnswers, ids: Sequence[int]) -> None:
    rows = [(key, item_id, data, search_text) for key, (item_id, (data, search_text, _)) in answers.items()]
    shared: dict[str, object] = {
        "project_id": rule_set.project_id,
        "kind": kind,
        "origin": Origin.IMPORTED.value,
        "hold": "",
        "screened": True,
        "created_at": timezone.now(),
    }
    insert_many("crowd_answer", ids, shared, ["import_key", "item_id", "data", "search_text"], rows)
    hits = [(pk, *hit) for pk, (_, (_, _, own)) in zip(ids, answers.values(), strict=True) if own for hit in own]
    if hits:
        shared = {"rule_set_id": rule_set.pk, "turns": "[]"}
        insert_many("crowd_filterhit", None, shared, ["answer_id", "field", "rule"], hits)
    note_rows(ANSWERS, added=ids)


def analyze_tables(*tables: str) -> None:
    """Refresh PostgreSQL's statistics, since plans made while the tables were small read every row."""
    if connection.vendor == "postgresql":
        sql.execute(f"ANALYZE (SKIP_LOCKED) {', '.join(tables)}")
