"""Small shops, put together by hand."""

from simulator.pose import Pose
from simulator.shop import Fixture, Part, Product, Room, Shop, ShopObject

PALETTE = {"red": "#d02020", "white": "#f5f5f5", "blue": "#2050d0", "green": "#20a040"}
NORTH = Pose(4, 4, 1.5, 0, 0)


def thing(id, position, size=(0.6, 0.1, 0.6), yaw=180, colour="red", shape="box"):
    return ShopObject(position, size, yaw, id, colour, shape)


def shop_of(*objects, parts=(), **more):
    fixtures = tuple(Fixture("screen", (Part(*part, "wood"),)) for part in parts)
    products = {colour: Product(colour, "box", colour, "plain") for colour in PALETTE}
    return Shop("set", "set", "set", Room(8, 8), Pose(4, 1, 1.6, 0, 0), fixtures, objects, products, PALETTE, **more)


CARDS = shop_of(*(thing(n, (2.8 + 0.8 * n, 6, 1.2), colour=colour) for n, colour in enumerate(PALETTE)))
TURNING = [NORTH._replace(yaw=step / 2) for step in range(23)]
