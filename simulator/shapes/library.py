"""Every shape that a product can have."""

from functools import cache, lru_cache
from pathlib import Path

from simulator.errors import SimulationError
from simulator.shapes.built_in import build_shape
from simulator.shapes.fabric import repeat_width
from simulator.shapes.mesh import Mesh
from simulator.shop import Vector

# Each built-in shape's natural width, depth and height. Hanging clothes include their hanger.
SIZES: dict[str, Vector] = {
    "tshirt": (0.6, 0.1, 0.76),
    "shirt": (0.6, 0.1, 0.84),
    "blouse": (0.58, 0.1, 0.76),
    "sweater": (0.62, 0.1, 0.78),
    "hoodie": (0.62, 0.12, 0.85),
    "jacket": (0.62, 0.12, 0.78),
    "vest": (0.44, 0.1, 0.75),
    "tank top": (0.4, 0.1, 0.76),
    "coat": (0.62, 0.12, 1.15),
    "suit": (0.6, 0.12, 1.15),
    "dress": (0.6, 0.12, 1.15),
    "skirt": (0.58, 0.12, 0.7),
    "trousers": (0.46, 0.1, 1.12),
    "jeans": (0.46, 0.1, 1.12),
    "joggers": (0.46, 0.1, 1.1),
    "hat": (0.38, 0.38, 0.19),
    "shoes": (0.38, 0.32, 0.17),
    "folded shirt": (0.34, 0.36, 0.14),
    "folded tshirt": (0.34, 0.36, 0.14),
    "folded sweater": (0.34, 0.36, 0.16),
    "folded jeans": (0.34, 0.36, 0.14),
    "area rug": (2.0, 1.4, 0.03),
    "bed": (1.6, 2.1, 1.05),
    "chair": (0.48, 0.5, 0.95),
    "couch chair": (0.92, 0.85, 0.9),
    "dining table": (1.7, 0.95, 0.76),
    "coffee table": (1.1, 0.6, 0.4),
    "end table": (0.48, 0.45, 0.58),
    "lamp": (0.5, 0.5, 1.6),
    "shelves": (1.0, 0.36, 1.8),
    "sofa": (2.1, 0.9, 0.86),
    "box": (0.24, 0.12, 0.3),
    "bottle": (0.11, 0.11, 0.34),
    "can": (0.13, 0.13, 0.18),
    "book": (0.22, 0.05, 0.3),
    "mug": (0.18, 0.13, 0.14),
    "vase": (0.22, 0.22, 0.38),
    "bag": (0.38, 0.15, 0.44),
}

SUFFIXES = (".glb", ".gltf")


@lru_cache(maxsize=256)
def load_mesh(shape: str, folder: Path | None = None) -> Mesh:
    """Return a built-in shape, or a glTF model in the folder. Callers share it, so leave it unchanged."""
    if shape in SIZES:
        return _built_in_mesh(shape)
    # trimesh is slow to import, and most domains have no models.
    from simulator.shapes.gltf import read_model

    return read_model(_model_path(shape, folder))


def model_files(shape: str, folder: Path | None) -> list[Path]:
    """Return a shape's model file, and the buffers and images that it refers to."""
    if shape in SIZES:
        return []
    from simulator.shapes.gltf import read_model_files

    load_mesh(shape, folder)
    path = _model_path(shape, folder)
    return [path, *read_model_files(path).linked.values()]


@cache
def _built_in_mesh(shape: str) -> Mesh:
    return build_shape(shape, repeat_width(max(SIZES[shape])))


def _model_path(shape: str, folder: Path | None) -> Path:
    if not shape.lower().endswith(SUFFIXES):
        raise SimulationError(
            f"There is no shape called {shape!r}. Give a .glb or .gltf file, or one of: {', '.join(SIZES)}."
        )
    if folder is None:
        raise SimulationError(f"The shape {shape!r} is a model, and the shop has no folder to find it in.")
    path = folder / shape
    if not path.resolve().is_relative_to(folder.resolve()):
        raise SimulationError(f"The model {shape!r} is outside {folder}. Move it there.")
    if not path.is_file():
        raise SimulationError(f"The model {path} is missing.")
    return path
