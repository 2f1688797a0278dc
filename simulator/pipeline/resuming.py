"""An output folder while the command fills it, so that a run that is cut off can go on."""

import errno
import fcntl
import json
import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from simulator import output
from simulator.errors import SimulationError
from simulator.output import DIALOGS, MANIFEST, MEDIA, SHOPS

UNFINISHED = ".unfinished"


class ResumableFolder:
    def __init__(self, folder: Path, settings: dict[str, Any]) -> None:
        self.folder, self._settings = folder, settings
        self._work = folder / UNFINISHED
        # Apart, since a line names its video or does not.
        self._lines = self._work / ("with-video" if settings["video"] else "without-video")

    def begin(self) -> list[int]:
        """Return the indexes of the dialogs that are still to be made."""
        finished, unfinished = _read_manifest(self.folder / MANIFEST), _read_manifest(self._work / MANIFEST)
        if earlier := unfinished or finished:
            self._require_same_simulation(earlier["settings"], is_finished=not unfinished)
        elif taken := [name for name in (DIALOGS, MANIFEST, SHOPS, MEDIA) if os.path.lexists(self.folder / name)]:
            raise SimulationError(
                f"{self.folder} already holds {taken[0]}, which this command did not write. Choose another folder."
            )
        output.write_file(self._work / MANIFEST, json.dumps({"settings": self._settings}).encode())
        if finished and finished["settings"].get("video") == self._settings["video"]:
            self._adopt_finished(finished)
        return [index for index in range(self._settings["dialogs"]) if not self._is_made(index)]

    def keep(self, index: int, line: bytes, renderers: Iterable[str]) -> None:
        for renderer in renderers:
            (self._work / f"{renderer}.renderer").touch()
        output.write_file(self._line_path(index), line)

    def finish(self) -> dict[str, Any]:
        output.write_dialogs(
            self.folder, (self._line_path(index).read_bytes() for index in range(self._settings["dialogs"]))
        )
        renderers = [path.stem for path in self._work.glob("*.renderer") if self._settings["video"]]
        manifest = output.write_manifest(self.folder, self._settings, renderers)
        shutil.rmtree(self._work)
        return manifest

    def _line_path(self, index: int) -> Path:
        return self._lines / f"{index}.json"

    def _is_made(self, index: int) -> bool:
        try:
            dialog = json.loads(self._line_path(index).read_bytes())
            return all((self.folder / name).exists() for name in [dialog["shop"], *dialog["media"].values()])
        except (FileNotFoundError, ValueError, LookupError, TypeError):
            return False

    def _adopt_finished(self, manifest: dict[str, Any]) -> None:
        """Keep a finished run's dialogs, unless lines have since been removed or added."""
        if (self.folder / DIALOGS).exists():
            with (self.folder / DIALOGS).open("rb") as file:
                if sum(1 for _ in file) == manifest["settings"]["dialogs"]:
                    file.seek(0)
                    for index, line in enumerate(file):
                        self.keep(index, line, filter(None, (manifest.get("renderer") or "").split(", ")))

    def _require_same_simulation(self, earlier: dict[str, Any], is_finished: bool) -> None:
        now, names = self._settings, ["domain", "catalogue", "seed", "dialogs_per_flow"]
        has_media = any(self.folder.glob(f"{MEDIA}/*.json"))
        if any(self.folder.glob(f"{MEDIA}/*.mp4")):
            names += ["video", "size", "renderer"] if now["video"] else ["video"]
        if now["dialogs"] < earlier.get("dialogs", 0):
            names.append("dialogs")
        changes = [
            f"{name.replace('_', ' ')} {json.dumps(earlier.get(name))}, not {json.dumps(now[name])}"
            for name in names
            if earlier.get(name) != now[name]
        ]
        if not changes and earlier.get("fingerprint") != now["fingerprint"]:
            changes = ["the domain's files, the catalogue or Deixis have changed since"]
        # A run that failed before it wrote anything has nothing to lose.
        if changes and (is_finished or has_media or any(self.folder.glob(f"{SHOPS}/*"))):
            raise SimulationError(
                f"{self.folder} holds another simulation ({'; '.join(changes)}). Choose another folder, or delete it."
            )
        if changes:
            shutil.rmtree(self._work)


def _read_manifest(path: Path) -> dict[str, Any] | None:
    try:
        manifest = json.loads(path.read_bytes())
        return manifest if "fingerprint" in manifest["settings"] else None
    except (FileNotFoundError, ValueError, LookupError, TypeError):
        return None


@contextmanager
def lock_folder(folder: Path) -> Iterator[None]:
    """Make the folder and keep other runs out. The lock ends with this process, however it ends."""
    if folder.exists() and not folder.is_dir():
        raise SimulationError(f"{folder} is a file. The output needs a folder.")
    folder.mkdir(parents=True, exist_ok=True)
    handle = os.open(folder, os.O_RDONLY)
    try:
        try:
            fcntl.flock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError as error:
            # Any other error is a network file system that cannot lock a folder.
            if error.errno == errno.EWOULDBLOCK:
                raise SimulationError(f"Another run is writing to {folder}.") from error
        try:
            yield
        finally:
            output.remove_partial_files(folder)
    finally:
        os.close(handle)
