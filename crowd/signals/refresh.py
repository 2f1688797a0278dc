"""Keeping a project's ranking up to date, in bounded steps.

A step is worked out without any lock and written in a short transaction, so that submits never wait for it. If
another sweep, the job or a resume has written in between, the step is dropped and its work is found again.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from django.db import transaction
from django.db.models import F, Max
from django.utils import timezone

from crowd.models import Answer, FilterHit, Reading, RuleSet, Watch
from crowd.screening import screen_new_answers
from crowd.signals.cards import cards_of, mark_stale, save_scores, score_stale
from crowd.signals.intake import CHUNK, read_new_answers, unread_answers
from crowd.signals.pause_rule import enforce, rule_of
from crowd.sweeping import for_each
from jobs.actions import enqueue
from jobs.context import JobContext, Progress, no_progress
from jobs.models import UNFINISHED, Job
from jobs.registry import JobType, register_job_type
from projects.actions import lock_project
from projects.audit import audit
from projects.models import Project, Staff

# Enough for 400 answers a second.
CHUNKS_A_STEP = 4


class _Overtaken(Exception):
    pass


def refresh_all_projects() -> None:
    """The sweep's share: one step for each project that has had workers."""
    for_each(Project.objects.filter(batches__isnull=False).values_list("pk", flat=True).distinct(), refresh_step)


def refresh_step(project_id: int) -> bool:
    """Returns whether there may be more to do."""
    watch = _watch(project_id)
    try:
        _follow_filter_rules(watch)
        taken = 0
        for _ in range(CHUNKS_A_STEP):
            taken += (count := _take_in(watch))
            if count < CHUNK:
                break
        return bool(taken + _score(watch))
    except _Overtaken:
        return True


def refresh_ranking(project_id: int, progress: Progress = no_progress) -> int:
    """Read what is unread and score everyone again. Returns how many workers that was."""
    screen_new_answers(project_id, progress=progress)
    _watch(project_id)
    with transaction.atomic():
        lock_project(project_id)
        Watch.objects.filter(project=project_id).update(read_through=0, turn=F("turn") + 1)
    # Whatever arrives after this is left to the sweep, or a busy project would never be done.
    last = Answer.objects.filter(project=project_id).aggregate(last=Max("id", default=0))["last"]
    total, done = unread_answers(_watch(project_id)).count(), 0
    while unread_answers(watch := _watch(project_id)).filter(pk__lte=last).exists():
        progress(0.9 * done / max(total, done, 1), f"Read {done:,} new answers")
        try:
            done += _take_in(watch) or screen_new_answers(project_id, max_chunks=1)
        except _Overtaken:
            continue
    with transaction.atomic():
        lock_project(project_id)
        workers = cards_of(project_id).update(stale=True)
    started = timezone.now()
    while cards_of(project_id).filter(stale=True).exclude(scored_at__gte=started).exists():
        progress(0.9, "Scoring the workers")
        refresh_step(project_id)
    return workers


@transaction.atomic
def start_refresh(actor: Staff, project: Project) -> Job:
    """A job that refreshes the ranking: the one under way, if there is one."""
    lock_project(project.pk)
    if under_way := project.jobs.filter(type=REFRESH_RANKING.name, state__in=UNFINISHED).first():
        return under_way
    audit(actor, "ranking.refresh", project)
    return enqueue(actor, project, REFRESH_RANKING, "Refresh the ranking of workers")


def _watch(project_id: int) -> Watch:
    return Watch.objects.select_related("project").get_or_create(project_id=project_id)[0]


@contextmanager
def _writing(watch: Watch, **changes: Any) -> Iterator[None]:
    with transaction.atomic():
        lock_project(watch.project_id)
        if not Watch.objects.filter(pk=watch.pk, turn=watch.turn).update(turn=watch.turn + 1, **changes):
            raise _Overtaken
        yield
    watch.turn += 1


def _follow_filter_rules(watch: Watch) -> None:
    applied = RuleSet.objects.filter(project=watch.project_id, applied=True, version__gt=watch.rules_version)
    if latest := applied.order_by("-version").values_list("pk", "version").first():
        hit_now = set(FilterHit.objects.filter(rule_set=latest[0]).values_list("answer__worker", flat=True).distinct())
        cards = cards_of(watch.project_id).values_list("pk", "participant__worker", "has_hits")
        touched = [pk for pk, worker, had_hits in cards if had_hits or worker in hit_now]
        with _writing(watch, rules_version=latest[1]):
            cards_of(watch.project_id).filter(pk__in=touched).update(stale=True)


def _take_in(watch: Watch) -> int:
    readings, cursor = read_new_answers(watch)
    if readings or cursor != watch.read_through:
        with _writing(watch, read_through=cursor):
            Reading.objects.bulk_create(readings)
            mark_stale(watch.project_id, {one.worker_id for one in readings})
        watch.read_through = cursor
    return len(readings)


def _score(watch: Watch) -> int:
    cards, new_norms = score_stale(watch)
    if cards:
        with _writing(watch, norms=watch.norms if new_norms is None else new_norms):
            if new_norms is not None:
                cards_of(watch.project_id).update(stale=True)
            save_scores(cards)
            enforce(rule_of(watch.project))
    return len(cards)


def _run(context: JobContext) -> dict[str, Any]:
    return {"workers": refresh_ranking(context.job.project_id, context.progress)}


REFRESH_RANKING = register_job_type(JobType("refresh_ranking", _run, in_order=False))
