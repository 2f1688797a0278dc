import json

import pytest

from simulator.domains.catalogue_files import read_records
from simulator.domains.files import DomainProblems
from simulator.errors import SimulationError

MUG = {"type": "mug", "color": "blue", "pattern": None, "brand": "Café", "size": "7", "price": 1299.5, "rating": 4.5}


@pytest.fixture
def read(tmp_path):
    def read(content, name="stock.csv"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        findings = DomainProblems()
        records = read_records(tmp_path / name, name, findings)
        findings.raise_if_any()
        return {record.id: record.fields for record in records}

    return read


@pytest.mark.parametrize(
    "content",
    [
        "id,type,color,brand,size,price,rating\n1,mug,blue,Café,7,1299.5,4.5\n",
        'SKU,Type,Colour,Pattern,Brand,Size,Price,Rating\r\n1.0,Mug,BLUE,N/A, Café ,7.0,"$1,299.50",4.5',
        "Stock\n\ntype;color;brand;size;price;rating\nmug;blue;Café;7;1.299,50;4,5\n;;;;;\n".encode("cp1252"),
        "type\tcolor\tbrand\tsize\tprice\trating\nmug\tblue\tCafé\t7\t1.2995E+03\t４．５",
        json.dumps([{"id": 1, **MUG}]),
        json.dumps({"products": [MUG]}),
        json.dumps({"1": {**MUG, "price": "$1,299.50"}}),
    ],
)
def test_one_product_however_it_was_saved(read, content):
    assert read(content) == {"1": MUG}


def test_other_columns_are_kept(read):
    assert read("type,color,Made in\nmug,blue,Wales")["1"]["Made in"] == "Wales"


@pytest.mark.parametrize(
    ("content", "fault"),
    [
        ("", "stock.csv: The file is empty"),
        ("type,color\n", "has no products"),
        ("type,shade\nmug,blue", 'no column named "color"'),
        ("type,color,Color\nmug,blue,red", "Two columns are named"),
        ("type,color\nmug,", "line 2: It has no color"),
        ("type,color\nmug,blue,white", "line 2: The row has 3 cells"),
        ("type,color,price\nmug,blue,1.299", "can be read in two ways"),
        ("type,color,price\nmug,blue,€5", "in dollars"),
        ("type,color,price\nmug,blue,-5", "line 2: Its price should be a number"),
        ("type,color,rating\nmug,blue,45", "Its rating should be from 0 to 5"),
        ("type,color\n" + "mug,blue\n" * 5001, "at most 5000 products"),
        ('[{"type": "mug", "color": ["blue"]}]', "product 1: Its color should be text"),
        ('[{"type": "mug", "color": "blue", "price": 1e999}]', "Its price should be from 0"),
        ('[{"type": "mug", "color": "blue", "note": "\\ud800"}]', "half a surrogate pair"),
        ('[{"type": "mug", "color": "blue", "price": Infinity}]', "Its price should be a number"),
        ('[{"type": "mug", "color": "blue"}, 3]', "product 2: It should be an object"),
        ('{"a": {}, "a": {}}', 'The key "a" is there twice'),
        ('[{"type": "mug"', "not valid JSON"),
    ],
    ids=lambda value: value[:30],
)
def test_a_bad_catalogue_is_refused_with_the_cause(read, content, fault):
    with pytest.raises(SimulationError, match=fault):
        read(content)
