"""Keeping a participant group in step with a whitelist. Those whom no sync added are left alone."""

from typing import Any

from django.db import transaction

from crowd.models import Whitelist, WorkerState
from jobs.actions import enqueue
from jobs.context import JobContext
from jobs.models import Job
from jobs.registry import JobType, register_job_type
from marketplaces.models import GroupMember, ParticipantGroup, ProlificParticipant
from marketplaces.prolific.account import client_for, require_account
from marketplaces.prolific.client import per_request
from projects.audit import audit
from projects.errors import invalid
from projects.models import Project, Staff


@transaction.atomic
def link_group(actor: Staff, project: Project, whitelist: Whitelist, group_id: str) -> ParticipantGroup:
    group = ParticipantGroup(project=project, whitelist=whitelist, group_id=group_id, created_by=actor)
    group.clean_fields(exclude=["job"])
    if ParticipantGroup.objects.filter(group_id=group_id).exists():
        raise invalid("group_id", "This group already follows a whitelist, in this project or another.")
    group.save()
    audit(actor, "prolific.link_group", project, group=group.pk, whitelist=whitelist.pk)
    start_sync(actor, group)
    return group


@transaction.atomic
def unlink_group(actor: Staff, group: ParticipantGroup) -> None:
    """The group on Prolific keeps its members."""
    audit(actor, "prolific.unlink_group", group.project, group=group.pk)
    group.delete()


@transaction.atomic
def start_sync(actor: Staff, group: ParticipantGroup) -> Job:
    require_account(group.project)
    audit(actor, "prolific.sync_group", group.project, group=group.pk)
    return enqueue_sync(actor, group)


def enqueue_sync(actor: Staff, group: ParticipantGroup) -> Job:
    group.job = enqueue(actor, group.project, SYNC, f"Sync “{group.whitelist.name}” to Prolific", group=group.pk)
    group.save(update_fields=["job"])
    return group.job


def changes_due(group: ParticipantGroup) -> tuple[list[str], list[str]]:
    """The ids to add, and those to remove."""
    listed = ProlificParticipant.objects.filter(worker__whitelists=group.whitelist_id, worker__state=WorkerState.ACTIVE)
    wanted = set(listed.values_list("participant_id", flat=True))
    members = dict(group.members.values_list("participant_id", "confirmed"))
    return sorted(one for one in wanted if not members.get(one)), sorted(members.keys() - wanted)


def _sync(context: JobContext) -> dict[str, Any]:
    group = ParticipantGroup.objects.filter(pk=context.job.parameters["group"]).first()
    if group is None:
        return {"warnings": ["The group was unlinked meanwhile."]}
    prolific = client_for(group.project_id)
    to_add, to_remove = changes_due(group)
    # Each id is unconfirmed while its call is out, so the next sync mends whatever a lost reply left.
    for ids in per_request(to_remove):
        context.progress(0, "Removing")
        with context.commit():
            group.members.filter(participant_id__in=ids).update(confirmed=False)
        prolific.change_group(group.group_id, ids, add=False)
        with context.commit():
            group.members.filter(participant_id__in=ids).delete()
    for ids in per_request(to_add):
        context.progress(0.5, "Adding")
        with context.commit():
            rows = [GroupMember(group=group, participant_id=one) for one in ids]
            GroupMember.objects.bulk_create(rows, ignore_conflicts=True)
        prolific.change_group(group.group_id, ids, add=True)
        with context.commit():
            group.members.filter(participant_id__in=ids).update(confirmed=True)
    return {
        "added": len(to_add),
        "removed": len(to_remove),
        "without_a_prolific_id": group.whitelist.workers.filter(prolific=None).count(),
    }


# In order, so that two syncs of a group cannot cross.
SYNC = register_job_type(JobType("prolific_sync", _sync))
