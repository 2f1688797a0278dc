"""Reading the media of an import from a zip, a folder or a single photograph. Nothing is unpacked to disk."""

import os
import stat
import unicodedata
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable
from functools import cached_property
from itertools import filterfalse
from pathlib import Path, PurePosixPath
from typing import BinaryIO, Generic, TypeVar

from formats.decoding import can_decode, check_encoding, describe_readings, likely_encodings, non_ascii_words
from formats.errors import FormatError
from formats.file_kinds import file_kind
from formats.path_index import PathIndex, path_parts
from formats.zip_limits import open_archive

MAX_MEMBER_BYTES = 100 * 1024**2
MAX_NAME_LENGTH, MAX_DEPTH = 1000, 50
# Windows names a zip's files in its language's DOS code page, and macOS in UTF-8 without saying so.
# CP850 has all the Western letters of CP437, in the same places.
NAME_ENCODINGS = {
    "utf-8": "UTF-8",
    "cp850": "Western (CP850, CP437)",
    "cp852": "Central European (CP852)",
    "cp857": "Turkish (CP857)",
    "cp775": "Baltic (CP775)",
    "cp737": "Greek (CP737)",
    "cp874": "Thai (CP874)",
    "cp866": "Cyrillic (CP866)",
    "cp932": "Japanese (Shift_JIS, CP932)",
    "gb18030": "Simplified Chinese (GBK, GB18030)",
    "big5hkscs": "Traditional Chinese (Big5)",
    "cp949": "Korean (CP949)",
}

_ENCRYPTED, _UTF8_NAME = 0x1, 0x800
_SAMPLE_NAMES = 10_000
_File = TypeVar("_File")


class MediaSource:
    """Files that can be listed, found by a table's paths, and read."""

    # The encoding of the names that did not state their own.
    encoding = ""

    def __init__(self, names: Iterable[str], read: Callable[[str], bytes]) -> None:
        self._read = read
        self._list(names)

    def _list(self, names: Iterable[str]) -> None:
        self.names = sorted(name for name in names if not _is_clutter(name))
        for name in self.names:
            if len(name) > MAX_NAME_LENGTH or name.count("/") > MAX_DEPTH:
                raise FormatError(
                    f"The path {name[:60]}… has more than {MAX_NAME_LENGTH:,} characters or {MAX_DEPTH} folders."
                )
        self._known = set(self.names)
        self._index = PathIndex(self.names)

    def expect(self, paths: Collection[str]) -> None:
        """Take the paths that will be sought as evidence of the names' encoding. The names may change."""

    def check_names(self) -> None:
        """Raise FormatError if the names may be misread, for a caller that would store them."""

    def find(self, path: str) -> str | None:
        """Return the member for a path written in a table, or None. Raise FormatError if several fit equally."""
        return self._index.find(path)

    def read(self, member: str) -> bytes:
        if member not in self._known:
            raise FormatError(f"{member} is not among the media.")
        data = self._read(member)
        _check_size(member, len(data))
        return data


class _EncodedSource(MediaSource, Generic[_File]):
    """A zip or folder, whose names that are not known to be UTF-8 share one encoding."""

    def __init__(
        self, files: list[tuple[str | bytes, _File]], read: Callable[[str, list[_File]], bytes], named: str
    ) -> None:
        self._files = files
        raw = [name for name, _ in files if isinstance(name, bytes)]
        self._raw, self._words = b"/".join(raw), non_ascii_words(name[:MAX_NAME_LENGTH] for name in raw[:_SAMPLE_NAMES])
        known = [check_encoding(named)] if named else NAME_ENCODINGS
        self._possible = [encoding for encoding in known if can_decode(self._raw, encoding)] if self._raw else [""]
        if not self._possible:
            raise FormatError(f"Some file names are not {named}. Name their encoding, or make the zip again.")
        self._likely = self._possible
        if len(self._possible) > 1:
            self._likely = likely_encodings(self._words, self._possible, ["cp932", "cp850"])
        encoding = (self._likely or self._possible)[0]
        super().__init__(self._decode(encoding), lambda member: read(member, self._members[member]))

    def _decode(self, encoding: str) -> Iterable[str]:
        self.encoding = encoding
        self._members: dict[str, list[_File]] = defaultdict(list)
        for name, file in self._files:
            text = name if isinstance(name, str) else name.decode(encoding, "replace")
            # Backslashes only after decoding: that byte is also the second half of 表 and ソ.
            self._members[text.replace("\\", "/")].append(file)
        return self._members

    @cached_property
    def _parts(self) -> dict[str, set[str]]:
        """The folders and files that are not ASCII, as each possible encoding reads them."""
        return {one: set(filterfalse(str.isascii, path_parts(self._raw.decode(one)))) for one in self._possible}

    def expect(self, paths: Collection[str]) -> None:
        if len(self._possible) == 1:
            return
        sought = {part for path in filterfalse(str.isascii, paths) for part in path_parts(path)}
        found = {one: len(sought & self._parts[one]) for one in [self.encoding, *self._possible] if sought}
        if any(found.values()):
            self._possible = self._likely = [best := max(found, key=found.__getitem__)]
            del self._parts
            if best != self.encoding:
                self._list(self._decode(best))

    def find(self, path: str) -> str | None:
        self.expect([path])
        return super().find(path)

    def check_names(self) -> None:
        if len(self._likely) != 1:
            raise FormatError(
                f"The encoding of the file names cannot be told: "
                f"{describe_readings(self._words, self._likely or self._possible[:4])}. "
                "Name it in the import form, or as name_encoding."
            )


def open_zip(file: BinaryIO, encoding: str = "") -> MediaSource:
    """Open a zip, which must stay open while the source is in use. Its names' encoding is detected unless named."""
    archive = _open_archive(file)
    files = [(_name_of(info), info) for info in archive.infolist() if not stat.S_ISLNK(info.external_attr >> 16)]

    def read(member: str, infos: list[zipfile.ZipInfo]) -> bytes:
        _check_single(member, len({(info.CRC, info.file_size) for info in infos}))
        info = infos[0]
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

    return _EncodedSource(files, read, encoding)


def _name_of(info: zipfile.ZipInfo) -> str | bytes:
    if info.flag_bits & _UTF8_NAME or info.filename.isascii() or info.filename != info.orig_filename:
        return info.filename
    # zipfile has read it as CP437, which gives every byte back.
    return info.filename.encode("cp437")


def _open_archive(file: BinaryIO) -> zipfile.ZipFile:
    try:
        return open_archive(file, 1024**3)
    except (zipfile.BadZipFile, OSError, ValueError, NotImplementedError) as error:
        file.seek(0)
        kind = file_kind(file.read(512))
        if kind == "a zip archive":
            raise FormatError("The media zip is damaged or cut short. Make or upload it again.") from error
        raise FormatError(f"The media file is {f'{kind}, ' if kind else ''}not a zip. Put the files in one.") from error


def open_folder(folder: Path, encoding: str = "", stop_if_cancelled: Callable[[], None] = lambda: None) -> MediaSource:
    """Open a folder. `encoding` is for names that are not UTF-8, such as unzip leaves of a zip from Windows."""
    if not os.access(folder, os.R_OK | os.X_OK) or not folder.is_dir():
        raise FormatError(f"{folder} is not a folder that can be read.")
    root = folder.resolve()
    files: list[tuple[str | bytes, Path]] = []
    for name, path in _walk(root, root, b""):
        stop_if_cancelled()
        files.append((name.decode() if can_decode(name, "utf-8") else name, path))

    def read(member: str, paths: list[Path]) -> bytes:
        _check_single(member, len(paths))
        path = paths[0]
        # Checked again, since an import may read the file long after it was listed.
        if not _is_file_within(root, path):
            raise FormatError(f"{member} is no longer a file inside the folder.")
        try:
            with path.open("rb") as stream:
                return stream.read(MAX_MEMBER_BYTES + 1)
        except OSError as error:
            raise FormatError(f"{member} cannot be read: {error.strerror}.") from error

    return _EncodedSource(files, read, encoding)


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


# These are TIFF files inside, of which Pillow would read only the small preview.
_RAW_SUFFIXES = {".arw", ".cr2", ".cr3", ".dng", ".nef", ".nrw", ".orf", ".pef", ".raf", ".rw2", ".srw"}


def open_photo_upload(file: BinaryIO, name: str, name_encoding: str = "") -> MediaSource:
    """Open a zip of photographs, or a single one. The file must stay open while the source is in use."""

    def read(size: int) -> bytes:
        file.seek(0)
        return file.read(size)

    if file_kind(read(512)) == "a zip archive":
        return open_zip(file, name_encoding)
    return MediaSource([name], lambda _: read(MAX_MEMBER_BYTES + 1))


def canonical_path(member: str) -> str:
    """Return a member's name in one spelling, whichever system made the zip: macOS splits が into two characters."""
    parts = unicodedata.normalize("NFC", member).split("/")
    return "/".join(part for part in parts if part not in ("", ".", ".."))


def read_photo(source: MediaSource, member: str) -> bytes:
    if PurePosixPath(member).suffix.lower() in _RAW_SUFFIXES:
        raise FormatError("The file is a camera’s raw image. Export it as a JPEG.")
    data = source.read(member)
    if file_kind(data) == "a zip archive":
        raise FormatError("The file is a zip within the zip, or an Office file. Import a zip by itself.")
    return data
