"""Returning an answer to its writer for revision, with comments on its parts."""

import json
from collections.abc import Collection, Mapping

from crowd.access import blocked_in
from crowd.kinds import KINDS
from crowd.models import Answer, Lease, LeaseState, Revision, WorkerState
from formats.text import is_storable
from projects.errors import Conflict, invalid

MAX_COMMENT_LENGTH = 1000


def clean_comments(answer_ids: Collection[int], comments: Mapping[str, str]) -> dict[str, str]:
    """Check the comments on an answer's parts, and return those that are not blank."""
    if not comments:
        return {}
    if len(answer_ids) > 1:
        raise invalid("comments", "Comments belong to one answer. Give `feedback` to many.")
    answer = Answer.objects.get(pk__in=answer_ids)
    parts = KINDS[answer.kind].count_parts(answer.data)
    if not parts:
        raise invalid("comments", "This kind of answer has no parts to comment on. Give `feedback`.")
    for part, text in comments.items():
        if part not in map(str, range(parts)):
            raise invalid("comments", f"Key each comment by its turn, from 0 to {parts - 1}.")
        if len(text) > MAX_COMMENT_LENGTH or not is_storable(text):
            raise invalid("comments", f"A comment is text of at most {MAX_COMMENT_LENGTH:,} characters.")
    return {part: text.strip() for part, text in comments.items() if text.strip()}


def require_returnable(answer_ids: Collection[int]) -> None:
    for answer in Answer.objects.filter(pk__in=answer_ids).select_related("lease", "worker"):
        if not KINDS[answer.kind].revisable:
            cause = "is of a kind that is not revised. Exclude it and collect a replacement"
        elif answer.worker is None:
            cause = "was imported, so it has no writer to go back to"
        elif answer.worker.state != WorkerState.ACTIVE:
            cause = f"is by a worker who is {answer.worker.state}"
        elif blocked_in(answer.project_id).filter(pk=answer.worker.pk).exists():
            cause = "is by a worker who is blocked"
        elif answer.lease is None or answer.lease.slot_id is None:
            cause = "has been revised or replaced, or its writer has declined to revise it"
        else:
            continue
        raise Conflict("not_returnable", f"Answer {answer.pk} {cause}. Nothing was decided.")


def require_unrevised(answer_id: int) -> None:
    if revision := Revision.objects.filter(returned=answer_id).first():
        raise Conflict("revised", f"This answer has been revised. Decide on its revision, answer {revision.pk}.")


def update_returned_lease(lease: Lease, is_returned: bool) -> None:
    """Hand the locked lease to its writer again, with their answer as its draft, or take it back."""
    if is_returned and lease.state == LeaseState.SUBMITTED and lease.slot_id is not None:
        # A revision that an earlier verdict interrupted is still there.
        draft = lease.draft or json.dumps(Answer.objects.values_list("data", flat=True).get(lease=lease))
        # The lease is made overdue, so that the clock starts when the writer comes back to it.
        Lease.objects.filter(pk=lease.pk).update(state=LeaseState.RETURNED, draft=draft, expires_at=lease.started_at)
    elif not is_returned and lease.state == LeaseState.RETURNED:
        Lease.objects.filter(pk=lease.pk).update(state=LeaseState.SUBMITTED)
