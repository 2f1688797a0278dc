"""Keeping a participant group on Prolific in step with a whitelist. Those whom no sync added are left alone."""

from datetime import timedelta
from typing import Any

from django.db import transaction
from django.db.models import Max
from django.utils import timezone

from crowd.access import blocked_in, require_seen_whitelist
from crowd.models import Whitelist, WhitelistMember, WorkerState
from jobs.actions import enqueue
from jobs.context import JobContext
from jobs.models import Job
from jobs.registry import JobType
from marketplaces.models import GroupMember, ParticipantGroup, ProlificAccount, ProlificParticipant
from marketplaces.prolific.account import client_for, require_account
from marketplaces.prolific.client import chunks_for_requests
from projects.errors import invalid
from projects.etags import Facts, require_etag
from projects.models import Project, Staff, audit

RETRY_AFTER = timedelta(hours=6)
GIVE_UP_AFTER = timedelta(days=7)


@transaction.atomic
def link_group(actor: Staff, project: Project, whitelist: Whitelist, group_id: str) -> ParticipantGroup:
    require_seen_whitelist(actor, whitelist)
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
    """Stop following the whitelist. The group on Prolific keeps its members."""
    audit(actor, "prolific.unlink_group", group.project, group=group.pk)
    group.delete()


def sync_facts(to_add: list[str], to_remove: list[str]) -> Facts:
    return {"To add": len(to_add), "To remove": len(to_remove), "Who": [to_add, to_remove]}


@transaction.atomic
def start_sync(actor: Staff, group: ParticipantGroup, etag: str | None = None) -> Job:
    """Queue a sync. It adds nobody who joins the whitelist from here on."""
    require_account(group.project)
    members = WhitelistMember.objects.filter(whitelist=group.whitelist_id)
    last_member = members.aggregate(last=Max("pk", default=0))["last"]
    require_etag(etag, sync_facts(*changes_due(group)))
    audit(actor, "prolific.sync_group", group.project, group=group.pk)
    return enqueue_sync(actor, group, last_member)


def enqueue_sync(actor: Staff, group: ParticipantGroup, last_member: int | None = None) -> Job:
    title = f"Sync “{group.whitelist.name}” to Prolific"
    group.job = enqueue(actor, group.project, SYNC_GROUP, title, group=group.pk, last_member=last_member)
    group.save(update_fields=["job"])
    return group.job


def changes_due(group: ParticipantGroup, last_member: int | None = None) -> tuple[list[str], list[str]]:
    """Return the ids to add, and those to remove. Nobody is added whose row on the list comes after `last_member`."""
    listed = ProlificParticipant.objects.filter(worker__whitelists=group.whitelist_id, worker__state=WorkerState.ACTIVE)
    listed = listed.exclude(worker__in=blocked_in(group.project_id))
    wanted = set(listed.values_list("participant_id", flat=True))
    members = dict(group.members.values_list("participant_id", "confirmed"))
    to_add = {one for one in wanted if not members.get(one)}
    if last_member is not None:
        later = WhitelistMember.objects.filter(whitelist=group.whitelist_id, pk__gt=last_member)
        to_add -= set(later.values_list("worker__prolific__participant_id", flat=True))
    return sorted(to_add), sorted(members.keys() - wanted)


def _run_sync(context: JobContext) -> dict[str, Any]:
    group = ParticipantGroup.objects.filter(pk=context.job.parameters["group"]).first()
    if group is None:
        return {"warnings": ["The group was unlinked meanwhile."]}
    prolific = client_for(group.project_id)
    to_add, to_remove = changes_due(group, context.job.parameters.get("last_member"))
    # Each id is unconfirmed while its call is out, so the next sync mends whatever a lost reply left.
    for ids in chunks_for_requests(to_remove):
        context.progress(0, "Removing")
        with context.commit():
            group.members.filter(participant_id__in=ids).update(confirmed=False)
        prolific.change_group(group.group_id, ids, add=False)
        with context.commit():
            group.members.filter(participant_id__in=ids).delete()
    for ids in chunks_for_requests(to_add):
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


# These jobs run in order, so that two syncs of a group cannot cross.
SYNC_GROUP = JobType("prolific_sync", _run_sync)


def finish_group_removals() -> None:
    """Retry taking erased workers out of groups, in the sweep, and drop their ids once that is hopeless."""
    now = timezone.now()
    strays = GroupMember.objects.exclude(participant_id__in=ProlificParticipant.objects.values("participant_id"))
    for group in ParticipantGroup.objects.filter(pk__in=strays.values("group")).select_related("job"):
        own = strays.filter(group=group)
        # A sync that was under way can add someone just after their erasure.
        if own.filter(erased_at=None).exists():
            own.filter(erased_at=None).update(erased_at=now)
        has_token = ProlificAccount.objects.filter(project=group.project_id).exists()
        hopeless = own.filter(erased_at__lt=now - GIVE_UP_AFTER) if has_token else own
        if hopeless.exists():
            with transaction.atomic():
                audit(None, "prolific.left_in_group", group.project, group=group.pk, count=hopeless.delete()[0])
        elif group.job is None or (group.job.finished_at or now) < now - RETRY_AFTER:
            enqueue_sync(group.created_by, group)
