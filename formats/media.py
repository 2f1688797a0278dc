"""The files that a table refers to, in a zip or a folder. Nothing is ever unpacked to disk."""

import os
import stat
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import BinaryIO

import chardet

from formats.archives import open_archive
from formats.decoding import check_encoding
from formats.path_index import PathIndex
from formats.problems import FormatError
from formats.signatures import kind_of
from formats.text import is_storable

MAX_MEMBER_BYTES = 100 * 1024**2
MAX_NAME_LENGTH, MAX_DEPTH = 1000, 50
# Windows names a zip's files in its language's DOS code page, and macOS in UTF-8 without saying so.
# CP850 has all the Western letters of CP437, in the same places.
NAME_ENCODINGS = {
    "utf-8": "UTF-8",
    "cp850": "Western (CP850, CP437)",
    "cp852": "Central European (CP852)",
    "cp866": "Cyrillic (CP866)",
    "cp932": "Japanese (Shift_JIS, CP932)",
    "gb18030": "Simplified Chinese (GBK, GB18030)",
    "big5hkscs": "Traditional Chinese (Big5)",
    "cp949": "Korean (CP949)",
}

_ENCRYPTED, _UTF8_NAME = 0x1, 0x800


class MediaSource:
    def __init__(self, names: Iterable[str], read: Callable[[str], bytes], encoding: str = "") -> None:
        """`encoding` is the one in which the names were read, if they did not state their own."""
        self.encoding = encoding
        self.names = sorted(name for name in names if not _is_clutter(name))
        for name in self.names:
            if len(name) > MAX_NAME_LENGTH or name.count("/") > MAX_DEPTH:
                raise FormatError(
                    f"The path {name[:60]}… has more than {MAX_NAME_LENGTH:,} characters or {MAX_DEPTH} folders."
                )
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


def open_zip(file: BinaryIO, encoding: str = "") -> MediaSource:
    """The file must stay open while the source is in use. Its names' encoding is detected unless one is named."""
    archive = _open_archive(file)
    unmarked = [info.orig_filename for info in archive.infolist() if not info.flag_bits & _UTF8_NAME]
    # zipfile has read them as CP437, which gives every byte back.
    if encoding := _encoding_of([name.encode("cp437") for name in unmarked if not name.isascii()], encoding):
        archive = _open_archive(file, encoding)
    members: dict[str, list[zipfile.ZipInfo]] = defaultdict(list)
    for info in archive.infolist():
        if not stat.S_ISLNK(info.external_attr >> 16):
            members[info.filename.replace("\\", "/")].append(info)

    def read(member: str) -> bytes:
        _check_single(member, len({(info.CRC, info.file_size) for info in members[member]}))
        info = members[member][0]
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

    return MediaSource(members, read, encoding)


def _open_archive(file: BinaryIO, encoding: str | None = None) -> zipfile.ZipFile:
    try:
        return open_archive(file, 1024**3, encoding)
    except (zipfile.BadZipFile, OSError, ValueError, NotImplementedError) as error:
        if encoding:
            raise FormatError(
                f"Some file names in the zip are not {encoding}. Name their encoding, or make the zip again."
            ) from error
        file.seek(0)
        kind = kind_of(file.read(512))
        if kind == "a zip archive":
            raise FormatError("The media zip is damaged or cut short. Make or upload it again.") from error
        raise FormatError(f"The media file is {f'{kind}, ' if kind else ''}not a zip. Put the files in one.") from error


def open_folder(folder: Path, encoding: str = "", stop_if_cancelled: Callable[[], None] = lambda: None) -> MediaSource:
    """`encoding` is for the names that are not UTF-8, such as unzip leaves of a zip from Windows."""
    if not os.access(folder, os.R_OK | os.X_OK) or not folder.is_dir():
        raise FormatError(f"{folder} is not a folder that can be read.")
    root = folder.resolve()
    files = []
    for found in _walk(root, root, b""):
        stop_if_cancelled()
        files.append(found)
    legacy = {name for name, _ in files if not is_storable(name.decode(errors="surrogateescape"))}
    encoding = _encoding_of(sorted(legacy), encoding)
    members: dict[str, list[Path]] = defaultdict(list)
    for name, path in files:
        members[name.decode(encoding if name in legacy else "utf-8", "replace").replace("\\", "/")].append(path)

    def read(member: str) -> bytes:
        _check_single(member, len(members[member]))
        path = members[member][0]
        # Checked again, since an import may read the file long after it was listed.
        if not _is_file_within(root, path):
            raise FormatError(f"{member} is no longer a file inside the folder.")
        try:
            with path.open("rb") as stream:
                return stream.read(MAX_MEMBER_BYTES + 1)
        except OSError as error:
            raise FormatError(f"{member} cannot be read: {error.strerror}.") from error

    return MediaSource(members, read, encoding)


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


def _encoding_of(names: list[bytes], named: str) -> str:
    """Return the encoding of some names that are not ASCII, or "" if there are none."""
    if not names:
        return ""
    if named:
        return check_encoding(named)
    sample = b"".join(name + b"\n" for name in names)
    found = chardet.detect(sample, include_encodings=NAME_ENCODINGS, compat_names=False, no_match_encoding=None)
    return found["encoding"] or "cp850"


def _check_single(member: str, count: int) -> None:
    if count > 1:
        raise FormatError(f"{member} is the name of {count} different files. Give each a name of its own.")


def _is_clutter(name: str) -> bool:
    parts = name.split("/")
    hidden = any(part == "__MACOSX" or (part.startswith(".") and part not in (".", "..")) for part in parts)
    return hidden or parts[-1].lower() in ("", ".", "..", "thumbs.db", "desktop.ini")


def _check_size(member: str, size: int) -> None:
    if size > MAX_MEMBER_BYTES:
        raise FormatError(f"{member} is larger than {MAX_MEMBER_BYTES // 1024**2} MB.")
