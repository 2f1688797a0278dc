"""Memory and time for the topics of 308,000 dialogues, in one process as in the job: python -m benchmarks.topics"""

import json
import resource
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks.tables import yes_or_no
from modeling.learn.run_files import TOPIC_LABELS, TOPIC_TEXTS
from modeling.learn.settings import MULTILINGUAL_ENCODER
from modeling.learn.topic_clustering import embed_texts, find_topics
from testkit.generated_vfd import write_vfd_files

DIALOGUES, WIDTH, CLUSTERS, MAX_MEGABYTES = 308_000, 768, 70, 2000
# Encoding holds 2,048 texts at a time, so more would take longer and no more memory.
SHARE_ENCODED = 0.015


def peak_megabytes() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6


def write_clustered_vectors(path: Path) -> np.ndarray:
    """Write noisy vectors around random centres, and return the cluster of each.

    A vector lies three times as far from its centre as the centres do from the origin.
    """
    rng = np.random.default_rng(0)
    centres, planted = rng.standard_normal((CLUSTERS, WIDTH), np.float32), rng.integers(0, CLUSTERS, DIALOGUES)
    with path.open("wb") as file:
        for some in np.array_split(planted, 100):
            (centres[some] + 3 * rng.standard_normal((len(some), WIDTH), np.float32)).tofile(file)
    return planted


def main() -> int:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        rows = [line.split("\t") for line in write_vfd_files(folder, SHARE_ENCODED)[1].read_text().splitlines()[1:]]
        (folder / TOPIC_TEXTS).write_text("".join(json.dumps(" ".join([row[0], *row[3:]])) + "\n" for row in rows))
        moments: list[float] = []
        embed_texts(folder, MULTILINGUAL_ENCODER, lambda share: moments.append(time.monotonic()))
        rate = len(rows) / (moments[-1] - moments[0])
        print(f"Encoding {len(rows):,} texts: {rate:.0f} a second, {peak_megabytes():,.0f} MB")
        planted, began = write_clustered_vectors(folder / "vectors"), time.monotonic()
        find_topics(folder, WIDTH, CLUSTERS, lambda share: None)
        seconds, labels = time.monotonic() - began, np.fromfile(folder / TOPIC_LABELS, np.int32)
    right = sum(np.bincount(planted[labels == one]).max() for one in np.unique(labels)) / DIALOGUES
    print(f"Clustering {DIALOGUES:,} vectors: {seconds:.0f} s, {right:.1%} with their planted cluster")
    print(f"Peak: {peak_megabytes():,.0f} MB. Under 2 GB: {yes_or_no(peak_megabytes() < MAX_MEGABYTES)}")
    return int(peak_megabytes() >= MAX_MEGABYTES)


if __name__ == "__main__":
    sys.exit(main())
