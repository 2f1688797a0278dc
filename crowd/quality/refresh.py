"""Keeping a project's ranking up to date, in bounded steps that read each new answer once.

A step is worked out without any lock and written in a short transaction, so that submits never wait for it. If another
sweep, the job or a resume has written in between, the step is dropped and its work is found again.
"""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta
from itertools import takewhile
from operator import itemgetter
from typing import Any, NamedTuple

from django.db import transaction
from django.db.models import Exists, F, Max, OuterRef, QuerySet
from django.utils import timezone

from crowd import sql
from crowd.bulk_writes import insert_many
from crowd.kinds import KINDS, AnswerData, JudgingKind
from crowd.models import Answer, FilterHit, Reading, RuleSet, Watch
from crowd.quality.answer_checks import LOOK_BACK, AnswerChecker, AnswerContent, PhraseAuthor
from crowd.quality.latest_readings import latest_readings
from crowd.quality.ranking import mark_stale, save_scores, score_stale, scorecards_of
from crowd.questions import Question, batches_with_questions, questions_of
from crowd.sweeping import try_each
from crowd.work.screening import screen_new_answers
from crowd.workers.pausing import enforce_pause_rule, pause_rule_of
from jobs.actions import enqueue
from jobs.context import JobContext, Progress, no_progress
from jobs.models import UNFINISHED, Job
from jobs.registry import JobType
from projects.actions import lock_project
from projects.models import Project, Staff, audit

CHUNK = 500
# This keeps up with 400 answers a second.
CHUNKS_PER_STEP = 4
# Ids are drawn before their commit, so a lower one can still appear. The cursor stays this far behind.
CURSOR_LAG = timedelta(minutes=1)

_ANSWERS_TO_READ = """
    SELECT a.id, a.batch_id, a.worker_id, a.item_id, a.kind, a.data, a.typed, a.pasted,
        (SELECT s.kind FROM crowd_item i JOIN crowd_answer s ON s.id = i.source_id WHERE i.id = a.item_id),
        (SELECT s.data FROM crowd_item i JOIN crowd_answer s ON s.id = i.source_id WHERE i.id = a.item_id)
    FROM crowd_answer a WHERE a.id {among} ORDER BY a.id
"""
_PHRASE_AUTHORS = """
    SELECT r.phrase, r.worker_id, (SELECT a.item_id FROM crowd_answer a WHERE a.id = r.answer_id)
    FROM crowd_reading r WHERE r.phrase {among} ORDER BY r.answer_id
"""


class _UnreadAnswer(NamedTuple):
    id: int
    batch: int | None
    worker: int
    item: int
    kind: str
    data: str
    typed: int | None
    pasted: int | None
    source_kind: str | None
    source_data: str


class _NewReading(NamedTuple):
    answer_id: int
    project_id: int
    worker_id: int
    marks: str
    copied_from: int | None
    phrase: int | None


class _Overtaken(Exception):
    """Another writer has moved the project's watch since it was read."""


def refresh_all_projects() -> None:
    with_batches = Project.objects.filter(batches__isnull=False, deleting=False)
    try_each(with_batches.values_list("pk", flat=True).distinct(), refresh_step)


def refresh_step(project_id: int) -> bool:
    """Read some new answers and score some workers. Return whether there may be more to do."""
    watch = _watch_of(project_id)
    try:
        _follow_filter_rules(watch)
        return bool(_store_new_readings(watch) + _store_new_scores(watch))
    except _Overtaken:
        return True


def refresh_ranking(project_id: int, progress: Progress = no_progress) -> int:
    """Read what is unread and score everyone again. Returns how many workers that was."""
    screen_new_answers(project_id, progress=progress)
    _watch_of(project_id)
    with transaction.atomic():
        lock_project(project_id)
        Watch.objects.filter(project=project_id).update(read_through=0, turn=F("turn") + 1)
    # Whatever arrives after this is left to the sweep, or a busy project would never be done.
    last = Answer.objects.filter(project=project_id).aggregate(last=Max("id", default=0))["last"]
    total, done = _unread_answers(_watch_of(project_id)).count(), 0
    while _unread_answers(watch := _watch_of(project_id)).filter(pk__lte=last).exists():
        progress(0.9 * done / max(total, done, 1), f"Read {done:,} new answers")
        try:
            done += _store_new_readings(watch) or screen_new_answers(project_id, max_chunks=1)
        except _Overtaken:
            continue
    with transaction.atomic():
        lock_project(project_id)
        workers = scorecards_of(project_id).update(stale=True)
    started = timezone.now()
    while scorecards_of(project_id).filter(stale=True).exclude(scored_at__gte=started).exists():
        progress(0.9, "Scoring the workers")
        refresh_step(project_id)
    return workers


@transaction.atomic
def start_refresh(actor: Staff, project: Project) -> Job:
    lock_project(project.pk)
    if under_way := project.jobs.filter(type=REFRESH_RANKING.name, state__in=UNFINISHED).first():
        return under_way
    audit(actor, "ranking.refresh", project)
    return enqueue(actor, project, REFRESH_RANKING, "Refresh the ranking of workers")


def start_rereading(actor: Staff, project: Project) -> None:
    """Have every answer read afresh, as the signal for the wrong language depends on the project's. Needs its lock."""
    if Watch.objects.filter(project=project).update(turn=F("turn") + 1) and _readings_of(project.pk).exists():
        enqueue(actor, project, REFRESH_RANKING, "Read the answers again for quality signals", reread=True)


def _readings_of(project_id: int) -> QuerySet[Reading]:
    return Reading.objects.filter(project=project_id)


def _forget_readings(context: JobContext) -> None:
    readings, last = _readings_of(context.job.project.pk).order_by("pk"), 0
    while ids := list(readings.filter(pk__gt=last).values_list("pk", flat=True)[:CHUNK]):
        context.progress(0, "Setting the earlier readings aside")
        with context.commit():
            Reading.objects.filter(pk__in=ids).delete()
        last = ids[-1]


def _watch_of(project_id: int) -> Watch:
    return Watch.objects.select_related("project").get_or_create(project_id=project_id)[0]


@contextmanager
def _write_unless_overtaken(watch: Watch, **changes: Any) -> Iterator[None]:
    with transaction.atomic():
        lock_project(watch.project_id)
        if not Watch.objects.filter(pk=watch.pk, turn=watch.turn).update(turn=watch.turn + 1, **changes):
            raise _Overtaken
        yield
    watch.turn += 1


def _follow_filter_rules(watch: Watch) -> None:
    applied = RuleSet.objects.filter(project=watch.project_id, applied=True, version__gt=watch.rules_version)
    if latest := applied.order_by("-version").values_list("pk", "version").first():
        rule_set, version = latest
        hit_now = set(FilterHit.objects.filter(rule_set=rule_set).values_list("answer__worker", flat=True).distinct())
        cards = scorecards_of(watch.project_id).values_list("pk", "participant__worker", "has_hits")
        touched = [pk for pk, worker, had_hits in cards if had_hits or worker in hit_now]
        with _write_unless_overtaken(watch, rules_version=version):
            scorecards_of(watch.project_id).filter(pk__in=touched).update(stale=True)


def _store_new_readings(watch: Watch) -> int:
    """Read the next screened answers, move the cursor as far as it can go, and return how many were read."""
    beyond = Answer.objects.filter(project=watch.project_id, pk__gt=watch.read_through).order_by("-id")
    old_enough = beyond.filter(created_at__lt=timezone.now() - CURSOR_LAG)
    settled = old_enough.values_list("pk", flat=True).first() or watch.read_through
    unread = list(_unread_answers(watch).values_list("pk", "screened")[: CHUNK * CHUNKS_PER_STEP + 1])
    ready = [pk for pk, _ in takewhile(itemgetter(1), unread[: CHUNK * CHUNKS_PER_STEP])]
    for start in range(0, max(len(ready), 1), CHUNK):
        end = min(start + CHUNK, len(ready))
        readings = _build_readings(watch, ready[start:end]) if ready else []
        cursor = min(settled, unread[end][0] - 1) if end < len(unread) else settled
        if readings or cursor != watch.read_through:
            with _write_unless_overtaken(watch, read_through=cursor):
                insert_many("crowd_reading", None, {}, _NewReading._fields, readings)
                mark_stale(watch.project_id, {one.worker_id for one in readings})
            watch.read_through = cursor
    return len(ready)


def _unread_answers(watch: Watch) -> QuerySet[Answer]:
    beyond = Answer.objects.filter(project=watch.project_id, pk__gt=watch.read_through, worker__isnull=False)
    # With the same bound, no plan has to go through the earlier readings.
    read = Reading.objects.filter(answer=OuterRef("pk"), answer__gt=watch.read_through)
    return beyond.exclude(Exists(read)).order_by("id")


def _build_readings(watch: Watch, answer_ids: Sequence[int]) -> list[_NewReading]:
    answers = list(map(_UnreadAnswer._make, sql.fetch_among(_ANSWERS_TO_READ, answer_ids)))
    checker = AnswerChecker(watch.project_id, watch.project.language)
    batches = batches_with_questions(watch.project)
    asked: dict[int | None, Sequence[Question]] = {batch.pk: questions_of(batch) for batch in batches}
    contents = [_content_with_prompts(answer, asked.get(answer.batch, ())) for answer in answers]
    # No condition on the project is needed, as a phrase's hash includes it.
    for phrase, *writer in sql.fetch_among(_PHRASE_AUTHORS, set(map(checker.phrase_of, contents)) - {None}):
        checker.writers[phrase].append(PhraseAuthor(*writer))
    last_of, earlier, readings = {answer.worker: answer.id for answer in answers}, defaultdict(list), []
    for worker, kind, data in latest_readings(watch.project_id, last_of, LOOK_BACK, "w.id, a.kind, a.data"):
        earlier[worker].append((kind, data))
    for answer, content in zip(answers, contents, strict=True):
        # To hold the earlier answers of a large crowd all at once would take twice as long.
        for kind, data in earlier.pop(answer.worker, ()):
            checker.remember(answer.worker, kind, *_own_fields(kind, json.loads(data)))
        marks, copied_from, phrase = checker.read(content)
        readings.append(_NewReading(answer.id, watch.project_id, answer.worker, json.dumps(marks), copied_from, phrase))
        if answer.id == last_of[answer.worker]:
            checker.forget(answer.worker)
    return readings


def _content_with_prompts(answer: _UnreadAnswer, questions: Sequence[Question]) -> AnswerContent:
    given = json.loads(answer.data)
    data = dict(given)
    for question in questions:
        # To pass over what was optional or not shown is not to decline it.
        if data.get(question.name) is None and not (question.required and question.is_shown(given)):
            data.pop(question.name, None)
    has_added_text = any(one.type == "text" and not one.built_in and one.name in data for one in questions)
    source = KINDS[answer.source_kind].texts(json.loads(answer.source_data)) if answer.source_kind else {}
    texts, others = _own_fields(answer.kind, data)
    prompts = list(source.values())
    return AnswerContent(
        answer.worker, answer.item, answer.kind, texts, others, prompts, answer.typed, answer.pasted, has_added_text
    )


def _own_fields(kind: str, data: AnswerData) -> tuple[dict[str, str | None], dict[str, Any]]:
    """Return the kind's text fields that were asked for, and its other fields."""
    task_kind = KINDS[kind]
    texts = task_kind.texts(data)
    asked = {name: texts.get(name) for name in task_kind.fields if name in data}
    # A judge has few choices, and so repeats them.
    if not task_kind.other_fields or isinstance(task_kind, JudgingKind):
        return asked, {}
    return asked, {name: data.get(name) for name in task_kind.other_fields}


def _store_new_scores(watch: Watch) -> int:
    cards, new_norms = score_stale(watch)
    if cards:
        with _write_unless_overtaken(watch, norms=watch.norms if new_norms is None else new_norms):
            if new_norms is not None:
                scorecards_of(watch.project_id).update(stale=True)
            save_scores(cards)
            enforce_pause_rule(pause_rule_of(watch.project))
    return len(cards)


def _run_refresh(context: JobContext) -> dict[str, Any]:
    if context.job.parameters.get("reread"):
        _forget_readings(context)
    return {"workers": refresh_ranking(context.job.project.pk, context.progress)}


REFRESH_RANKING = JobType("refresh_ranking", _run_refresh, in_order=False)
