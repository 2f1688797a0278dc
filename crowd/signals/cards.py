"""Scoring the workers whose scorecards are stale."""

import json
from collections.abc import Collection, Sequence

from django.db import connection
from django.db.models import F, QuerySet
from django.utils import timezone

from crowd import sql
from crowd.models import Participant, Scorecard, Watch
from crowd.signals.limits import POOR_FIT, WINDOW
from crowd.signals.norms import Habits, Sample, habits_of, have_shifted, norms_of
from crowd.signals.reasons import figures_of, reasons_for
from crowd.signals.scoring import assess

WORKERS_AT_ONCE = 100
# The norms come from this many of the workers who answered last.
CROWD = 300

# Earlier rules' hits are deleted once the current rules have been applied, so any hit counts.
_WINDOW = f"""
    SELECT r.marks, r.answer_id, a.kind, a.seconds, r.copied_from,
        (SELECT 1 FROM crowd_filterhit h WHERE h.answer_id = r.answer_id LIMIT 1),
        (SELECT v.score FROM crowd_relevance v WHERE v.answer_id = r.answer_id)
    FROM (
        SELECT answer_id, marks, copied_from FROM crowd_reading
        WHERE worker_id = %(worker)s AND project_id = %(project)s
        ORDER BY answer_id DESC LIMIT {WINDOW}
    ) AS r JOIN crowd_answer a ON a.id = r.answer_id ORDER BY r.answer_id
"""
# A withdrawal wipes the worker's suspicion, and it must not come back.
_SAVE_SUSPICION = """
    UPDATE crowd_participant SET suspicion = %s, reasons = %s, signals = %s
    WHERE id = %s AND (SELECT w.state FROM crowd_worker w WHERE w.id = worker_id) <> 'withdrawn'
"""


def cards_of(project_id: int) -> QuerySet[Scorecard]:
    return Scorecard.objects.filter(participant__project=project_id)


def mark_stale(project_id: int, worker_ids: Collection[int]) -> None:
    new = [Participant(project_id=project_id, worker_id=worker_id) for worker_id in sorted(worker_ids)]
    Participant.objects.bulk_create(new, ignore_conflicts=True)
    ids = Participant.objects.filter(project=project_id, worker__in=worker_ids).values_list("pk", flat=True)
    Scorecard.objects.bulk_create(
        [Scorecard(participant_id=one, stale=True) for one in ids],
        update_conflicts=True,
        unique_fields=["participant"],
        update_fields=["stale"],
    )


def score_stale(watch: Watch) -> tuple[list[Scorecard], Habits | None]:
    """Unsaved new scores for those who have waited longest, and the crowd's new norms if these have shifted."""
    stale = cards_of(watch.project_id).filter(stale=True).select_related("participant")
    cards = list(stale.order_by(F("scored_at").asc(nulls_first=True), "pk")[:WORKERS_AT_ONCE])
    if not cards:
        return [], None
    windows = [_window(card.participant) for card in cards]
    for card, window in zip(cards, windows, strict=True):
        card.habits, card.last_answer = habits_of([*window.values()]), max(window, default=0)
    shifted = _shifted_norms(watch, cards)
    for card, window in zip(cards, windows, strict=True):
        _score(card, window, watch.norms if shifted is None else shifted)
    return cards, shifted


def save_scores(cards: Sequence[Scorecard]) -> None:
    columns = ["stale", "scored_at", "answers", "last_answer", "has_hits", "habits", "rule_answers", "rule_suspicion"]
    Scorecard.objects.bulk_create(cards, update_conflicts=True, unique_fields=["participant"], update_fields=columns)
    scored = [card.participant for card in cards]
    with connection.cursor() as cursor:
        rows = [(one.suspicion, json.dumps(one.reasons), json.dumps(one.signals), one.pk) for one in scored]
        cursor.executemany(_SAVE_SUSPICION, rows)


def _window(participant: Participant) -> dict[int, Sample]:
    """The worker's latest answers by id, oldest first."""
    rows = sql.fetch_all(_WINDOW, worker=participant.worker_id, project=participant.project_id)
    all_marks, window = json.loads(f"[{','.join(row[0] for row in rows)}]"), {}
    for marks, (_, answer, kind, seconds, source, hit, relevance) in zip(all_marks, rows, strict=True):
        if relevance is not None:
            marks["unfitting"] = relevance < POOR_FIT
        has_text = marks.get("empty") is False
        window[answer] = Sample(kind, marks | {"filtered": bool(hit)} if has_text else marks, seconds, source)
    return window


def _shifted_norms(watch: Watch, cards: Sequence[Scorecard]) -> Habits | None:
    stored = cards_of(watch.project_id).order_by("-last_answer").values_list("pk", "last_answer", "habits")
    crowd = {pk: (last, habits) for pk, last, habits in stored[:CROWD]}
    crowd |= {card.pk: (card.last_answer, card.habits) for card in cards}
    latest = norms_of(habits for _, habits in sorted(crowd.values(), key=lambda one: one[0])[-CROWD:])
    # What the latest workers no longer do keeps its norms, for the sake of those who did it.
    kept = {kind: watch.norms.get(kind, {}) | figures for kind, figures in latest.items()}
    return watch.norms | kept if have_shifted(watch.norms, latest) else None


def _score(card: Scorecard, window: dict[int, Sample], norms: Habits) -> None:
    samples = list(window.values())
    assessment = assess(samples, norms)
    card.participant.suspicion = assessment.suspicion
    card.participant.reasons = reasons_for(assessment, samples, norms)
    card.participant.signals = figures_of(assessment)

    uncleared = [sample for answer_id, sample in window.items() if answer_id > card.cleared_through]
    for_rule = assessment if len(uncleared) == len(samples) else assess(uncleared, norms)
    card.answers, card.rule_answers, card.rule_suspicion = len(samples), len(uncleared), for_rule.suspicion
    card.has_hits = any(sample.marks.get("filtered") for sample in samples)
    card.stale, card.scored_at = False, timezone.now()
