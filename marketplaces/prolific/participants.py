"""Keeping one lasting worker for each Prolific participant, and erasing their ids when they withdraw."""

import re
from collections.abc import Collection

from django.db import IntegrityError, transaction
from django.utils import timezone

from marketplaces.admission import create_numbered_worker
from marketplaces.models import (
    PROLIFIC_ID,
    EntranceKind,
    GroupMember,
    ParticipantGroup,
    ProlificParticipant,
    Visit,
    validate_prolific_id,
)
from marketplaces.prolific.groups import enqueue_sync


def is_prolific_id(text: str) -> bool:
    return re.fullmatch(PROLIFIC_ID, text) is not None


def participant_ids_of(worker_ids: Collection[int]) -> dict[int, str]:
    return dict(ProlificParticipant.objects.filter(worker__in=worker_ids).values_list("worker", "participant_id"))


def worker_for_participant(participant_id: str) -> int:
    participant_id = participant_id.strip().lower()
    validate_prolific_id(participant_id)
    known = ProlificParticipant.objects.filter(participant_id=participant_id).values_list("worker", flat=True)
    if worker_id := known.first():
        return worker_id
    try:
        with transaction.atomic():
            worker = create_numbered_worker("Prolific worker")
            return ProlificParticipant.objects.create(worker=worker, participant_id=participant_id).worker_id
    except IntegrityError:
        # They came by two studies at once.
        return known.get()


def erase_prolific_ids(worker_ids: Collection[int]) -> None:
    # A link's question id and code stay. They are ours, and the worker cannot be paid without them.
    Visit.objects.filter(worker__in=worker_ids, entrance__kind=EntranceKind.PROLIFIC).update(assignment="")
    members = GroupMember.objects.filter(participant_id__in=list(participant_ids_of(worker_ids).values()))
    ProlificParticipant.objects.filter(worker__in=worker_ids).delete()
    members.update(erased_at=timezone.now())
    for group in ParticipantGroup.objects.filter(pk__in=members.values("group")):
        enqueue_sync(group.created_by, group)
