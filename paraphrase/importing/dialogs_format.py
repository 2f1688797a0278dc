"""The `dialogs` format: the simulator's files, a release's, or a lab's own with its videos or stills."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import asdict
from functools import lru_cache, partial
from pathlib import Path, PurePosixPath
from typing import BinaryIO

from crowd.imports import Comparison, ImportReport
from formats.dialogs import DialogLines, Record, last_frame, mentioned_objects
from formats.errors import FormatError, Problem
from formats.frame_boxes import FrameBoxes, FrameSpan, read_boxes
from formats.json_files import read_json_text
from formats.json_values import check_storable, is_number, load_json
from formats.media_sources import MediaSource
from formats.video import MAX_FRAMES, prepare_video
from jobs.context import Progress
from paraphrase.importing.scenes import (
    ErasedMedia,
    ImportedScene,
    draw_boxes,
    refuse_erased_dialog,
    refuse_erased_video,
    store_still,
    unread_pictures_warning,
)
from paraphrase.importing.store import DialogStore, compare_dialog
from paraphrase.models import BOXES, MODEL, PHOTO, POSES, SHOP, STILL, VIDEO, Dialog, Pictures, store_file
from projects.models import Project
from simulator.errors import SimulationError
from simulator.pose import Pose
from simulator.shop import Shop, parse_shop


def import_dialogs(
    project: Project,
    file: BinaryIO,
    media: MediaSource | None,
    progress: Progress,
    text: str | None = None,
    encoding: str = "",
    passed_over: Collection[str] = (),
) -> ImportReport:
    lines, store = DialogLines(file, encoding), DialogStore(project, text, media is not None, passed_over=passed_over)
    scenes = SceneReader(project.pk, media)
    for done, found in enumerate(lines):
        report = partial(progress, done / len(lines), f"{done:,} of {len(lines):,} dialogs")
        report()
        if isinstance(found, Problem):
            store.problems.append(found)
            continue
        line, dialog = found
        if media is None and (dialog.get("media") or dialog.get("shop")):
            store.remark(dialog["id"], "name files, but no media came with them. Import them again with a zip")
        store.add(line, dialog, partial(scenes.read, dialog, report))
    result = store.report()
    result.warnings.extend(unread_pictures_warning(scenes.unread))
    return result


def compare_dialogs(
    project: Project, file: BinaryIO, progress: Progress, text: str | None = None, encoding: str = ""
) -> Iterator[Comparison]:
    lines = DialogLines(file, encoding)
    for done, found in enumerate(lines):
        progress(done / len(lines), f"{done:,} of {len(lines):,} dialogs")
        yield Comparison.of_problems([found]) if isinstance(found, Problem) else compare_dialog(project, found[1], text)


class SceneReader:
    def __init__(self, project_id: int, media: MediaSource | None) -> None:
        self._project_id, self._has_media = project_id, media is not None
        self._media = media or MediaSource([], lambda name: b"")
        # Why stills could not be read.
        self.unread: list[str] = []
        # Many dialogs share each of these.
        self._shop = lru_cache(32)(self._read_shop)
        self._still = lru_cache(4096)(self._read_still)

    def read(self, dialog: Record, stop_if_cancelled: partial[None], known: Dialog | None) -> ImportedScene:
        refuse_erased_dialog(known)
        scene = ImportedScene(self._project_id, products=dict(dialog.get("products", {})))
        has_pictures = bool(known and known.pictures in (Pictures.VIDEO, Pictures.STILLS))
        if self._has_media:
            self._add_shop_and_poses(scene, dialog)
            # Converting a video takes long, and only boxes need it again, for its size.
            if not (known and has_pictures and (BOXES in known.files or "boxes" not in dialog.get("media", {}))):
                self._add_pictures(scene, dialog, known, stop_if_cancelled)
        if known and has_pictures:
            scene.pictures = Pictures.NONE
            lacking = scene.files.keys() - known.files.keys()
            scene.files = {name: scene.files[name] for name in lacking if not name.startswith((VIDEO, STILL, PHOTO))}
        scene.merge_known_products(known)
        return scene

    def _add_pictures(
        self, scene: ImportedScene, dialog: Record, known: Dialog | None, stop_if_cancelled: partial[None]
    ) -> None:
        named = dialog.get("media", {})
        if "video" in named:
            with self._file(named["video"]) as data:
                clip = prepare_video(data, lambda share: stop_if_cancelled())
                refuse_erased_video(self._project_id, data, clip.data)
            _require_frames(dialog, clip.frames, "video")
            scene.add_file(VIDEO, clip.data, ".mp4")
            scene.pictures, scene.fps, scene.frame_count = Pictures.VIDEO, clip.fps, clip.frames
            self._add_boxes(scene, named, {(clip.width, clip.height)})
        elif named.get("stills"):
            _require_frames(dialog, len(named["stills"]), "list of stills")
            self._add_stills(scene, named, known, stop_if_cancelled)
        else:
            self._add_boxes(scene, named, set())

    def _add_stills(
        self, scene: ImportedScene, named: Record, known: Dialog | None, stop_if_cancelled: partial[None]
    ) -> None:
        """Add the stills. One that cannot be read keeps an earlier import's picture, or has its boxes drawn."""
        stills = []
        for path in named["stills"]:
            stop_if_cancelled()
            stills.append(self._still(path))
        earlier = [known.files.get(f"{PHOTO}{frame}") if known else None for frame in range(len(stills))]
        sizes = {size for _, size in filter(None, stills)}
        if not sizes:
            return  # The dialog is text-only until a still can be read, since its boxes may need that still's size.
        boxes = self._add_boxes(scene, named, sizes)
        for frame, still in enumerate(stills):
            stop_if_cancelled()
            if photo := (still[0] if still else earlier[frame]):
                scene.add_still(photo)
            else:
                stretch = boxes.at(frame) or FrameSpan(frame, frame, min(sizes), {})
                scene.add_still(
                    store_file(self._project_id, draw_boxes(stretch, scene.products), ".jpg"), is_drawn=True
                )

    def _add_boxes(self, scene: ImportedScene, named: Record, sizes: set[tuple[int, int]]) -> FrameBoxes:
        if "boxes" not in named:
            return FrameBoxes()
        with self._file(named["boxes"]) as data:
            boxes = read_boxes(data, min(sizes) if len(sizes) == 1 else None)
        scene.add_file(BOXES, boxes.as_lines(), ".jsonl")
        return boxes

    def _add_shop_and_poses(self, scene: ImportedScene, dialog: Record) -> None:
        shop = None
        if "shop" in dialog:
            shop, files = self._shop(dialog["shop"])
            scene.files |= files
            scene.products = {str(one.id): _product(shop, one.product) for one in shop.objects} | scene.products
        if "poses" in dialog.get("media", {}):
            self._add_poses(scene, dialog, shop)

    def _add_poses(self, scene: ImportedScene, dialog: Record, shop: Shop | None) -> None:
        with self._file(dialog["media"]["poses"]) as data:
            match load_json(data):
                case {"poses": list(poses)} if len(poses) > MAX_FRAMES:
                    raise FormatError(f"It has more than {MAX_FRAMES:,} poses, which is the most frames of a video.")
                case {"poses": list(poses)} if all(map(_is_pose, poses)):
                    pass
                case _:
                    raise FormatError('It should have "poses", each of them [x, y, z, yaw, pitch].')
        _require_frames(dialog, len(poses), "file of poses")
        scene.add_file(POSES, read_json_text(data).encode(), ".json")
        mentioned = mentioned_objects(dialog)
        places = {str(one.id): one.position[:2] for one in (shop.objects if shop else ()) if one.id in mentioned}
        scene.add_map([(x, y, yaw) for x, y, _, yaw, _ in poses], places, _outlines(shop) if shop else [])

    def _find(self, path: str) -> str:
        if (member := self._media.find(path)) is None:
            raise FormatError(f"{path} is not among the media.")
        return member

    @contextmanager
    def _file(self, path: str) -> Iterator[bytes]:
        data = self._media.read(self._find(path))
        try:
            yield data
        except (FormatError, SimulationError) as error:
            raise FormatError(f"{path}: {error}") from error

    def _read_still(self, path: str) -> tuple[str, tuple[int, int]] | None:
        member = self._find(path)
        try:
            return store_still(self._project_id, path, self._media.read(member))
        except ErasedMedia:
            raise
        except FormatError as error:
            self.unread.append(str(error))
            return None

    def _read_shop(self, path: str) -> tuple[Shop, dict[str, str]]:
        with self._file(path) as data:
            shop = parse_shop(data, Path("It"))
            _check_shop(shop)
        # It is stored as UTF-8, which is all that the readers of stored files expect.
        files = {SHOP: store_file(self._project_id, read_json_text(data).encode(), ".json")}
        if any("/" in one.shape for one in shop.objects):
            folder = PurePosixPath(self._find(path)).parent
            for member in self._media.names:
                within = PurePosixPath(member)
                if within.is_relative_to(folder / "models") and ".." not in within.relative_to(folder).parts:
                    files[f"{MODEL}{within.relative_to(folder)}"] = store_file(
                        self._project_id, self._media.read(member), ".bin"
                    )
        return shop, files


def _require_frames(dialog: Record, count: int, what: str) -> None:
    if last_frame(dialog) >= count:
        raise FormatError(
            f"Its turns reach frame {last_frame(dialog)}, but its {what} has only frames 0 to {count - 1}."
        )


def _is_pose(value: object) -> bool:
    return isinstance(value, list) and len(value) == len(Pose._fields) and all(map(is_number, value))


def _check_shop(shop: Shop) -> None:
    boxes = [*shop.objects, *(part for fixture in shop.fixtures for part in fixture.parts)]
    numbers = [shop.room.width, shop.room.depth, *(n for box in boxes for n in (*box.position, *box.size, box.yaw))]
    if not all(map(is_number, numbers)) or any(len(box.position) != 3 or len(box.size) != 3 for box in boxes):
        raise FormatError("Each position and size should be three numbers.")
    for one in shop.objects:
        if not isinstance(one.product, str) or one.product not in shop.products:
            raise FormatError(f"The product of object {one.id} is not among its products.")
        if not isinstance(one.shape, str) or one.shape.startswith("/") or ".." in one.shape:
            raise FormatError(f"The shape of object {one.id} should be a name, or a file within models/.")
    check_storable([asdict(product) for product in shop.products.values()])


def _product(shop: Shop, name: str) -> Record:
    fields = asdict(shop.products[name])
    return {"prefab": fields.pop("id"), **fields}


def _outlines(shop: Shop) -> list[tuple[float, ...]]:
    """Return the outline of the room, then those of the fixtures' parts."""
    room = (shop.room.width / 2, shop.room.depth / 2, shop.room.width, shop.room.depth, 0.0)
    parts = ((*part.position[:2], *part.size[:2], part.yaw) for fixture in shop.fixtures for part in fixture.parts)
    return list(dict.fromkeys([room, *parts]))
