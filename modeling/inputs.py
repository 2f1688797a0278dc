"""Putting what a run reads into its folder."""

from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from django.core.files.storage import default_storage

from jobs.context import JobContext
from modeling.learn.plans import release_identity
from modeling.learn.run_files import RunFiles
from modeling.models import Run
from releases.frozen import Frozen, Row, stored_blocks
from releases.models import DIALOGS, SPLITS, split_file

Thing = TypeVar("Thing")


def lay_out(context: JobContext, run: Run, folder: Path, checkpoint: Path) -> RunFiles:
    """As in the release's zip, with only the media that the run reads."""
    files = RunFiles(folder, folder / run.task, folder, checkpoint, folder / "model" if run.source else None)
    frozen, splits = Frozen(run.release), ["test"] if run.source else SPLITS
    files.describe(run.settings, release_identity(frozen.manifest))
    for name in [split_file(run.task, split) for split in splits] + ["simmc/test.json"] * (run.task == DIALOGS):
        (folder / name).parent.mkdir(exist_ok=True)
        with (folder / name).open("wb") as copy:
            copy.writelines(until_cancelled(context, frozen.blocks(name)))
    if files.model:
        fetch(context, files.model, run.model_files.items())
    if run.task == DIALOGS or "I" in run.settings.get("inputs", ""):
        rows = (row for split in splits for row in frozen.rows(run.task, split))
        wanted = {path for row in until_cancelled(context, rows) for path in _paths(run, row)}
        fetch(context, folder, ((one["path"], one["storage_name"]) for one in frozen.media() if one["path"] in wanted))
    return files


def _paths(run: Run, row: Row) -> list[str]:
    if run.task != DIALOGS:
        return [row.get("media", "")]
    media = row["media"]
    named = [row.get("shop"), *map(media.get, ("video", "boxes", "poses")), *media.get("stills", ())]
    return [path.removeprefix("../") for path in named if path]


def fetch(context: JobContext, folder: Path, stored: Iterable[tuple[str, str]]) -> None:
    """Pairs of a path and a storage name. Files on this machine's disk are linked, not copied."""
    for name, storage_name in stored:
        context.progress(0, "Fetching files")
        (path := folder / name).parent.mkdir(parents=True, exist_ok=True)
        with suppress(NotImplementedError):
            if (source := Path(default_storage.path(storage_name))).is_file():
                path.symlink_to(source)
                continue
        with path.open("wb") as copy:
            copy.writelines(until_cancelled(context, stored_blocks(storage_name, name)))


def until_cancelled(context: JobContext, things: Iterable[Thing]) -> Iterator[Thing]:
    for thing in things:
        context.stop_if_revoked()
        yield thing


def overlap_warnings(context: JobContext, run: Run) -> list[str]:
    """Another release may have put into its test split what the model was trained on."""
    if not run.source:
        return []
    learned = Frozen(run.source.release)
    rows = (row for split in SPLITS[:2] for row in learned.rows(run.source.task, split))
    seen = {name for row in until_cancelled(context, rows) for name in _names(row)}
    overlaps = [not seen.isdisjoint(_names(row)) for row in Frozen(run.release).rows(run.task, "test")]
    warning = (
        f"{sum(overlaps):,} of {len(overlaps):,} test rows share a picture or a flow with the model's own training or "
        "validation split, so the figures are too high. Make releases with a parent to keep their splits."
    )
    return [warning] * any(overlaps)


def _names(row: Row) -> Collection[str]:
    if "turns" in row:
        return [f"{row['domain']} {row['flow']}"]
    return [name for name in (row.get("media"), row.get("image")) if name] or [row["utterance"]]
