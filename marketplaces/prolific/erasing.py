"""What a withdrawal erases here."""

from django.utils import timezone

from crowd.identities import register_eraser
from marketplaces.models import EntranceKind, GroupMember, ParticipantGroup, ProlificParticipant, Visit
from marketplaces.prolific.groups import enqueue_sync


def erase_prolific_ids(worker_id: int) -> None:
    # A link's question id and code stay. They are ours, and the worker cannot be paid without them.
    Visit.objects.filter(worker=worker_id, entrance__kind=EntranceKind.PROLIFIC).update(assignment="")
    if participant := ProlificParticipant.objects.filter(worker=worker_id).first():
        participant.delete()
        GroupMember.objects.filter(participant_id=participant.participant_id).update(erased_at=timezone.now())
        for group in ParticipantGroup.objects.filter(members__participant_id=participant.participant_id):
            enqueue_sync(group.created_by, group)


register_eraser(erase_prolific_ids)
