"""Streaming a project's current answers as CSV or JSON Lines, each joined with its item, its verdict and its study.

It reads a chunk at a time, so no query stays open while a slow client downloads.
"""

import codecs
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from django.db.models import Max, QuerySet
from django.http import StreamingHttpResponse

from crowd.imports.rows import rows_of_answers
from crowd.kinds import KINDS, JudgingKind
from crowd.models import Answer, Verdict
from crowd.privacy.erasure import scope_of
from crowd.privacy.text_columns import Column, cells_of
from crowd.questions import added_questions, added_values
from crowd.review.search import current_hits, matching_answers
from crowd.review.usable import USABILITY_COLUMNS, why_unusable
from formats.csv_export import spreadsheet_csv
from formats.json_files import json_line
from projects.models import Project
from releases.added_columns import flat_cells, flat_header
from releases.downloads import content_type_of
from releases.draft import pseudonym_of
from releases.frozen import Row
from releases.scrubbing import ERASED, WITHDRAWN, Unwanted
from releases.writers import WRITERS, ItemContext

_AT_ONCE = 1000
_READ = {
    **{name: name for name in ("id", "kind", "batch", "item", "origin", "seconds", "wording")},
    **{"worker_id": "worker", "experiment": "batch__experiment", "condition": "batch__condition"},
}
_FIRST_COLUMNS = ("id", "kind", "batch", "item", "source_id", "split", "experiment", "condition")
_LAST_COLUMNS = (
    *("verdict", "reviewed", "left_out", "hits", "corrected"),
    *("worker", "worker_id", "origin", "wording", "seconds", "created_at"),
)


def answers_download(project: Project, search: Mapping[str, Any], ending: str) -> StreamingHttpResponse:
    """Stream the answers that a search finds. `ending` is csv or jsonl."""
    answers = matching_answers(project, **search)
    # Without a bound, a slow download of a busy project might never end.
    newest = project.answer_set.aggregate(newest=Max("pk"))["newest"] or 0
    names = _column_names(project)
    chunks = _chunks(project, answers.filter(pk__lte=newest), names)
    parts = _as_csv(project, names, chunks) if ending == "csv" else ("".join(map(json_line, rows)) for rows in chunks)
    file_name = f"answers-{project.pk}.{ending}"
    headers = {"Content-Disposition": f'attachment; filename="{file_name}"', "Cache-Control": "no-store"}
    return StreamingHttpResponse(parts, content_type=content_type_of(file_name), headers=headers)


def _column_names(project: Project) -> list[str]:
    kinds = [kind for kind in KINDS.values() if project.item_set.filter(kind=kind.name).exists()]
    of_items = [name for kind in kinds for writer in WRITERS for name in writer.item_columns.get(kind.name, ())]
    of_items += [name for kind in kinds if isinstance(kind, JudgingKind) for name in kind.item_columns]
    of_answers = [name for kind in kinds for name in kind.answer_fields()]
    return list(dict.fromkeys([*_FIRST_COLUMNS, *of_items, *of_answers, "fields", *_LAST_COLUMNS, "metadata"]))


def _as_csv(project: Project, names: Sequence[str], chunks: Iterator[list[Row]]) -> Iterator[bytes]:
    metadata = {name for _, cell in cells_of(Column(project.imported_rows.all(), "metadata")) for name in cell}
    columns = dict.fromkeys(names) | {"fields": added_questions(project), "metadata": dict.fromkeys(sorted(metadata))}
    yield spreadsheet_csv([flat_header(columns)])
    for rows in chunks:
        yield spreadsheet_csv(flat_cells(columns, row) for row in rows).removeprefix(codecs.BOM_UTF8)


def _chunks(project: Project, answers: QuerySet[Answer], names: Sequence[str]) -> Iterator[list[Row]]:
    ids, done = answers.order_by("id").values_list("pk", flat=True), 0
    while some := list(ids.filter(pk__gt=done)[:_AT_ONCE]):
        # An erasure takes its answers out at once, but its job has yet to reach the passage's other copies.
        erasing = Unwanted.of(*map(scope_of, project.erasures.filter(finished_at=None)))
        rows = [{name: row.get(name) for name in names} for row in _rows(project, some)]
        yield erasing.masked(rows) if erasing.texts else rows
        done = some[-1]


def _rows(project: Project, answer_ids: Sequence[int]) -> Iterator[Row]:
    others = ("data", "corrected", "created_at", "item__withdrawn", *USABILITY_COLUMNS)
    found = Answer.objects.filter(pk__in=answer_ids, item__erased=False).order_by("id")
    answers = list(found.values(*_READ.values(), *others))
    contexts, imported, hits = _contexts(answers), rows_of_answers(answer_ids), defaultdict(set)
    for answer_id, rule in current_hits(project).filter(answer__in=answer_ids).values_list("answer", "rule"):
        hits[answer_id].add(rule)
    for answer in answers:
        context, kind = contexts.get(answer["item"], ItemContext({})), KINDS[answer["kind"]]
        causes = list(filter(None, [why_unusable([answer[name] for name in USABILITY_COLUMNS]), *context.left_out]))
        if any(cause.endswith((ERASED, WITHDRAWN)) for cause in causes):
            continue
        if answer["item__withdrawn"]:
            causes.append("source_left_out")
        source, verdict = imported.get(answer["id"]), answer["decision__verdict"]
        yield {
            **{name: None if answer[column] == "" else answer[column] for name, column in _READ.items()},
            **context.values,
            **{name: answer["data"][name] for name in kind.answer_fields() if name in answer["data"]},
            "fields": added_values(kind, answer["data"]),
            "verdict": verdict or ("held" if answer["hold"] else Verdict.ACCEPT.value),
            "reviewed": bool(verdict),
            "left_out": causes[0] if causes else None,
            "hits": sorted(hits[answer["id"]]),
            "corrected": bool(answer["corrected"]),
            "worker": pseudonym_of(project.pseudonym_salt, answer["worker"]),
            "created_at": answer["created_at"].isoformat(timespec="seconds"),
            "source_id": (source and source.source_id) or None,
            "split": (source and source.split) or None,
            "metadata": source.metadata if source else {},
        }


def _contexts(answers: Sequence[Row]) -> dict[int, ItemContext]:
    contexts: dict[int, ItemContext] = {}
    for writer in WRITERS:
        for kind in writer.item_columns:
            if item_ids := {answer["item"] for answer in answers if answer["kind"] == kind}:
                contexts |= writer.describe_items(kind, item_ids)
    for judging in (kind for kind in KINDS.values() if isinstance(kind, JudgingKind)):
        if judged := sorted({answer["item"] for answer in answers if answer["kind"] == judging.name}):
            contexts |= {pk: ItemContext(values) for pk, values in judging.describe_items(judged).items()}
    return contexts
