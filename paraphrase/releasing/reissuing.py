"""Reissuing the SIMMC files of a release's dialogs: the same files, without what belongs to the dropped dialogs."""

import json
import zipfile
from collections.abc import Container, Iterator, Mapping
from itertools import islice
from pathlib import Path

from formats.simmc.scenes import CAMERA_SUFFIX, SCENE_SUFFIX, find_scene
from jobs.context import Progress
from paraphrase.releasing.rows import DIALOGS
from paraphrase.releasing.simmc import FOLDER, IMAGE_SIZES, SCENES, SPLIT_FILES
from releases.frozen import FrozenRelease, Row

_SCENE_FOLDER = "scenes/"


def copy_simmc_files(
    frozen: FrozenRelease, folder: Path, places: Mapping[str, Container[int]], progress: Progress
) -> int:
    """Copy the dialogs at these places of each split, with their scenes. Return how many of them have no scene file."""
    (folder / FOLDER).mkdir()
    old_zip = folder / "old-scenes.zip"
    with old_zip.open("wb") as copy:
        copy.writelines(frozen.blocks(SCENES))
    with zipfile.ZipFile(old_zip) as old, zipfile.ZipFile(folder / SCENES, "w") as new:
        known = {_scene_of(name) for name in old.namelist() if name.startswith(_SCENE_FOLDER)}
        named, without_scenes = set[str](), 0
        for split, name in SPLIT_FILES.items():
            for scenes in _copy_dialogs(frozen, split, folder / name, places[split]):
                progress(0, "Copying the SIMMC files")
                named.update(scenes)
                without_scenes += not any(find_scene(scene, known) for scene in scenes)
        for member in old.infolist():
            progress(0, "Copying the scenes")
            if member.filename == IMAGE_SIZES:
                sizes = {scene: size for scene, size in json.loads(old.read(member)).items() if scene in named}
                new.writestr(member, json.dumps(sizes, indent=1))
            elif not member.filename.startswith(_SCENE_FOLDER) or find_scene(_scene_of(member.filename), named):
                new.writestr(member, old.read(member))
    return without_scenes


def _copy_dialogs(frozen: FrozenRelease, split: str, path: Path, places: Container[int]) -> Iterator[list[str]]:
    """Copy some dialogs of a split's file, and yield the names of each one's scenes.

    The file has a line that opens the list, a line for each row of the split, and a line that closes the list.
    """
    lines, separator = frozen.lines(SPLIT_FILES[split]), b"\n"
    with path.open("wb") as file:
        file.write(next(lines))
        for place, line in enumerate(islice(lines, frozen.count(DIALOGS, split))):
            if place in places:
                entry = line.removesuffix(b",")
                file.write(separator + entry)
                separator = b",\n"
                yield _scene_names(json.loads(entry))
        # A list without dialogs closes on the line that opens it.
        for line in lines:
            file.write(line if separator == b"\n" else b"\n" + line)
        file.write(b"\n")


def _scene_names(entry: Row) -> list[str]:
    scene_ids = entry.get("scene_ids")
    return [name for name in scene_ids.values() if isinstance(name, str)] if isinstance(scene_ids, dict) else []


def _scene_of(member_name: str) -> str:
    return member_name.removeprefix(_SCENE_FOLDER).removesuffix(SCENE_SUFFIX).removesuffix(CAMERA_SUFFIX)
