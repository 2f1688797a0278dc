import csv
import io
from xml.etree import ElementTree

import numpy as np
import pytest
from scipy.cluster.hierarchy import fcluster, linkage

from modeling.learn import topic_clustering
from modeling.learn.topic_clustering import VectorFile, cluster, principal_plane, ward
from tests.support.releases import report, report_file

TINY_ENCODER = "google/bert_uncased_L-2_H-128_A-2"
TOPICS = {
    "food": ("Is the {} pizza with cheese tasty?", "Yes, eat the pizza for dinner <b>now</b>."),
    "sport": ("Who won the {} football match?", "Our team scored a goal in the match."),
    "music": ("Can you play the {} guitar song?", "I love singing guitar music."),
}
FILLERS = ["first", "second", "last", "new", "old", "big", "small", "other"]


def groups(labels):
    return {frozenset(np.flatnonzero(labels == one)) for one in set(labels)}


def on_disk(points, folder):
    points.astype(np.float32).tofile(folder / "vectors")
    return VectorFile(folder / "vectors", points.shape[1])


@pytest.mark.parametrize("count", [2, 7, 70])
def test_weighted_points_cluster_as_scipy_clusters_their_copies(count):
    rng = np.random.default_rng(0)
    points, weights = rng.normal(size=(300, 8)).astype(np.float32), rng.integers(1, 5, 300)
    theirs = fcluster(linkage(points.repeat(weights, axis=0), "ward"), count, "maxclust")
    assert groups(ward(points, weights.astype(float), count).repeat(weights)) == groups(theirs)


def test_more_points_than_leaves_still_find_their_planted_clusters_and_plane(tmp_path, monkeypatch):
    monkeypatch.setattr(topic_clustering, "MAX_LEAVES", 200)
    rng = np.random.default_rng(0)
    planted = rng.choice(5, 9000, p=[0.4, 0.3, 0.15, 0.1, 0.05])
    points = 10 * rng.normal(size=(5, 16))[planted] + rng.normal(size=(9000, 16))
    vectors = on_disk(points, tmp_path)
    assert (cluster(vectors, 5) == planted).all()
    left, sizes, _ = np.linalg.svd(points - points.mean(axis=0), full_matrices=False)
    places, variances = principal_plane(vectors, np.array([3, 8999]))
    assert np.abs(places) == pytest.approx(np.abs(left[[3, 8999], :2] * sizes[:2]), abs=1e-2)
    assert variances == pytest.approx(sizes[:2] ** 2 / (sizes**2).sum(), abs=1e-4)


def test_equal_points_and_more_clusters_than_points_do_no_harm(tmp_path):
    assert sorted(cluster(on_disk(np.ones((3, 4)), tmp_path), 70)) == [0, 1, 2]


@pytest.mark.any_deployment
@pytest.mark.torch
def test_dialogues_are_clustered_by_topic_with_a_real_encoder(lab):
    rows = [
        (asked.format(word), f"{name}.jpg", "1", said, "") for name, (asked, said) in TOPICS.items() for word in FILLERS
    ]
    lab.import_dialogue(rows)
    release = lab.release()
    made = report(lab, release, "topics", clusters=3, encoder=TINY_ENCODER)
    topic_of = {
        int(row["id"]): row["topic"]
        for row in csv.DictReader(io.StringIO(report_file(lab, made, "topics.csv").decode("utf-8-sig")))
    }
    assert len({(row["image"], topic_of[row["id"]]) for row in lab.rows(release)}) == len(set(topic_of.values())) == 3
    assert not {word for one in made["result"]["topics"] for word in one["keywords"]} & {"the", *FILLERS}
    chart = ElementTree.fromstring(report_file(lab, made, "topics.svg?show=2"))
    hints = [(one.get("fill"), one[0].text) for one in chart if len(one)]
    assert len(hints) == 24 and {text.split("\n")[0] for fill, text in hints if fill == "#0072b2"} == {"Topic 2"}
    assert any("V: Yes, eat the pizza for dinner <b>now</b>." in text for _, text in hints)
