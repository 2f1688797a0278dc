"""Clustering texts by topic: `python -m modeling.learn.topic_clustering FOLDER ENCODER CLUSTERS`.

Ward's linkage needs the distance between every two points: 380 GB for 308,000. So beyond `MAX_LEAVES` points, k-means
first gathers them into that many small groups. The tree is grown from those, weighted by their points.
"""

import json
import sys
import traceback
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from jobs.child_process import EventWriter, exit_with_stdin, reserve_stdout
from modeling.learn.errors import explain_error
from modeling.learn.run_files import TOPIC_LABELS, TOPIC_TEXTS
from modeling.learn.train import prepare_process

_SORTED_AT_ONCE, _BATCH, _MAX_TOKENS = 2048, 32, 128
_POINTS_SHOWN, _MIN_SHOWN = 2000, 5
MAX_LEAVES = 4000
_ROWS_AT_ONCE, _PASSES = 4096, 4
Vectors = NDArray[np.float32]
Labels = NDArray[np.int64]


def main(folder: str, encoder: str, clusters: str) -> int:
    exit_with_stdin()
    prepare_process()
    events = EventWriter(reserve_stdout())
    try:
        events.progress(0, f"Loading {encoder}")
        width = embed_texts(Path(folder), encoder, lambda share: events.progress(0.9 * share, "Encoding the dialogues"))
        topics = find_topics(
            Path(folder), width, int(clusters), lambda share: events.progress(0.9 + 0.08 * share, "Clustering")
        )
        events.send("done", **topics)
    except Exception as error:
        traceback.print_exc()
        events.send("error", message=explain_error(error))
    return 0


def embed_texts(folder: Path, name: str, on_progress: Callable[[float], None]) -> int:
    """Write the mean of each text's word vectors to a file, and return their width."""
    import torch

    from modeling.learn.distributed import gpu_fault
    from modeling.learn.pretrained import load_text_encoder

    encoder, tokenizer = load_text_encoder(name)
    device = "cuda" if torch.cuda.is_available() and not gpu_fault() else "cpu"
    encoder.to(device).eval()
    size = (folder / TOPIC_TEXTS).stat().st_size
    with (folder / TOPIC_TEXTS).open("rb") as lines, (folder / "vectors").open("wb") as out, torch.inference_mode():
        while texts := list(map(json.loads, islice(lines, _SORTED_AT_ONCE))):
            # Texts are batched by length, so that little is padding.
            order, means = sorted(range(len(texts)), key=lambda at: len(texts[at])), []
            for start in range(0, len(order), _BATCH):
                on_progress(lines.tell() / size)
                batch = [texts[at] for at in order[start : start + _BATCH]]
                tokens = tokenizer(
                    batch,
                    padding=True,
                    truncation=True,
                    max_length=_MAX_TOKENS,
                    return_tensors="pt",
                    return_special_tokens_mask=True,
                ).to(device)
                is_word = (1 - tokens.pop("special_tokens_mask"))[..., None]  # (batch, tokens, 1)
                states = encoder(**tokens).last_hidden_state  # (batch, tokens, width)
                means.append(((states * is_word).sum(1) / is_word.sum(1).clamp(min=1)).cpu())
            vectors = torch.cat(means)[torch.tensor(order).argsort()]
            out.write(vectors.numpy().tobytes())
    return int(vectors.shape[1])


def find_topics(folder: Path, width: int, clusters: int, on_progress: Callable[[float], None]) -> dict[str, Any]:

    vectors, rng = VectorFile(folder / "vectors", width), np.random.default_rng(0)
    labels = cluster(vectors, clusters, on_progress)
    labels.astype(np.int32).tofile(folder / TOPIC_LABELS)
    members = [np.flatnonzero(labels == one) for one in range(labels.max() + 1)]
    # Topics are sampled in proportion to their sizes, but with enough of each to be seen.
    shown = np.concatenate(
        [rng.permutation(one)[: max(len(one) * _POINTS_SHOWN // len(labels), _MIN_SHOWN)] for one in members]
    )
    places, variances = principal_plane(vectors, shown)
    points = [[int(line), *place] for line, place in zip(shown, places.round(3).tolist(), strict=True)]
    return {"points": points, "variances": variances, "is_exact": len(labels) <= MAX_LEAVES}


@dataclass(frozen=True)
class VectorFile:
    """A file of float32 rows."""

    path: Path
    width: int

    def __len__(self) -> int:
        return self.path.stat().st_size // (4 * self.width)

    def blocks(self) -> Iterator[Vectors]:
        with self.path.open("rb") as file:
            while (block := np.fromfile(file, np.float32, _ROWS_AT_ONCE * self.width)).size:
                yield block.reshape(-1, self.width)

    def rows(self, numbers: Labels) -> Vectors:
        return np.stack(
            [np.fromfile(self.path, np.float32, self.width, offset=4 * self.width * int(one)) for one in numbers]
        )


def cluster(vectors: VectorFile, count: int, on_progress: Callable[[float], None] = lambda share: None) -> Labels:
    """Return each vector's cluster, numbered from 0 with the largest first."""
    if len(vectors) <= MAX_LEAVES:
        leaves, leaf_of = np.concatenate(list(vectors.blocks())), np.arange(len(vectors))
    else:
        leaves, leaf_of = _k_means(vectors, on_progress)
    labels = ward(leaves, np.bincount(leaf_of).astype(float), count)[leaf_of]
    return np.argsort(np.argsort(-np.bincount(labels), kind="stable"))[labels]


def _k_means(vectors: VectorFile, on_progress: Callable[[float], None]) -> tuple[Vectors, Labels]:
    centres = vectors.rows(np.sort(np.random.default_rng(0).choice(len(vectors), MAX_LEAVES, replace=False)))
    for done in range(_PASSES):
        sums, halves = np.zeros(centres.shape), (centres**2).sum(axis=1) / 2
        nearest: list[Labels] = []
        for block in vectors.blocks():
            on_progress((done + len(nearest) * _ROWS_AT_ONCE / len(vectors)) / _PASSES)
            nearest.append((block @ centres.T - halves).argmax(axis=1))
            np.add.at(sums, nearest[-1], block.astype(float))
        used, leaf_of, sizes = np.unique(np.concatenate(nearest), return_inverse=True, return_counts=True)
        centres = (sums[used] / sizes[:, None]).astype(np.float32)
    return centres, leaf_of


def ward(points: Vectors, weights: NDArray[np.float64], count: int) -> Labels:
    """Cluster weighted points by the nearest-neighbour chain. scipy's and scikit-learn's Ward take no weights."""
    exact, sizes, total = points.astype(float), weights.copy(), len(points)
    squares = (exact**2).sum(axis=1)
    # What merging each pair would add to the sum of squares.
    costs = exact @ exact.T
    for row in range(total):
        costs[row] = np.maximum(squares[row] + squares - 2 * costs[row], 0) * sizes[row] * sizes / (sizes[row] + sizes)
    costs = np.minimum(costs, costs.T)
    np.fill_diagonal(costs, np.inf)
    merges: list[tuple[float, int, int]] = []
    chain: list[int] = []
    while len(merges) < total - 1:
        chain = chain or [int(np.flatnonzero(sizes)[0])]
        last, nearest = chain[-1], int(costs[chain[-1]].argmin())
        if len(chain) == 1 or costs[last, nearest] < costs[last, chain[-2]]:
            chain.append(nearest)
            continue
        gone, kept = chain.pop(), chain.pop()
        merges.append((costs[gone, kept], gone, kept))
        joined = (sizes + sizes[gone]) * costs[gone] + (sizes + sizes[kept]) * costs[kept] - sizes * costs[gone, kept]
        costs[kept] = costs[:, kept] = joined / (sizes + sizes[gone] + sizes[kept])
        costs[gone] = costs[:, gone] = np.inf
        sizes[kept], sizes[gone] = sizes[kept] + sizes[gone], 0
    labels = np.arange(total)
    for _, one, other in sorted(merges, key=lambda merge: merge[0])[: max(total - count, 0)]:
        labels[labels == labels[one]] = labels[other]
    return np.unique(labels, return_inverse=True)[1]


def principal_plane(vectors: VectorFile, shown: Labels) -> tuple[NDArray[np.float64], list[float]]:
    """Return where these vectors lie along the two principal axes of all, and each axis's share of variance."""
    mean = sum(block.sum(axis=0, dtype=float) for block in vectors.blocks()) / len(vectors)
    spread = np.zeros((vectors.width, vectors.width))
    for block in vectors.blocks():
        spread += (block - mean).T @ (block - mean)
    variances, axes = np.linalg.eigh(spread)
    main = axes[:, :-3:-1]
    # An axis may point either way, so one is chosen.
    main = main * np.sign(main[np.abs(main).argmax(axis=0), [0, 1]])
    return (vectors.rows(shown) - mean) @ main, (variances[:-3:-1] / max(variances.sum(), 1e-12)).tolist()


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
