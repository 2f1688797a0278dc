"""Reviewing the answers that a release left out for a worker's name, which may be an innocent word."""

import json
from collections.abc import Collection

from django.db import transaction
from django.utils import timezone

from crowd.models import Answer, Correction
from crowd.privacy.text_erasure import text_of
from jobs.files import chunked
from projects.actions import lock_project
from projects.errors import invalid
from projects.etags import Facts, require_etag
from projects.models import Staff, audit
from releases.frozen import FrozenRelease, require_frozen
from releases.models import LEFT_OUT, ClearedAnswer, Release
from releases.worker_names import NAMES_A_WORKER, WorkerNames

MAX_CLEARED_AT_ONCE = 500


def rows_left_out_for_names(frozen: FrozenRelease) -> int:
    return sum(frozen.entry(task)["left_out"].get(NAMES_A_WORKER, 0) for task in frozen.tasks)


def answers_to_review(release: Release) -> dict[int, str]:
    """Return the text of each answer that kept a row out of a release by a name, and would again, in order of id."""
    require_frozen(release)
    frozen = FrozenRelease(release)
    if LEFT_OUT not in release.files or not rows_left_out_for_names(frozen):
        return {}
    answer_ids = {json.loads(line)["id"] for line in frozen.lines(LEFT_OUT) if NAMES_A_WORKER.encode() in line}
    names, found = WorkerNames(release.project), {}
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
