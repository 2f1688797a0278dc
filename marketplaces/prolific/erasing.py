"""What a withdrawal erases here."""

from datetime import timedelta

from django.db import transaction
from django.utils import timezone

from crowd.identities import register_eraser
from marketplaces.models import EntranceKind, GroupMember, ParticipantGroup, ProlificAccount, ProlificParticipant, Visit
from marketplaces.prolific.groups import enqueue_sync
from projects.audit import audit

RETRY_AFTER = timedelta(hours=6)
GIVE_UP_AFTER = timedelta(days=7)


def erase_marketplace_ids(worker_id: int) -> None:
    # A link's question id and code stay. They are ours, and the worker cannot be paid without them.
    Visit.objects.filter(worker=worker_id, entrance__kind=EntranceKind.PROLIFIC).update(assignment="")
    if participant := ProlificParticipant.objects.filter(worker=worker_id).first():
        participant.delete()
        GroupMember.objects.filter(participant_id=participant.participant_id).update(erased_at=timezone.now())
        for group in ParticipantGroup.objects.filter(members__participant_id=participant.participant_id):
            enqueue_sync(group.created_by, group)


def finish_group_removals() -> None:
    """For the scheduler. An erased worker's id is kept only while there is hope of taking it out of the group."""
    now = timezone.now()
    strays = GroupMember.objects.exclude(participant_id__in=ProlificParticipant.objects.values("participant_id"))
    for group in ParticipantGroup.objects.filter(pk__in=strays.values("group")).select_related("job"):
        own = strays.filter(group=group)
        # A sync that was under way can add someone just after their erasure.
        if own.filter(erased_at=None).exists():
            own.filter(erased_at=None).update(erased_at=now)
        has_token = ProlificAccount.objects.filter(project=group.project_id).exists()
        if (hopeless := own.filter(erased_at__lt=now - GIVE_UP_AFTER) if has_token else own).exists():
            with transaction.atomic():
                audit(None, "prolific.left_in_group", group.project, group=group.pk, count=hopeless.delete()[0])
        elif group.job is None or (group.job.finished_at or now) < now - RETRY_AFTER:
            enqueue_sync(group.created_by, group)


register_eraser(erase_marketplace_ids)
