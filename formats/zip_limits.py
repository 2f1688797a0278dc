"""Opening a zip within limits that are checked before anything is unpacked."""

import os
import zipfile
from typing import Any, BinaryIO, cast

from formats.errors import FormatError

MAX_MEMBERS = 500_000
MAX_LISTING_BYTES = 128 * 1024**2
# Text shrinks about tenfold, and pictures hardly at all. Small archives may shrink as they like.
MAX_GROWTH = 200
_ENTRY = b"PK\x01\x02"


class _LimitedListing:
    """A file that refuses too long a list of members, which zipfile would read whole and make objects of."""

    def __init__(self, file: BinaryIO) -> None:
        self._file, self.is_listing = file, True

    def read(self, size: int = -1) -> bytes:
        if not self.is_listing:
            return self._file.read(size)
        if size > MAX_LISTING_BYTES or (data := self._file.read(size)).count(_ENTRY) > MAX_MEMBERS:
            raise FormatError(f"The zip lists more than {MAX_MEMBERS:,} files, or 128 MB of names. Split it.")
        return data

    def __getattr__(self, name: str) -> Any:
        return getattr(self._file, name)


def open_archive(file: BinaryIO, small: int) -> zipfile.ZipFile:
    """Open a zip, which may unpack to `small` bytes whatever its own size. A damaged one raises zipfile's errors."""
    size, watched = file.seek(0, os.SEEK_END), _LimitedListing(file)
    archive = zipfile.ZipFile(cast(BinaryIO, watched))
    watched.is_listing = False
    if (unpacked := sum(info.file_size for info in archive.infolist())) > max(small, size * MAX_GROWTH):
        raise FormatError(
            f"The file unpacks to {unpacked // 1024**2:,} MB, more than {MAX_GROWTH} times its size, "
            "as no real collection does. Make it again without compression."
        )
    return archive
