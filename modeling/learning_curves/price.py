"""What a usable row has cost in a project, by its ledger."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from django.db.models import Exists, OuterRef, Sum

from crowd.filters.hits import current_rule_set, matcher_for
from crowd.kinds import KINDS, RuleAgainst, TaskKind
from crowd.marketplace import marketplace
from crowd.merging import MergingKind
from crowd.models import Answer, Item
from crowd.pay.payouts import held_answers
from crowd.review.usable import AWAITING_REVIEW, usable_sources
from formats.plurals import pluralise
from jobs.files import chunked
from projects.models import Project
from releases.frozen import FrozenRelease
from releases.models import WORKER_ELSEWHERE, Release

NO_PAYMENTS = (
    "The ledger has no payments for this task's rows, as when they were imported or unpaid, so there is no price."
)
NO_ROWS = "None of the paid work has given a usable row of this task yet, so there is no price."
_ANSWERS_AT_ONCE, _FEW_ROWS = 2000, 50
# A smaller gain is shown as 0.0 points.
_LEAST_GAIN = 0.0005


def price_rows(release: Release, task: str, stop_if_cancelled: Callable[[], None]) -> dict[str, Any]:
    """Return the cost of a usable row and of a training row, in minor units, or a note on why there is none.

    All the pay for the task's kind of work and for the kinds before it is spread over the rows that can be used today,
    so the work that was excluded, filtered or withdrawn raises the price.
    """
    project = release.project
    price: dict[str, Any] = {"currency": project.currency, "per_row": None, "per_training_row": None}
    price |= {"usable_rows": 0, "unusable_rows": 0, "stages": []}
    kind = next((kind for kind in KINDS.values() if task in kind.release_tasks), None)
    stages = list(_stages(project, kind, stop_if_cancelled)) if kind else []
    if not kind or (total := sum(stage["counted"] for stage in stages)) <= 0:
        return price | {"notes": [NO_PAYMENTS]}
    usable, unusable = _count_collected_rows(project, kind, task, stop_if_cancelled)
    if not usable:
        return price | {"notes": [NO_ROWS]}
    notes = [
        f"Nothing was paid for {stage['kind']} work. If new rows need it, they will cost more than this."
        for stage in stages
        if not stage["paid"]
    ]
    if usable < _FEW_ROWS:
        notes.append(f"The price rests on only {pluralise(usable, 'usable row')} by workers, so it is rough.")
    return price | {
        "per_row": total / usable,
        "per_training_row": total / usable * _rows_for_a_training_row(release, task),
        "usable_rows": usable,
        "unusable_rows": unusable,
        "stages": stages[::-1],
        "notes": notes,
    }


def price_forecasts(price: Mapping[str, Any], forecasts: Sequence[Mapping[str, Any]]) -> list[dict[str, Any]]:
    """Return what each forecast's new rows would cost, in all and for each point of R10@1 that they gain."""
    if price["per_training_row"] is None:
        return []

    def for_a_point(cost: int, gain: float) -> int | None:
        return round(cost / (gain * 100)) if gain >= _LEAST_GAIN else None

    priced = []
    for one in forecasts:
        cost = round(price["per_training_row"] * one["more_rows"])
        interval = [for_a_point(cost, gain) for gain in reversed(one["gain_interval"])]
        per_point = {"per_point": for_a_point(cost, one["gain"]), "per_point_interval": interval}
        priced.append({"times": one["times"], "cost": cost, **per_point})
    return priced


def _stages(project: Project, last: TaskKind, stop_if_cancelled: Callable[[], None]) -> Iterator[dict[str, Any]]:
    """Yield what each kind of work was paid, from the last back to the first, and the part that its rows bear."""
    pay, kind, used = _pay_by_kind(project), last, 1.0
    while True:
        yield {"kind": kind.name, "paid": round(pay[kind.name]), "counted": round(pay[kind.name] * used)}
        if not kind.source_kind:
            return
        kind = KINDS[kind.source_kind]
        # A pilot may have responses to only a few of its utterances, and the others' pay is for rows still to come.
        used *= _share_followed_up(project, kind, stop_if_cancelled)


def _pay_by_kind(project: Project) -> Mapping[str, float]:
    """Return the pay for each kind of work, less that of answers which await review and so are not yet rows."""
    entries = project.ledger.exclude(answer__in=held_answers(project)).order_by()
    by_batch = Counter[int | None](dict(entries.values_list("batch").annotate(Sum("amount"))))
    for reward in marketplace().awaited_rewards(project.pk):
        by_batch[reward.batch_id] += reward.top_up
    by_kind = Counter[str]()
    for batch_id, kind in project.batches.values_list("pk", "kind"):
        by_kind[kind] += by_batch[batch_id]
    # Bonuses and corrections that name no batch are shared among the kinds in proportion.
    scale = by_batch.total() / by_kind.total() if by_kind.total() else 1
    return {kind: by_kind[kind] * scale for kind in KINDS}


def _share_followed_up(project: Project, kind: TaskKind, stop_if_cancelled: Callable[[], None]) -> float:
    """Return the share of a kind's usable results that have been answered in the next kind of work."""
    answers = project.answer_set.filter(kind=kind.name, batch__isnull=False)
    is_answered = Exists(Answer.objects.filter(item__source=OuterRef("pk")).exclude(AWAITING_REVIEW))
    followed, others, waiting = answers.filter(is_answered).count(), answers.filter(~is_answered), 0
    if isinstance(kind, MergingKind):
        # Several answers make one item, which names one of them as its source.
        waiting = Item.objects.filter(source__in=others, withdrawn=False).count()
    else:
        for some in chunked(list(others.values_list("pk", flat=True)), _ANSWERS_AT_ONCE):
            stop_if_cancelled()
            waiting += len(usable_sources(some))
    return followed / (followed + waiting) if followed else 0


def _count_collected_rows(
    project: Project, kind: TaskKind, task: str, stop_if_cancelled: Callable[[], None]
) -> tuple[int, int]:
    """Count the workers' rows that a release would take today, and those that it would leave out for good."""
    matcher, causes = matcher_for(current_rule_set(project)), Counter[str | None]()
    for row in kind.release_rows(project, RuleAgainst(matcher)):
        stop_if_cancelled()
        if row.task == task and row.worker_id:
            causes[row.left_out or None] += 1
    return causes[None], causes.total() - causes[None] - causes["awaiting_review"]


def _rows_for_a_training_row(release: Release, task: str) -> float:
    """Return how many rows must be collected for each that reaches the training split of a release like this one."""
    entry = FrozenRelease(release).entry(task)
    rows = {split: counts["rows"] for split, counts in entry["splits"].items()}
    # Held-out splits of a fixed size take none of the new rows.
    kept = rows["train"] if release.held_out else sum(rows.values())
    return float(kept + entry.get("left_out", {}).get(WORKER_ELSEWHERE, 0)) / int(rows["train"])
