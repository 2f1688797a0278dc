import json
from itertools import combinations

import numpy as np
import pytest

from simulator.errors import SimulationError
from simulator.shapes.colours import colour_code, colour_names, parse_rgb
from simulator.shapes.fabric import PATTERNS, PLAIN_UV, fabric_texture, find_pattern
from simulator.shop import Product
from tests.support.samples import sample

BASIC = ["black", "white", "grey", "red", "orange", "yellow", "green", "blue", "purple", "pink", "brown", "beige"]


def rgb(name):
    return np.array(parse_rgb(colour_code(name)))


def cloth(colour, pattern, palette=None):
    return np.asarray(fabric_texture(Product("p1", "shirt", colour, pattern), palette or {})).astype(int)


def share(picture, name):
    return (abs(picture - rgb(name)).max(axis=2) < 48).mean()


def test_the_basic_colours_are_far_apart():
    assert min(np.linalg.norm(rgb(first) - rgb(second)) for first, second in combinations(BASIC, 2)) > 65


@pytest.mark.parametrize(
    ("name", "code"),
    [("Teal", "#008080"), ("sky blue", "#87ceeb"), ("dark slate grey", "#414a54"), ("#ABC", "#aabbcc")],
)
def test_css_names_and_codes_are_colours(name, code):
    assert colour_code(name) == code


@pytest.mark.parametrize("name", ["", " , ", "dark", "sparkly", "dark sparkly", "#12"])
def test_an_unknown_name_has_no_colour(name):
    assert colour_code(name) is None


def test_modifiers_change_a_colour_and_spelling_does_not():
    assert rgb("dark green").sum() < rgb("green").sum() < rgb("light green").sum()
    assert np.ptp(rgb("dirty green")) < np.ptp(rgb("green"))
    assert colour_code(" Light-Gray ") == colour_code("light grey")


def test_the_first_of_several_colours_is_the_main_one():
    assert colour_names("sand, dark red and white") == ["sand", "dark red", "white"]
    assert colour_code("black and white") == colour_code("black")


@pytest.mark.parametrize("pattern", PATTERNS)
def test_the_main_colour_dominates_and_lies_under_plain_trimmings(pattern):
    assert find_pattern(pattern) == pattern
    for colours in ("blue", "blue, yellow, red"):
        picture = cloth(colours, pattern)
        assert picture.shape == (128, 128, 3)
        assert share(picture, "blue") > 0.45
        middle = int(PLAIN_UV * 128)
        assert (picture[middle - 1 : middle + 1, middle - 1 : middle + 1] == rgb("blue")).all()


@pytest.mark.parametrize("pattern", sorted(PATTERNS.keys() - {"colour blocks"}))
def test_a_drawing_repeats_without_a_seam(pattern):
    u, v = np.random.default_rng(0).random((2, 4000))
    for shifted in ((u + 1, v), (u, v + 1)):
        for here, there in zip(PATTERNS[pattern](u, v), PATTERNS[pattern](*shifted), strict=True):
            assert np.array_equal(here, there)


@pytest.mark.parametrize("pattern", ["striped", "checked", "spotted", "floral", "zigzag", "camouflage"])
def test_a_pattern_shows_on_every_basic_colour(pattern):
    for name in BASIC:
        assert np.ptp(cloth(name, pattern) @ (0.3, 0.59, 0.11)) > 70, name


def test_a_second_colour_is_the_accent():
    assert share(cloth("blue, red", "striped"), "red") > 0.2
    assert share(cloth("blue, red", "striped"), "white") == 0


def test_a_plain_product_shows_all_its_colours_and_no_others():
    assert (cloth("green", None) == rgb("green")).all()
    assert all(share(cloth("red, white, yellow", "plain"), name) > 0.1 for name in ("red", "white", "yellow"))


def test_the_palette_comes_first():
    assert (cloth("blue", "plain", {"blue": "#010203"}) == (1, 2, 3)).all()
    with pytest.raises(SimulationError, match="p1 has the colour 'sparkly'"):
        cloth("sparkly", "plain")


@pytest.mark.parametrize(
    ("name", "drawing"),
    [
        ("vertical striples", "vertical stripes"),
        ("Heavy Stripes", "striped"),
        ("plain with stripes on side", "plain"),
        ("checkered, plain", "checked"),
        ("leapard print", "leopard"),
        ("star design", "stars"),
        ("polka-dot", "spotted"),
        ("twin colors", "colour blocks"),
        (None, "plain"),
        ("paisley", None),
    ],
)
def test_a_pattern_name_gets_the_nearest_drawing(name, drawing):
    assert find_pattern(name) == drawing


@pytest.mark.parametrize("domain", ["fashion", "furniture"])
def test_every_colour_and_pattern_of_simmc_can_be_drawn(domain):
    for entry in json.loads(sample(f"simmc2/{domain}_prefab_metadata_all.json").read_bytes()).values():
        assert all(colour_code(name) for name in colour_names(entry["color"])), entry
        assert find_pattern(entry.get("pattern")), entry
