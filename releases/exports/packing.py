"""An export's zip. It keeps a checksum of everything that goes in, and the same contents give the same bytes."""

import hashlib
import io
import re
import zipfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import IO, Any, TextIO

from jobs.context import JobFailed
from projects.errors import invalid
from releases.exports.card import dataset_card
from releases.exports.metadata import DataFile, croissant_json
from releases.frozen import FrozenRelease, Row, stored_blocks
from releases.manifest import manifest_text, public_manifest
from releases.models import MANIFEST, Release
from releases.outputs import EXPORT, EXPORTS, OutputContext, OutputKind, Result

CHECKSUMS = "SHA256SUMS"
_ALREADY_COMPRESSED = (".jpg", ".mp4", ".zip", ".parquet")


class _Summing(io.RawIOBase):
    def __init__(self, target: IO[bytes]) -> None:
        self._target, self.digest = target, hashlib.sha256()

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        self.digest.update(data)
        return self._target.write(data)


class Archive(ExitStack):
    def __init__(self, path: Path) -> None:
        super().__init__()
        self._zip = self.enter_context(zipfile.ZipFile(path, "w"))
        # By name.
        self.checksums: dict[str, str] = {}

    @contextmanager
    def _open(self, name: str, may_be_huge: bool) -> Iterator[_Summing]:
        entry = zipfile.ZipInfo(name)
        entry.external_attr = 0o644 << 16
        if not name.endswith(_ALREADY_COMPRESSED):
            # The quickest level is four times as fast, for a quarter more bytes. Python 3.13 makes this public.
            entry.compress_type, entry._compresslevel = zipfile.ZIP_DEFLATED, 1  # type: ignore[attr-defined]
        with self._zip.open(entry, "w", force_zip64=may_be_huge) as target:
            yield (summing := _Summing(target))
        self.checksums[name] = summing.digest.hexdigest()

    def add(self, name: str, blocks: Iterable[bytes], may_be_huge: bool = True) -> None:
        with self._open(name, may_be_huge) as target:
            for block in blocks:
                target.write(block)

    def add_text(self, name: str, text: str) -> None:
        self.add(name, [text.encode()], may_be_huge=False)

    def add_media(self, name: str, entry: Row) -> None:
        """`entry` is a line of the release's media index."""
        self.add(name, stored_blocks(entry["storage_name"], entry["path"]), may_be_huge=False)
        if self.checksums[name] != entry["sha256"]:
            raise JobFailed(f"{entry['path']} no longer matches its checksum. Restore it, or leave the media out.")

    @contextmanager
    def text_file(self, name: str, encoding: str = "utf-8") -> Iterator[TextIO]:
        with (
            self._open(name, True) as target,
            io.TextIOWrapper(io.BufferedWriter(target, 1 << 18), encoding, newline="") as file,
        ):
            yield file

    def add_checksums(self) -> None:
        """As `sha256sum --check` reads them."""
        self.add(CHECKSUMS, [f"{digest}  {name}\n".encode() for name, digest in self.checksums.items()])


EXPORT_ZIP = "export.zip"


@dataclass
class Export:
    making: OutputContext
    archive: Archive
    # The files that hold rows, for the card and the Croissant metadata.
    tables: list[DataFile] = field(default_factory=list)
    # Each stored file's other names in the archive, by its path in the release. None puts it under that path.
    media_names: dict[str, list[str]] | None = None
    warnings: list[str] = field(default_factory=list)
    rows: int = 0

    @property
    def frozen(self) -> FrozenRelease:
        return self.making.frozen

    @property
    def with_media(self) -> bool:
        return bool(self.making.options["media"])

    def counted(self, rows: Iterable[Row]) -> Iterator[Row]:
        for row in rows:
            if self.rows % 500 == 0:
                self.report_rows()
            self.rows += 1
            yield row

    def add_manifest(self) -> None:
        if self.frozen.manifest == self.frozen.release.manifest:
            self.archive.add(MANIFEST, self.frozen.blocks(MANIFEST))
        else:
            self.archive.add_text(MANIFEST, manifest_text(self.frozen.manifest))

    def report_rows(self) -> None:
        share = self.rows / self.frozen.total_rows
        self.making.context.progress(share * (0.5 if self.with_media else 0.95), f"{self.rows:,} rows")


def register_export(
    name: str,
    label: str,
    write: Callable[[Export], None],
    objection: Callable[[FrozenRelease], str] = lambda frozen: "",
) -> None:
    EXPORTS[name] = OutputKind(name, label, EXPORT, partial(_pack, name, write), objection, _complete_options)


def _complete_options(release: Release, given: Mapping[str, Any]) -> dict[str, Any]:
    options = {"media": True, "licence": release.licence, "creator": "", "url": ""}
    options |= {name: value for name, value in given.items() if value != ""}
    if options["url"] and not re.fullmatch(r"https?://[^\s<>\"]+", str(options["url"])):
        raise invalid("url", "Give an address that begins with https:// or http://.")
    return options


def _pack(format_name: str, write: Callable[[Export], None], making: OutputContext) -> Result:
    frozen, options = FrozenRelease(making.frozen.release, public_manifest(making.frozen)), making.options
    with Archive(making.offered / EXPORT_ZIP) as archive:
        packing = Export(replace(making, frozen=frozen), archive)
        write(packing)
        media_files = _add_media(packing) if packing.with_media else 0
        archive.add_text("README.md", dataset_card(frozen, options, format_name, packing.tables, media_files))
        if packing.tables:
            archive.add_text("croissant.json", croissant_json(frozen, options, packing.tables, archive.checksums))
        archive.add_checksums()
    if not options["licence"]:
        packing.warnings.append("No licence was given, so the card says “unknown”. Give one before you publish.")
    return {"rows": packing.rows, "media_files": media_files, "warnings": packing.warnings}


def _add_media(packing: Export) -> int:
    added, total = 0, packing.frozen.manifest["media_files"]
    for done, entry in enumerate(packing.frozen.media()):
        packing.making.context.progress(0.5 + 0.45 * done / total, f"{done:,} of {total:,} media files")
        for name in [entry["path"]] if packing.media_names is None else packing.media_names.get(entry["path"], ()):
            packing.archive.add_media(name, entry)
            added += 1
    return added
