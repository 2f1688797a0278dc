"""Reviewing the answers that a release left out for a worker's name, which may be an innocent word."""

import json
from collections.abc import Collection, Iterator

from django.db import transaction
from django.utils import timezone

from crowd.models import Answer, Correction
from crowd.privacy.text_columns import text_of
from crowd.questions import added_questions, added_texts, batches_with_questions
from jobs.files import chunked
from projects.actions import lock_project
from projects.errors import invalid
from projects.etags import Facts, require_etag
from projects.models import Staff, audit
from releases.frozen import FrozenRelease, require_frozen
from releases.models import LEFT_OUT, ClearedAnswer, Release
from releases.worker_names import NAMES_A_WORKER, WorkerNames

MAX_CLEARED_AT_ONCE = 500


def has_answers_to_review(frozen: FrozenRelease) -> bool:
    left_out = any(frozen.entry(task)["left_out"].get(NAMES_A_WORKER) for task in frozen.tasks)
    return left_out or "withheld_values" in frozen.manifest


def answers_to_review(release: Release) -> dict[int, str]:
    """Return the text of each answer that a name kept wholly or partly out of a release, and would again, by id."""
    require_frozen(release)
    frozen = FrozenRelease(release)
    if LEFT_OUT not in release.files or not has_answers_to_review(frozen):
        return {}
    answer_ids = {json.loads(line)["id"] for line in frozen.lines(LEFT_OUT) if NAMES_A_WORKER.encode() in line}
    names, found = WorkerNames(release.project), {}
    if "withheld_values" in frozen.manifest:
        answer_ids.update(_naming_in_added_texts(release, names))
    # A row is also left out for a name in what it responds to.
    while answer_ids:
        sources = set()
        for some in chunked(answer_ids, 500):
            answers = Answer.objects.filter(pk__in=some, erased=False)
            for answer_id, writer_id, data, source_id in answers.values_list("pk", "worker", "data", "item__source"):
                if names.are_in(answer_id, writer_id, text := text_of(data)):
                    found[answer_id] = text
                sources.add(source_id)
        answer_ids = sources - {None}
    return dict(sorted(found.items()))


def _naming_in_added_texts(release: Release, names: WorkerNames) -> Iterator[int]:
    """Yield the answers that have a name in an added question's text, which a release only blanks."""
    questions = added_questions(release.project)
    answers = Answer.objects.filter(batch__in=batches_with_questions(release.project).values("pk"))
    for answer_id, writer_id, data in answers.values_list("pk", "worker", "data").iterator():
        if any(names.are_in(answer_id, writer_id, text) for text in added_texts(questions, data).values()):
            yield answer_id


def review_facts(release: Release) -> Facts:
    """Return what an etag covers, so that no answer is cleared in a wording that its admin did not read."""
    return {"Corrections of answers": [Correction.objects.filter(answer__project=release.project_id).count()]}


def clear_answers(actor: Staff, release: Release, answers: Collection[int], etag: str | None = None) -> int:
    """Let later releases take these answers, which an admin has read and found to name no worker."""
    if not 0 < len(chosen := set(answers)) <= MAX_CLEARED_AT_ONCE:
        raise invalid("answers", f"Choose from 1 to {MAX_CLEARED_AT_ONCE} answers.")
    # One that is cleared already is no mistake, as the form may have been sent twice.
    cleared = ClearedAnswer.objects.filter(pk__in=chosen, answer__project=release.project_id)
    waiting = chosen & answers_to_review(release).keys()
    if unknown := chosen - waiting - set(cleared.values_list("pk", flat=True)):
        raise invalid("answers", f"This release did not leave out answer {min(unknown)} for a name.")
    with transaction.atomic():
        lock_project(release.project_id)
        require_etag(etag, review_facts(release))
        ClearedAnswer.objects.bulk_create(
            [ClearedAnswer(answer_id=answer_id, cleared_at=timezone.now()) for answer_id in waiting],
            update_conflicts=True,
            unique_fields=["answer"],
            update_fields=["cleared_at"],
        )
        if waiting:
            audit(actor, "release.clear_names", release.project, release=release.pk, answers=sorted(waiting))
    return len(waiting)
