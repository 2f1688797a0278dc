"""`python -m modeling.learn.topics FOLDER ENCODER CLUSTERS`: clusters the texts in FOLDER by topic."""

import json
import sys
import traceback
from collections.abc import Callable
from itertools import islice
from pathlib import Path
from typing import Any

from modeling.learn.errors import plain_cause
from modeling.learn.events import Events, take_stdout
from modeling.learn.lifeline import exit_with_stdin
from modeling.learn.process import prepare_process
from modeling.learn.topic_files import LABELS, TEXTS

_SORTED_AT_ONCE, _BATCH, _MOST_TOKENS = 2048, 32, 128
_POINTS_SHOWN, _LEAST_SHOWN = 2000, 5


def main(folder: str, encoder: str, clusters: str) -> int:
    exit_with_stdin()
    prepare_process()
    events = Events(take_stdout())
    try:
        events.progress(0, f"Loading {encoder}")
        width = embed(Path(folder), encoder, lambda share: events.progress(0.9 * share, "Encoding the dialogues"))
        events.send(
            "done",
            **find_topics(
                Path(folder), width, int(clusters), lambda share: events.progress(0.9 + 0.08 * share, "Clustering")
            ),
        )
    except Exception as error:
        traceback.print_exc()
        events.send("error", message=plain_cause(error))
    return 0


def embed(folder: Path, name: str, on_progress: Callable[[float], None]) -> int:
    """Writes the mean of each text's word vectors, and returns their width."""
    import torch

    from modeling.learn.pretrained import load_pretrained

    encoder, tokenizer = load_pretrained(name)
    device = "cuda" if torch.cuda.is_available() else "cpu"
    encoder.to(device).eval()
    size = (folder / TEXTS).stat().st_size
    with (folder / TEXTS).open("rb") as lines, (folder / "vectors").open("wb") as out, torch.inference_mode():
        while texts := list(map(json.loads, islice(lines, _SORTED_AT_ONCE))):
            # By length, so that little is padding.
            order, means = sorted(range(len(texts)), key=lambda at: len(texts[at])), []
            for start in range(0, len(order), _BATCH):
                on_progress(lines.tell() / size)
                batch = [texts[at] for at in order[start : start + _BATCH]]
                tokens = tokenizer(
                    batch,
                    padding=True,
                    truncation=True,
                    max_length=_MOST_TOKENS,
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
    import numpy as np

    from modeling.learn.clustering import MOST_LEAVES, VectorFile, cluster, principal_plane

    vectors, rng = VectorFile(folder / "vectors", width), np.random.default_rng(0)
    labels = cluster(vectors, clusters, on_progress)
    labels.astype(np.int32).tofile(folder / LABELS)
    members = [np.flatnonzero(labels == one) for one in range(labels.max() + 1)]
    # In proportion to their sizes, but enough of each to be seen.
    shown = np.concatenate(
        [rng.permutation(one)[: max(len(one) * _POINTS_SHOWN // len(labels), _LEAST_SHOWN)] for one in members]
    )
    places, variances = principal_plane(vectors, shown)
    points = [[int(line), *place] for line, place in zip(shown, places.round(3).tolist(), strict=True)]
    return {"points": points, "variances": variances, "is_exact": len(labels) <= MOST_LEAVES}


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
