"""The mesh of a person who looks at a point.

The body faces +y from its feet, and the head from between its eyes. The head is a little large, so that a gaze reads.
"""

from typing import Any

import numpy as np

from simulator.geometry import Floats, heading_axes, look_at
from simulator.render.nodes import Prop
from simulator.shapes.colours import Rgb, mix
from simulator.stills.appearance import Appearance
from simulator.stills.mesh_primitives import GridPatch, ellipsoid, loft, make_prop, on_sphere, tube, unit

# What the camera's ids call the parts of a figure.
BODY_ID, HEAD_ID, EYES_ID = -2, -3, -4
# The most that the head and the body turn from the target towards the viewer, in degrees. The eyes make up the rest.
HEAD_TURN, BODY_TURN = 14, 38

# The body's measures are for a person this tall.
MODEL_HEIGHT = 1.7
# The middle of the head.
HEAD_POSITION = np.array([0.0, 0.012, 1.565])
UPPER_ARM, FOREARM = 0.27, 0.24

# The height, half width and half depth of each ring.
_CHEST = (
    (0.86, 0.172, 0.122),
    (0.95, 0.166, 0.116),
    (1.06, 0.148, 0.104),
    (1.23, 0.17, 0.122),
    (1.35, 0.18, 0.096),
    (1.4, 0.1, 0.064),
    (1.415, 0.045, 0.045),
)
_HIPS = ((0.74, 0.12, 0.05), (0.92, 0.158, 0.09))
_SKIRT = ((0.48, 0.235, 0.19), (0.7, 0.198, 0.146), (0.89, 0.164, 0.114))

HEAD_RADII = np.array([0.102, 0.11, 0.128])
HEAD_CENTRE = np.array([0.0, -0.0895, 0.004])
EYES = np.array([(-0.037, 0.0, 0.0), (0.037, 0.0, 0.0)])
EYE_RADIUS = 0.021
INK: Rgb = (34, 28, 30)

# How far down from the crown the hair reaches, in degrees, at these angles round from the face.
_HAIRLINE_ANGLES = (0, 35, 55, 70, 85, 105, 130, 180)
_HAIRLINES = {
    "short": (52, 52, 62, 92, 82, 92, 118, 128),
    "parted": (56, 56, 66, 92, 84, 96, 122, 132),
    "curly": (54, 56, 66, 90, 88, 100, 122, 130),
    "bob": (64, 64, 72, 128, 136, 138, 138, 138),
    "long": (48, 58, 76, 112, 150, 160, 165, 165),
    "bun": (48, 56, 72, 86, 84, 96, 120, 128),
    "ponytail": (54, 58, 72, 88, 84, 96, 120, 128),
}


class Figure:
    def __init__(self, looks: Appearance, feet: Floats, target: Floats, viewer: Floats) -> None:
        self._looks, self._feet, self._target, self._viewer = looks, feet, target, viewer
        scale = looks.height / MODEL_HEIGHT
        gaze = look_at(feet + HEAD_POSITION * (0, 0, scale), target)
        # How far to their left the viewer is, in degrees.
        self.viewer_angle = angle = (look_at(feet, viewer).yaw - gaze.yaw + 180) % 360 - 180
        self._body_axes = scale * heading_axes(gaze.yaw + np.clip(angle / 2, -BODY_TURN, BODY_TURN))
        self._head_axes = heading_axes(gaze.yaw + np.clip(angle / 4, -HEAD_TURN, HEAD_TURN), gaze.pitch * 0.65)
        self.head: Floats = feet + HEAD_POSITION @ self._body_axes
        # Midway between the middles of the eyeballs.
        self.eye: Floats = self.head - HEAD_CENTRE @ self._head_axes

    def props(self) -> list[Prop]:
        right, ahead, up = heading_axes(look_at(self._viewer, self._feet).yaw)
        light = unit(np.sign(self.viewer_angle) * 0.45 * right - ahead + 0.7 * up)
        # The arm farther from the viewer points, so that it does not cross the body.
        side = 1 if self.viewer_angle > 0 else -1
        body = _body_patches(self._looks, (self._target - self._feet) @ np.linalg.inv(self._body_axes), side)
        eyes = _eye_patches(self._looks, (self._target - self.eye) @ self._head_axes.T)

        def prop(id: int, patches: list[GridPatch], axes: Floats, origin: Floats) -> Prop:
            return make_prop(id, [patch.moved(axes, origin) for patch in patches], light)

        return [
            prop(BODY_ID, body, self._body_axes, self._feet),
            prop(HEAD_ID, _head_patches(self._looks), self._head_axes, self.eye),
            prop(EYES_ID, eyes, self._head_axes, self.eye),
            self._shadow(),
        ]

    def _shadow(self) -> Prop:
        rim = on_sphere(np.arange(0, 360, 20), 90) * 0.42
        spokes = np.arange(len(rim))
        triangles = np.column_stack([np.full(len(rim), len(rim)), spokes, np.roll(spokes, 1)])
        colours = np.array([*np.ones((len(rim), 3)), (0.5, 0.5, 0.5)])
        # High enough to lie over a rug.
        return Prop(None, np.array([*rim, (0, 0, 0)]) + self._feet + (0, 0, 0.04), triangles, colours)


def _body_patches(looks: Appearance, target: Floats, pointing_side: int) -> list[GridPatch]:
    """Model the body. `pointing_side` is 1 for the right arm and -1 for the left."""
    wide = np.array([looks.build, looks.build, 1])
    patches = [
        GridPatch(loft(_CHEST) * wide, looks.top),
        GridPatch(loft(_SKIRT if looks.skirt else _HIPS) * wide, looks.bottom),
        GridPatch(tube([(0, 0, 1.38), (0, 0.008, 1.5)], 0.043), mix(looks.skin, (90, 50, 40), 0.14)),
        GridPatch(
            loft([(1.392, 0.074, 0.07), (1.425, 0.053, 0.055)]), looks.undershirt or mix(looks.top, (0, 0, 0), 0.2)
        ),
    ]
    if looks.undershirt:
        patches.append(GridPatch(loft(_CHEST, range(-18, 19, 9)) * wide + (0, 0.004, 0.001), looks.undershirt))
    for side in (-1, 1):
        patches += _leg(looks, side, forward=0.05 * side * pointing_side)
        patches += _arm(looks, side, target if looks.points and side == pointing_side else None, side != pointing_side)
    return patches


def _leg(looks: Appearance, side: int, forward: float) -> list[GridPatch]:
    x = side * 0.082 * looks.build
    knots = [(x, 0, 0.85), (x * 1.05, 0.015 + forward / 2, 0.5), (x * 1.1, forward / 2, 0.33), (x * 1.2, forward, 0.07)]
    radii = (0.07, 0.046, 0.05, 0.028) if looks.skirt else (0.086, 0.063, 0.058, 0.045)
    return [
        GridPatch(tube(knots, np.multiply(radii, looks.build)), looks.skin if looks.skirt else looks.bottom),
        GridPatch(ellipsoid((x * 1.25, forward + 0.045, 0.04), (0.05, 0.12, 0.044)), looks.shoes),
    ]


def _arm(looks: Appearance, side: int, target: Floats | None, free: bool) -> list[GridPatch]:
    shoulder = np.array([side * 0.176 * looks.build, 0, 1.318])
    if target is not None:
        elbow = shoulder + UPPER_ARM * unit(unit(target - shoulder) + np.array([side * 0.25, 0, -1.1]))
        ahead = unit(target - elbow)
    elif looks.hand_on_hip and free:
        elbow = shoulder + UPPER_ARM * unit(np.array([side * 0.62, -0.2, -0.8]))
        ahead = unit(np.array([-side * 0.62, 0.42, -0.6]))
    else:
        elbow, ahead = shoulder + UPPER_ARM * unit(np.array([side * 0.2, -0.06, -1])), unit(np.array([0.0, 0.3, -1]))
    wrist = elbow + FOREARM * ahead
    joints = [shoulder + np.array([-side * 0.1, 0, 0.02]), shoulder, elbow, wrist]
    if looks.long_sleeves:
        patches = [GridPatch(tube(joints, np.multiply((0.045, 0.054, 0.045, 0.032), looks.build)), looks.top)]
    else:
        sleeve = [*joints[:2], (shoulder + elbow) / 2]
        patches = [
            GridPatch(tube(sleeve, np.multiply((0.045, 0.055, 0.05), looks.build)), looks.top),
            GridPatch(tube(joints[1:], np.multiply((0.042, 0.037, 0.024), looks.build)), looks.skin),
        ]
    return patches + [GridPatch(grid, looks.skin) for grid in _hand(wrist, ahead, pointing=target is not None)]


def _hand(wrist: Floats, ahead: Floats, pointing: bool) -> list[Floats]:
    thumbwards = unit(np.cross((1, 0, 0), ahead))
    axes = np.array([np.cross(ahead, thumbwards), ahead, thumbwards])
    if pointing:
        grids = [
            ellipsoid((0, 0.048, -0.004), (0.027, 0.052, 0.037)),
            tube([(0, 0.07, 0.018), (0, 0.16, 0.018)], [0.012, 0.009], 7),
        ]
    else:
        grids = [ellipsoid((0, 0.065, 0), (0.02, 0.078, 0.037))]
    grids.append(tube([(0, 0.025, 0.02), (0, 0.07, 0.046)], [0.014, 0.01], 7))
    return [grid @ axes + wrist for grid in grids]


def _head_patches(looks: Appearance) -> list[GridPatch]:
    skin, swell = looks.skin, 1.04 if looks.beard else 1.0
    mouth = _line_on_head([-19, -10, 0, 10, 19], [118, 122, 123, 122, 118], [0.002, 0.004, 0.005, 0.004, 0.002], swell)
    patches = [
        GridPatch(_on_head(np.linspace(-180, 180, 29), np.linspace(0, 180, 19)[:, None]), skin),
        GridPatch(tube([(0, 0.014, -0.006), (0, 0.029, -0.032)], [0.007, 0.0135]), mix(skin, (190, 100, 80), 0.14)),
        GridPatch(mouth, mix(skin, (140, 52, 58), 0.75)),
        *_hair(looks),
    ]
    for side in (-1, 1):
        patches.append(GridPatch(ellipsoid(_on_head(side * 92, 97), (0.012, 0.017, 0.027)), skin))
        brow = _line_on_head(side * np.array([12, 24, 37]), [76, 73, 77], [0.0045, 0.0048, 0.003])
        patches.append(GridPatch(brow, mix(looks.hair, INK, 0.35)))
    if looks.beard:
        around = np.linspace(-82, 82, 21)
        top = np.interp(np.abs(around), (0, 22, 45, 70, 82), (130, 128, 118, 100, 92))
        patches.append(GridPatch(_on_head(around, np.linspace(top, 176, 8), 1.045), looks.hair))
    return patches + (_glasses() if looks.glasses else [])


def _eye_patches(looks: Appearance, target: Floats) -> list[GridPatch]:
    """Model the eyes, with both pupils aimed at the target."""
    patches = []
    for middle in EYES:
        ahead = unit(target - middle)
        right = unit(np.cross(ahead, (0, 0, 1)))
        # The pole of each cap points ahead.
        aimed = np.array([right, np.cross(right, ahead), ahead])
        patches.append(GridPatch(ellipsoid(middle, EYE_RADIUS, 10), (250, 250, 248), shaded=False))
        for spread, swell, colour in ((38, 1.06, looks.iris), (20, 1.12, INK)):
            cap = on_sphere(np.linspace(0, 360, 13), np.linspace(0, spread, 4)[:, None])
            patches.append(GridPatch(cap * EYE_RADIUS * swell @ aimed + middle, colour, shaded=False))
        lowered = 52 - 0.7 * float(np.degrees(np.arcsin(ahead[2])))
        lid = on_sphere(np.linspace(-180, 180, 15), np.linspace(0, lowered, 4)[:, None]) * EYE_RADIUS * 1.16 + middle
        patches += [GridPatch(lid, looks.skin), GridPatch(tube(lid[-1, 3:12], 0.0018, 5), INK, shaded=False)]
    return patches


def _on_head(around: Any, down: Any, swell: Any = 1.0) -> Floats:
    points = on_sphere(around, down)
    below = np.clip(-points[..., 2], 0, 1) ** 2
    # The jaw narrows and comes forward.
    points[..., 0] *= 1 - 0.14 * below
    points[..., 1] += 0.24 * below
    return points * np.asarray(swell)[..., None] * HEAD_RADII + HEAD_CENTRE


def _line_on_head(around: Any, down: Any, radii: Any, swell: float = 1.0) -> Floats:
    return tube(_on_head(around, down, swell), radii, 7)


def _hair(looks: Appearance) -> list[GridPatch]:
    style = looks.hairstyle
    around = np.linspace(-180, 180, 49)
    reach = np.interp(np.abs(around), _HAIRLINE_ANGLES, _HAIRLINES[style])
    if style in ("parted", "ponytail", "long"):
        reach += np.interp(around, (-60, -25, 30, 65), (0, -9, 9, 0))
    share = np.linspace(0, 1, 14)[:, None]
    down = share * reach
    swell = np.full(down.shape, {"curly": 1.27, "short": 1.1, "bun": 1.1}.get(style, 1.15))
    if style == "curly":
        swell += 0.045 * np.sin(np.radians(around * 12)) * np.sin(share * 20)
    # The last row tucks in, which gives the hair an edge.
    swell[-1], swell[-2] = 0.98, (swell[-2] + 1.06) / 2
    if style in ("bob", "long"):
        grid = _on_head(around, np.minimum(down, 105), swell)
        grid[..., 2] -= np.maximum(down - 105, 0) * (0.0028 if style == "bob" else 0.0036)
    else:
        grid = _on_head(around, down, swell)
    grids = [grid]
    if style == "bun":
        grids.append(ellipsoid(_on_head(180, 38, 1.35), 0.052, 10))
    if style == "ponytail":
        tail = HEAD_CENTRE + np.array([(0, -0.1, 0.06), (0, -0.17, 0.06), (0, -0.18, -0.06), (0, -0.15, -0.19)])
        grids.append(tube(tail, [0.02, 0.036, 0.036, 0.012]))
    return [GridPatch(one, looks.hair) for one in grids]


def _glasses() -> list[GridPatch]:
    turns = np.linspace(0, 2 * np.pi, 13)
    rim = np.column_stack([0.029 * np.cos(turns), np.full(13, 0.029), 0.027 * np.sin(turns)])
    wires = [np.array([(-0.01, 0.029, 0.006), (0.01, 0.029, 0.006)])]
    for side, middle in zip((-1, 1), EYES, strict=True):
        arm = np.array([(0.066, 0.029, 0.004), (0.098, -0.01, 0.008), (0.107, -0.1, 0.012)])
        wires += [rim + middle, arm * (side, 1, 1)]
    return [GridPatch(tube(wire, 0.0026, 6), INK) for wire in wires]
