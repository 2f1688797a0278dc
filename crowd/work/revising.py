"""A writer's revision of an answer that was returned."""

from datetime import datetime, timedelta
from typing import Any

from django.utils.translation import gettext as _

from crowd.kinds import AnswerData
from crowd.models import Answer, Lease, LeaseState, Revision, Verdict
from crowd.work.standing import Standing
from projects.errors import invalid


def resume_returned(standing: Standing, now: datetime) -> tuple[Lease, dict[str, Any]] | None:
    """The lease with its clock running, and what the reviewer wrote. Needs the worker's lock."""
    if standing.returned_lease_id is None or standing.needs_consent:
        return None
    returned = Lease.objects.filter(pk=standing.returned_lease_id, state=LeaseState.RETURNED)
    if not (lease := returned.select_for_update(no_key=True).first()):
        return None
    if lease.expires_at <= now:
        lease.started_at, lease.expires_at = now, now + timedelta(seconds=standing.lease_seconds)
        lease.save(update_fields=["started_at", "expires_at"])
    review = Answer.objects.select_related("decision__review").get(lease=lease).decision.review
    return lease, {"review": review.pk, "feedback": review.feedback, "comments": review.comments}


def take_lease_from_returned(lease_id: int, data: AnswerData) -> Answer:
    """The returned answer, which makes way for its revision. Needs the lease's lock."""
    returned = Answer.objects.select_related("decision", "revision_of").get(lease=lease_id)
    # Also stops a late second delivery of the first submit from counting as the revision.
    if data == returned.data:
        unchanged = _("Nothing has changed. Please revise it, or press “Skip” to leave it to someone else.")
        raise invalid("answer", unchanged)
    Answer.objects.filter(pk=returned.pk).update(lease=None)
    return returned


def keep_unwanted_revision(lease_id: int, draft: str) -> bool:
    """Keep a revision that another verdict has overtaken, in case the answer is returned again.

    Returns False if the lease's answer was never returned.
    """
    returned = Answer.objects.filter(lease=lease_id, reviews__verdict=Verdict.RETURN)
    if not returned.exists():
        return False
    Lease.objects.filter(pk=lease_id, state=LeaseState.SUBMITTED).update(draft=draft)
    return True


def record_revision(answer_id: int, returned: Answer) -> None:
    first_id = returned.revision_of.first_id if hasattr(returned, "revision_of") else returned.pk
    Revision.objects.create(
        answer_id=answer_id, returned=returned, first_id=first_id, review_id=returned.decision.review_id
    )
