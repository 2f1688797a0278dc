"""SIMMC 2.0 and 2.1 dialogs. Their scenes, catalogues and images may come with them, or in later imports."""

import json
from collections.abc import Callable, Sequence
from functools import partial
from typing import BinaryIO

from crowd.imports import ImportReport
from formats.boxes import Boxes, Stretch, read_boxes
from formats.dialogs import Record, bad_dialog, check_limits, mentioned_objects
from formats.media import MediaSource
from formats.problems import FormatError
from formats.simmc.dialogs import read_dialogs
from formats.simmc.documents import MAX_STRING_LENGTH, check_storable
from jobs.context import Progress
from paraphrase.importing.scene import Scene
from paraphrase.importing.simmc_media import SimmcMedia, View
from paraphrase.importing.stand_ins import draw_boxes
from paraphrase.importing.storing import DialogStore
from paraphrase.models import BOXES, PHOTO, Dialog
from paraphrase.shelf import contents, shelve
from projects.models import Project

_USUAL_SIZE = (1920, 1080)


def import_simmc(
    project: Project,
    file: BinaryIO,
    media: MediaSource | None,
    progress: Progress,
    text: str | None = None,
    encoding: str = "",
) -> ImportReport:
    found = read_dialogs(file, encoding, partial(progress, 0, "Reading the dialogs"))
    check_storable(found.header)
    # Each dialog is stored with a copy of it.
    if len(json.dumps(found.header, ensure_ascii=False)) > MAX_STRING_LENGTH:
        raise FormatError(f'The fields beside "dialogue_data" are longer than {MAX_STRING_LENGTH:,} characters.')
    store = DialogStore(project, text, found.header)
    store.problems += (bad_dialog(0, problem.id, problem.cause) for problem in found.problems)
    scenes = _Scenes(SimmcMedia(project.pk, media or MediaSource([], lambda name: b"")))
    for done, dialog in enumerate(found.dialogs):
        progress(done / len(found.dialogs), f"{done:,} of {len(found.dialogs):,} dialogs")
        store.add(0, dialog, partial(scenes.read, dialog, partial(store.remark, dialog["id"])))
    report = store.report()
    report.warnings.extend(scenes.media.warnings)
    return report


class _Scenes:
    def __init__(self, media: SimmcMedia) -> None:
        self.media = media
        # Storage names, by a hash of what was drawn. Many dialogs share a scene.
        self._drawn: dict[int, str] = {}

    def read(self, dialog: Record, remark: Callable[[str], None], known: Dialog | None) -> Scene:
        """What the dialog already has stands, and the media fill in the rest."""
        check_limits(dialog)
        scene_ids = dialog["simmc"].get("scene_ids") or {}
        views = [self.media.view(scene_ids[start]) for start in sorted(scene_ids, key=int)]
        kept, scene = known.files if known else {}, Scene(self.media.project_id)
        for view in reversed(views):
            scene.files |= {name: stored for name, stored in view.files.items() if name not in kept}
            scene.products |= {str(one.index): {"prefab": one.prefab} for one in view.objects}
        scene.keep_known_products(known)
        scene.products = {
            one: self.media.catalogue.get(own.get("prefab", ""), {}) | own for one, own in scene.products.items()
        }
        earlier = read_boxes(contents(kept[BOXES])) if BOXES in kept else Boxes()
        stretches = [_stretch(at, view, earlier.at(at), f"{PHOTO}{at}" in kept) for at, view in enumerate(views)]
        photos = [kept.get(f"{PHOTO}{at}") or view.photo for at, view in enumerate(views)]
        if not views or not all(view.files or one.boxes for view, one in zip(views, stretches, strict=True)):
            remark("lack a scene file, and have no boxes there. Import them again with NAME_scene.json among the media")
        if any("type" not in product for product in scene.products.values()):
            remark("show products that no catalogue describes. Import them again with *_prefab_metadata_all.json")
        if any(photos) or any(one.boxes for one in stretches):
            for photo, stretch in zip(photos, stretches, strict=True):
                scene.add_still(photo or self._drawing(stretch, scene.products), is_drawn=not photo)
            scene.keep(BOXES, Boxes(stretches).as_lines(), ".jsonl")
        _add_map(scene, dialog, views)
        return scene

    def _drawing(self, stretch: Stretch, products: dict[str, Record]) -> str:
        shown = {one: products.get(one, {}) for one in stretch.boxes}
        if (key := hash(json.dumps([stretch.size, stretch.boxes, shown]))) not in self._drawn:
            self._drawn[key] = shelve(self.media.project_id, draw_boxes(stretch, shown), ".jpg")
        return self._drawn[key]


def _stretch(frame: int, view: View, earlier: Stretch | None, had_photo: bool) -> Stretch:
    given: dict[str, Sequence[float]] = {str(one.index): one.box for one in view.objects}
    boxes = earlier.boxes if earlier and earlier.boxes else given
    size: Sequence[float] | None = view.size
    if earlier and (had_photo or (earlier.boxes and not size)):
        size = earlier.size
    # Failing all else, a picture that just holds the boxes.
    size = size or [
        max((max(box[axis] + box[axis + 2], 1) for box in boxes.values()), default=_USUAL_SIZE[axis]) for axis in (0, 1)
    ]
    return Stretch(frame, frame, size, boxes)


def _add_map(scene: Scene, dialog: Record, views: Sequence[View]) -> None:
    if views and len(cameras := [view.camera for view in views if view.camera]) == len(views):
        mentioned = mentioned_objects(dialog)
        placed = (one for view in views for one in view.objects if one.index in mentioned)
        scene.keep_map(cameras, {str(one.index): one.position[::2] for one in placed if one.position})
