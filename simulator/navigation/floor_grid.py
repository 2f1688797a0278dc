"""The occupancy grid: where a person can stand and walk."""

import math
from functools import cached_property

import numpy as np

from simulator.errors import SimulationError
from simulator.geometry import RUG_HEIGHT, Floats, OrientedBoxes
from simulator.shop import Shop

Point = tuple[float, float]
Cell = tuple[int, int]

# Between tested points a path may come 5 cm nearer, and swaying takes up to 8 more.
CLEARANCE = 0.35
# Anticlockwise from north, like yaw.
STEPS = [(0, 1), (-1, 1), (-1, 0), (-1, -1), (0, -1), (1, -1), (1, 0), (1, 1)]


class NoRoute(SimulationError):
    pass


class FloorGrid:
    def __init__(self, shop: Shop, cell: float = 0.5) -> None:
        self.cell = cell
        self._shop = shop
        boxes = [*shop.objects, *shop.parts]
        self._obstacles = OrientedBoxes([box for box in boxes if box.top >= RUG_HEIGHT])

    @cached_property
    def exits(self) -> dict[Cell, list[int]]:
        """The steps that lead from each free cell to another."""
        # At half the spacing, so that the middle of each step is tested too.
        room = self._shop.room
        columns, rows = int(room.width / self.cell) * 2 + 3, int(room.depth / self.cell) * 2 + 3
        points = np.indices((columns, rows)).transpose(1, 2, 0) * self.cell / 2
        free = [self._are_free(column).tolist() for column in points]
        return {
            (x // 2, y // 2): [
                number
                for number, (east, north) in enumerate(STEPS)
                if free[x + east][y + north] and free[x + 2 * east][y + 2 * north]
            ]
            for x in range(2, columns - 2, 2)
            for y in range(2, rows - 2, 2)
            if free[x][y]
        }

    @cached_property
    def reachable(self) -> list[Point]:
        """The grid points that can be walked to from the entrance."""
        start = self.nearest_cell(self._shop.entrance[:2])
        found, waiting = {start}, [start]
        while waiting:
            x, y = waiting.pop()
            beside = {(x + STEPS[step][0], y + STEPS[step][1]) for step in self.exits[x, y]}
            waiting += beside - found
            found |= beside
        return [self.point(cell) for cell in sorted(found)]

    def point(self, cell: Cell) -> Point:
        return cell[0] * self.cell, cell[1] * self.cell

    def nearest_cell(self, point: Point) -> Cell:
        """Return the cell that the point is on, or else the nearest that is a proper step away."""
        cell = round(point[0] / self.cell), round(point[1] / self.cell)
        if cell in self.exits and math.dist(self.point(cell), point) < 1e-6:
            return cell
        for cell in sorted(self.exits, key=lambda cell: math.dist(self.point(cell), point))[:60]:
            if self.exits[cell] and self.can_walk_straight(point, self.point(cell)):
                return cell
        raise NoRoute(f"There is no room to stand at ({point[0]:.2f}, {point[1]:.2f}) in {self._shop.id}.")

    def can_walk_straight(self, start: Point, end: Point) -> bool:
        """Return whether the way is free, and long enough to be called half a metre."""
        length = math.dist(start, end)
        points = np.linspace(start, end, int(length / 0.1) + 2)
        return length >= 0.3 and bool(self._are_free(points, CLEARANCE - 0.05).all())

    def free_distances(self, start: Point, yaw: float, most: float) -> list[float]:
        """Return the distances that can be walked this way. From a grid point they end on grid points."""
        stride = self.cell * (math.sqrt(2) if round(yaw / 45) % 2 else 1)
        distances = np.arange(1, int(most / stride + 1e-6) * 2 + 1) * stride / 2
        heading = np.array([-math.sin(math.radians(yaw)), math.cos(math.radians(yaw))])
        free = np.logical_and.accumulate(self._are_free(start + distances[:, None] * heading))
        return list(distances[1::2][free[1::2]].tolist())

    def _are_free(self, points: Floats, clearance: float = CLEARANCE) -> np.ndarray:
        room = self._shop.room
        gaps = self._obstacles.floor_distances(points).min(axis=1, initial=np.inf)
        walls = np.minimum(points, (room.width, room.depth) - points).min(axis=1)
        return np.minimum(gaps, walls) >= clearance - 1e-6
