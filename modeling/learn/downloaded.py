"""A release as it was downloaded: a zip, or the folder that it unpacks to. No torch here."""

import hashlib
import json
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from modeling.learn.errors import RunError

_MANIFEST = "manifest.json"


@contextmanager
def unpacked(path: Path, beside: Path) -> Iterator[Path]:
    """A zip is unpacked beside the run, since a cluster's temporary folder is often small."""
    if not path.exists():
        raise RunError(f"{path} does not exist.")
    if path.is_dir():
        yield path
        return
    beside.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=beside, prefix="unpacked-") as folder:
        try:
            with zipfile.ZipFile(path) as archive:
                archive.extractall(folder)
        except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, NotImplementedError, ValueError) as error:
            raise RunError(f"{path} is not a folder or a whole zip. Download it again. ({error})") from error
        yield Path(folder)


def folder_holding(name: str, folder: Path) -> Path | None:
    """A zip made by hand has the folder itself at its top."""
    return next((path.parent for pattern in (name, f"*/{name}") for path in sorted(folder.glob(pattern))), None)


def read_release(folder: Path, called: Path) -> tuple[Path, dict[str, Any]]:
    """Its root and its manifest."""
    if not (root := folder_holding(_MANIFEST, folder)):
        raise RunError(f"{called} has no {_MANIFEST}. Give a release.zip, or the folder that it unpacks to.")
    try:
        manifest = json.loads((root / _MANIFEST).read_bytes())
        if not (isinstance(manifest, dict) and {"name", "tasks", "files"} <= manifest.keys()):
            raise ValueError("It lists no tasks and files.")
    except ValueError as error:
        raise RunError(f"The {_MANIFEST} in {called} is not a release's. {error}") from error
    return root, manifest


def check_splits(root: Path, manifest: dict[str, Any], task: str) -> None:
    """A run names its release by hash, so it must have read exactly that release."""
    for name, entry in manifest["files"].items():
        if name.startswith(f"{task}/") and name.count("/") == 1:
            if not (root / name).is_file():
                raise RunError(f"The release has no {name}. Download it again.")
            with (root / name).open("rb") as file:
                if hashlib.file_digest(file, "sha256").hexdigest() != entry["sha256"]:
                    raise RunError(
                        f"{name} no longer matches the manifest: it was edited, saved anew or cut short. Download the "
                        "release again, or train on your own files with python -m modeling.learn.train."
                    )
