"""The demo's pictures of a person who looks at one of several things, drawn as cartoons or rendered in a shop."""

import io
import random
from dataclasses import dataclass, field

from PIL import Image, ImageDraw

from deixis.demo import drawing
from deixis.demo.drawing import COLOURS, HEIGHT, THINGS, WIDTH, Pen, Point
from simulator.environment import require_extra
from simulator.errors import SimulationError

# The types that lines_en.toml and lines_ja.toml have words for.
GARMENTS = ("tshirt", "shirt", "sweater", "hoodie", "jacket", "coat", "dress", "skirt", "jeans", "trousers")
STILL_SIZE = (840, 560)
# Pillow does not smooth edges, so the picture is drawn larger and reduced.
_OVERSAMPLING = 2


@dataclass(frozen=True)
class DemoPicture:
    jpeg: bytes = field(repr=False)
    eye: Point
    gaze: Point
    thing: str
    colour: str


def draw_picture(seed: int) -> DemoPicture:
    # The seed is a text, since Random takes an integer and its negative for the same seed.
    rng = random.Random(f"scene {seed}")
    wall, shop, mirror = rng.choice(drawing.WALLS), rng.random() < 0.5, rng.random() < 0.5
    image = Image.new("RGB", (WIDTH * _OVERSAMPLING, HEIGHT * _OVERSAMPLING), wall)
    pen = Pen(ImageDraw.Draw(image)).at(image.width if mirror else 0, 0, _OVERSAMPLING, mirror=mirror)
    drawing.draw_room(pen, rng, wall, shop)

    count = rng.randint(3, 4)
    places = drawing.draw_furniture(pen, rng, shop, count)
    # The target is never at the far end of a shelf that holds two things, where the gaze would cross the other.
    shelf_holds_two = places[-1][1] == places[-2][1]
    target = places.pop(rng.randrange(count - 1 if shelf_holds_two else count))
    places.insert(0, target)
    things, colours = rng.sample(list(THINGS), count), rng.sample(list(COLOURS), count)
    # The things are mirrored back, so that a clock reads the right way round.
    stands = [pen.at(x, y, rng.uniform(1.15, 1.28), mirror=mirror) for x, y in places]
    for stand, thing, colour in zip(stands, things, colours, strict=True):
        THINGS[thing](stand, COLOURS[colour])

    gaze = stands[0].locate(*drawing.CENTRE)
    feet = pen.at(rng.uniform(215, 315), rng.uniform(588, 606), rng.uniform(0.95, 1.1))
    eye = drawing.draw_person(feet, rng, gaze)
    output = io.BytesIO()
    image.reduce(_OVERSAMPLING).save(output, "JPEG", quality=90, subsampling=0)
    return DemoPicture(output.getvalue(), _fractions(eye, image), _fractions(gaze, image), things[0], colours[0])


def _fractions(point: Point, image: Image.Image) -> Point:
    return round(point[0] / image.width, 5), round(point[1] / image.height, 5)


def shop_pictures(seeds: range) -> list[DemoPicture]:
    """Return pictures that are rendered in a shop, or drawn ones where this machine cannot render."""
    try:
        require_extra(video=True)
        return _render_in_shop(seeds)
    except SimulationError:
        return [draw_picture(seed) for seed in seeds]


def _render_in_shop(seeds: range) -> list[DemoPicture]:
    from simulator.domains.arrangement import arrange_shop
    from simulator.domains.loading import load_domain
    from simulator.stills.generator import StillCamera

    # There is just one shop, since building it takes as long as twenty stills.
    shop = arrange_shop(load_domain("fashion"), 0, 0, 0)
    targets = [thing for thing in shop.objects if thing.shape in GARMENTS]
    with StillCamera(shop, STILL_SIZE, "software") as studio:
        stills = (studio.still(random.Random(f"demo still {seed}"), targets) for seed in seeds)
        return [
            DemoPicture(one.jpeg, one.eye, one.gaze, one.product.type, one.product.color.split(",")[0])
            for one in stills
        ]
