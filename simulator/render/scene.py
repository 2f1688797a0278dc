"""Builds the lit and textured scene of a shop."""

from functools import lru_cache
from typing import Any

import numpy as np
from panda3d import core
from PIL import Image

from simulator.geometry import UNIT_BOX_FACES, Face, quad_triangles, to_world
from simulator.pose import Pose
from simulator.render.lighting import Shadows, shade_normals
from simulator.render.nodes import attach, attach_picture, make_geom, make_texture, new_scene, stretch_to_box
from simulator.render.room import room_textures
from simulator.render.texture_painter import TexturePainter
from simulator.shapes.colours import Rgb, parse_rgb
from simulator.shapes.fabric import fabric_texture
from simulator.shapes.library import load_mesh
from simulator.shapes.mesh import Surface
from simulator.shop import Fixture, Room, Shop, Vector

ROOM_SCALE = 4

MATERIAL_COLOURS: dict[str, Rgb] = {
    "wood": (226, 198, 158),
    "dark wood": (112, 80, 58),
    "metal": (176, 180, 186),
    "paint": (224, 218, 208),
}
# A face at least this wide and high gets a picture of its own, with grain and shadows.
MIN_TEXTURED_SIDE = 0.25
_FACE_NORMALS = np.array([(0, 1, 0), (0, -1, 0), (1, 0, 0), (-1, 0, 0), (0, 0, 1), (0, 0, -1)], float)
_FACE_LIGHT = shade_normals(_FACE_NORMALS) ** 1.3


def build_scene(shop: Shop) -> Any:
    root = new_scene()
    root.set_attrib(core.ColorAttrib.make_vertex())
    shadows = Shadows(shop)
    room = root.attach_new_node("room")
    room.set_bin("fixed", 0)
    for face, picture in room_textures(shop, shadows):
        attach_picture(room, face, picture)
    for fixture in shop.fixtures:
        _add_fixture(root.attach_new_node(fixture.kind), fixture, shop.room, shadows)
    _add_objects(root, shop)
    return root


def push_room_back(scene: Any, pose: Pose) -> None:
    """Enlarge the room about the eye, so that it looks the same and can be drawn last without hiding a rug."""
    room = scene.find("room")
    room.set_scale(ROOM_SCALE)
    room.set_pos(*((1 - ROOM_SCALE) * axis for axis in pose[:3]))


def _add_objects(root: Any, shop: Shop) -> None:
    # Pictures cannot be hashed. Keeping each one here keeps its id its own.
    textures: dict[int, tuple[object, Any]] = {}
    for item in shop.objects:
        holder = root.attach_new_node("object")
        stretch_to_box(holder, item)
        for surface in load_mesh(item.shape, shop.folder):
            picture = fabric_texture(shop.products[item.product], shop.palette) if surface.fabric else surface.texture
            if id(picture) not in textures:
                textures[id(picture)] = picture, picture and make_texture(picture)
            attach(holder, _lit_geom(surface, item.size), textures[id(picture)][1])


@lru_cache(maxsize=512)
def _lit_geom(surface: Surface, size: Vector) -> Any:
    # Stretching a shape tilts its normals the other way.
    light = shade_normals(surface.normals / np.maximum(size, 1e-4))
    return make_geom(surface.vertices, surface.triangles, surface.tints * light, surface.uvs)


def _add_fixture(parent: Any, fixture: Fixture, room: Room, shadows: Shadows) -> None:
    plain_corners, plain_colours = [], []
    for part in fixture.parts:
        colour = (
            parse_rgb(room.accent)
            if part.material == "accent"
            else MATERIAL_COLOURS.get(part.material, MATERIAL_COLOURS["paint"])
        )
        for corners, light in zip(to_world(UNIT_BOX_FACES, part), _FACE_LIGHT, strict=True):
            face = Face(corners)
            if min(face.size) >= MIN_TEXTURED_SIDE and _is_exposed(face, room):
                lit = tuple(np.minimum(light * colour, 255).astype(int).tolist())
                attach_picture(
                    parent, face, shadows.cast_on(face, _material_texture(face.size, lit, "wood" in part.material))
                )
            else:
                plain_corners.append(corners)
                plain_colours.append(np.tile(light * colour / 255, (4, 1)))
    if plain_corners:
        triangles = quad_triangles(len(plain_corners))
        attach(parent, make_geom(np.concatenate(plain_corners), triangles, np.concatenate(plain_colours)))


def _is_exposed(face: Face, room: Room) -> bool:
    """Return whether the face looks neither down nor at a wall."""
    x, y, _ = face.corners.mean(0) + 0.2 * face.axes[2]
    return bool(face.axes[2, 2] > -0.5 and 0 < x < room.width and 0 < y < room.depth)


@lru_cache(maxsize=64)
def _material_texture(size: tuple[float, float], colour: Rgb, wooden: bool) -> Image.Image:
    painter = TexturePainter(size, colour, 80)
    if wooden:
        x, y = painter.grid(0.012)
        along, across = (x, y) if size[0] > size[1] else (y, x)
        across = across + 0.012 * np.sin(along * 3.1 + across * 9)
        painter.dim(0.965 + 0.02 * np.sin(across * 131) * np.sin(across * 23) + 0.015 * np.sin(across * 57))
    return painter.image
