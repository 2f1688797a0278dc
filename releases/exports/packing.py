"""Packing an export's zip: the format's own files, then media, the dataset card, Croissant metadata and checksums."""

import hashlib
import io
import re
import zipfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from typing import IO, Any, TextIO

from jobs.context import JobFailed
from projects.errors import invalid
from releases.exports.card import dataset_card
from releases.exports.metadata import DataFile, croissant_json
from releases.exports.responsible_ai import clean_statements, latest_statements
from releases.frozen import FrozenRelease, Row, stored_blocks
from releases.manifest import manifest_text, public_manifest
from releases.models import MANIFEST, Release
from releases.outputs import EXPORT, OutputContext, OutputKind, Result
from releases.writers import writer_of

EXPORT_ZIP = "export.zip"
_ALREADY_COMPRESSED = (".jpg", ".mp4", ".zip", ".parquet")


class _HashingWriter(io.RawIOBase):
    def __init__(self, target: IO[bytes]) -> None:
        self._target, self.digest = target, hashlib.sha256()

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        self.digest.update(data)
        return self._target.write(data)


class Archive:
    """A zip that keeps a checksum of each file. The same contents give the same bytes."""

    def __init__(self, zip_file: zipfile.ZipFile) -> None:
        self._zip = zip_file
        self.checksums: dict[str, str] = {}

    @contextmanager
    def _open(self, name: str, may_be_huge: bool) -> Iterator[_HashingWriter]:
        entry = zipfile.ZipInfo(name)
        entry.external_attr = 0o644 << 16
        if not name.endswith(_ALREADY_COMPRESSED):
            # The quickest level is four times as fast, for a quarter more bytes. Python 3.13 makes this public.
            entry.compress_type, entry._compresslevel = zipfile.ZIP_DEFLATED, 1  # type: ignore[attr-defined]
        with self._zip.open(entry, "w", force_zip64=may_be_huge) as target:
            yield (hashing := _HashingWriter(target))
        self.checksums[name] = hashing.digest.hexdigest()

    def add(self, name: str, blocks: Iterable[bytes], may_be_huge: bool = True) -> None:
        with self._open(name, may_be_huge) as target:
            target.writelines(blocks)

    def add_text(self, name: str, text: str) -> None:
        self.add(name, [text.encode()], may_be_huge=False)

    def add_media(self, name: str, entry: Row) -> None:
        """Add the file that a line of the release's media index names."""
        self.add(name, stored_blocks(entry["storage_name"], entry["path"]), may_be_huge=False)
        if self.checksums[name] != entry["sha256"]:
            raise JobFailed(f"{entry['path']} no longer matches its checksum. Restore it, or leave the media out.")

    @contextmanager
    def text_file(self, name: str) -> Iterator[TextIO]:
        with (
            self._open(name, True) as target,
            io.TextIOWrapper(io.BufferedWriter(target, 1 << 18), "utf-8", newline="") as file,
        ):
            yield file


@dataclass
class Export:
    output: OutputContext
    archive: Archive
    # The sentences of the card's section on files.
    file_notes: list[str]
    # The files that hold rows, for the card and the Croissant metadata.
    data_files: list[DataFile] = field(default_factory=list)
    # Each stored file's other names in the archive, by its path in the release. None puts it under that path.
    media_names: dict[str, list[str]] | None = None
    warnings: list[str] = field(default_factory=list)
    rows: int = 0

    @property
    def frozen(self) -> FrozenRelease:
        return self.output.frozen

    @property
    def with_media(self) -> bool:
        return bool(self.output.options["media"])

    def counted(self, rows: Iterable[Row]) -> Iterator[Row]:
        for row in rows:
            if self.rows % 500 == 0:
                self.report_progress()
            self.rows += 1
            yield row

    def typed_rows(self, task: str, split: str) -> Iterator[Row]:
        writer, names = writer_of(task), list(self.frozen.added_columns(task))
        for row in self.counted(self.frozen.rows(task, split)):
            added = {name: row.pop(name) for name in names}
            yield writer.typed_row(row, self.with_media) | added

    def add_manifest(self) -> None:
        if self.frozen.manifest == self.frozen.release.manifest:
            self.archive.add(MANIFEST, self.frozen.blocks(MANIFEST))
        else:
            self.archive.add_text(MANIFEST, manifest_text(self.frozen.manifest))

    def report_progress(self) -> None:
        share = self.rows / self.frozen.total_rows
        self.output.context.progress(share * (0.5 if self.with_media else 0.95), f"{self.rows:,} rows")


def export_format(
    name: str,
    label: str,
    write: Callable[[Export], None],
    layout: str,
    objection: Callable[[FrozenRelease], str] = lambda frozen: "",
) -> OutputKind:
    """Define an export format. `layout` tells a reader of the card what its files are."""
    return OutputKind(name, label, EXPORT, partial(_pack, write, layout), objection, _complete_options)


def _complete_options(release: Release, given: Mapping[str, Any]) -> dict[str, Any]:
    options = {"media": True, "licence": release.licence, "creator": "", "url": ""}
    options |= {name: value for name, value in given.items() if value != ""}
    written = options.get("responsible_ai", latest_statements(release.outputs.all()))
    options["responsible_ai"] = clean_statements(written)
    if options["url"] and not re.fullmatch(r"https?://[^\s<>\"]+", str(options["url"])):
        raise invalid("url", "Give an address that begins with https:// or http://.")
    return options


def _pack(write: Callable[[Export], None], layout: str, output: OutputContext) -> Result:
    frozen, options = FrozenRelease(output.frozen.release, public_manifest(output.frozen)), output.options
    with zipfile.ZipFile(output.offered / EXPORT_ZIP, "w") as zip_file:
        archive = Archive(zip_file)
        export = Export(replace(output, frozen=frozen), archive, [layout])
        write(export)
        media_files = _add_media(export) if export.with_media else 0
        archive.add_text("README.md", dataset_card(frozen, options, export.file_notes, export.data_files, media_files))
        if export.data_files:
            archive.add_text("croissant.json", croissant_json(frozen, options, export.data_files, archive.checksums))
        archive.add("SHA256SUMS", [f"{digest}  {name}\n".encode() for name, digest in archive.checksums.items()])
    if not options["licence"]:
        export.warnings.append("No licence was given, so the card says “unknown”. Give one before you publish.")
    return {"rows": export.rows, "media_files": media_files, "warnings": export.warnings}


def _add_media(export: Export) -> int:
    added, total = 0, export.frozen.manifest["media_files"]
    for done, entry in enumerate(export.frozen.media()):
        export.output.context.progress(0.5 + 0.45 * done / total, f"{done:,} of {total:,} media files")
        for name in [entry["path"]] if export.media_names is None else export.media_names.get(entry["path"], ()):
            export.archive.add_media(name, entry)
            added += 1
    return added
