import re
from collections import Counter

import pytest

from simulator.domains.arrangement import arrange_shop
from simulator.domains.loading import load_domain
from simulator.errors import SimulationError
from simulator.shapes.library import load_mesh

DOMAIN, LAYOUT, CATALOGUE = "domain.toml", "layouts/corner.toml", "catalogue.csv"
TABLE = 'at = [3.5, 3]\nfacing = "south"'
BAG = "at = [0.75, 0.125, 1.1]"
GENERATE = 'generate = { brands = ["A", "B"], colors = ["red", "terracotta"] }'


def test_the_documented_example_makes_a_shop_with_its_own_model_and_colour(gifts):
    domain = gifts.load()
    shop = arrange_shop(domain, 0, 0, 1)
    assert (shop.id, len(domain.products), len(shop.objects), len(shop.products)) == ("gifts-s1-corner-0", 36, 30, 30)
    assert Counter(one.shape for one in shop.objects)["models/candle.gltf"] == 4
    assert {surface.fabric for surface in load_mesh("models/candle.gltf", shop.folder)} == {True, False}
    assert domain.palette["terracotta"] == "#c8643c"
    assert (domain.types["bag"].noun, domain.types["tea"].unit) == ("handbag", "box of")


@pytest.mark.parametrize(
    ("file", "old", "new", "fault"),
    [
        (DOMAIN, "close =", "clsoe =", 'domain.toml, clsoe: Unknown key "clsoe". Did you mean "close"?'),
        (DOMAIN, 'unit = "box of"', 'units = "x"', 'types.tea.units: Unknown key "units". Did you mean "unit"?'),
        (DOMAIN, "far = 4.0", "far = 1", "`far` must be more than `close`"),
        (DOMAIN, "far = 4.0", "far = nan", "far: This should be a finite number"),
        (DOMAIN, "far = 4.0", "far = 4 m", "domain.toml: This is not valid TOML"),
        (DOMAIN, '"#c8643c"', '"orange"', 'palette.terracotta: Write a colour as "#rrggbb"'),
        (DOMAIN, '["vase"]', '["vaze"]', 'types.mug.alternatives: Unknown type "vaze". Did you mean "vase"?'),
        (DOMAIN, '"book"', '"boook"', 'types.notebook.shelf.shape: Unknown shape "boook". Did you mean "book"?'),
        (DOMAIN, 'shelf.shape = "book"', "", "types.notebook: Say how it is displayed"),
        (DOMAIN, "candle.gltf", "candel.gltf", 'Did you mean "models/candle.gltf"?'),
        (DOMAIN, ", size = [0.2, 0.2, 0.3]", "", "A model needs a `size`"),
        (DOMAIN, "models/candle", "models/../../candle", "leads out of the domain's folder"),
        (DOMAIN, '"catalogue.csv"', '"../catalogue.csv"', "catalogue: The path leads out of the domain's folder"),
        (DOMAIN, '"catalogue.csv"', '"a\\u0000b"', "catalogue: Write this on one line"),
        (DOMAIN, '"catalogue.csv"', '"stock.csv"', "stock.csv: There is no such file"),
        (DOMAIN, 'catalogue = "catalogue.csv"', "", "Give either `catalogue`"),
        (DOMAIN, 'catalogue = "catalogue.csv"', GENERATE, "No type has a `generate` table"),
        (DOMAIN, "[0.2, 0.2, 0.3]", "[0.9, 0.2, 0.3]", 'fixture 3 (table): "candle" (0.9 × 0.2 × 0.3 m) does not fit'),
        ("models/candle.gltf", "{", "", "types.candle.shelf.shape: "),
        (LAYOUT, "width = 7", "width = 700", "room.width: This should be less than or equal to 40"),
        (LAYOUT, '"table"', '"tabel"', 'fixture 3: Unknown kind "tabel". Did you mean "table"?'),
        (
            LAYOUT,
            "columns = 4",
            "colums = 4",
            'fixture 3 (table), colums: Unknown key "colums". Did you mean "columns"?',
        ),
        (LAYOUT, "along = 5.8", "", "fixture 5 (counter): Place it either with"),
        (LAYOUT, "along = 5.8", "along = 6.5", "fixture 5 (counter): It is outside the room, 0.4 m past the east wall"),
        (LAYOUT, TABLE, "at = [3.5, 5.2]\nfacing = 45", "fixture 3 (table): It overlaps fixture 1 (shelves)"),
        (LAYOUT, TABLE, 'at = [3.5, 1.5]\nfacing = "south"', "fixture 3 (table): Nobody can stand 1.5 to 3 m before"),
        (LAYOUT, "[3.5, 0.5]", "[3.5, 3]", "entrance: It is inside fixture 3 (table)"),
        (LAYOUT, "[3.5, 0.5]", "[3.5, 0]", "entrance: It must be inside the room"),
        (LAYOUT, "[3.5, 0.5]", "[3.4, 0.5]", "entrance.at 1: This should be a multiple of 0.5 m"),
        (LAYOUT, 'facing = "north"', "facing = 10", "entrance.facing: This should be a multiple of 45°"),
        (LAYOUT, BAG, "at = [0.75, 0.125, 0.9]", "floats: there is no part at its top"),
        (LAYOUT, BAG, "at = [0.75, 0.125, 1.2]", "cuts into a part"),
        (LAYOUT, BAG, "at = [0.5, 0.125, 1.1]", "cuts into another slot"),
        (LAYOUT, 'holds = "candle"', 'holds = "bag"', 'It cannot hold "bag", which has no `shelf`'),
        (LAYOUT, 'holds = "candle"', 'holds = "candles"', 'Unknown type "candles". Did you mean "candle"?'),
        (LAYOUT, 'holds = "candle"', 'holds = "tea"', "types.candle: Its products fit no slot of any layout"),
        (CATALOGUE, "mug-2,", "mug-1,", 'catalogue.csv, line 3: The id "mug-1" is already that of line 2'),
        (CATALOGUE, ",mug,blue", ",mug,bleu", 'catalogue.csv, line 2: Unknown colour "bleu". Did you mean "blue"?'),
        (CATALOGUE, ",mug,blue", ",mugg,blue", 'line 2: Unknown type "mugg". Did you mean "mug"?'),
        (CATALOGUE, "striped", "qqq", 'line 2: Unknown pattern "qqq"'),
    ],
)
def test_a_fault_is_named_with_its_file_and_place(gifts, file, old, new, fault):
    gifts.edit(file, old, new)
    assert fault in gifts.faults()


def test_faults_in_several_files_are_reported_together(gifts):
    gifts.edit(DOMAIN, '"book"', '"boook"')
    gifts.edit(CATALOGUE, "blue", "bleu")
    gifts.edit(LAYOUT, "along = 5.8", "along = 9")
    assert [line.split(",")[0] for line in gifts.faults().splitlines()] == [DOMAIN, CATALOGUE, LAYOUT]


def test_a_link_cannot_lead_out_of_the_folder(gifts, tmp_path):
    (gifts.folder / LAYOUT).rename(tmp_path / "outside.toml")
    (gifts.folder / LAYOUT).symlink_to(tmp_path / "outside.toml")
    assert gifts.faults() == f"{LAYOUT}: The path leads out of the domain's folder."


def test_files_from_windows_and_macos_are_read(gifts):
    path = gifts.folder / DOMAIN
    path.write_bytes(path.read_text().replace("\n", "\r\n").encode("utf-8-sig"))
    (gifts.folder / "layouts/._corner.toml").write_bytes(b"\0\5\26\7")
    assert len(gifts.load().layouts) == 1


def test_an_unknown_domain_gets_a_suggestion(tmp_path):
    with pytest.raises(SimulationError, match='Did you mean "fashion"'):
        load_domain("fashon")
    with pytest.raises(SimulationError, match=r"has no domain\.toml"):
        load_domain(tmp_path)


def test_a_slot_needs_a_product_unless_the_catalogue_is_a_replacement(gifts, tmp_path):
    path = gifts.folder / CATALOGUE
    path.write_text(re.sub(r"candle.*\n", "", path.read_text()))
    assert "fixture 3 (table): No product fits its slots: the catalogue has no candle" in gifts.faults()
    shop = arrange_shop(load_domain(gifts.folder, path), 0, 0, 1)
    assert len(shop.objects) == len(shop.products) == 30


def test_a_product_is_repeated_only_when_the_catalogue_runs_out(gifts):
    path = gifts.folder / CATALOGUE
    path.write_text(re.sub(r"(mug-[3-7]).*\n", "", path.read_text()))
    domain = gifts.load()
    # Twelve slots are for pottery, of which nine products are left.
    assert {len(arrange_shop(domain, 0, arrangement, 1).products) for arrangement in range(20)} == {27}


def test_any_name_makes_a_safe_and_distinct_shop_id(gifts):
    gifts.edit(DOMAIN, '"gifts"', '"../雑貨"')
    (gifts.folder / "layouts/Corner!.toml").write_bytes((gifts.folder / LAYOUT).read_bytes())
    ids = {arrange_shop(gifts.load(), index, 0, 1).id for index in (0, 1)}
    assert len(ids) == 2
    assert all(re.fullmatch("[a-z0-9][a-z0-9-]+", one) for one in ids)


def test_a_catalogue_cannot_be_generated_from_too_few_choices(gifts):
    gifts.edit(DOMAIN, 'catalogue = "catalogue.csv"', GENERATE)
    gifts.edit(DOMAIN, "[types.mug]", "[types.mug]\ngenerate = { count = 5, prices = [5, 9] }")
    assert "types.mug.generate.count: Its colours, patterns and brands make only 4" in gifts.faults()
