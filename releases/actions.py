"""Asking for a new release, and deleting one."""

import math
from collections.abc import Mapping, Sequence

from django.db import transaction
from django.db.models import BigIntegerField, Q, QuerySet
from django.db.models.fields.json import KT
from django.db.models.functions import Cast, Coalesce

from crowd.filters.hits import current_rule_set
from crowd.privacy.erasure import ERASE
from jobs import deletion
from jobs.actions import enqueue
from jobs.models import Job
from projects.actions import lock_project
from projects.errors import invalid
from projects.etags import Facts, require_etag
from projects.models import Project, Staff, audit
from releases.builder import FREEZE
from releases.models import SPLITS, Release, SplitBy
from releases.writers import TaskWriter, row_name, writers_for


def possible_parents(project: Project) -> QuerySet[Release]:
    """Return the frozen releases, the latest first. A reissue is as late as the release whose rows it has."""
    frozen_as = Coalesce(
        Cast(KT("manifest__reissue__original"), BigIntegerField()), "id", output_field=BigIntegerField()
    )
    frozen = project.releases.filter(manifest__isnull=False).defer("manifest", "contributors")
    return frozen.order_by(frozen_as.desc(), "-id")


def freezing_facts(project: Project) -> Facts:
    """Return what a new release depends on and its form shows: the rules, and the releases that it could follow."""
    releases = project.releases.defer("manifest", "contributors").order_by("-id")
    return {
        "Version of the filter rules": current_rule_set(project).version,
        "Latest release": str(releases.first() or ""),
        "Latest frozen release": str(possible_parents(project).first() or ""),
    }


@transaction.atomic
def create_release(
    actor: Staff,
    project: Project,
    name: str,
    seed: int = 0,
    ratios: Sequence[float] | None = None,
    split_by: str = SplitBy.FLOW,
    held_out: Mapping[str, int] | None = None,
    worker_disjoint: bool = False,
    parent: Release | None = None,
    licence: str = "",
    group_near_duplicates: bool = True,
    etag: str | None = None,
) -> Release:
    """Queue the freezing of a release. Without `ratios`, each task has its usual ones."""
    lock_project(project.pk)
    require_etag(etag, freezing_facts(project))
    writers = writers_for(project)
    if held_out:
        _check_held_out(writers, held_out, ratios)
    if parent and (parent.project_id != project.pk or not parent.is_frozen):
        raise invalid("parent", "Choose a frozen release of the same project.")
    shares = writers[0].default_ratios if ratios is None else ratios
    if len(shares) != len(SPLITS) or min(shares) < 0 or not math.isclose(sum(shares), 1, abs_tol=0.011):
        raise invalid("ratios", "Give three shares, for train, validation and test, that add up to 1.")
    release = Release(
        project=project,
        name=name,
        seed=seed,
        ratios=list(shares),
        dialog_ratios=list(ratios or TaskWriter.default_ratios),
        split_by=split_by,
        held_out=held_out or None,
        worker_disjoint=worker_disjoint,
        group_near_duplicates=group_near_duplicates,
        parent=parent,
        licence=licence,
        rule_set=current_rule_set(project),
    )
    release.clean_fields(exclude=["job", "manifest", "files", "contributors"])
    release.job = enqueue(actor, project, FREEZE, f"Freeze “{name}”")
    release.save()
    audit(actor, "release.create", project, release=release.pk)
    return release


def _check_held_out(writers: Sequence[TaskWriter], held_out: Mapping[str, int], ratios: Sequence[float] | None) -> None:
    tasks = [task for writer in writers if "held_out" in writer.settings for task in writer.tasks]
    if not tasks:
        raise invalid("held_out", f"{row_name(writers[0].tasks[0]).capitalize()}s are split by ratios.")
    if not held_out.keys() <= set(tasks) or min(held_out.values()) <= 0:
        raise invalid("held_out", f"Give a number above 0 for any of: {', '.join(tasks)}.")
    # Beside `held_out`, ratios are for the writers that do not read it.
    if ratios and all("held_out" in writer.settings for writer in writers):
        raise invalid("held_out", "Give either ratios or held_out, not both.")


def release_obstacles(release: Release) -> list[str]:
    """Return a sentence for each thing that still needs the release."""
    children = deletion.name_some(release.children.only("name").order_by("id"))
    obstacles = [f"Later releases keep its splits: {children}. Delete those first."] if children else []
    reading = Q(pk=release.job_id) | Q(output__release=release) | Q(output__options__other=release.pk)
    # An erasure may rewrite its files, and a reissue reads them.
    reading |= Q(type=ERASE.name) | Q(release__reissue_of=release)
    unfinished = deletion.unfinished_job_obstacles(Job.objects.filter(reading, project=release.project_id))
    return [*obstacles, *deletion.registered_obstacles(release), *unfinished]


def _preview_deletion(actor: Staff, release: Release) -> deletion.DeletionPreview:
    facts = {"Name": release.name, "Its files": len(release.files), "Exports and reports": release.outputs.count()}
    return deletion.DeletionPreview(facts, release_obstacles(release))


@transaction.atomic
def delete_release(actor: Staff, release: Release, etag: str | None = None) -> Job:
    """Delete a release with its exports and reports, and return the job that frees their files."""
    project = lock_project(release.project_id)
    release = deletion.lock_for_deletion(release)
    _preview_deletion(actor, release).require_allowed(etag)
    audit(actor, "release.delete", project, release=release.pk)
    return deletion.start_freeing(actor, project, f"release {release.pk}", deletion.delete_with_dependents(release))


RELEASE_DELETER = deletion.Deleter(_preview_deletion, delete_release)
