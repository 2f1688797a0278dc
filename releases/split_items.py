"""What lets a batch choose its items by a release's split, and keeps its new answers in that split."""

from array import array
from collections.abc import Sequence
from functools import lru_cache

from jobs.context import JobFailed
from projects.errors import Conflict
from projects.models import Project
from releases.actions import possible_parents
from releases.frozen import FrozenRelease
from releases.models import Release, split_file
from releases.splits import ancestors
from releases.writers import writer_of


class FrozenSplits:
    """Implements `crowd.batches.choice.ReleaseSplits`."""

    def names(self, project_id: int) -> dict[int, str]:
        return dict(possible_parents(Project(pk=project_id)).values_list("pk", "name"))

    def answers_in(self, release_id: int, split: str) -> Sequence[int]:
        if not (release := Release.objects.filter(pk=release_id).defer("contributors").first()):
            return ()
        frozen = FrozenRelease(release)
        hashes = [frozen.manifest["files"].get(split_file(task, split)) for task in frozen.tasks]
        try:
            return _read_answers(release, split, str(hashes))
        except JobFailed as failure:
            raise Conflict("damaged", str(failure)) from failure


@lru_cache(maxsize=4)
def _read_answers(release: Release, split: str, hashes: str) -> Sequence[int]:
    """Read the ids of a split's answers. The files' `hashes` only keep the cache from outliving a change of them."""
    frozen, ids = FrozenRelease(release), set[int]()
    for task in frozen.tasks:
        if frozen.count(task, split):
            writer = writer_of(task)
            ids.update(answer_id for row in frozen.rows(task, split) for answer_id in writer.answers_in(row))
    return array("q", sorted(ids))


def parent_keeping_chosen_splits(project: Project) -> Release | None:
    """Return the latest release that has the splits by which batches chose their items, if any batch did so."""
    selections = (
        project.batches.filter(selection__has_key="release").order_by("-id").values_list("selection", flat=True)
    )
    for chosen in dict.fromkeys(selection["release"] for selection in selections):
        for release in possible_parents(project):
            if chosen in (release.pk, release.reissue_of_id, *(earlier.pk for earlier in ancestors(release))):
                return release
    return None
