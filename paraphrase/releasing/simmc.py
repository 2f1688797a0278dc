"""A release's dialogs as SIMMC 2 files: one JSON file a split, and a zip of scenes and catalogues."""

import hashlib
import json
import re
import zipfile
from contextlib import ExitStack
from itertools import count
from pathlib import Path
from typing import Any

from django.core.files.storage import default_storage

from crowd.models import Answer
from formats.dialogs import Record, key_frame_of
from formats.frame_boxes import read_boxes
from formats.json_values import is_integer
from formats.simmc.dialog_writer import pair_turns, simmc_dialog, simmc_scene
from formats.simmc.scenes import CAMERA_SUFFIX, SCENE_SUFFIX
from paraphrase.models import BOXES, SCENE, Dialog, all_products
from paraphrase.releasing.rows import DIALOGS, media_files
from projects.content_store import read_stored
from releases.exports.packing import Export, export_format
from releases.frozen import FrozenRelease
from releases.models import GONE, SPLITS, split_file

FOLDER = "simmc/"
SPLIT_FILES = {split: f"{FOLDER}{split}.json" for split in SPLITS}
SCENES = f"{FOLDER}scenes.zip"
IMAGE_SIZES = "image_sizes.json"
_CATALOGUE = "prefab_metadata_all.json"


class SimmcFiles(ExitStack):
    def __init__(self, folder: Path, names: set[str]) -> None:
        """`names` are the ids of all rows, so that no new dialogue_idx repeats a real one."""
        super().__init__()
        (folder / FOLDER).mkdir()
        self._files = {
            split: self.enter_context((folder / name).open("w", encoding="utf-8"))
            for split, name in SPLIT_FILES.items()
        }
        self._zip = self.enter_context(zipfile.ZipFile(folder / SCENES, "w"))
        self._numbers = (number for number in count(1) if str(number) not in names)
        self._begun: set[str] = set()
        self._zipped: set[str] = set()
        self._header: dict[str, Any] = {}
        self._catalogue: dict[str, Record] = {}
        self._sizes: dict[str, Any] = {}
        self.without_scenes = 0

    def add(self, split: str, row: Record, answer: Answer, added: Record) -> None:
        """Write a row's entry, with the values of its added columns as further keys."""
        dialog: Dialog = answer.item.dialog
        self._header = self._header or dialog.simmc_header or {}
        own_number = row.get("simmc", {}).get("dialogue_idx")
        keeps_number = str(own_number) == row["id"] and (is_integer(own_number) or dialog.simmc_header is not None)
        scene_ids = self._make_scenes(row, answer) if dialog.simmc_header is None else None
        if scene_ids is None:
            self._copy_scenes(dialog, row)
        entry = simmc_dialog(row, own_number if keeps_number else next(self._numbers), scene_ids)
        self._files[split].write(",\n" if split in self._begun else '{"dialogue_data": [\n')
        self._files[split].write(json.dumps(entry | added))
        self._begun.add(split)

    def finish(self) -> None:
        for split, file in self._files.items():
            header = {"version": "deixis", **self._header, "split": split}
            file.write("\n], " if split in self._begun else '{"dialogue_data": [], ')
            file.write(json.dumps(header)[1:] + "\n")
        for name, table in ((_CATALOGUE, self._catalogue), (IMAGE_SIZES, self._sizes)):
            if table:
                self._put(name, json.dumps(table, indent=1).encode())

    def _copy_scenes(self, dialog: Dialog, row: Record) -> None:
        own = {name.removeprefix(SCENE): stored for name, stored in dialog.files.items() if name.startswith(SCENE)}
        self.without_scenes += not own
        for name, stored in sorted(own.items()):
            if f"scenes/{name}" not in self._zipped:
                self._put(f"scenes/{name}", read_stored(stored))
        for product in all_products(dialog).values():
            self._note_product(product.get("prefab", ""), product)
        if BOXES in dialog.files:
            scene_ids = row["simmc"]["scene_ids"]
            stretches = read_boxes(read_stored(dialog.files[BOXES])).spans
            self._sizes |= {
                scene_ids[start]: one.size for start, one in zip(sorted(scene_ids, key=int), stretches, strict=False)
            }

    def _make_scenes(self, row: Record, answer: Answer) -> dict[str, str]:
        """Write a scene for each pair's last key frame, unless it repeats the one before, and return their ids."""
        if not (stored := media_files(answer).get(BOXES)):
            self.without_scenes += 1
            return {}
        boxes, products = read_boxes(read_stored(stored)), all_products(answer.item.dialog)
        # An id may hold anything, and two may differ only in what a file's name cannot hold.
        stem = f"{re.sub(r'[^A-Za-z0-9_-]', '_', row['id'])[:60]}_{_short_digest(row['id'])}"
        scene_ids, last = {}, None
        for place, pair in enumerate(pair_turns(row["turns"])):
            frame = key_frame_of(pair[-1])
            if (stretch := boxes.at(frame)) and stretch is not last:
                prefabs = {one: self._prefab(products.get(one, {})) for one in stretch.boxes}
                scene_ids[str(place)], last = f"{stem}_{frame}", stretch
                scene = simmc_scene(stretch, prefabs) | {"frame": frame}
                if (name := f"scenes/{stem}_{frame}{SCENE_SUFFIX}") not in self._zipped:
                    self._put(name, json.dumps(scene).encode())
        return scene_ids

    def _prefab(self, product: Record) -> str:
        """Return a product's prefab name, with a digest: two catalogues may use one name for different products."""
        name = f"{product.get('prefab', 'product')}_{_short_digest(json.dumps(product, sort_keys=True))}"
        self._note_product(name, product)
        return name

    def _note_product(self, prefab: str, product: Record) -> None:
        if product.get("type") and product.get("color"):
            fields = {name: value for name, value in product.items() if name not in ("prefab", "rating", "extra")}
            self._catalogue[prefab] = fields | {"customerReview": product.get("rating")}

    def _put(self, name: str, data: bytes) -> None:
        entry = zipfile.ZipInfo(name)
        entry.external_attr = 0o644 << 16
        self._zip.writestr(entry, data, zipfile.ZIP_DEFLATED)
        self._zipped.add(name)


def _short_digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:8]


def scrub_simmc_files(frozen: FrozenRelease, folder: Path) -> None:
    """Write the SIMMC files without the dialogs that are stubs in the folder's split files, or their own scenes."""
    (folder / FOLDER).mkdir()
    gone_scenes, kept_scenes = set[str](), set[str]()
    for split, name in SPLIT_FILES.items():
        stored, rows = frozen.release.files[name], folder / split_file(DIALOGS, split)
        if not (rows.exists() and default_storage.exists(stored)):
            continue
        with default_storage.open(stored) as old, rows.open("rb") as lines, (folder / name).open("wb") as new:
            # After the first line, each line is the dialog of one row.
            entries = iter(old)
            new.write(next(entries))
            for row, line in zip(map(json.loads, lines), entries, strict=False):
                entry = line.rstrip(b",\n")
                scene_ids = json.loads(entry).get("scene_ids", {}).values()
                (gone_scenes if GONE in row else kept_scenes).update(one.removeprefix("m_") for one in scene_ids)
                new.write(line.replace(entry, json.dumps({GONE: row[GONE]}).encode()) if GONE in row else line)
            new.writelines(entries)
    if (unused := gone_scenes - kept_scenes) and default_storage.exists(frozen.release.files[SCENES]):
        _copy_scenes_without(unused, frozen.release.files[SCENES], folder / SCENES)


def _copy_scenes_without(scene_ids: set[str], storage_name: str, path: Path) -> None:
    suffixes = (SCENE_SUFFIX, CAMERA_SUFFIX)
    unwanted = {f"scenes/{twin}{one}{suffix}" for one in scene_ids for twin in ("", "m_") for suffix in suffixes}
    with default_storage.open(storage_name) as file, zipfile.ZipFile(file) as old, zipfile.ZipFile(path, "w") as new:
        for entry in old.infolist():
            if entry.filename not in unwanted:
                new.writestr(entry, old.read(entry))


def _copy_simmc_files(export: Export) -> None:
    frozen = export.frozen
    # These files point to no picture or video.
    export.media_names, export.rows = {}, frozen.count(DIALOGS)
    for name in sorted(frozen.release.files):
        if name.startswith(FOLDER):
            export.archive.add(name.removeprefix(FOLDER), frozen.blocks(name))
    if export.rows < frozen.total_rows:
        export.file_notes.append("This export holds only the release's dialogs.")


def _needs_dialogs(frozen: FrozenRelease) -> str:
    return "" if frozen.count(DIALOGS) else "This release has no dialogs."


SIMMC_EXPORT = export_format(
    "simmc",
    "SIMMC 2 JSON",
    _copy_simmc_files,
    "`SPLIT.json` has the layout of SIMMC 2, and `scenes.zip` the scene files and the catalogue.",
    _needs_dialogs,
)
