"""GazeFollow's annotation files, and any table that names an image, an eye and a gaze."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import chain
from statistics import fmean
from typing import BinaryIO

from formats import gaze_layouts as layouts
from formats.columns import BadRow, read_id, read_path, shown
from formats.decoding import damage
from formats.points import Point, read_number, read_point
from formats.problems import Problem
from formats.tables import NoTable, Row, Table, no_usable_row, read_table, within_limit

_INOUT_WORDS = {"": 1, "true": 1, "yes": 1, "in": 1, "false": 0, "no": 0, "out": 0}


@dataclass(frozen=True, slots=True)
class Person:
    image: str
    eye: Point
    gaze: Point | None
    """The mean of the annotators' points; None when the person looks out of the frame."""
    ids: tuple[str, ...]
    line: int


@dataclass(frozen=True, slots=True)
class GazeFile:
    people: list[Person]
    problems: list[Problem]
    rows: int


@dataclass(slots=True)
class _Annotations:
    line: int
    ids: list[str] = field(default_factory=list)
    gazes: list[Point] = field(default_factory=list)


def read_gazefollow(file: BinaryIO, encoding: str = "") -> GazeFile:
    """One person per image and eye point, in the file's order. Raises FormatError if no row can be used."""
    try:
        table = read_table(file, lambda cells: layouts.is_header(cells) or layouts.is_published_row(cells), encoding)
    except NoTable as error:
        raise layouts.not_a_gaze_table(error.head) from None
    header = table.first[1] if layouts.is_header(table.first[1]) else None
    layout = layouts.NamedLayout(header) if header else layouts.PublishedLayout(table.first[1])

    found: dict[tuple[str, Point], _Annotations] = {}
    problems, count = [], 0
    for row in within_limit(table.rows if header else _headerless_rows(table)):
        if not isinstance(row, Problem) and row[1] == header:
            continue  # Two files were joined.
        count += 1
        if isinstance(row, Problem):
            problems.append(row)
            continue
        try:
            cells = layout.pick(row[1])
            image, eye, gaze = _read_row(cells)
            gf_id = read_id(cells.id)
        except BadRow as error:
            problems.append(Problem(row[0], str(error)))
            continue
        annotations = found.setdefault((image, eye), _Annotations(row[0]))
        if gf_id:
            annotations.ids.append(gf_id)
        if gaze:
            annotations.gazes.append(gaze)
    if not found:
        raise no_usable_row(problems)
    people = [Person(image, eye, _mean(a.gazes), tuple(a.ids), a.line) for (image, eye), a in found.items()]
    return GazeFile(people, problems + table.problems, count)


def _headerless_rows(table: Table) -> Iterable[Row | Problem]:
    if headers := [cells for _, cells in table.above if layouts.is_foreign_header(cells)]:
        raise layouts.not_a_gaze_table(headers)
    early = [*(row for row in table.above if layouts.is_broken_row(row[1])), table.first]
    return chain((Problem(row[0], cause) if (cause := damage("".join(row[1]))) else row for row in early), table.rows)


def _read_row(cells: layouts.GazeCells) -> tuple[str, Point, Point | None]:
    image = read_path(cells.image)
    if not image:
        raise BadRow("The image path is empty.")
    inout = _INOUT_WORDS.get(cells.inout.strip().lower(), read_number(cells.inout))
    if inout == -1:
        raise BadRow("inout is -1, which marks the annotation as invalid.")
    if inout not in (0, 1):
        raise BadRow(f"inout is {shown(cells.inout)}. Give 1 for a gaze inside the frame, or 0 for one outside it.")
    return image, read_point("eye", cells.eye), read_point("gaze", cells.gaze) if inout else None


def _mean(points: list[Point]) -> Point | None:
    if len(points) < 2:
        return points[0] if points else None
    # Rounded only to shed the noise of binary fractions.
    return round(fmean(x for x, _ in points), 12), round(fmean(y for _, y in points), 12)
