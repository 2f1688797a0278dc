import subprocess
import sys
from itertools import combinations

import numpy as np
import pytest
from PIL import Image, ImageDraw

from simulator.errors import SimulationError
from simulator.shapes.library import SIZES, load_mesh, model_files

HANGING = [
    "tshirt", "jacket", "hoodie", "sweater", "shirt", "suit", "vest", "coat", "trousers", "jeans", "joggers", "skirt",
    "blouse", "tank top", "dress",
]  # fmt: skip
FURNITURE = [
    "area rug", "bed", "chair", "couch chair", "dining table", "coffee table", "end table", "lamp", "shelves", "sofa",
]  # fmt: skip
NOTHING, FABRIC, OTHER = 0, 1, 2


def facings(surface):
    corners = surface.vertices[surface.triangles].astype(float)
    return np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])


def view(shape, side=1, axis=1):
    """What shows from along an axis, at a centimetre a pixel, when only the triangles facing that way are drawn."""
    triangles = [
        (corners, FABRIC if surface.fabric else OTHER)
        for surface in load_mesh(shape, None)
        for corners in (surface.vertices * SIZES[shape])[surface.triangles[side * facings(surface)[:, axis] > 0]]
    ]
    picture = Image.new("L", (440, 440))
    pen = ImageDraw.Draw(picture)
    for corners, finish in sorted(triangles, key=lambda triangle: side * triangle[0][:, axis].mean()):
        pen.polygon([tuple(point) for point in np.delete(corners, axis, axis=1) * 100 + 220], fill=finish)
    return np.asarray(picture)


def test_every_type_of_the_paper_has_a_shape():
    assert {*HANGING, "hat", "shoes", *FURNITURE} <= SIZES.keys()


@pytest.mark.parametrize("shape", SIZES)
def test_a_shape_keeps_the_contract_of_a_mesh(shape):
    mesh = load_mesh(shape, None)
    points = np.concatenate([surface.vertices[surface.triangles.ravel()] for surface in mesh])
    assert points.min(axis=0) == pytest.approx((-0.5, -0.5, 0), abs=1e-5)
    assert points.max(axis=0) == pytest.approx((0.5, 0.5, 1), abs=1e-5)
    assert len(mesh) <= 2
    assert sum(len(surface.triangles) for surface in mesh) <= (600 if shape in FURNITURE else 350)
    for surface in mesh:
        assert np.linalg.norm(surface.normals, axis=1) == pytest.approx(1, abs=1e-4)
        assert 0 <= surface.tints.min() <= surface.tints.max() <= 1
        normals, faces = surface.normals / SIZES[shape], facings(surface) / SIZES[shape]
        assert ((normals[surface.triangles].sum(axis=1) * faces).sum(axis=1) > 0).all()


@pytest.mark.parametrize("shape", SIZES)
def test_a_shape_shows_mostly_its_fabric_and_is_whole_from_behind(shape):
    seen = view(shape, axis=2 if shape == "area rug" or shape.startswith("folded") else 1)
    assert (seen == FABRIC).sum() > 0.6 * (seen != NOTHING).sum()
    # Sewn details have no back, and a folded collar stands proud of its pile.
    assert (view(shape, side=-1) != NOTHING).sum() > 0.9 * (view(shape) != NOTHING).sum()


@pytest.mark.parametrize("shape", HANGING)
def test_a_garment_hangs_from_the_top_middle_of_its_box(shape):
    points = np.concatenate([surface.vertices for surface in load_mesh(shape, None)])
    x, y, _ = points[points[:, 2].argmax()] * SIZES[shape]
    assert abs(x) < 0.01
    assert abs(y) < 0.02


def test_no_two_garments_look_alike_even_without_shading():
    views = {shape: view(shape) for shape in HANGING}
    for first, second in combinations(HANGING, 2):
        assert (views[first] != views[second]).sum() > 0.1 * (views[first] != NOTHING).sum(), (first, second)


def test_motifs_are_the_same_size_on_every_garment():
    for shape in HANGING:
        (cloth,) = (surface for surface in load_mesh(shape, None) if surface.fabric)
        patterned = (cloth.uvs != 0.5).any(axis=1)
        metres = np.ptp(cloth.vertices[patterned, 2]) * SIZES[shape][2]
        assert metres / np.ptp(cloth.uvs[patterned, 1]) == pytest.approx(0.32, rel=0.06), shape


def test_a_built_in_shape_is_shared_by_all_folders_and_needs_no_files(tmp_path):
    assert load_mesh("hat", tmp_path) is load_mesh("hat", None)
    assert model_files("hat", tmp_path) == []


def test_an_unknown_shape_lists_the_known_ones():
    with pytest.raises(SimulationError, match=r"no shape called 'hanger'.*tank top"):
        load_mesh("hanger", None)


def test_built_in_shapes_need_no_model_reader():
    code = "import sys, simulator.shapes.library as l; l.load_mesh('hat', None); sys.exit('trimesh' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
