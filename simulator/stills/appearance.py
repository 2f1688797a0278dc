"""What a person looks like."""

import random
from dataclasses import dataclass

from simulator.shapes.colours import Rgb, parse_rgb

SKINS = ("#f7d7bf", "#f0c4a0", "#e0ac82", "#c68d62", "#a06a44", "#7d5036")
DARK_HAIRS = ("#2a2424", "#382a24", "#4d3526", "#b5b3b0")
FAIR_HAIRS = ("#7a5232", "#a8622e", "#d6b06a")
IRISES = ("#4a2e1c", "#33261e", "#3d6184", "#4a6640")
# No reds, which would compete with the mark that a gaze task puts on the picture.
TOPS = ("#2f8590", "#d9a441", "#5569a8", "#6f9460", "#8a6aa3", "#3b4658", "#7fb2d6", "#c98f9e", "#2f5d50")
BOTTOMS = ("#35486b", "#3c3c44", "#6b5f4e", "#587196", "#a8977a")
SHOES = ("#f0eeea", "#30303a", "#6a452c")
HAIRSTYLES = ("short", "parted", "curly", "bob", "long", "bun", "ponytail")


@dataclass(frozen=True)
class Appearance:
    height: float
    # 1 is an average width.
    build: float
    skin: Rgb
    hair: Rgb
    hairstyle: str
    beard: bool
    iris: Rgb
    glasses: bool
    top: Rgb
    # What shows down the middle of an open jacket.
    undershirt: Rgb | None
    long_sleeves: bool
    bottom: Rgb
    skirt: bool
    shoes: Rgb
    points: bool
    hand_on_hip: bool


def random_appearance(rng: random.Random) -> Appearance:
    skin, hairstyle = rng.choice(SKINS), rng.choice(HAIRSTYLES)
    fair, cropped, jacket = skin in SKINS[:3], hairstyle in HAIRSTYLES[:3], rng.random() < 0.4
    return Appearance(
        height=rng.uniform(1.66, 1.84) if cropped else rng.uniform(1.58, 1.74),
        build=rng.uniform(0.98, 1.2) if cropped else rng.uniform(0.88, 1.1),
        skin=parse_rgb(skin),
        hair=parse_rgb(rng.choice(DARK_HAIRS + FAIR_HAIRS if fair else DARK_HAIRS)),
        hairstyle=hairstyle,
        beard=cropped and rng.random() < 0.3,
        iris=parse_rgb(rng.choice(IRISES if fair else IRISES[:2])),
        glasses=rng.random() < 0.22,
        top=parse_rgb(rng.choice(TOPS)),
        undershirt=parse_rgb("#f2f0ea") if jacket else None,
        long_sleeves=jacket or rng.random() < 0.5,
        bottom=parse_rgb(rng.choice(BOTTOMS)),
        skirt=not cropped and rng.random() < 0.45,
        shoes=parse_rgb(rng.choice(SHOES)),
        points=rng.random() < 0.55,
        hand_on_hip=rng.random() < 0.4,
    )
