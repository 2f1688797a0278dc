"""Which releases hold a worker's work. A release never changes, so a withdrawal can only point them out."""

import json
from collections import Counter
from dataclasses import dataclass

from django.core.files.storage import default_storage

from crowd.models import Answer
from projects.models import Staff
from releases.models import Release


@dataclass(frozen=True, slots=True)
class Contribution:
    release: Release
    # Rows with their answer, or with an answer to it. None if the release's files are lost.
    rows: int | None


def contributions_of(worker_id: int) -> list[Contribution]:
    project_ids = set(Answer.objects.filter(worker=worker_id).values_list("project", flat=True))
    frozen = Release.objects.filter(project__in=project_ids, manifest__isnull=False).select_related("project")
    holdings = [Contribution(release, _rows_of(release, worker_id)) for release in frozen.order_by("id")]
    return [holding for holding in holdings if holding.rows != 0]


def contributions_visible_to(staff: Staff | None, worker_id: int) -> tuple[list[Contribution], int]:
    """Those in the staff member's projects, and how many lie in others. The worker themselves sees all."""
    holdings = contributions_of(worker_id)
    if staff is None:
        return holdings, 0
    own = set(staff.projects.values_list("pk", flat=True))
    shown = [holding for holding in holdings if holding.release.project_id in own]
    return shown, len(holdings) - len(shown)


def _rows_of(release: Release, worker_id: int) -> int | None:
    if release.contributors is None:
        try:
            release.contributors = _read_contributors(release)
        except FileNotFoundError:
            return None
        release.save(update_fields=["contributors"])
    return release.contributors.get(str(worker_id), 0)


def _read_contributors(release: Release) -> dict[str, int]:
    """For a release that was frozen without the count. Its rows name a response and its utterance."""
    author_of = dict(release.project.answer_set.exclude(worker=None).values_list("pk", "worker").iterator())
    counts: Counter[str] = Counter()
    for name, storage_name in release.files.items():
        if name.endswith(".jsonl") and "/" in name:
            with default_storage.open(storage_name) as lines:
                for row in map(json.loads, lines):
                    answer_ids = (row.get("id"), row.get("utterance_id"))
                    counts.update({str(author_of[one]) for one in answer_ids if one in author_of})
    return counts
