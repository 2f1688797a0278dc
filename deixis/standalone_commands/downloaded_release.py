"""Finding a task's test split in a downloaded release, without unpacking its media."""

import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory

from modeling.learn.errors import RunError
from modeling.learn.release_checks import Manifest, read_release, release_identity, verify_split_checksums
from modeling.learn.selection.prediction_files import check_predicted_task

_TEST, _MANIFEST = "test.jsonl", "manifest.json"


@contextmanager
def opened_test_split(path: Path, task: str | None) -> Iterator[tuple[Path, dict[str, str] | None]]:
    """Yield the folder that has the task's test.jsonl, and the release's identity. A run folder has no identity."""
    if not path.exists():
        raise RunError(f"{path} does not exist.")
    if task is None and (path / _TEST).is_file():
        yield path, None
        return
    with TemporaryDirectory() as unpacked:
        if not path.is_dir():
            _unpack_test_splits(path, Path(unpacked))
        root, manifest = read_release(path if path.is_dir() else Path(unpacked), path)
        task = task or _only_task(manifest)
        check_predicted_task(manifest, task)
        needed = {name: entry for name, entry in manifest["files"].items() if name == f"{task}/{_TEST}"}
        verify_split_checksums(root, {"files": needed}, task)
        yield root / task, release_identity(manifest)


def _unpack_test_splits(path: Path, folder: Path) -> None:
    try:
        with zipfile.ZipFile(path) as archive:
            names = [name for name in archive.namelist() if PurePosixPath(name).name in (_TEST, _MANIFEST)]
            archive.extractall(folder, names)
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError, OSError) as error:
        raise RunError(
            f"{path} is not a release's folder or whole zip, which comes before the file. ({error})"
        ) from error


def _only_task(manifest: Manifest) -> str:
    tasks = [task for task, entry in manifest["tasks"].items() if entry["splits"]["test"]["rows"]]
    if not tasks:
        raise RunError("This release has no test rows.")
    # A response and an action share their row's id, so a wrong guess would not show.
    if len(tasks) > 1:
        raise RunError(f"Name the task with --task. This release has: {', '.join(tasks)}.")
    return str(tasks[0])
