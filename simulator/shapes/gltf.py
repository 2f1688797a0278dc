"""Turns a glTF model into a mesh, and refuses one that cannot or should not be loaded."""

import json
import re
import struct
from dataclasses import dataclass, replace
from io import BytesIO
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

import numpy as np
from PIL import Image
from trimesh.exchange.gltf import load_glb, load_gltf
from trimesh.visual.color import linear_to_srgb

from simulator.errors import SimulationError
from simulator.geometry import Floats
from simulator.shapes.fabric import repeat_width
from simulator.shapes.mesh import (
    Mesh,
    TriangleSoup,
    build_mesh,
    face_normals,
    flat_shaded,
    join_soups,
    unit_vectors,
)

MAX_MEGABYTES = 32
# Far above what any model within the limit on triangles holds. It bounds what is allocated before they are counted.
MAX_ELEMENTS = 5_000_000

_COMPRESSION = (
    "KHR_draco_mesh_compression",
    "EXT_meshopt_compression",
    "KHR_meshopt_compression",
    "KHR_mesh_quantization",
    "KHR_texture_basisu",
)

MAX_TRIANGLES = 20_000
LONGEST_TEXTURE_SIDE = 512

# glTF has y up and its front towards +z.
_TO_OUR_AXES = np.array([[-1.0, 0, 0, 0], [0, 0, 1, 0], [0, 1, 0, 0], [0, 0, 0, 1]])

Primitive = dict[str, Any]


@dataclass(frozen=True)
class ModelFiles:
    header: dict[str, Any]
    # The whole file if it is binary, or None if it is only the header.
    glb: bytes | None
    # The buffers and images kept beside it, by the URI that the header gives.
    linked: dict[str, Path]


def read_model(path: Path) -> Mesh:
    try:
        return _convert_model(path, read_model_files(path))
    except SimulationError:
        raise
    except Exception as error:
        # trimesh does not validate, so a damaged file can end in any exception.
        raise SimulationError(f"{path} is a damaged glTF file ({type(error).__name__}: {error}).") from error


def read_model_files(path: Path) -> ModelFiles:
    _check_size(path, [path])
    content = path.read_bytes()
    binary = content.startswith(b"glTF")
    header = _parse_header(path, content, binary)
    if compressed := [name for name in _COMPRESSION if name in header.get("extensionsRequired", [])]:
        raise SimulationError(f"{path} is compressed ({compressed[0]}). Export it without compression.")
    if sum(abs(accessor["count"]) for accessor in header.get("accessors", [])) > MAX_ELEMENTS:
        raise SimulationError(f"{path} has more than {MAX_ELEMENTS:,} vertices and indices. Simplify it.")
    uris = [entry["uri"] for kind in ("buffers", "images") for entry in header.get(kind, []) if "uri" in entry]
    linked = {uri: _linked_file(path, uri) for uri in uris if not uri.startswith("data:")}
    _check_size(path, [path, *linked.values()])
    return ModelFiles(header, content if binary else None, linked)


def _parse_header(path: Path, content: bytes, binary: bool) -> dict[str, Any]:
    try:
        if binary:
            total, length = struct.unpack_from("<II", content, 8)
            if total > len(content):
                raise SimulationError(f"{path} is cut short: it has {len(content):,} of its {total:,} bytes.")
            content = content[20 : 20 + length]
        header = json.loads(content)
    except (ValueError, struct.error) as error:
        raise SimulationError(f"{path} is not a glTF 2 file: {error}") from error
    if not isinstance(header, dict) or not str(header.get("asset", {}).get("version")).startswith("2"):
        raise SimulationError(f"{path} is not a glTF 2 file: its asset.version is not 2.")
    return header


def _linked_file(path: Path, uri: str) -> Path:
    file = path.parent / unquote(uri).replace("\\", "/")
    if urlsplit(uri).scheme or not file.resolve().is_relative_to(path.parent.resolve()):
        raise SimulationError(f"{path} refers to {uri}, which is outside its folder. Embed it, or move it there.")
    if not file.is_file():
        raise SimulationError(f"{path} refers to {uri}, which is missing.")
    return file


def _check_size(path: Path, files: list[Path]) -> None:
    if (megabytes := sum(file.stat().st_size for file in files) / 2**20) > MAX_MEGABYTES:
        raise SimulationError(f"{path} takes {megabytes:.1f} MB, and a model may take {MAX_MEGABYTES} MB.")


def _convert_model(path: Path, files: ModelFiles) -> Mesh:
    placed = _placed_primitives(files)
    if (count := sum(len(primitive["faces"]) for primitive, _ in placed)) > MAX_TRIANGLES:
        raise SimulationError(f"{path} has {count:,} triangles, and a model may have {MAX_TRIANGLES:,}. Simplify it.")
    soups = [(_primitive_soup(primitive, matrix), primitive) for primitive, matrix in placed]
    if not all(np.isfinite(part).all() for soup, _ in soups for part in (soup.corners, soup.uvs)):
        raise SimulationError(f"{path} has coordinates that are not finite numbers.")
    soups = [(soup, primitive) for soup, primitive in soups if len(soup.corners)]
    if not soups:
        raise SimulationError(f"{path} has no triangles in its scene.")
    length = np.ptp(join_soups([soup for soup, _ in soups]).corners.reshape(-1, 3), axis=0).max()
    # glTF's unit is the metre, but many models ignore that.
    metres = length if 0.05 <= length <= 4 else 1.0
    repeat = repeat_width(metres) * length / metres

    # Each surface costs a call to the renderer, so there is only one for each finish.
    groups: dict[tuple[bool, int], tuple[list[TriangleSoup], Image.Image | None]] = {}
    for soup, primitive in soups:
        material = getattr(primitive.get("visual"), "material", None)
        # Blender numbers the copies of a material: "Fabric.001".
        named = re.fullmatch(r"fabric(\.\d+)?", getattr(material, "name", None) or "", re.IGNORECASE)
        fabric = bool(named) or not files.header.get("materials")
        # trimesh leaves out a texture that it cannot open, which would turn the model white.
        if material and not fabric and not material.baseColorTexture and _wants_texture(files, material.name):
            raise SimulationError(f"{path} has a texture that cannot be read. Save it as PNG or JPEG.")
        image = material.baseColorTexture if material and not fabric and soup.uvs.any() else None
        soup = _apply_fabric(soup, repeat) if fabric else _apply_base_colour(soup, primitive)
        group, _ = groups.setdefault((fabric, id(image)), ([], image))
        group.append(soup.two_sided() if material and material.doubleSided else soup)
    return build_mesh(
        [
            (join_soups(group), fabric, image and _resize_texture(image))
            for (fabric, _), (group, image) in groups.items()
        ]
    )


def _placed_primitives(files: ModelFiles) -> list[tuple[Primitive, Floats]]:
    # Given a dictionary to look in, trimesh opens no file or URL itself.
    linked = {uri: file.read_bytes() for uri, file in files.linked.items()}
    if files.glb:
        scene = load_glb(BytesIO(files.glb), resolver=linked)
    else:
        scene = load_gltf(BytesIO(json.dumps(files.header).encode()), resolver=linked)
    matrices, placed = {scene["base_frame"]: _TO_OUR_AXES}, []
    # Parents come before their children.
    for edge in scene["graph"]:
        matrices[edge["frame_to"]] = matrices[edge["frame_from"]] @ edge["matrix"]
        if "faces" in (primitive := scene["geometry"].get(edge.get("geometry"), {})):
            placed.append((primitive, matrices[edge["frame_to"]]))
    return placed


def _wants_texture(files: ModelFiles, name: str | None) -> bool:
    namesakes = [material for material in files.header["materials"] if material.get("name") == name]
    return all("baseColorTexture" in material.get("pbrMetallicRoughness", {}) for material in namesakes)


def _primitive_soup(primitive: Primitive, matrix: Floats) -> TriangleSoup:
    faces, visual = primitive["faces"], primitive.get("visual")
    soup = flat_shaded(primitive["vertices"].astype(float)[faces])
    if "vertex_normals" in primitive:
        soup = replace(soup, normals=unit_vectors(np.nan_to_num(primitive["vertex_normals"].astype(float)))[faces])
    uvs = getattr(visual, "uv", None)
    soup = replace(soup, uvs=np.zeros_like(soup.uvs) if uvs is None else np.asarray(uvs, np.float64)[faces])
    colours = visual.vertex_attributes.get("color") if visual else primitive.get("vertex_colors")
    if colours is not None:
        full = np.iinfo(colours.dtype).max if colours.dtype.kind == "u" else 1
        soup = replace(soup, tints=np.asarray(colours, float)[faces][..., :3] / full)
    return soup.transformed(matrix[:3, :3]).moved(matrix[:3, 3]).without_degenerates()


def _apply_fabric(soup: TriangleSoup, repeat: float) -> TriangleSoup:
    """Scale the model's UVs, or new ones, so that motifs have their usual size."""
    mapped_area = abs(np.linalg.det(soup.uvs[:, 1:] - soup.uvs[:, :1])).sum()
    if mapped_area:
        uvs = soup.uvs * np.sqrt(np.linalg.norm(face_normals(soup.corners), axis=1).sum() / mapped_area)
    else:
        uvs = flat_shaded(soup.corners).uvs
    return replace(soup, uvs=uvs / repeat, tints=np.ones_like(soup.tints))


def _apply_base_colour(soup: TriangleSoup, primitive: Primitive) -> TriangleSoup:
    factor = primitive["visual"].material.baseColorFactor if "visual" in primitive else None
    linear = np.clip(soup.tints * (1 if factor is None else factor[:3] / 255), 0, 1)
    return replace(soup, tints=linear_to_srgb(linear.reshape(-1, 3)).reshape(linear.shape))


def _resize_texture(image: Image.Image) -> Image.Image:
    width, height = (min(LONGEST_TEXTURE_SIDE, 1 << (side - 1).bit_length()) for side in image.size)
    return image.convert("RGB").resize((width, height))
