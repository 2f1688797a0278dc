"""Storing imported answers in bulk, already screened."""

import json
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import copy_context
from typing import NamedTuple

from django.db import connection, connections, transaction
from django.utils import timezone

from crowd import sql
from crowd.filters.hits import Hits, find_hits_in_data
from crowd.filters.rules import Matcher
from crowd.imports.bulk_sql import insert_many, reserve_ids
from crowd.kinds import KINDS, AnswerData
from crowd.models import FilterHit, Origin, RuleSet
from crowd.models.imports import ANSWERS, note_rows
from crowd.work.screening import search_text_of

_encode_json = json.JSONEncoder(ensure_ascii=False).encode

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


class ScreenedAnswer(NamedTuple):
    json: str
    search_text: str
    hits: Hits


def screen_answer(matcher: Matcher, kind: str, data: AnswerData) -> ScreenedAnswer:
    return ScreenedAnswer(_encode_json(data), search_text_of(kind, data), find_hits_in_data(matcher, kind, data))


# An item's id and its answer, by import key.
NewAnswers = Mapping[str, tuple[int, ScreenedAnswer]]


def store_answers(rule_set: RuleSet, kind: str, answers: NewAnswers) -> dict[str, int]:
    """Store answers and the items made from them, and return the answers' ids. Needs the project's lock."""
    ids = reserve_ids("crowd_answer", len(answers))
    _insert_answers(rule_set, kind, answers, ids)
    for following in KINDS.values():
        if following.source_kind != kind:
            continue
        item_ids = {item_id for item_id, _ in answers.values()}
        rows = sql.fetch_among("SELECT id FROM crowd_item WHERE id {among} AND withdrawn", item_ids)
        withdrawn = {item_id for (item_id,) in rows}
        derived = [
            (answer_id, answer_id, bool(answer.hits) or item_id in withdrawn)
            for answer_id, (item_id, answer) in zip(ids, answers.values(), strict=True)
        ]
        shared = {"project_id": rule_set.project_id, "kind": following.name, "removed": False}
        columns = ["source_id", "root_id", "withdrawn"]
        insert_many("crowd_item", reserve_ids("crowd_item", len(derived)), shared, columns, derived)
    return dict(zip(answers, ids, strict=True))


@contextmanager
def background_inserts(kind: str) -> Iterator[Callable[[RuleSet, NewAnswers], None]]:
    """Yield a function that stores answers of a kind that no items are made from.

    On PostgreSQL, each chunk is stored while the caller prepares the next. That needs no lock: if the rules change
    meanwhile, their job waits for the import's, and then reads every answer.
    """

    @transaction.atomic
    def store(rule_set: RuleSet, answers: NewAnswers, ids: Sequence[int] | None = None) -> None:
        _insert_answers(rule_set, kind, answers, reserve_ids("crowd_answer", len(answers)) if ids is None else ids)

    if connection.vendor != "postgresql" or connection.in_atomic_block:
        yield store
        return
    with ThreadPoolExecutor(1) as helper:
        pending = helper.submit(lambda: None)

        def hand_over(rule_set: RuleSet, answers: NewAnswers) -> None:
            nonlocal pending
            # The ids are reserved here, so that the same file always gives its rows ids in the same order.
            ids = reserve_ids("crowd_answer", len(answers))
            pending.result()
            pending = helper.submit(copy_context().run, store, rule_set, answers, ids)

        try:
            yield hand_over
            pending.result()
        finally:
            helper.submit(connections.close_all)


def _insert_answers(rule_set: RuleSet, kind: str, answers: NewAnswers, ids: Sequence[int]) -> None:
    rows = [(key, item_id, one.json, one.search_text) for key, (item_id, one) in answers.items()]
    shared: dict[str, object] = {
        "project_id": rule_set.project_id,
        "kind": kind,
        "origin": Origin.IMPORTED.value,
        "hold": "",
        "screened": True,
        "created_at": timezone.now(),
    }
    insert_many("crowd_answer", ids, shared, ["import_key", "item_id", "data", "search_text"], rows)
    FilterHit.objects.bulk_create(
        FilterHit(rule_set=rule_set, rule=rule, answer_id=answer_id, field=field)
        for answer_id, (_, answer) in zip(ids, answers.values(), strict=True)
        for field, rule in answer.hits
    )
    note_rows(ANSWERS, added=ids)


def analyze_tables(*tables: str) -> None:
    """Refresh PostgreSQL's statistics, since plans made while the tables were small read every row."""
    if connection.vendor == "postgresql":
        sql.execute(f"ANALYZE (SKIP_LOCKED) {', '.join(tables)}")
