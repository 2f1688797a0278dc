import math
import subprocess
import sys
from collections import Counter
from statistics import mean

import pytest

from simulator.domains.arrangement import arrange_shop
from simulator.domains.loading import load_domain
from simulator.settings import BUILT_IN_DOMAINS
from simulator.shop import read_shop, shop_json
from tests.support.samples import sample


def shops(domain):
    return [arrange_shop(domain, index, 0, 1) for index in range(len(domain.layouts))]


@pytest.mark.parametrize(
    ("name", "types", "products", "layouts", "objects"), [("fashion", 17, 290, 7, 188.6), ("furniture", 10, 110, 1, 62)]
)
def test_the_domains_are_the_size_of_the_papers(built_in, name, types, products, layouts, objects):
    domain = built_in(name)
    assert len({product.type for product in domain.products}) == types
    assert (len(domain.products), len(domain.layouts)) == (products, layouts)
    assert mean(len(shop.objects) for shop in shops(domain)) == pytest.approx(objects, abs=2)


@pytest.mark.parametrize("name", BUILT_IN_DOMAINS)
def test_products_differ_by_brand_at_least_but_many_look_alike(built_in, name):
    products = built_in(name).products
    assert len({(one.type, one.color, one.pattern, one.brand) for one in products}) == len(products)
    looks = Counter((one.type, one.color) for one in products)
    assert sum(count for count in looks.values() if count > 1) > len(products) / 3
    assert all(one.size and one.price > 0 and 1 <= one.rating <= 5 for one in products)


@pytest.mark.parametrize("name", BUILT_IN_DOMAINS)
def test_every_type_has_alternatives_or_complements_that_hold_both_ways(built_in, name):
    types = built_in(name).types
    for one in types.values():
        assert one.complements
        assert all(one.name in types[other].complements for other in one.complements)
        assert all(one.name in types[other].alternatives for other in one.alternatives)


@pytest.mark.parametrize("name", BUILT_IN_DOMAINS)
def test_each_slot_holds_a_different_similar_product_that_touches_its_support(built_in, name):
    domain = built_in(name)
    for layout, shop in zip(domain.layouts, shops(domain), strict=True):
        assert len(shop.products) == len(shop.objects)
        assert {product.color for product in shop.products.values()} == shop.palette.keys()
        for number, (slot, one) in enumerate(zip(layout.slots, shop.objects, strict=True)):
            assert (one.id, one.position[:2], one.yaw) == (number, slot.position[:2], slot.yaw)
            assert domain.types[shop.products[one.product].type].similar & set(slot.holds)
            assert all(side <= room for side, room in zip(one.size, slot.size, strict=True))
            hangs = slot.mount == "hanging"
            assert one.position[2] + hangs * one.size[2] == pytest.approx(slot.position[2] + hangs * slot.size[2])


def test_look_alikes_sometimes_hang_together(built_in):
    for shop in shops(built_in("fashion")):
        look = {one.id: (shop.products[one.product].type, shop.products[one.product].color) for one in shop.objects}
        paired = [
            one
            for one in shop.objects
            if any(
                look[other.id] == look[one.id] and 0 < math.dist(one.position, other.position) < 2.2
                for other in shop.objects
            )
        ]
        assert 10 < len(paired) < len(shop.objects) / 2


def test_the_seed_and_the_arrangement_each_give_another_shop(built_in):
    made = [
        arrange_shop(built_in("fashion"), *which) for which in [(0, 0, 1), (0, 1, 1), (0, 0, 2), (0, 0, -1), (1, 0, 1)]
    ]
    assert len({shop.id for shop in made}) == len({shop.objects for shop in made}) == 5


def test_another_process_arranges_the_same_shop(built_in, tmp_path):
    code = (
        "from simulator.domains.arrangement import arrange_shop; from simulator.domains.loading import load_domain;"
        "from simulator.shop import shop_json; print(shop_json(arrange_shop(load_domain('furniture'), 0, 3, 7)))"
    )
    (tmp_path / "shop.json").write_bytes(subprocess.check_output([sys.executable, "-c", code]))
    assert shop_json(read_shop(tmp_path / "shop.json")) == shop_json(arrange_shop(built_in("furniture"), 0, 3, 7))


@pytest.mark.parametrize(("name", "count"), [("fashion", 288), ("furniture", 57)])
def test_simmcs_catalogues_stock_the_shops(name, count):
    domain = load_domain(name, sample(f"simmc2/{name}_prefab_metadata_all.json"))
    assert len(domain.products) == count
    assert {product.type for product in domain.products} == domain.types.keys()
    assert all(product.price > 0 and product.rating > 0 for product in domain.products)
    assert [len(shop.objects) for shop in shops(domain)] == [len(layout.slots) for layout in domain.layouts]
