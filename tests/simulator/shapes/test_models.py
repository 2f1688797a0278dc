import base64
import io
import json

import numpy as np
import pytest
import trimesh
from PIL import Image

from simulator.errors import SimulationError
from simulator.shapes.library import load_mesh, model_files

# In glTF's axes: a square that faces the front, and its UVs.
SQUARE = np.array([(0, 0, 0), (1, 0, 0), (1, 1, 0), (0, 0, 0), (1, 1, 0), (0, 1, 0)], np.float32)
UVS = np.stack([SQUARE[:, 0], 1 - SQUARE[:, 1]], axis=1)
RED = {"pbrMetallicRoughness": {"baseColorFactor": [1, 0.2158, 0, 1]}}
TEXTURED = {
    "materials": [{"pbrMetallicRoughness": {"baseColorTexture": {"index": 0}}}],
    "textures": [{"source": 0}],
    "images": [{"uri": "my%20label.png"}],
}


def embedded(content):
    return "data:application/octet-stream;base64," + base64.b64encode(content).decode()


def model(folder, uvs=False, points=SQUARE, **changes):
    """One mesh of a square for each material, and one node for each mesh."""
    attributes = {"POSITION": 0, "TEXCOORD_0": 1} if uvs else {"POSITION": 0}
    wearing = [{"material": index} for index in range(len(changes.get("materials", [])))] or [{}]
    header = {
        "asset": {"version": "2.0"},
        "scenes": [{"nodes": list(range(len(wearing)))}],
        "nodes": [{"mesh": index, "translation": [0, 0, index]} for index in range(len(wearing))],
        "meshes": [{"primitives": [{"attributes": attributes, **material}]} for material in wearing],
        "accessors": [
            {"bufferView": 0, "componentType": 5126, "count": 6, "type": "VEC3"},
            {"bufferView": 0, "byteOffset": 72, "componentType": 5126, "count": 6, "type": "VEC2"},
        ],
        "bufferViews": [{"buffer": 0, "byteLength": 120}],
        "buffers": [{"uri": embedded(points.tobytes() + UVS.tobytes()), "byteLength": 120}],
    }
    return saved(folder, json.dumps(header | changes).encode(), "thing.gltf")


def saved(folder, content, name="thing.glb"):
    (folder / "models").mkdir(exist_ok=True)
    (folder / "models" / name).write_bytes(content)
    return f"models/{name}", folder


def faces_front(surface):
    first, second, third = surface.vertices[surface.triangles].transpose(1, 0, 2)
    return np.cross(second - first, third - first)[:, 1] > 0


def label():
    picture = Image.new("RGB", (600, 100), "blue")
    picture.paste("yellow", (0, 0, 600, 50))
    picture.save(content := io.BytesIO(), "PNG")
    return content.getvalue()


@pytest.mark.parametrize("height", [0.64, 640])
def test_a_bare_model_stands_upright_in_the_box_and_wears_the_fabric(tmp_path, height):
    cone = trimesh.creation.cone(height / 4, height, transform=trimesh.geometry.align_vectors((0, 0, 1), (0, 1, 0)))
    (surface,) = load_mesh(*saved(tmp_path, cone.export(file_type="glb")))
    assert surface.fabric
    assert surface.vertices.min(axis=0) == pytest.approx((-0.5, -0.5, 0), abs=1e-5)
    assert surface.vertices[surface.vertices[:, 2].argmax()] == pytest.approx((0, 0, 1), abs=1e-5)
    assert 1.9 < np.ptp(surface.uvs[:, 1]) < 4


def test_nested_and_mirrored_nodes_are_placed_and_keep_facing_the_front(tmp_path):
    nodes = [
        {"mesh": 0},
        {"children": [2], "translation": [3, 0, 1]},
        {"mesh": 1, "translation": [1, 0, 0], "scale": [-1, 2, 1]},
    ]
    fabric, red = load_mesh(*model(tmp_path, materials=[{"name": "Fabric.001"}, RED], nodes=nodes))[::-1]
    assert (fabric.fabric, red.fabric) == (True, False)
    # Seen from the front, glTF's +x and our -x are both on the right.
    assert np.array([red.vertices.min(axis=0), red.vertices.max(axis=0)]) == pytest.approx(
        np.array([(-0.5, 0.5, 0), (-0.25, 0.5, 1)])
    )
    assert fabric.vertices.max(axis=0) == pytest.approx((0.5, -0.5, 0.5))
    assert faces_front(red).all()
    assert red.normals[0] == pytest.approx((0, 1, 0))


def test_own_colours_are_kept_in_one_surface_and_both_sides_are_drawn_if_asked(tmp_path):
    (surface,) = load_mesh(*model(tmp_path, materials=[RED, {"doubleSided": True}]))
    assert np.unique(surface.tints, axis=0) == pytest.approx(np.array([(1, 0.5, 0), (1, 1, 1)]), abs=0.01)
    assert sorted(faces_front(surface)) == [False] * 2 + [True] * 4


def test_vertex_colours_tint_a_material(tmp_path):
    meshes = [{"primitives": [{"attributes": {"POSITION": 0, "COLOR_0": 0}, "material": 0}]}]
    (surface,) = load_mesh(*model(tmp_path, materials=[{}], meshes=meshes))
    assert np.unique(surface.tints, axis=0) == pytest.approx(np.unique(SQUARE, axis=0))


def test_own_uvs_are_scaled_to_the_size_of_motifs(tmp_path):
    (surface,) = load_mesh(*model(tmp_path, uvs=True, points=SQUARE * 0.64))
    assert np.ptp(surface.uvs, axis=0) == pytest.approx((2, 2))


def test_a_texture_beside_the_model_is_kept_the_right_way_up(tmp_path):
    saved(tmp_path, label(), "my label.png")
    (surface,) = load_mesh(*model(tmp_path, uvs=True, **TEXTURED))
    assert surface.texture.size == (512, 128)
    assert surface.texture.getpixel((0, 0)) == (255, 255, 0)
    assert surface.uvs[:, 1] == pytest.approx(surface.vertices[:, 2])
    assert [file.name for file in model_files("models/thing.gltf", tmp_path)] == ["thing.gltf", "my label.png"]


def test_a_texture_that_is_not_a_picture_is_refused(tmp_path):
    saved(tmp_path, b"not a picture", "my label.png")
    with pytest.raises(SimulationError, match="texture that cannot be read"):
        load_mesh(*model(tmp_path, uvs=True, **TEXTURED))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"asset": {"version": "1.0"}}, "not a glTF 2 file"),
        ({"extensionsRequired": ["KHR_draco_mesh_compression"]}, "compressed .KHR_draco"),
        ({"scenes": [{"nodes": []}]}, "no triangles"),
        ({"points": SQUARE * 0}, "no triangles"),
        ({"points": SQUARE * np.nan}, "not finite"),
        ({"nodes": [{"mesh": 0}] * 10_001, "scenes": [{"nodes": list(range(10_001))}]}, "20,002 triangles"),
        ({"accessors": [{"componentType": 5126, "count": 6_000_000, "type": "VEC3"}]}, "more than 5,000,000"),
        ({"bufferViews": [{"buffer": 3, "byteLength": 120}]}, "damaged"),
        ({"buffers": [{"uri": "thing.bin"}]}, "thing.bin, which is missing"),
        ({"buffers": [{"uri": "../thing.bin"}]}, "outside its folder"),
        ({"images": [{"uri": "https://example.invalid/label.png"}]}, "outside its folder"),
    ],
)
def test_an_unusable_model_is_refused_with_its_name_and_the_cause(tmp_path, changes, message):
    with pytest.raises(SimulationError, match=f"thing.gltf .*{message}"):
        load_mesh(*model(tmp_path, **changes))


def test_a_file_that_is_not_a_whole_model_is_refused(tmp_path):
    whole = trimesh.creation.box().export(file_type="glb")
    for content, message in [(b"", "not a glTF"), (label(), "not a glTF"), (whole[:-9], "cut short")]:
        with pytest.raises(SimulationError, match=message):
            load_mesh(*saved(tmp_path, content))


def test_a_large_file_is_refused(tmp_path):
    shape, _ = saved(tmp_path, b"")
    with (tmp_path / shape).open("wb") as file:
        file.truncate(33 * 2**20)
    with pytest.raises(SimulationError, match=r"takes 33\.0 MB"):
        load_mesh(shape, tmp_path)


def test_a_model_must_be_in_the_folder(tmp_path):
    model(tmp_path)
    for shape, folder, message in [
        ("models/other.glb", tmp_path, "is missing"),
        ("../models/thing.gltf", tmp_path / "shop", "is outside"),
        ("models/thing.gltf", None, "no folder"),
    ]:
        with pytest.raises(SimulationError, match=message):
            load_mesh(shape, folder)
