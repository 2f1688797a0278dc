"""Holds: a release that has erased or withdrawn material in it cannot be used.

A withdrawal's hold is never stored. It follows from the release's contributors and their state, so it begins with the
withdrawal's own commit. An erasure's is stored by the transaction that requests it.
"""

from dataclasses import dataclass
from datetime import datetime

from django.db import transaction
from django.db.models import Min

from crowd.models import Erasure, ErasureKind
from crowd.privacy.withdrawal import withdrawn_workers
from formats.plurals import pluralise
from jobs.context import JobFailed
from projects.actions import lock_project
from projects.errors import Conflict, invalid
from projects.etags import Facts, require_etag
from projects.models import AuditEvent, Project, Staff, audit
from releases.frozen import require_frozen
from releases.models import Release

BACKUP_ACTION = "backup.create"
MAX_CLAUSE_LENGTH = 2000
WITHDRAWN_WORKERS = "Workers who withdrew"


@dataclass(frozen=True)
class Holds:
    """Why a release cannot be used. It is false if the release can."""

    # The ids of those who withdrew, unless an admin has kept the release in spite of them.
    workers: list[int]
    erasures: list[Erasure]
    # Erasures that were asked for before the release was frozen, and have yet to look into it.
    awaited: list[Erasure]

    def __bool__(self) -> bool:
        return bool(self.workers or self.erasures or self.awaited)

    @property
    def is_being_erased(self) -> bool:
        return any(erasure.finished_at is None for erasure in [*self.erasures, *self.awaited])

    @property
    def can_be_kept(self) -> bool:
        return bool(self.workers) and not (self.erasures or self.awaited)

    @property
    def reason(self) -> str:
        kinds = dict.fromkeys(ErasureKind(erasure.kind).label for erasure in self.erasures)
        held = [f"erased material ({', '.join(kinds)})"] if kinds else []
        if self.workers:
            held.append(f"the work of {pluralise(len(self.workers), 'worker')} who withdrew")
        if not held:
            return "An erasure has yet to check this release. Try again when its job ends." if self.awaited else ""
        keeping = ", or keep it if the consent text allows that" if self.can_be_kept else ""
        return f"This release holds {' and '.join(held)}, so it cannot be used. An admin can reissue it{keeping}."


def holds_on(release: Release) -> Holds:
    if not release.is_frozen:
        return Holds([], [], [])
    workers = withdrawn_contributors(release)
    if workers:
        kept = {worker for covered in release.keepings.values_list("workers", flat=True) for worker in covered}
        workers = [worker for worker in workers if worker not in kept]
    erasures = Erasure.objects.filter(project=release.project_id).defer("storage_names", "details").order_by("id")
    # These are read first, so that an erasure that checks the release and ends meanwhile is in one list or the other.
    awaited = list(erasures.filter(finished_at=None).exclude(release_checks__release=release))
    return Holds(workers, list(erasures.filter(release_checks__release=release, release_checks__found=True)), awaited)


def withdrawn_contributors(release: Release) -> list[int]:
    """Return the ids of the workers who have withdrawn and whose work is in a release, whether or not it was kept."""
    withdrawn = withdrawn_workers().order_by("id").values_list("pk", flat=True)
    if release.contributors is None:
        return list(withdrawn.filter(seat__batch__project=release.project_id, seat__answered__gt=0).distinct())
    return [worker for worker in withdrawn if str(worker) in release.contributors]


def require_usable(release: Release) -> None:
    require_frozen(release)
    if holds := holds_on(release):
        successor = Release.objects.filter(reissue_of=release, manifest__isnull=False).only("name").first()
        advice = f" It has been reissued as {successor}." if successor else ""
        raise Conflict("needs_reissue", f"“{release.name}”: {holds.reason}{advice}")


def fail_unless_usable(*releases: Release) -> None:
    """End a job that reads these releases if one is held. A job asks at its start, and in its last transaction."""
    try:
        for release in releases:
            require_usable(release)
    except Conflict as refusal:
        raise JobFailed(refusal.message) from refusal


def keeping_facts(release: Release) -> Facts:
    """Return what keeping a release would cover, or refuse if it cannot be kept."""
    require_frozen(release)
    holds = holds_on(release)
    if not holds:
        raise Conflict("not_held", "Nothing holds this release back, so there is no need to keep it.")
    if not holds.can_be_kept:
        raise Conflict("needs_reissue", f"No consent lets a release keep what was erased. {holds.reason}")
    rows = release.contributors or {}
    return {
        WITHDRAWN_WORKERS: holds.workers,
        **{f"Rows that hold the work of worker {one}": rows.get(str(one), "unknown") for one in holds.workers[:20]},
    }


@transaction.atomic
def keep_release(actor: Staff, release: Release, clause: str, etag: str | None = None) -> None:
    """Lift the hold of those who have withdrawn so far, on the strength of a clause that they agreed to."""
    if not 0 < len(clause := clause.strip()) <= MAX_CLAUSE_LENGTH:
        raise invalid("clause", f"Quote the consent clause that allows it, in up to {MAX_CLAUSE_LENGTH:,} characters.")
    lock_project(release.project_id)
    facts = keeping_facts(release)
    require_etag(etag, facts)
    keeping = release.keepings.create(workers=facts[WITHDRAWN_WORKERS], clause=clause, created_by=actor)
    audit(actor, "release.keep", release.project, release=release.pk, workers=keeping.workers, clause=clause)


def affected_backups(release: Release, holds: Holds) -> list[datetime]:
    """Return when the backups were made that may hold what holds a release back."""
    dates: set[datetime] = set()
    for erasure in holds.erasures:
        dates.update(backups_of(release.project, until=erasure.finished_at))
    if holds.workers:
        answers = release.project.answer_set.filter(worker__in=holds.workers)
        dates.update(backups_of(release.project, since=answers.aggregate(first=Min("created_at"))["first"]))
    return sorted(dates)


def backups_of(project: Project, since: datetime | None = None, until: datetime | None = None) -> list[datetime]:
    """Return the dates of the backups in a span. By default it begins with the project's first import."""
    since = since or project.jobs.aggregate(first=Min("created_at"))["first"] or project.created_at
    backups = AuditEvent.objects.filter(project=None, action=BACKUP_ACTION, created_at__gte=since)
    if until:
        backups = backups.filter(created_at__lte=until)
    return list(backups.order_by("id").values_list("created_at", flat=True))
