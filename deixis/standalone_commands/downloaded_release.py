"""Finding a task's test split in a downloaded release, without unpacking its pictures and videos."""

import json
import posixpath
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory

from modeling.learn.dialogs.predictions import boxes_needed, read_test_rows
from modeling.learn.errors import RunError
from modeling.learn.release_checks import Manifest, check_task, read_release, release_identity, verify_split_checksums
from modeling.learn.settings import DIALOGS

_TEST, _MANIFEST = "test.jsonl", "manifest.json"


@contextmanager
def opened_test_split(path: Path, task: str | None) -> Iterator[tuple[Path, bool, dict[str, str] | None]]:
    """Yield the folder that has the task's test.jsonl, whether its rows are dialogs, and the release's identity.

    A run folder has no identity.
    """
    if not path.exists():
        raise RunError(f"{path} does not exist.")
    if task is None and (path / _TEST).is_file():
        yield path, _holds_dialogs(path / _TEST), None
        return
    with TemporaryDirectory() as unpacked:
        if not path.is_dir():
            _unpack(path, Path(unpacked), lambda name: PurePosixPath(name).name in (_TEST, _MANIFEST))
        root, manifest = read_release(path if path.is_dir() else Path(unpacked), path)
        task = task or _only_task(manifest)
        check_task(manifest, task, ("test",))
        needed = {name: entry for name, entry in manifest["files"].items() if name == f"{task}/{_TEST}"}
        verify_split_checksums(root, {"files": needed}, task)
        if task == DIALOGS and not path.is_dir():
            _unpack_boxes(path, Path(unpacked), root / task)
        yield root / task, task == DIALOGS, release_identity(manifest)


def _holds_dialogs(split: Path) -> bool:
    with split.open("rb") as lines, suppress(ValueError, TypeError):
        return "turns" in json.loads(lines.readline())
    return False


def _unpack_boxes(path: Path, folder: Path, splits: Path) -> None:
    base, boxes = splits.relative_to(folder).as_posix(), filter(None, map(boxes_needed, read_test_rows(splits)))
    _unpack(path, folder, {posixpath.normpath(f"{base}/{one}") for one in boxes}.__contains__)


def _unpack(path: Path, folder: Path, is_wanted: Callable[[str], bool]) -> None:
    try:
        with zipfile.ZipFile(path) as archive:
            archive.extractall(folder, [name for name in archive.namelist() if is_wanted(name)])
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
