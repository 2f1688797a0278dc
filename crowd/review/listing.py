"""Listing what a search of answers finds, a page at a time, without reading every answer where that can be avoided."""

from array import array
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from django.db.models import Count, Max, QuerySet, Sum
from numpy.typing import ArrayLike

from crowd import sql
from crowd.models import Answer, AnswerBlockCount
from crowd.models.counters import IDS_PER_BLOCK
from crowd.paging import CountedIds, grouped_by_block, in_blocks
from crowd.review.effects import ReviewedAnswer
from crowd.review.search import KEPT_VERDICTS, OUT_VERDICTS, VERDICT_BY_STATUS, ids_left_out, matching_answers
from crowd.review.text_lookup import narrowed_by_text
from formats.text import normalise
from projects.etags import Facts
from projects.models import Project

_FEW = 2000
_COUNTED_CONDITIONS = {"kind", "batch", "status", "unreviewed", "up_to"}
# "Returned" is not among them, since it also asks that there be no revision.
_COUNTED_STATUSES = {"", "unreviewed", "accepted", "excluded", "rejected", "kept"}

# A count of answers and the sum of their ids, by block.
_Totals = dict[int, tuple[int, int]]


@dataclass(frozen=True)
class FoundAnswers:
    # The newest first.
    ids: Sequence[int]
    newest: int | None
    id_sum: int

    def facts(self) -> Facts:
        """Return what tells these answers from others: all of their ids if they are few, and otherwise their sum."""
        count = len(self.ids)
        return {"Answers found": count, "Which answers": list(self.ids) if count < _FEW else [self.id_sum]}


NOTHING_FOUND = FoundAnswers([], None, 0)


def find_answers(project: Project, search: Mapping[str, Any]) -> FoundAnswers:
    """Return the answers that `matching_answers` gives for these arguments."""
    given = {name: value for name, value in search.items() if value}
    answers = matching_answers(project, **given)
    if given.keys() - {"up_to"} == {"review"}:
        return _of_review(project, **given)
    text = normalise(given.pop("text")) if "text" in given else None
    is_counted = given.keys() <= _COUNTED_CONDITIONS and given.get("status", "") in _COUNTED_STATUSES
    totals = _stored_totals(project, given) if is_counted else None
    if text is None and totals and sum(count for count, _ in totals.values()) >= _FEW:
        return _from_totals(answers, totals)
    if text and not given.keys() & {"worker", "item"}:
        counts = None if totals is None else {block: count for block, (count, _) in totals.items()}
        if narrowed := narrowed_by_text(project, answers, text, counts):
            certain = narrowed.certain[narrowed.certain <= given["up_to"]] if "up_to" in given else narrowed.certain
            return _from_ids(certain, *(list(query.values_list("pk", flat=True)) for query in narrowed.queries))
    # A search that finds few may have to read every answer, so this saves reading them again for a page.
    some = list(answers.values_list("pk", flat=True)[:_FEW])
    return _from_ids(some) if len(some) < _FEW else _from_totals(answers, _counted_totals(answers))


def _of_review(project: Project, review: int, up_to: int | None = None) -> FoundAnswers:
    """Find a review's answers from its own rows, since joining them to the answers would read the whole project."""
    if not project.reviews.filter(pk=review).exists():
        return NOTHING_FOUND
    links = ReviewedAnswer.objects.filter(review=review, **({"answer_id__lte": up_to} if up_to else {}))
    return _from_totals(links, _counted_totals(links, "answer_id"), "answer_id")


def _from_ids(*parts: ArrayLike) -> FoundAnswers:
    # The parts are mostly in order, which a stable sort makes use of.
    ids = np.sort(np.concatenate([np.asarray(part, np.int64) for part in parts]), kind="stable")[::-1]
    # They may be a million, which as a list would take longer than the search.
    return FoundAnswers(array("q", ids.tobytes()), int(ids[0]) if len(ids) else None, int(ids.sum()))


def _from_totals(answers: QuerySet[Any], totals: _Totals, column: str = "pk") -> FoundAnswers:
    # The last block is counted again, so that the count, the sum and the newest id agree while answers arrive.
    for block in sorted(totals, reverse=True):
        own = answers.filter(in_blocks(block, block, column))
        last = own.aggregate(count=Count("*"), sum=Sum(column), newest=Max(column))
        totals[block] = (last["count"], int(last["sum"] or 0))
        if newest := last["newest"]:
            counts = {number: count for number, (count, _) in totals.items()}
            ids = CountedIds(answers.filter(**{f"{column}__lte": newest}), counts, newest_first=True, column=column)
            return FoundAnswers(ids, newest, sum(id_sum for _, id_sum in totals.values()))
    return NOTHING_FOUND


def _counted_totals(answers: QuerySet[Any], column: str = "pk") -> _Totals:
    rows = grouped_by_block(answers, column).annotate(count=Count("*"), sum=Sum(column))
    return {block: (count, int(id_sum)) for block, count, id_sum in rows}


def _stored_totals(project: Project, given: Mapping[str, Any]) -> _Totals:
    """Return a search's totals from the counter. The block in which `up_to` lies is counted whole."""
    status, scope = given.get("status"), {name: given[name] for name in ("kind", "batch") if name in given}
    counts = AnswerBlockCount.objects.filter(project=project.pk, **scope)
    out = Answer.objects.alias(owner=sql.unindexed("project")).filter(owner=project.pk, **scope)
    if given.get("unreviewed"):
        counts, out = counts.filter(decided_as=""), out.filter(decided_as="")
    if status:
        counts = counts.filter(decided_as__in=KEPT_VERDICTS if status == "kept" else [VERDICT_BY_STATUS[status]])
    if "up_to" in given:
        counts = counts.filter(block__lte=given["up_to"] // IDS_PER_BLOCK)
    rows = counts.values_list("block").annotate(Sum("count"), Sum("id_sum"))
    totals = {block: (int(count), int(id_sum)) for block, count, id_sum in rows if count}
    if status == "kept":
        out = out.filter(pk__in=ids_left_out(project)).exclude(decided_as__in=OUT_VERDICTS)
        for block, (count, id_sum) in _counted_totals(out).items():
            if block in totals:
                totals[block] = (max(totals[block][0] - count, 0), totals[block][1] - id_sum)
    return totals
