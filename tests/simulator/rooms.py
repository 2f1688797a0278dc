"""Small shops laid out by hand, for which the right answer is plain."""

from simulator.pose import Pose
from simulator.shop import Fixture, Part, Product, Room, Shop, ShopObject

PALETTE = {"red": "#d02020", "white": "#f5f5f5", "blue": "#2040d0"}
FACING_THE_WALL = Pose(5, 5, 1.6, 0, 0)


def hung(number, x, z, colour="red"):
    """A T-shirt on the north wall."""
    return ShopObject((x, 7.9, z), (0.5, 0.1, 0.6), 180, number, colour, "tshirt")


def block(x, y, width, depth, height=2.5, yaw=0):
    return Part((x, y, 0), (width, depth, height), yaw, "wood")


def room(objects=None, parts=()):
    products = {colour: Product(colour, "tshirt", colour) for colour in PALETTE}
    objects = tuple(objects or [hung(0, 5, 1.3)])
    entrance = Pose(1, 1, 1.6, 0, 0)
    fixtures = (Fixture("own", tuple(parts)),)
    return Shop("room", "fashion", "room", Room(10, 8), entrance, fixtures, objects, products, PALETTE)
