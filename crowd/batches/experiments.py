"""Putting a batch in an experiment, whose conditions share no worker.

An arm is a batch that names the experiment, with all the batches that follow it. Each of them stores the experiment,
the condition and the arm, so that nothing else has to walk up a chain of batches.
"""

from collections.abc import Collection, Mapping
from typing import Any

from django.db.models import F, QuerySet

from crowd.access import workers_of
from crowd.models import Batch, Seat
from formats.plurals import pluralise
from projects.actions import lock_project
from projects.errors import invalid
from projects.models import Project

_LABELS = ("experiment", "condition")


def batches_in(project_id: int, experiment: str) -> QuerySet[Batch]:
    return Batch.objects.filter(project=project_id, experiment=experiment, arm__isnull=False).order_by("id")


def arms_of(project_id: int, experiment: str) -> QuerySet[Batch]:
    """Return the batches that name the experiment, without those that are in it by following one."""
    return batches_in(project_id, experiment).filter(arm=F("pk"))


def lock_for_arm_change(project: Project, settings: Mapping[str, Any], batch_id: int | None = None) -> None:
    """Take the locks that `place_in_arm` needs for these settings. They come before the batch's own lock."""
    if not settings.keys() & {*_LABELS, "follows"}:
        return
    lock_project(project.pk)
    placing = {name: settings[name] for name in ("experiment", "follows") if name in settings}
    if batch_id is not None and not Batch.objects.filter(pk=batch_id, **placing).exists():
        # This waits for claims that are under way, so that the check for shared workers misses none.
        list(workers_of(project).order_by("id").select_for_update(no_key=True).values_list("pk"))


def place_in_arm(batch: Batch, settings: Mapping[str, Any]) -> None:
    """Store the experiment, condition and arm of a batch that was just saved with `settings`, and of its followers."""
    if not settings.keys() & {*_LABELS, "follows"}:
        return
    followers = followers_of(batch)
    carried = [follower.pk for follower in followers if batch.arm is not None and follower.arm == batch.arm]
    _choose_arm(batch, settings)
    if batch.arm is None:
        Batch.objects.filter(pk__in=carried).update(experiment="", condition="", arm=None)
    else:
        _require_free_followers(batch, followers)
        ids = [follower.pk for follower in followers]
        Batch.objects.filter(pk__in=ids).update(experiment=batch.experiment, condition=batch.condition, arm=batch.arm)
        _require_no_shared_workers(batch, [batch.pk, *ids])
    batch.save(update_fields=[*_LABELS, "arm"])


def _choose_arm(batch: Batch, settings: Mapping[str, Any]) -> None:
    leader = Batch.objects.filter(pk=batch.follows_id, arm__isnull=False).first() if batch.follows_id else None
    if leader:
        for name in _LABELS:
            if settings.get(name) and settings[name] != getattr(leader, name):
                raise invalid(
                    name,
                    f"It follows a batch in the condition “{leader.condition}” of “{leader.experiment}”, so it is in "
                    "that condition too. Leave this empty.",
                )
        batch.experiment, batch.condition, batch.arm = leader.experiment, leader.condition, leader.arm
        return
    if batch.arm not in (None, batch.pk):
        # It no longer follows the batch from which it had these.
        batch.experiment, batch.condition = (settings.get(name, "") for name in _LABELS)
    batch.arm = batch.pk if batch.experiment else None
    if batch.experiment and not batch.condition:
        # Without a label, its rows could not be told from those of the other conditions.
        batch.condition = f"batch {batch.pk}"


def followers_of(batch: Batch) -> list[Batch]:
    """Return the batches that follow this one, however many others lie between, each after its leader."""
    found: dict[int, Batch] = {}
    leaders = [batch.pk]
    while step := list(Batch.objects.filter(follows__in=leaders).exclude(pk__in=[batch.pk, *found])):
        leaders = [follower.pk for follower in step]
        found.update(zip(leaders, step, strict=True))
    return list(found.values())


def _require_free_followers(batch: Batch, followers: Collection[Batch]) -> None:
    for follower in followers:
        has_own_label = follower.arm is None and follower.condition not in ("", batch.condition)
        if follower.arm == follower.pk or has_own_label:
            raise invalid(
                "experiment",
                f"“{follower.name}” follows this batch and has its own condition, “{follower.condition}”. "
                "A batch can be in only one.",
            )


def _require_no_shared_workers(batch: Batch, moved: Collection[int]) -> None:
    others = batches_in(batch.project_id, batch.experiment).exclude(arm=batch.arm).exclude(pk__in=moved)
    own_workers = Seat.objects.filter(batch__in=moved).values("worker")
    shared = Seat.objects.filter(batch__in=others, worker__in=own_workers).values("worker").distinct().count()
    if shared:
        raise invalid(
            "experiment",
            f"The batch shares {pluralise(shared, 'worker')} with another condition of “{batch.experiment}”. "
            "Add a copy of it to the experiment instead.",
        )
