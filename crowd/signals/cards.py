"""Scoring the workers whose scorecards are stale."""

from collections.abc import Collection, Sequence

from django.db.models import Exists, F, OuterRef, QuerySet
from django.utils import timezone

from crowd.models import FilterHit, Participant, Reading, Scorecard, Watch, WorkerState
from crowd.signals.limits import POOR_FIT, WINDOW
from crowd.signals.norms import Habits, Sample, habits_of, have_shifted, norms_of
from crowd.signals.reasons import figures_of, reasons_for
from crowd.signals.scoring import assess

WORKERS_AT_ONCE = 100
# The norms come from this many of the workers who answered last.
CROWD = 300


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
    # A withdrawal wipes the worker's suspicion, and it must not come back.
    present = Participant.objects.exclude(worker__state=WorkerState.WITHDRAWN)
    present.bulk_update([card.participant for card in cards], ["suspicion", "reasons", "signals"])


def _window(participant: Participant) -> dict[int, Sample]:
    """The worker's latest answers by id, oldest first."""
    readings = Reading.objects.filter(worker=participant.worker_id, project=participant.project_id)
    # Earlier rules' hits are deleted once the current rules have been applied.
    readings = readings.annotate(hit=Exists(FilterHit.objects.filter(answer=OuterRef("answer"))))
    columns = ("answer", "answer__kind", "marks", "answer__seconds", "copied_from", "hit", "answer__relevance__score")
    window = {}
    for answer, kind, marks, seconds, source, hit, relevance in reversed(
        list(readings.order_by("-answer_id").values_list(*columns)[:WINDOW])
    ):
        if relevance is not None:
            marks["unfitting"] = relevance < POOR_FIT
        has_text = marks.get("empty") is False
        window[answer] = Sample(kind, marks | {"filtered": hit} if has_text else marks, seconds, source)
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
