"""The files that a table refers to, in a zip or a folder. Nothing is ever unpacked to disk."""

import os
import stat
import zipfile
import zlib
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import BinaryIO

from formats.archives import open_archive
from formats.path_index import PathIndex
from formats.problems import FormatError
from formats.signatures import kind_of

MAX_MEMBER_BYTES = 100 * 1024**2

_ENCRYPTED, _UTF8_NAME = 0x1, 0x800


class MediaSource:
    def __init__(self, names: Iterable[str], read: Callable[[str], bytes]) -> None:
        self.names = sorted(name for name in names if not _is_clutter(name))
        self._known = set(self.names)
        self._index = PathIndex(self.names)
        self._read = read

    def find(self, path: str) -> str | None:
        """The member for a path written in a table, if there is one. Raises FormatError if several fit equally."""
        return self._index.find(path)

    def read(self, member: str) -> bytes:
        if member not in self._known:
            raise FormatError(f"{member} is not among the media.")
        data = self._read(member)
        _check_size(member, len(data))
        return data


def open_zip(file: BinaryIO) -> MediaSource:
    """The file must stay open while the source is in use."""
    try:
        archive = open_archive(file, small=1024**3)
    except FormatError:
        raise
    except (zipfile.BadZipFile, OSError, ValueError, NotImplementedError) as error:
        file.seek(0)
        kind = kind_of(file.read(512))
        if kind == "a zip archive":
            raise FormatError("The media zip is damaged or cut short. Make or upload it again.") from error
        raise FormatError(f"The media file is {f'{kind}, ' if kind else ''}not a zip. Put the files in one.") from error
    files = [info for info in archive.infolist() if not stat.S_ISLNK(info.external_attr >> 16)]
    raw = [info.filename.encode("utf-8" if info.flag_bits & _UTF8_NAME else "cp437") for info in files]
    members = dict(zip(_decode_names(raw), files, strict=True))

    def read(member: str) -> bytes:
        info = members[member]
        if info.flag_bits & _ENCRYPTED:
            raise FormatError(f"{member} is encrypted. Make the zip without a password.")
        # zipfile unpacks the other methods without a bound on memory.
        if info.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise FormatError(f"{member} is compressed in an unusual way. Make the zip with the Deflate method.")
        _check_size(member, info.file_size)
        try:
            with archive.open(info) as stream:
                return stream.read(MAX_MEMBER_BYTES + 1)
        except (zipfile.BadZipFile, zlib.error, EOFError, OSError, ValueError, NotImplementedError) as error:
            raise FormatError(f"{member} is damaged in the zip. Make or upload the zip again.") from error

    return MediaSource(members, read)


def open_folder(folder: Path) -> MediaSource:
    if not os.access(folder, os.R_OK | os.X_OK) or not folder.is_dir():
        raise FormatError(f"{folder} is not a folder that can be read.")
    root = folder.resolve()
    files = list(_walk(root, root, b""))
    members = dict(zip(_decode_names([name for name, _ in files]), (path for _, path in files), strict=True))

    def read(member: str) -> bytes:
        path = members[member]
        # Checked again, since an import may read the file long after it was listed.
        if not _is_file_within(root, path):
            raise FormatError(f"{member} is no longer a file inside the folder.")
        try:
            with path.open("rb") as stream:
                return stream.read(MAX_MEMBER_BYTES + 1)
        except OSError as error:
            raise FormatError(f"{member} cannot be read: {error.strerror}.") from error

    return MediaSource(members, read)


def _walk(root: Path, folder: Path, prefix: bytes) -> Iterable[tuple[bytes, Path]]:
    try:
        entries = list(os.scandir(folder))
    except OSError:
        return  # Such as lost+found. Its files are simply not found.
    for entry in entries:
        name, path = prefix + os.fsencode(entry.name), folder / entry.name
        if entry.is_dir(follow_symlinks=False):
            if not entry.name.startswith("."):
                yield from _walk(root, path, name + b"/")
        elif entry.is_file(follow_symlinks=False) or _is_file_within(root, path):
            yield name, path


def _is_file_within(root: Path, path: Path) -> bool:
    try:
        return path.resolve().is_relative_to(root) and path.is_file()
    except (OSError, RuntimeError):  # RuntimeError is a loop of links.
        return False


def _decode_names(names: list[bytes]) -> list[str]:
    """macOS writes UTF-8 without saying so, Japanese Windows CP932, and Western Windows CP437."""
    legacy = {name for name in names if not _decodes(name, "utf-8")}
    encoding = "cp932" if all(_decodes(name, "cp932") for name in legacy) else "cp437"
    # Backslashes only after decoding: that byte is also the second half of 表 and ソ.
    return [name.decode(encoding if name in legacy else "utf-8").replace("\\", "/") for name in names]


def _decodes(name: bytes, encoding: str) -> bool:
    try:
        name.decode(encoding)
    except UnicodeDecodeError:
        return False
    return True


def _is_clutter(name: str) -> bool:
    parts = name.split("/")
    hidden = any(part == "__MACOSX" or (part.startswith(".") and part not in (".", "..")) for part in parts)
    return hidden or parts[-1].lower() in ("", ".", "..", "thumbs.db", "desktop.ini")


def _check_size(member: str, size: int) -> None:
    if size > MAX_MEMBER_BYTES:
        raise FormatError(f"{member} is larger than {MAX_MEMBER_BYTES // 1024**2} MB.")
