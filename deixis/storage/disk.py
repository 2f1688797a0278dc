import os
import secrets
from pathlib import Path

from django.core.files import File
from django.core.files.storage import FileSystemStorage

from projects.content_store import PARTIAL


class DiskStorage(FileSystemStorage):
    """Storage in a folder. A file gets its name only once it is whole, and a write that fails gives its space back."""

    def _save(self, name: str, content: "File[bytes]") -> str:
        target = Path(self.path(name))
        draft = Path(name).with_name(f"{secrets.token_hex(8)}{PARTIAL}").as_posix()
        try:
            written = Path(self.path(super()._save(draft, content)))  # type: ignore[misc]
            # The row that names the file will outlive a power cut, so the file must too.
            _sync(written)
            written.replace(target)
            _sync(target.parent)
        except BaseException:
            Path(self.path(draft)).unlink(missing_ok=True)
            raise
        return name


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
