"""Reading a dialog's pictures once, for frozen features of its moments and its objects and for its motion."""

import hashlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from functools import partial
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from formats.problems import FormatError
from formats.video import frames_in
from modeling.learn.dialogs.examples import Cue
from modeling.learn.dialogs.motion import GREY_SIZE, MOTION_WIDTH, seen_motion
from modeling.learn.dialogs.scenes import Box, Scene, media_bytes
from modeling.learn.errors import RunError
from modeling.learn.features import FeatureCache, FrozenEyes, cache_path
from modeling.learn.pictures import as_tensor, open_picture

# An object gets a new crop once its box has grown this many times in area.
_GROWTH, _SWATCH, _AT_ONCE = 3, 4, 256


def crops_of(scene: Scene) -> list[tuple[int, int]]:
    """Pairs of a moment and an object, in order. None depends on a later moment."""
    largest: dict[int, float] = {}
    crops = []
    for moment, boxes in scene.boxes.items():
        for name, (_, _, width, height) in boxes.items():
            if name not in largest or width * height > _GROWTH * largest[name]:
                largest[name] = width * height
                crops.append((moment, name))
    return crops


def best_crops(crops: Sequence[tuple[int, int]], cue: Cue) -> dict[int, int]:
    """For each object seen by then, the place of its largest crop."""
    return {name: place for place, (moment, name) in enumerate(crops) if moment <= cue.frames[1]}


class Watcher:
    """Gives each scene's tensors, in half precision, from the cache where it can."""

    def __init__(self, eyes: FrozenEyes | None, crop_side: int) -> None:
        self._eyes = eyes
        # Only some encoders take pictures of any size.
        is_flexible = eyes and eyes.region_side != eyes.side
        self._side = crop_side if is_flexible or not eyes else eyes.side
        self.frame_width = eyes.width if eyes else 0
        self.crop_width = self.frame_width + 3 * _SWATCH**2
        self.seen: dict[Scene, dict[str, Tensor]] = {}

    def watch(self, scenes: Sequence[Scene], kinds: Sequence[str], on_progress: Callable[[float], None]) -> None:
        """The kinds are "frames" (a row a moment), "crops" (a row for each of `crops_of`) and "motion" (a frame)."""
        widths = {"frames": self.frame_width, "crops": self.crop_width, "motion": MOTION_WIDTH}
        with closing(FeatureCache(cache_path())) as cache, torch.autocast("cpu", enabled=False):
            for done, scene in enumerate(scenes):
                on_progress(done / len(scenes))
                keys = {kind: self._key(scene, kind) for kind in kinds} if scene.has_pictures else {}
                found = {kind: rows for kind, key in keys.items() if (rows := cache.get(key)) is not None}
                if missing := [kind for kind in keys if kind not in found]:
                    found |= self._read(scene, missing)
                    cache.put((keys[kind], found[kind]) for kind in missing if found[kind].numel())
                self.seen[scene] = {kind: rows.view(-1, widths[kind]) for kind, rows in found.items()}

    def _key(self, scene: Scene, kind: str) -> bytes:
        digest = hashlib.sha256(f"dialog {kind}".encode())
        for path in [scene.video] if scene.video else scene.stills:
            digest.update(media_bytes(path))
        if kind != "motion" and self._eyes:
            digest.update(self._eyes.fingerprint + repr((self._side, _GROWTH, scene.boxes)).encode())
        return digest.digest()

    def _read(self, scene: Scene, kinds: Sequence[str]) -> dict[str, Tensor]:
        crops, greys = crops_of(scene) if "crops" in kinds else [], list[Tensor]()
        wholes, parts = list[Image.Image](), list[Image.Image]()
        for frame, (picture, grey) in enumerate(_pictures(scene)):
            greys += [grey()] if "motion" in kinds and scene.video else []
            if frame in scene.boxes and kinds != ["motion"]:
                whole, boxes = picture(), scene.boxes[frame]
                wholes.append(whole.resize((2 * self._side, 2 * self._side)))
                parts += [_cut(whole, boxes[name], self._side) for moment, name in crops if moment == frame]
        if kinds != ["motion"] and len(wholes) < len(scene.boxes):
            raise RunError("A dialog's turns name frames that its video or stills do not have.")
        makers = {
            "frames": lambda: self._features(wholes, self._side * 3 // 2),
            "crops": lambda: torch.cat([self._features(parts, self._side), _swatches(parts)], dim=1),
            "motion": lambda: _motion(greys),
        }
        return {kind: makers[kind]().half() for kind in kinds}

    def _features(self, pictures: Sequence[Image.Image], side: int) -> Tensor:
        assert self._eyes
        side = side if self._eyes.region_side != self._eyes.side else self._eyes.side
        batches = (torch.stack([as_tensor(one, side) for one in some]) for some in _stretches(pictures, 64))
        return torch.cat([torch.zeros(0, self.frame_width), *map(self._eyes, batches)])


def _pictures(scene: Scene) -> Iterator[tuple[Callable[[], Image.Image], Callable[[], Tensor]]]:
    """For each frame, ways to get it whole and in grey. Most frames need neither."""
    if not scene.video:
        yield from ((partial(open_picture, path), partial(torch.zeros, 0)) for path in scene.stills)
        return
    try:
        for frame in frames_in(media_bytes(scene.video)):
            yield frame.to_image, partial(_grey, frame.reformat)
    except FormatError as error:
        raise RunError(f"The video {scene.video.name} cannot be read. {error}") from error


def _grey(reformat: Callable[..., Any]) -> Tensor:
    return torch.from_numpy(reformat(*GREY_SIZE, "gray", interpolation="AREA").to_ndarray().copy())


def _motion(greys: Sequence[Tensor]) -> Tensor:
    """A row is the step into its frame."""
    frames = [*greys[:1], *greys]
    stretches = (torch.stack(frames[start : start + _AT_ONCE + 1]) for start in range(0, len(greys), _AT_ONCE))
    return torch.cat([torch.zeros(0, MOTION_WIDTH), *map(seen_motion, stretches)])


def _cut(picture: Image.Image, box: Box, side: int) -> Image.Image:
    left, top = round(box[0] * picture.width), round(box[1] * picture.height)
    width, height = max(round(box[2] * picture.width), 1), max(round(box[3] * picture.height), 1)
    return picture.crop((left, top, left + width, top + height)).resize((side, side))


def _swatches(pictures: Sequence[Image.Image]) -> Tensor:
    """Their colours, to which the encoder was trained to be nearly blind."""
    small = np.array([np.array(one.resize((_SWATCH, _SWATCH), Image.Resampling.BOX)) for one in pictures])
    return torch.from_numpy(small).view(len(pictures), 3 * _SWATCH**2) / 255


def _stretches(pictures: Sequence[Image.Image], size: int) -> Iterable[Sequence[Image.Image]]:
    return (pictures[start : start + size] for start in range(0, len(pictures), size))
