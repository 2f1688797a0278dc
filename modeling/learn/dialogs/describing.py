"""What each object is: from the catalogue, or told from its crop by a small net on frozen features."""

from collections.abc import Mapping, Sequence

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from modeling.learn.dialogs.base import CATALOGUE, PIXELS, fit_briefly
from modeling.learn.dialogs.examples import Cue
from modeling.learn.dialogs.labels import Labels
from modeling.learn.dialogs.scenes import Product, Scene
from modeling.learn.dialogs.watching import Watcher, best_crops, crops_of
from modeling.learn.errors import RunError

_MOST_CROPS, _STEPS, _BATCH = 100_000, 1200, 256


class Describer(nn.Module):
    mean: Tensor
    spread: Tensor

    def __init__(self, source: str, labels: Labels, watcher: Watcher) -> None:
        super().__init__()
        self._source, self._looks, self._watcher = source, labels.looks, watcher
        self._told: dict[Scene, tuple[list[tuple[int, int]], list[Product]]] = {}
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

    def fit(self, scenes: Sequence[Scene]) -> None:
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
        if len(rows := rows[:: len(rows) // _MOST_CROPS + 1]) < 2:
            raise RunError("Descriptions from pixels are learnt from the training dialogs' boxes. They have none.")
        features = torch.stack([one for one, _ in rows]).to(self.mean)
        truths = torch.tensor([one for _, one in rows], device=features.device)
        self.mean, self.spread = features.mean(0), features.std(0).clamp(min=0.01)

        def loss() -> Tensor:
            some = torch.randint(len(rows), [_BATCH])
            parts = zip(self._logits(features[some]), truths[some].T, strict=True)
            return torch.stack([cross_entropy(logits, truth) for logits, truth in parts]).sum()

        fit_briefly(self.net, loss, min(_STEPS, len(rows) // 4 + 50), 2e-3, decay=0.1)

    def products(self, cue: Cue) -> Mapping[int, Product]:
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
