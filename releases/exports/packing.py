"""What every export does around its own format: media, the card, Croissant metadata and checksums."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from projects.errors import invalid
from releases.exports.archive import Archive
from releases.exports.card import dataset_card
from releases.exports.croissant import Table, croissant
from releases.exports.public_manifest import public_manifest
from releases.frozen import Frozen, Row
from releases.manifest import manifest_text
from releases.models import MANIFEST, Release
from releases.outputs import EXPORT, EXPORTS, Making, OutputKind, Result

ARCHIVE = "export.zip"


@dataclass
class Packing:
    making: Making
    archive: Archive
    # The files that hold rows, for the card and the Croissant metadata.
    tables: list[Table] = field(default_factory=list)
    # Each stored file's other names in the archive, by its path in the release. None puts it under that path.
    media_names: dict[str, list[str]] | None = None
    warnings: list[str] = field(default_factory=list)
    rows: int = 0

    @property
    def frozen(self) -> Frozen:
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
    write: Callable[[Packing], None],
    objection: Callable[[Frozen], str] = lambda frozen: "",
) -> None:
    EXPORTS[name] = OutputKind(name, label, EXPORT, partial(_pack, name, write), objection, _complete_options)


def _complete_options(release: Release, given: Mapping[str, Any]) -> dict[str, Any]:
    options = {"media": True, "licence": release.licence, "creator": "", "url": ""}
    options |= {name: value for name, value in given.items() if value != ""}
    if options["url"] and not re.fullmatch(r"https?://[^\s<>\"]+", str(options["url"])):
        raise invalid("url", "Give an address that begins with https:// or http://.")
    return options


def _pack(format_name: str, write: Callable[[Packing], None], making: Making) -> Result:
    frozen, options = Frozen(making.frozen.release, public_manifest(making.frozen)), making.options
    with Archive(making.offered / ARCHIVE) as archive:
        packing = Packing(replace(making, frozen=frozen), archive)
        write(packing)
        media_files = _add_media(packing) if packing.with_media else 0
        archive.add_text("README.md", dataset_card(frozen, options, format_name, packing.tables, media_files))
        if packing.tables:
            archive.add_text("croissant.json", croissant(frozen, options, packing.tables, archive.checksums))
        archive.add_checksums()
    if not options["licence"]:
        packing.warnings.append("No licence was given, so the card says “unknown”. Give one before you publish.")
    return {"rows": packing.rows, "media_files": media_files, "warnings": packing.warnings}


def _add_media(packing: Packing) -> int:
    added, total = 0, packing.frozen.manifest["media_files"]
    for done, entry in enumerate(packing.frozen.media()):
        packing.making.context.progress(0.5 + 0.45 * done / total, f"{done:,} of {total:,} media files")
        for name in [entry["path"]] if packing.media_names is None else packing.media_names.get(entry["path"], ()):
            packing.archive.add_media(name, entry)
            added += 1
    return added
