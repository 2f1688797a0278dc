"""An upload of photographs with no table: a zip of them, or a single one."""

import unicodedata
from pathlib import PurePosixPath
from typing import BinaryIO

from formats.media import MAX_MEMBER_BYTES, MediaSource, open_zip
from formats.problems import FormatError
from formats.signatures import kind_of

# These are TIFF files inside, of which Pillow would read only the small preview.
_RAW_SUFFIXES = {".arw", ".cr2", ".cr3", ".dng", ".nef", ".nrw", ".orf", ".pef", ".raf", ".rw2", ".srw"}


def open_upload(file: BinaryIO, name: str, name_encoding: str = "") -> MediaSource:
    """The members of a zip, or else the file itself. It must stay open while the source is in use."""

    def read(size: int) -> bytes:
        file.seek(0)
        return file.read(size)

    if kind_of(read(512)) == "a zip archive":
        return open_zip(file, name_encoding)
    return MediaSource([name], lambda _: read(MAX_MEMBER_BYTES + 1))


def path_of(member: str) -> str:
    """One spelling of a member's name, whichever system made the zip: macOS splits が into two characters."""
    parts = unicodedata.normalize("NFC", member).split("/")
    return "/".join(part for part in parts if part not in ("", ".", ".."))


def read_photo(source: MediaSource, member: str) -> bytes:
    if PurePosixPath(member).suffix.lower() in _RAW_SUFFIXES:
        raise FormatError("The file is a camera’s raw image. Export it as a JPEG.")
    data = source.read(member)
    if kind_of(data) == "a zip archive":
        raise FormatError("The file is a zip within the zip, or an Office file. Import a zip by itself.")
    return data
