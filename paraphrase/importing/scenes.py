"""An imported dialog's files and products, drawn stand-ins for the pictures that it lacks, and undoing them."""

import hashlib
import io
import json
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from django.core.files.storage import default_storage
from PIL import Image, ImageColor, ImageDraw, ImageFont

from crowd.imports.undo_plan import ImportUndoer, UndoPlan, ids_noted
from crowd.privacy.erasure import WAS_ERASED, image_digests, tombstoned
from formats.errors import FormatError
from formats.frame_boxes import FrameSpan
from formats.images import prepare_image
from formats.simmc.catalogue import plain_type
from jobs.context import JobContext
from jobs.files import chunked
from paraphrase.models import MAP, PHOTO, STILL, Dialog, Paraphrase, Pictures, all_products, store_file
from releases.frozen import last_frozen_at, released_files

_MAX_WIDTH, _MAX_HEIGHT = 1280, 1280
_GROUND, _UNKNOWN, _INK = "#e9e4da", "#b9bdc6", "#1a2233"
# CSS's shades of these are not the ones that people mean.
_SHADES = {"brown": "#7a5230", "black": "#26262b", "blue": "#3563c4", "red": "#cf3030", "wooden": "#b08552"}
_CAUSES_LISTED = 5
_CHUNK = 200
_KEPT_OF_A_NAME = 140
# The subject of an import's notes on the dialogs that it came with media or products for.
SCENES = "scenes"
_SCENE_FIELDS = ("files", "products", "pictures", "fps", "frame_count", "awaits_scene")


class ErasedMedia(FormatError):
    """A dialog shows something that was erased. Unlike a still that cannot be read, that keeps the dialog out."""


def refuse_erased_dialog(known: Dialog | None) -> None:
    if known and known.item.erased:
        raise ErasedMedia("Its media were erased from this project. To import it with other media, give it another id.")


def refuse_erased_video(project_id: int, *versions: bytes) -> None:
    if tombstoned(project_id, [hashlib.sha256(data).hexdigest() for data in versions]):
        raise ErasedMedia(WAS_ERASED)


@dataclass
class ImportedScene:
    project_id: int
    files: dict[str, str] = field(default_factory=dict)
    # By object id.
    products: dict[str, dict[str, Any]] = field(default_factory=dict)
    pictures: str = Pictures.NONE
    fps: float | None = None
    frame_count: int = 0

    def add_file(self, name: str, data: bytes, suffix: str) -> None:
        self.files[name] = store_file(self.project_id, data, suffix)

    def add_json(self, name: str, value: object) -> None:
        self.add_file(name, json.dumps(value, separators=(",", ":")).encode(), ".json")

    def add_still(self, storage_name: str, is_drawn: bool = False) -> None:
        self.files |= {f"{kind}{self.frame_count}": storage_name for kind in ([STILL] if is_drawn else [STILL, PHOTO])}
        self.pictures = Pictures.DRAWN if is_drawn or self.pictures == Pictures.DRAWN else Pictures.STILLS
        self.frame_count += 1

    def merge_known_products(self, known: Dialog | None) -> None:
        for object_id, product in (all_products(known) if known else {}).items():
            self.products[object_id] = self.products.get(object_id, {}) | product

    def add_map(
        self,
        poses: Sequence[Sequence[float]],
        objects: Mapping[str, Sequence[float]],
        outlines: Sequence[Sequence[float]] = (),
    ) -> None:
        """Add the map seen from above. A pose is x, y and yaw, and an outline x, y, width, depth and yaw."""

        def short(numbers: Sequence[float]) -> list[float]:
            return [round(number, 2) for number in numbers]

        places = {name: short(place) for name, place in objects.items()}
        self.add_json(
            MAP, {"poses": list(map(short, poses)), "objects": places, "outlines": list(map(short, outlines))}
        )


def store_still(project_id: int, name: str, data: bytes) -> tuple[str, tuple[int, int]]:
    """Store a still, and return its storage name and its size before any scaling, in which boxes are given."""
    try:
        image = prepare_image(data)
    except FormatError as error:
        raise FormatError(f"{name}: {error}") from error
    if tombstoned(project_id, image_digests(data, image)):
        raise ErasedMedia(f"{name}: {WAS_ERASED}")
    return store_file(project_id, image.data, ".jpg"), image.source_size


def unread_pictures_warning(causes: Sequence[str]) -> list[str]:
    """Return one warning for all of the pictures that could not be read, if there are any."""
    if not (distinct := list(dict.fromkeys(causes))):
        return []
    count = "1 picture" if len(distinct) == 1 else f"{len(distinct):,} pictures"
    others = f" And {len(distinct) - _CAUSES_LISTED:,} more." if len(distinct) > _CAUSES_LISTED else ""
    return [
        f"Dialogs were imported without {count} that could not be read. Import them again with a good copy. "
        f"{' '.join(distinct[:_CAUSES_LISTED])}{others}"
    ]


def draw_boxes(stretch: FrameSpan, products: Mapping[str, Mapping[str, Any]]) -> bytes:
    """Return a JPEG of each object's box, in its colours and with its name."""
    scale = min(_MAX_WIDTH / stretch.size[0], _MAX_HEIGHT / stretch.size[1])
    image = Image.new("RGB", (max(round(stretch.size[0] * scale), 1), max(round(stretch.size[1] * scale), 1)), _GROUND)
    draw, font = ImageDraw.Draw(image), ImageFont.load_default(17)
    # The smallest is drawn last, so that none is covered.
    boxes = sorted(stretch.boxes.items(), key=lambda pair: -pair[1][2] * pair[1][3])
    boxes = [(name, [min(max(side * scale, -_MAX_WIDTH), 2 * _MAX_WIDTH) for side in box]) for name, box in boxes]
    for name, (x, y, width, height) in boxes:
        colours = _colours(products.get(name, {}).get("color") or "")
        for band, colour in enumerate(colours):
            draw.rectangle((x, y + height * band / len(colours), x + width, y + height), fill=colour)
        draw.rectangle((x, y, x + width, y + height), outline=_INK)
    taken: list[tuple[float, float, float, float]] = []
    for name, (x, y, width, height) in reversed(boxes):
        label = plain_type(products.get(name, {}).get("type") or f"#{name}")[:30]
        for share in (0.5, 0.25, 0.75, 0.1, 0.9):
            middle = x + width / 2, y + height * share
            area = draw.textbbox(middle, label, font, "mm", stroke_width=2)
            if not any(_overlap(area, other) for other in taken):
                draw.text(middle, label, _INK, font, "mm", stroke_width=2, stroke_fill="white")
                taken.append(area)
                break
    out = io.BytesIO()
    image.save(out, "JPEG", quality=85)
    return out.getvalue()


def _overlap(area: Sequence[float], other: Sequence[float]) -> bool:
    (left, top, right, bottom), (other_left, other_top, other_right, other_bottom) = area, other
    return left < other_right and other_left < right and top < other_bottom and other_top < bottom


def _colours(description: str) -> list[str]:
    found = []
    for part in description.lower().split(","):
        words = re.findall("[a-z]+", part)
        known = (name for name in ("".join(words), *reversed(words)) if name in _SHADES or name in ImageColor.colormap)
        name = next(known, _UNKNOWN)
        found.append(_SHADES.get(name, name))
    return found


def scene_of(dialog: Dialog) -> dict[str, Any]:
    return {name: getattr(dialog, name) for name in _SCENE_FIELDS} | {"files": dict(dialog.files)}


class DialogUndoer(ImportUndoer):
    formats = ("simmc", "dialogs", "simulation")
    item_models = (Dialog,)
    answer_models = (Paraphrase,)

    def __init__(self, plan: UndoPlan) -> None:
        super().__init__(plan)
        self._scenes = plan.going(SCENES)
        # What a later import brought again cannot be told from what this one added, so such a scene stays whole.
        self._brought_later = ids_noted(plan.notes_of_others(SCENES).filter(record__gt=plan.record.pk))

    def last_frozen_at(self) -> datetime | None:
        return last_frozen_at(self.plan.project)

    def released_files(self) -> set[str]:
        return released_files(self.plan.project)

    def files_of(self, item_ids: Collection[int], answer_ids: Collection[int]) -> Iterator[str]:
        for files in Dialog.objects.filter(pk__in=item_ids).values_list("files", flat=True):
            yield from files.values()
        for speech in Paraphrase.objects.filter(pk__in=answer_ids).values_list("speech", flat=True):
            yield from speech["files"].values() if speech else ()

    def _earlier_scenes(self) -> Iterator[tuple[int, dict[str, Any]]]:
        """Yield each dialog that stays in use but loses files, with the scene that it goes back to."""
        for item_id in self._scenes:
            if item_id not in self.plan.items:
                yield item_id, scene_of(Dialog())
        changes = self.plan.record.notes.filter(subject=SCENES, details__isnull=False)
        # Newest first, so that a dialog which was changed twice ends with what it had at first.
        for note_ids in chunked(list(changes.order_by("-id").values_list("pk", flat=True)), _CHUNK):
            for ((item_id, _),), scene in (
                changes.filter(pk__in=note_ids).order_by("-id").values_list("known", "details")
            ):
                if scene and not any(item_id in ids for ids in (self.plan.items, self._scenes, self._brought_later)):
                    yield item_id, scene

    def stripped_items(self) -> Iterator[list[int]]:
        return chunked((item_id for item_id, _ in self._earlier_scenes()), _CHUNK)

    def finish(self, context: JobContext) -> list[str]:
        for item_id, scene in self._earlier_scenes():
            context.progress(0.85, "Taking scenes away")
            # A file that no dialog named for a while may have been deleted since.
            is_whole = all(map(default_storage.exists, set(scene["files"].values())))
            earlier = scene if is_whole else scene_of(Dialog())
            with self.plan.commit(context):
                spoken = Paraphrase.objects.filter(answer__item=item_id)
                self.plan.free_files(self.files_of([item_id], list(spoken.values_list("pk", flat=True))))
                spoken.update(speech=None, speech_asked=False)
                Dialog.objects.filter(pk=item_id, item__erased=False).update(scene_error="", **earlier)
        for item_ids in chunked(self.plan.items, _CHUNK):
            context.progress(0.9, "Freeing the dialogs' ids")
            with self.plan.commit(context):
                for item_id, name in Dialog.objects.filter(pk__in=item_ids).values_list("pk", "name"):
                    ending = f" (item {item_id} of undone import {self.plan.record.pk})"
                    Dialog.objects.filter(pk=item_id).update(name=name.removesuffix(ending)[:_KEPT_OF_A_NAME] + ending)
        return []
