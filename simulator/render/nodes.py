"""Turns arrays and pictures into Panda3D's geometry and textures."""

from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from panda3d import core
from PIL import Image

from simulator.geometry import UNIT_SQUARE, Face, Floats, Triangles, quad_triangles
from simulator.shop import Box

MAX_TEXTURE_SIDE = 2048
# Drawing the nearest first saves colouring what they hide.
core.CullBinManager.get_global_ptr().add_bin("nearest first", core.CullBinManager.BT_front_to_back, 25)


def new_scene() -> Any:
    root = core.NodePath("scene")
    root.set_bin("nearest first", 0)
    return root


def make_geom(vertices: ArrayLike, triangles: ArrayLike, colours: ArrayLike = 1.0, uvs: ArrayLike = 0.0) -> Any:
    rows = np.empty((np.shape(vertices)[0], 9), np.float32)
    rows[:, :3] = vertices
    rows[:, 3:6] = np.clip(colours, 0.0, 1.0)
    rows[:, 6] = 1.0
    rows[:, 7:] = uvs
    data = core.GeomVertexData("", _row_format(), core.Geom.UH_static)
    data.modify_array_handle(0).copy_data_from(rows.reshape(-1).view(np.uint8))
    faces = core.GeomTriangles(core.Geom.UH_static)
    faces.set_index_type(core.Geom.NT_uint32)
    faces.modify_vertices().modify_handle().copy_data_from(np.array(triangles, np.uint32).reshape(-1).view(np.uint8))
    geom = core.Geom(data)
    geom.add_primitive(faces)
    return geom


def make_texture(image: Image.Image) -> Any:
    # The software renderer takes only sides that are powers of two.
    width, height = (min(MAX_TEXTURE_SIDE, 1 << (side - 1).bit_length()) for side in image.size)
    image = image.convert("RGB").resize((width, height), Image.Resampling.BICUBIC)
    texture = core.Texture()
    texture.setup_2d_texture(width, height, core.Texture.T_unsigned_byte, core.Texture.F_rgb)
    texture.set_ram_image(image.tobytes("raw", "BGR", 0, -1))
    # The software renderer takes the nearest texel of the nearest mipmap instead.
    texture.minfilter = core.SamplerState.FT_linear_mipmap_linear
    texture.magfilter = core.SamplerState.FT_linear
    texture.anisotropic_degree = 4
    return texture


def attach(parent: Any, geom: Any, texture: Any = None) -> Any:
    node = core.GeomNode("")
    node.add_geom(geom)
    path = parent.attach_new_node(node)
    if texture is not None:
        path.set_texture(texture)
    return path


def attach_picture(parent: Any, face: Face, picture: Image.Image) -> None:
    """Cover a face with a picture that is already lit."""
    # Stopping a texel short keeps the far edge from showing, and costs the software renderer less than clamping.
    uvs = 0.5 + (UNIT_SQUARE - 0.5) * (1 - 2 / np.array(picture.size))
    attach(parent, make_geom(face.corners, quad_triangles(1), uvs=uvs), make_texture(picture)).set_color_off()


def stretch_to_box(path: Any, box: Box) -> None:
    path.set_pos_hpr_scale(box.position, (box.yaw, 0, 0), tuple(max(side, 1e-4) for side in box.size))


@cache
def _row_format() -> Any:
    columns = core.GeomVertexArrayFormat()
    columns.add_column("vertex", 3, core.Geom.NT_float32, core.Geom.C_point)
    columns.add_column("color", 4, core.Geom.NT_float32, core.Geom.C_color)
    columns.add_column("texcoord", 2, core.Geom.NT_float32, core.Geom.C_texcoord)
    return core.GeomVertexFormat.register_format(columns)


@dataclass(frozen=True, eq=False)
class Prop:
    """A mesh that joins a shop for one picture, such as a person."""

    # What `Camera.ids` gives for its pixels. None for a shadow, which hides nothing.
    id: int | None
    vertices: Floats
    triangles: Triangles
    # Red, green and blue from 0 to 1, already lit. A shadow's multiply what is behind it.
    colours: Floats


def add_prop(parent: Any, prop: Prop) -> Any:
    path = attach(parent, make_geom(prop.vertices, prop.triangles, prop.colours))
    path.set_two_sided(True)
    if prop.id is None:
        blend = core.ColorBlendAttrib
        path.set_attrib(blend.make(blend.M_add, blend.O_fbuffer_color, blend.O_zero))
        path.set_bin("fixed", 1)
        path.set_depth_write(False)
    return path
