"""What a release takes over from its parent, and from that one's parents."""

from collections.abc import Callable, Iterable, Iterator

from formats.text import comparison_key
from jobs.context import Progress
from jobs.scratch_database import batches
from releases.frozen import Frozen, Row
from releases.models import SPLITS, Release
from releases.splits import Splitter

# From the warning that a release has moved something out of its parent's split. Cards look for it.
IN_SEVERAL_SPLITS = "in several splits of earlier releases"


def inherit_splits(
    splitter: Splitter,
    release: Release,
    tasks: Iterable[str],
    aliases_of: Callable[[Row, Release], Iterable[str]],
    progress: Progress,
) -> None:
    """From every ancestor, since an image that one release leaves out may come back in the next."""
    for ancestor in ancestors(release):
        frozen = Frozen(ancestor)
        for task, split in (part for part in frozen.parts() if part[0] in tasks):
            for rows in batches(frozen.rows(task, split), 500):
                progress(0, f"Reading “{ancestor.name}”")
                aliases = {alias for row in rows for alias in aliases_of(row, ancestor)}
                if ancestor.worker_disjoint:
                    aliases |= {row["worker"] for row in rows if row["worker"]}
                splitter.inherit((alias, SPLITS.index(split)) for alias in aliases)


def ancestors(release: Release) -> Iterator[Release]:
    while release.parent:
        release = release.parent
        yield release


def picture_aliases(image: str | None, media: str | None, utterance: str) -> list[str]:
    """Both its path and its file, since either may be all that two releases have in common."""
    return [name_without_file(image, utterance), *filter(None, [media])]


def name_without_file(image: str | None, utterance: str) -> str:
    """An imported row may name no image at all; then its utterance is what the splits must not share."""
    return f"path:{image}" if image else f"said:{comparison_key(utterance)}"
