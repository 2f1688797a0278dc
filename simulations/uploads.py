"""A domain's folder, as a zip."""

from collections.abc import Callable
from pathlib import Path, PurePosixPath
from typing import IO, Any, BinaryIO, cast

from formats.media import open_zip
from formats.problems import FormatError

DOMAIN_FILE = "domain.toml"
MOST_FILES = 2000
MOST_BYTES = 500 * 1024**2


class DomainZip:
    """Raises FormatError. The file must stay open while this is in use."""

    def __init__(self, file: IO[Any]) -> None:
        try:
            self._source = open_zip(cast(BinaryIO, file))
        except FormatError as error:
            raise FormatError(
                "This is not a whole zip, or too large a one. Zip the domain's folder, and upload that."
            ) from error
        roots = [path.parent for path in map(PurePosixPath, self._source.names) if path.name == DOMAIN_FILE]
        if len(roots) != 1:
            raise FormatError(
                f"The zip must hold one domain, but it has {len(roots) or 'no'} files named {DOMAIN_FILE}."
            )
        self._root = roots[0]
        self._members = [name for name in self._source.names if PurePosixPath(name).is_relative_to(self._root)]
        if len(self._members) > MOST_FILES:
            raise FormatError(f"The domain has more than {MOST_FILES:,} files.")
        for name in self._members:
            if name.startswith("/") or ".." in name.split("/"):
                raise FormatError(f"{name} lies outside the zip's folder.")

    @property
    def folder_name(self) -> str:
        """Empty if the files were zipped without their folder."""
        return self._root.name

    def unpack(self, folder: Path, stop_if_cancelled: Callable[[], None] = lambda: None) -> None:
        total = 0
        for name in self._members:
            stop_if_cancelled()
            content = self._source.read(name)
            if (total := total + len(content)) > MOST_BYTES:
                raise FormatError(f"The domain is larger than {MOST_BYTES // 1024**2} MB once unpacked.")
            path = folder / PurePosixPath(name).relative_to(self._root)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)
