"""Features of pictures and of the regions looked at, from a frozen encoder, kept from run to run."""

import hashlib
import os
import sqlite3
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from contextlib import closing
from functools import cached_property
from pathlib import Path
from typing import Self

import torch
from PIL import Image
from torch import Tensor, nn
from transformers import PreTrainedModel

from modeling.learn.picture_files import open_picture, picture_bytes
from modeling.learn.pictures import REGION_SHARE, SIDE, as_tensor, region_around
from modeling.learn.selection.questions import Point

# A picture and a point: the square around the point, or the whole picture if the point is None.
ImageRegion = tuple[Path, Point | None]

OnProgress = Callable[[float], None]

_PICTURES_AT_ONCE = 16


class FeatureCache:
    """One SQLite file, which several runs may share. Deleting it loses only time."""

    def __init__(self, path: Path | None) -> None:
        if path:
            path.parent.mkdir(parents=True, exist_ok=True)
        self._database = sqlite3.connect(path or ":memory:", timeout=600)
        self._database.execute("CREATE TABLE IF NOT EXISTS features (key BLOB PRIMARY KEY, vector BLOB)")

    def get(self, key: bytes, dtype: torch.dtype = torch.float16) -> Tensor | None:
        found = self._database.execute("SELECT vector FROM features WHERE key = ?", [key]).fetchone()
        return torch.frombuffer(bytearray(found[0]), dtype=dtype) if found else None

    def put(self, vectors: Iterable[tuple[bytes, Tensor]]) -> None:
        with self._database:
            rows = [(key, vector.numpy().tobytes()) for key, vector in vectors]
            self._database.executemany("INSERT OR REPLACE INTO features VALUES (?, ?)", rows)

    def close(self) -> None:
        self._database.close()


def cache_path() -> Path:
    default = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "deixis/features.sqlite3"
    return Path(os.environ.get("DEIXIS_FEATURE_CACHE") or default)


class CachingEncoder(nn.Module):
    """An image encoder whose features go through the cache."""

    feature_dtype = torch.float16

    def encode_pictures(self, pictures: Sequence[Image.Image]) -> Tensor:
        """Return (pictures, features), on the CPU."""
        raise NotImplementedError

    def encode_crops(self, crops: Sequence[Image.Image]) -> Tensor:
        return self.encode_pictures(crops)

    @property
    def fingerprint(self) -> bytes:
        """What the features depend on, apart from the picture."""
        raise NotImplementedError

    def features(
        self, regions: Iterable[ImageRegion], cache_file: Path | None, on_progress: OnProgress
    ) -> dict[ImageRegion, Tensor]:
        by_picture = defaultdict[Path, list[ImageRegion]](list)
        for region in dict.fromkeys(regions):
            by_picture[region[0]].append(region)
        pictures, found = list(by_picture), dict[ImageRegion, Tensor]()
        with closing(FeatureCache(cache_file)) as cache:
            for start in range(0, len(pictures), _PICTURES_AT_ONCE):
                on_progress(start / len(pictures))
                some = [region for path in pictures[start : start + _PICTURES_AT_ONCE] for region in by_picture[path]]
                found |= self._through_cache(cache, some)
        return found

    def _through_cache(self, cache: FeatureCache, regions: Sequence[ImageRegion]) -> dict[ImageRegion, Tensor]:
        hashes = {path: hashlib.sha256(picture_bytes(path)).digest() for path in {path for path, _ in regions}}
        keys = {
            (path, point): hashlib.sha256(self.fingerprint + hashes[path] + repr(point).encode()).digest()
            for path, point in regions
        }
        cached = {region: cache.get(keys[region], self.feature_dtype) for region in regions}
        found = {region: vector for region, vector in cached.items() if vector is not None}
        missing = [region for region in regions if region not in found]
        opened = {path: open_picture(path) for path in {path for path, _ in missing}}
        wholes: dict[ImageRegion, Image.Image] = {(path, point): opened[path] for path, point in missing if not point}
        crops: dict[ImageRegion, Image.Image] = {
            (path, point): region_around(opened[path], point) for path, point in missing if point
        }
        for encode, pictures in ((self.encode_pictures, wholes), (self.encode_crops, crops)):
            if pictures:
                found |= zip(pictures, encode(list(pictures.values())), strict=True)
        cache.put((keys[region], found[region]) for region in missing)
        return found


def weights_hash(method: str, model: nn.Module) -> bytes:
    """Return a hash of how a model is applied and of its weights. Its name would not do: a folder can be replaced."""
    digest = hashlib.sha256(method.encode())
    for _, weights in sorted(model.state_dict().items()):
        digest.update(weights.cpu().numpy().tobytes())
    return digest.digest()


class FrozenImageEncoder(CachingEncoder):
    def __init__(self, encoder: PreTrainedModel) -> None:
        super().__init__()
        self.encoder = encoder.requires_grad_(False).eval()
        # DINOv2 takes any size, and half the side is a quarter of the work.
        self.takes_any_size = encoder.config.model_type.startswith("dinov2")
        self.side: int = SIDE if self.takes_any_size else getattr(encoder.config, "image_size", SIDE)
        self.region_side = self.side // 2 if self.takes_any_size else self.side
        self.width = self(torch.zeros(1, 3, self.region_side, self.region_side)).shape[1]

    def train(self, mode: bool = True) -> Self:
        return super().train(False)

    @torch.no_grad()
    def forward(self, pixels: Tensor) -> Tensor:
        """Encode (pictures, 3, side, side) as (pictures, width), in half precision on the CPU."""
        states = self.encoder(pixel_values=pixels.to(self.encoder.device)).last_hidden_state
        # A convolutional net gives a map of channels, and a transformer a row of tokens.
        pooled = states.mean((2, 3)) if states.dim() == 4 else torch.cat([states[:, 0], states.mean(1)], dim=1)
        return pooled.half().cpu()

    def encode_pictures(self, pictures: Sequence[Image.Image]) -> Tensor:
        return self(torch.stack([as_tensor(picture, self.side) for picture in pictures]))

    def encode_crops(self, crops: Sequence[Image.Image]) -> Tensor:
        return self(torch.stack([as_tensor(crop, self.region_side) for crop in crops]))

    def describe_method(self) -> str:
        return f"{self.side} {self.region_side} {REGION_SHARE}"

    @cached_property
    def fingerprint(self) -> bytes:
        return weights_hash(self.describe_method(), self.encoder)
