import math
from collections.abc import Mapping, Sequence

from django.db import transaction

from crowd.filters.hits import current_rule_set
from jobs.actions import enqueue
from projects.actions import lock_project
from projects.errors import invalid
from projects.etags import Facts, require_etag
from projects.models import Project, Staff, audit
from releases.freezing import FREEZE, selection_kinds
from releases.models import DEFAULT_RATIOS, DIALOG_RATIOS, SPLITS, Release, SplitBy
from releases.writers import writers_for


def default_ratios(project: Project) -> Sequence[float]:
    return DEFAULT_RATIOS if selection_kinds(project) else DIALOG_RATIOS


def freezing_facts(project: Project) -> Facts:
    """Return what a new release depends on and its form shows: the rules, and the releases that it could follow."""
    releases = project.releases.defer("manifest", "contributors").order_by("-id")
    return {
        "Version of the filter rules": current_rule_set(project).version,
        "Latest release": str(releases.first() or ""),
        "Latest frozen release": str(releases.filter(manifest__isnull=False).first() or ""),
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
    """Without `ratios`, each task has its usual ones. With `held_out`, ratios are only for dialogs."""
    lock_project(project.pk)
    require_etag(etag, freezing_facts(project))
    tasks = [task for kind in selection_kinds(project) for task in kind.release_tasks]
    if held_out and not (held_out.keys() <= set(tasks) and min(held_out.values()) > 0):
        raise invalid(
            "held_out",
            f"Give a number above 0 for any of: {', '.join(tasks)}." if tasks else "Dialogs are split by ratios.",
        )
    if held_out and ratios and not writers_for(project):
        raise invalid("held_out", "Give either ratios or held_out, not both.")
    if parent and (parent.project_id != project.pk or not parent.is_frozen):
        raise invalid("parent", "Choose a frozen release of the same project.")
    shares = default_ratios(project) if ratios is None else ratios
    if len(shares) != len(SPLITS) or min(shares) < 0 or not math.isclose(sum(shares), 1, abs_tol=0.011):
        raise invalid("ratios", "Give three shares, for train, validation and test, that add up to 1.")
    release = Release(
        project=project,
        name=name,
        seed=seed,
        ratios=list(shares),
        dialog_ratios=list(ratios or DIALOG_RATIOS),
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
