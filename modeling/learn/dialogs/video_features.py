"""Cached features of a dialog's frames, crops and motion, and objects' descriptions from their crops."""

import hashlib
from collections.abc import Callable, Iterator, Mapping, Sequence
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
from modeling.learn.dialogs.base_model import CATALOGUE, PIXELS, fit_small_module, in_batches
from modeling.learn.dialogs.examples import LabelSet, TurnContext
from modeling.learn.dialogs.motion import GREY_SIZE, MOTION_WIDTH, motion_from_frames
from modeling.learn.dialogs.scenes import Box, DialogScene, Product, media_bytes
from modeling.learn.errors import RunError
from modeling.learn.image_features import FeatureCache, FrozenImageEncoder, OnProgress, cache_path
from modeling.learn.picture_files import open_picture
from modeling.learn.pictures import as_tensor

# An object gets a new crop once its box has grown this many times in area.
_GROWTH, _SWATCH, _AT_ONCE = 3, 4, 256
_MAX_CROPS, _STEPS, _BATCH = 100_000, 1200, 256


def crops_of(scene: DialogScene) -> list[tuple[int, int]]:
    """Return the moment and the object of each crop, in order. None depends on a later moment."""
    largest: dict[int, float] = {}
    crops = []
    for moment, boxes in scene.boxes.items():
        for name, (_, _, width, height) in boxes.items():
            if name not in largest or width * height > _GROWTH * largest[name]:
                largest[name] = width * height
                crops.append((moment, name))
    return crops


def best_crops(crops: Sequence[tuple[int, int]], turn: TurnContext) -> dict[int, int]:
    """Return the place of the largest crop of each object that has been seen by the end of the turn."""
    return {name: place for place, (moment, name) in enumerate(crops) if moment <= turn.last_frame}


class VideoFeatures:
    """Each scene's feature tensors, in half precision, taken from the cache where it has them."""

    def __init__(self, encoder: FrozenImageEncoder | None, crop_side: int) -> None:
        self._encoder = encoder
        self._side = encoder.side if encoder and not encoder.takes_any_size else crop_side
        self.frame_width = encoder.width if encoder else 0
        self.crop_width = self.frame_width + 3 * _SWATCH**2
        self.seen: dict[DialogScene, dict[str, Tensor]] = {}

    def compute(self, scenes: Sequence[DialogScene], kinds: Sequence[str], on_progress: OnProgress) -> None:
        """Compute "frames" (a row a moment), "crops" (a row for each of `crops_of`) or "motion" (a row a frame)."""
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
        if kind != "motion" and self._encoder:
            digest.update(self._encoder.fingerprint + repr((self._side, _GROWTH, scene.boxes)).encode())
        return digest.digest()

    def _read(self, scene: DialogScene, kinds: Sequence[str]) -> dict[str, Tensor]:
        crops, greys = crops_of(scene) if "crops" in kinds else [], list[Tensor]()
        wholes, parts = list[Image.Image](), list[Image.Image]()
        for frame, (picture, grey) in enumerate(_pictures(scene)):
            if "motion" in kinds and scene.video:
                greys.append(grey())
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
        assert self._encoder
        side = side if self._encoder.takes_any_size else self._encoder.side
        batches = (torch.stack([as_tensor(one, side) for one in some]) for some in in_batches(pictures, 64))
        return torch.cat([torch.zeros(0, self.frame_width), *map(self._encoder, batches)])


def _pictures(scene: DialogScene) -> Iterator[tuple[Callable[[], Image.Image], Callable[[], Tensor]]]:
    """Yield functions that give each frame whole and in grey. Most frames need neither."""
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
    frames = [*greys[:1], *greys]
    stretches = (torch.stack(frames[start : start + _AT_ONCE + 1]) for start in range(0, len(greys), _AT_ONCE))
    return torch.cat([torch.zeros(0, MOTION_WIDTH), *map(motion_from_frames, stretches)])


def _crop(picture: Image.Image, box: Box, side: int) -> Image.Image:
    left, top, width, height = (round(share * whole) for share, whole in zip(box, picture.size * 2, strict=True))
    return picture.crop((left, top, left + max(width, 1), top + max(height, 1))).resize((side, side))


def _swatches(pictures: Sequence[Image.Image]) -> Tensor:
    """Return the pictures' colours, to which the encoder was trained to be nearly blind."""
    small = np.array([np.array(one.resize((_SWATCH, _SWATCH), Image.Resampling.BOX)) for one in pictures])
    return torch.from_numpy(small).view(len(pictures), 3 * _SWATCH**2) / 255


class ObjectDescriber(nn.Module):
    """Gives each object's product: from the catalogue, or predicted from its crop by a small net."""

    mean: Tensor
    spread: Tensor

    def __init__(self, source: str, labels: LabelSet, video: VideoFeatures) -> None:
        super().__init__()
        self._source, self._classes, self._video = source, labels.looks, video
        self._predicted: dict[DialogScene, tuple[list[tuple[int, int]], list[Product]]] = {}
        self.inputs = {"catalogue": [CATALOGUE], "pixels": [PIXELS], "none": []}[source]
        if source == "pixels":
            if not any(self._classes["type"]):
                raise RunError(
                    "Descriptions from pixels are learnt from the training dialogs' products. They have none."
                )
            self.register_buffer("mean", torch.zeros(video.crop_width))
            self.register_buffer("spread", torch.ones(video.crop_width))
            classes = sum(map(len, self._classes.values()))
            self.net = nn.Sequential(nn.Linear(video.crop_width, 384), nn.GELU(), nn.Linear(384, classes))

    def fit(self, scenes: Sequence[DialogScene]) -> None:
        if self._source != "pixels":
            return
        rows = []
        for scene in scenes:
            if scene.has_pictures:
                crops = zip(self._video.seen[scene]["crops"], crops_of(scene), strict=True)
                rows += [
                    (crop, self._classes_of(scene.products[name]))
                    for crop, (_, name) in crops
                    if name in scene.products
                ]
        rows = rows[:: len(rows) // _MAX_CROPS + 1]
        if len(rows) < 2:
            raise RunError("Descriptions from pixels are learnt from the training dialogs' boxes. They have none.")
        features = torch.stack([one for one, _ in rows]).to(self.mean)
        truths = torch.tensor([one for _, one in rows], device=features.device)
        self.mean, self.spread = features.mean(0), features.std(0).clamp(min=0.01)

        def loss() -> Tensor:
            some = torch.randint(len(rows), [_BATCH])
            parts = zip(self._logits(features[some]), truths[some].T, strict=True)
            return torch.stack([cross_entropy(logits, truth) for logits, truth in parts]).sum()

        fit_small_module(self.net, loss, min(_STEPS, len(rows) // 4 + 50), 2e-3, decay=0.1)

    def products(self, turn: TurnContext) -> Mapping[int, Product]:
        if self._source != "pixels" or not turn.scene.has_pictures:
            return turn.scene.products if self._source == "catalogue" else {}
        if turn.scene not in self._predicted:
            self._predicted[turn.scene] = (
                crops_of(turn.scene),
                self._predict(self._video.seen[turn.scene]["crops"]),
            )
        crops, predicted = self._predicted[turn.scene]
        return {name: predicted[place] for name, place in best_crops(crops, turn).items()}

    @torch.no_grad()
    def _predict(self, crops: Tensor) -> list[Product]:
        with torch.autocast(self.mean.device.type, enabled=False):
            best = torch.stack([logits.argmax(1) for logits in self._logits(crops.to(self.mean))], dim=1).tolist()
        return [
            {look: values[at] for (look, values), at in zip(self._classes.items(), row, strict=True)} for row in best
        ]

    def _classes_of(self, product: Product) -> list[int]:
        return [values.index(str(product.get(field) or "")) for field, values in self._classes.items()]

    def _logits(self, features: Tensor) -> Sequence[Tensor]:
        return self.net((features - self.mean) / self.spread).split(list(map(len, self._classes.values())), dim=1)
