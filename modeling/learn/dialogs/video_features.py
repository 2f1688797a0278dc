"""Reading a dialog's pictures once, for frozen features of its moments and its objects and for its motion."""

import hashlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from functools import partial
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from formats.errors import FormatError
from formats.video import decode_frames
from modeling.learn.dialogs.base_model import CATALOGUE, PIXELS, fit_small_module
from modeling.learn.dialogs.examples import LabelSet, TurnContext
from modeling.learn.dialogs.motion import GREY_SIZE, MOTION_WIDTH, motion_from_frames
from modeling.learn.dialogs.scenes import Box, DialogScene, Product, media_bytes
from modeling.learn.errors import RunError
from modeling.learn.image_features import FeatureCache, FrozenImageEncoder, cache_path
from modeling.learn.pictures import as_tensor, open_picture

# An object gets a new crop once its box has grown this many times in area.
_GROWTH, _SWATCH, _AT_ONCE = 3, 4, 256


def crops_of(scene: DialogScene) -> list[tuple[int, int]]:
    """Pairs of a moment and an object, in order. None depends on a later moment."""
    largest: dict[int, float] = {}
    crops = []
    for moment, boxes in scene.boxes.items():
        for name, (_, _, width, height) in boxes.items():
            if name not in largest or width * height > _GROWTH * largest[name]:
                largest[name] = width * height
                crops.append((moment, name))
    return crops


def best_crops(crops: Sequence[tuple[int, int]], cue: TurnContext) -> dict[int, int]:
    """For each object seen by then, the place of its largest crop."""
    return {name: place for place, (moment, name) in enumerate(crops) if moment <= cue.frames[1]}


class VideoFeatures:
    """Gives each scene's tensors, in half precision, from the cache where it can."""

    def __init__(self, eyes: FrozenImageEncoder | None, crop_side: int) -> None:
        self._eyes = eyes
        # Only some encoders take pictures of any size.
        is_flexible = eyes and eyes.region_side != eyes.side
        self._side = crop_side if is_flexible or not eyes else eyes.side
        self.frame_width = eyes.width if eyes else 0
        self.crop_width = self.frame_width + 3 * _SWATCH**2
        self.seen: dict[DialogScene, dict[str, Tensor]] = {}

    def watch(self, scenes: Sequence[DialogScene], kinds: Sequence[str], on_progress: Callable[[float], None]) -> None:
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

    def _key(self, scene: DialogScene, kind: str) -> bytes:
        digest = hashlib.sha256(f"dialog {kind}".encode())
        for path in [scene.video] if scene.video else scene.stills:
            digest.update(media_bytes(path))
        if kind != "motion" and self._eyes:
            digest.update(self._eyes.fingerprint + repr((self._side, _GROWTH, scene.boxes)).encode())
        return digest.digest()

    def _read(self, scene: DialogScene, kinds: Sequence[str]) -> dict[str, Tensor]:
        crops, greys = crops_of(scene) if "crops" in kinds else [], list[Tensor]()
        wholes, parts = list[Image.Image](), list[Image.Image]()
        for frame, (picture, grey) in enumerate(_pictures(scene)):
            greys += [grey()] if "motion" in kinds and scene.video else []
            if frame in scene.boxes and kinds != ["motion"]:
                whole, boxes = picture(), scene.boxes[frame]
                wholes.append(whole.resize((2 * self._side, 2 * self._side)))
                parts += [_crop(whole, boxes[name], self._side) for moment, name in crops if moment == frame]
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


def _pictures(scene: DialogScene) -> Iterator[tuple[Callable[[], Image.Image], Callable[[], Tensor]]]:
    """For each frame, ways to get it whole and in grey. Most frames need neither."""
    if not scene.video:
        yield from ((partial(open_picture, path), partial(torch.zeros, 0)) for path in scene.stills)
        return
    try:
        for frame in decode_frames(media_bytes(scene.video)):
            yield frame.to_image, partial(_grey, frame.reformat)
    except FormatError as error:
        raise RunError(f"The video {scene.video.name} cannot be read. {error}") from error


def _grey(reformat: Callable[..., Any]) -> Tensor:
    return torch.from_numpy(reformat(*GREY_SIZE, "gray", interpolation="AREA").to_ndarray().copy())


def _motion(greys: Sequence[Tensor]) -> Tensor:
    """A row is the step into its frame."""
    frames = [*greys[:1], *greys]
    stretches = (torch.stack(frames[start : start + _AT_ONCE + 1]) for start in range(0, len(greys), _AT_ONCE))
    return torch.cat([torch.zeros(0, MOTION_WIDTH), *map(motion_from_frames, stretches)])


def _crop(picture: Image.Image, box: Box, side: int) -> Image.Image:
    left, top = round(box[0] * picture.width), round(box[1] * picture.height)
    width, height = max(round(box[2] * picture.width), 1), max(round(box[3] * picture.height), 1)
    return picture.crop((left, top, left + width, top + height)).resize((side, side))


def _swatches(pictures: Sequence[Image.Image]) -> Tensor:
    """Their colours, to which the encoder was trained to be nearly blind."""
    small = np.array([np.array(one.resize((_SWATCH, _SWATCH), Image.Resampling.BOX)) for one in pictures])
    return torch.from_numpy(small).view(len(pictures), 3 * _SWATCH**2) / 255


def _stretches(pictures: Sequence[Image.Image], size: int) -> Iterable[Sequence[Image.Image]]:
    return (pictures[start : start + size] for start in range(0, len(pictures), size))


_MAX_CROPS, _STEPS, _BATCH = 100_000, 1200, 256


class ObjectDescriber(nn.Module):
    mean: Tensor
    spread: Tensor

    def __init__(self, source: str, labels: LabelSet, watcher: VideoFeatures) -> None:
        super().__init__()
        self._source, self._looks, self._watcher = source, labels.looks, watcher
        self._told: dict[DialogScene, tuple[list[tuple[int, int]], list[Product]]] = {}
        self.inputs = {"catalogue": [CATALOGUE], "pixels": [PIXELS], "none": []}[source]
        if source == "pixels":
            if not any(self._looks["type"]):
                raise RunError(
                    "Descriptions from pixels are learnt from the training dialogs' products. They have none."
                )
            self.register_buffer("mean", torch.zeros(watcher.crop_width))
            self.register_buffer("spread", torch.ones(watcher.crop_width))
            classes = sum(map(len, self._looks.values()))
            self.net = nn.Sequential(nn.Linear(watcher.crop_width, 384), nn.GELU(), nn.Linear(384, classes))

    def fit(self, scenes: Sequence[DialogScene]) -> None:
        if self._source != "pixels":
            return
        rows = [
            (
                features,
                [values.index(str(scene.products[name].get(look) or "")) for look, values in self._looks.items()],
            )
            for scene in scenes
            if scene.has_pictures
            for features, (_, name) in zip(self._watcher.seen[scene]["crops"], crops_of(scene), strict=True)
            if name in scene.products
        ]
        if len(rows := rows[:: len(rows) // _MAX_CROPS + 1]) < 2:
            raise RunError("Descriptions from pixels are learnt from the training dialogs' boxes. They have none.")
        features = torch.stack([one for one, _ in rows]).to(self.mean)
        truths = torch.tensor([one for _, one in rows], device=features.device)
        self.mean, self.spread = features.mean(0), features.std(0).clamp(min=0.01)

        def loss() -> Tensor:
            some = torch.randint(len(rows), [_BATCH])
            parts = zip(self._logits(features[some]), truths[some].T, strict=True)
            return torch.stack([cross_entropy(logits, truth) for logits, truth in parts]).sum()

        fit_small_module(self.net, loss, min(_STEPS, len(rows) // 4 + 50), 2e-3, decay=0.1)

    def products(self, cue: TurnContext) -> Mapping[int, Product]:
        if self._source != "pixels" or not cue.scene.has_pictures:
            return cue.scene.products if self._source == "catalogue" else {}
        if cue.scene not in self._told:
            self._told[cue.scene] = crops_of(cue.scene), self._tell(self._watcher.seen[cue.scene]["crops"])
        crops, told = self._told[cue.scene]
        return {name: told[place] for name, place in best_crops(crops, cue).items()}

    @torch.no_grad()
    def _tell(self, crops: Tensor) -> list[Product]:
        with torch.autocast(self.mean.device.type, enabled=False):
            best = torch.stack([logits.argmax(1) for logits in self._logits(crops.to(self.mean))], dim=1).tolist()
        return [{look: values[at] for (look, values), at in zip(self._looks.items(), row, strict=True)} for row in best]

    def _logits(self, features: Tensor) -> Sequence[Tensor]:
        return self.net((features - self.mean) / self.spread).split(list(map(len, self._looks.values())), dim=1)
