"""Which releases hold a worker's work."""

from dataclasses import dataclass

from crowd.models import Answer
from projects.models import Staff
from releases.models import Release


@dataclass(frozen=True, slots=True)
class Contribution:
    release: Release
    # Rows with their response, utterance, mark or negative. None if the files were lost before they were counted.
    rows: int | None


def contributions_of(worker_id: int) -> list[Contribution]:
    project_ids = set(Answer.objects.filter(worker=worker_id).values_list("project", flat=True))
    frozen = Release.objects.filter(project__in=project_ids, manifest__isnull=False).select_related("project")
    contributions = []
    for release in frozen.order_by("id"):
        if release.contributors is None:
            contributions.append(Contribution(release, None))
        elif rows := release.contributors.get(str(worker_id)):
            contributions.append(Contribution(release, rows))
    return contributions


def contributions_visible_to(staff: Staff | None, worker_id: int) -> tuple[list[Contribution], int]:
    """Return a worker's contributions to the staff member's projects, and how many more there are. None sees all."""
    contributions = contributions_of(worker_id)
    if staff is None:
        return contributions, 0
    own = set(staff.projects.values_list("pk", flat=True))
    visible = [one for one in contributions if one.release.project_id in own]
    return visible, len(contributions) - len(visible)
