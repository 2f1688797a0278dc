"""The ranking of a project's workers: their stored scorecards, and the reasons that are shown for a suspicion."""

import json
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from functools import lru_cache
from operator import attrgetter
from statistics import median
from typing import Any

from django.db import connection
from django.db.models import F, Q, QuerySet
from django.utils import timezone

from crowd import sql
from crowd.bulk_writes import update_rows
from crowd.kinds import KINDS
from crowd.models import Crosscheck, Participant, Scorecard, Watch, WorkerState
from crowd.quality.latest_readings import latest_readings
from crowd.quality.signal_parameters import (
    ENOUGH_ANSWERS,
    FLAGGED_SUSPICION,
    POOR_FIT,
    RECENT_WINDOW,
    SCORING_WINDOW,
    Marks,
)
from crowd.quality.suspicion import (
    AnswerSample,
    Assessment,
    Habits,
    SignalEvidence,
    assess,
    count_marks,
    habits_of,
    norms_have_shifted,
    norms_of,
    usual_seconds,
)
from crowd.questions import questions_of
from projects.models import Project

RANKING_FILTERS = {"flagged": Q(suspicion__gte=FLAGGED_SUSPICION), "paused": Q(paused_at__isnull=False)}


WORKERS_PER_STEP = 100
# The norms come from this many of the workers who answered last.
NORM_SAMPLE_SIZE = 300

# Earlier rules' hits are deleted once the current rules have been applied, so any hit counts.
_SAMPLE_COLUMNS = """
    w.id, r.answer_id, a.kind, a.batch_id, a.seconds, r.copied_from, r.marks,
    (SELECT 1 FROM crowd_filterhit h WHERE h.answer_id = r.answer_id LIMIT 1),
    (SELECT v.score FROM crowd_relevance v WHERE v.answer_id = r.answer_id),
    (SELECT c.missed FROM crowd_crosscheck c WHERE c.answer_id = r.answer_id),
    (SELECT c.disagreed FROM crowd_crosscheck c WHERE c.answer_id = r.answer_id)
"""
# A withdrawal wipes the worker's suspicion, and it must not come back.
_NOT_WITHDRAWN = "(SELECT w.state FROM crowd_worker w WHERE w.id = worker_id) <> 'withdrawn'"


def ranking_of(project: Project, group: str = "") -> QuerySet[Participant]:
    everyone = project.participants.exclude(worker__state=WorkerState.WITHDRAWN)
    chosen = everyone.filter(RANKING_FILTERS[group]) if group else everyone
    return chosen.select_related("worker", "scorecard").order_by("-suspicion", "worker_id")


def scorecards_of(project_id: int) -> QuerySet[Scorecard]:
    return Scorecard.objects.filter(participant__project=project_id)


def mark_stale(project_id: int, worker_ids: Collection[int]) -> None:
    """Have these workers scored again. Needs the project's lock."""
    cards = scorecards_of(project_id).filter(participant__worker__in=sql.listed(worker_ids))
    known = list(cards.values_list("pk", "participant__worker", "stale"))
    update_rows(Scorecard, ["stale"], [(True, pk) for pk, _, is_stale in known if not is_stale])
    if newcomers := set(worker_ids) - {worker_id for _, worker_id, _ in known}:
        _add_scorecards(project_id, newcomers)


def _add_scorecards(project_id: int, worker_ids: Collection[int]) -> None:
    new = [Participant(project_id=project_id, worker_id=worker_id) for worker_id in sorted(worker_ids)]
    Participant.objects.bulk_create(new, ignore_conflicts=True)
    ids = Participant.objects.filter(project=project_id, worker__in=worker_ids).values_list("pk", flat=True)
    Scorecard.objects.bulk_create(
        [Scorecard(participant_id=one, stale=True) for one in ids],
        update_conflicts=True,
        unique_fields=["participant"],
        update_fields=["stale"],
    )


def store_crosschecks(project_id: int, checks: Sequence[Crosscheck], worker_of: Mapping[int, int]) -> None:
    """Store the checks that say something new, and have their workers scored again. Needs the project's lock."""
    stored = Crosscheck.objects.in_bulk([one.pk for one in checks])
    before = {pk: (one.missed, one.disagreed) for pk, one in stored.items()}
    if changed := [one for one in checks if (one.missed, one.disagreed) != before.get(one.pk, (None, None))]:
        columns = ["missed", "disagreed"]
        Crosscheck.objects.bulk_create(changed, update_conflicts=True, unique_fields=["answer"], update_fields=columns)
        mark_stale(project_id, {worker_of[one.pk] for one in changed})
        # A score that is being worked out at this moment still rests on the earlier checks.
        Watch.objects.filter(project=project_id).update(turn=F("turn") + 1)


def score_stale(watch: Watch) -> tuple[list[Scorecard], Habits | None]:
    """Return unsaved scores for the longest stale scorecards, and the crowd's new norms if these have shifted."""
    stale = scorecards_of(watch.project_id).filter(stale=True).select_related("participant")
    stale = stale.only("cleared_through", "participant__worker")
    cards = list(stale.order_by(F("scored_at").asc(nulls_first=True), "pk")[:WORKERS_PER_STEP])
    if not cards:
        return [], None
    forms = _forms_of_batches(watch.project)
    windows = _latest_samples(watch.project_id, [card.participant.worker_id for card in cards], forms)
    for card, window in zip(cards, windows, strict=True):
        card.habits, card.last_answer = habits_of([*window.values()]), max(window, default=0)
    shifted = _shifted_norms(watch, cards)
    for card, window in zip(cards, windows, strict=True):
        _update_scorecard(card, window, watch.norms if shifted is None else shifted)
    return cards, shifted


def save_scores(cards: Sequence[Scorecard]) -> None:
    plain = ["stale", "answers", "last_answer", "has_hits", "rule_answers", "rule_suspicion"]
    adapt = connection.ops.adapt_datetimefield_value
    rows = [(*attrgetter(*plain)(one), json.dumps(one.habits), str(adapt(one.scored_at)), one.pk) for one in cards]
    update_rows(Scorecard, [*plain, "habits", "scored_at"], rows)
    scored = [card.participant for card in cards]
    rows = [(one.suspicion, json.dumps(one.reasons), json.dumps(one.signals), one.pk) for one in scored]
    update_rows(Participant, ["suspicion", "reasons", "signals"], rows, _NOT_WITHDRAWN)


def _forms_of_batches(project: Project) -> dict[int, str]:
    """Return what stands for the kind in the norms of each batch that does not ask its kind's own questions.

    One choice takes less time than two sentences, so only answers to the same questions are compared. Batches
    of judgments differ in how hard they are, so each has norms of its own.
    """
    forms = {}
    batches = project.batches.filter(Q(questions__isnull=False) | Q(judge__isnull=False))
    for batch in batches.only("project", "kind", "questions", "judge"):
        names = {question.name for question in questions_of(batch)}
        if batch.judge:
            forms[batch.pk] = f"{batch.kind}:{batch.pk}"
        elif names != {question.name for question in batch.task_kind.built_in_questions}:
            forms[batch.pk] = f"{batch.kind}:{'+'.join(sorted(names))}"
    return forms


def _kind_of(form: str) -> str:
    return form.partition(":")[0]


def _latest_samples(project_id: int, workers: Sequence[int], forms: Mapping[int, str]) -> list[dict[int, AnswerSample]]:
    """Return each worker's latest answers by id, oldest first."""
    windows: dict[int, dict[int, AnswerSample]] = {worker: {} for worker in workers}
    for row in latest_readings(project_id, workers, SCORING_WINDOW, _SAMPLE_COLUMNS):
        worker, answer_id, kind, batch_id, seconds, copied_from, stored, hit, relevance, missed, disagreed = row
        marks = _all_marks(stored, hit, None if relevance is None else relevance < POOR_FIT, missed, disagreed)
        windows[worker][answer_id] = AnswerSample(forms.get(batch_id, kind), marks, seconds, copied_from)
    return list(windows.values())


# Most answers have one of a few sets of marks, and so share the result, which must not be changed.
@lru_cache(maxsize=1024)
def _all_marks(
    stored: str, hit: int | None, unfitting: bool | None, missed: int | None, disagreed: int | None
) -> Marks:
    """Return a reading's marks, with those of the checks that are made elsewhere."""
    later = {"unfitting": unfitting, "missed": missed, "disagreed": disagreed}
    marks: Marks = json.loads(stored) | {name: bool(is_met) for name, is_met in later.items() if is_met is not None}
    if marks.get("empty") is False:
        marks["filtered"] = bool(hit)
    return marks


def _shifted_norms(watch: Watch, cards: Sequence[Scorecard]) -> Habits | None:
    stored = scorecards_of(watch.project_id).order_by("-last_answer").values_list("pk", "last_answer", "habits")
    crowd = {pk: (last, habits) for pk, last, habits in stored[:NORM_SAMPLE_SIZE]}
    crowd |= {card.pk: (card.last_answer, card.habits) for card in cards}
    latest = norms_of(habits for _, habits in sorted(crowd.values(), key=lambda one: one[0])[-NORM_SAMPLE_SIZE:])
    # A task kind that the latest workers have not done keeps its norms, for scoring those who did it.
    kept = {kind: watch.norms.get(kind, {}) | figures for kind, figures in latest.items()}
    return watch.norms | kept if norms_have_shifted(watch.norms, latest) else None


def _update_scorecard(card: Scorecard, window: dict[int, AnswerSample], norms: Habits) -> None:
    samples = list(window.values())
    assessment = assess(samples, norms)
    card.participant.suspicion = assessment.suspicion
    card.participant.reasons = reasons_for(assessment, samples, norms)
    card.participant.signals = figures_by_signal(assessment)

    uncleared = [sample for answer_id, sample in window.items() if answer_id > card.cleared_through]
    for_rule = assessment if len(uncleared) == len(samples) else assess(uncleared, norms)
    card.answers, card.rule_answers, card.rule_suspicion = len(samples), len(uncleared), for_rule.suspicion
    card.has_hits = any(sample.marks.get("filtered") for sample in samples)
    card.stale, card.scored_at = False, timezone.now()


def format_suspicion(suspicion: float) -> str:
    """Format a suspicion, rounded down so that it never reads as certain, or as over a threshold that it is under."""
    return f"{min(int(suspicion * 100), 99)}%"


def figures_by_signal(assessment: Assessment) -> dict[str, dict[str, Any]]:
    return {
        one.check.signal: {
            "kind": _kind_of(one.kind),
            "check": one.mark,
            "count": one.count,
            "out_of": one.out_of,
            "usual": round(one.usual, 3),
            "lately": one.lately,
            "stands_out": one.notable,
        }
        for one in assessment.findings
    }


def reasons_for(assessment: Assessment, samples: Sequence[AnswerSample], norms: Habits) -> list[str]:
    """Return the assessment in sentences, which hold no name and nothing that a worker wrote."""
    reasons = [_describe_evidence(one, samples, norms) for one in assessment.findings if one.notable]
    if reasons and assessment.answers < ENOUGH_ANSWERS:
        reasons.append(f"Only {assessment.answers} answers so far: too few to be sure.")
    return reasons


def _describe_evidence(finding: SignalEvidence, samples: Sequence[AnswerSample], norms: Habits) -> str:
    kind = KINDS[_kind_of(finding.kind)]
    check, _, field = finding.mark.partition(":")
    which = f"{kind.label.lower()} answers" if len({one.kind for one in samples}) > 1 else "answers"
    what = finding.check.finding.format(field=f" in “{kind.fields[field]}”" if field else "")
    sentence = f"{'Lately, ' if finding.lately else ''}{finding.count} of {finding.out_of} {which} {what}"

    window = samples[-RECENT_WINDOW:] if finding.lately else samples
    judged = [one for one in window if one.kind == finding.kind]
    if check == "rushed":
        own, usual = median(count_marks(judged)[finding.kind].seconds), usual_seconds(norms, finding.kind)
        return f"{sentence} (their median is {own:.1f}\u00a0s, the crowd's {usual:.1f}\u00a0s)."
    if check == "copied":
        source, times = Counter(one.copied_from for one in judged if one.copied_from).most_common(1)[0]
        if times > 2:
            return f"{sentence} ({times} match worker #{source})."
    return f"{sentence} (about {finding.usual:.0%} is usual)." if finding.usual >= 0.05 else f"{sentence}."
