"""A domain's products, read from its catalogue or generated from domain.toml, and checked."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping
from pathlib import Path
from random import Random
from typing import Any

from formats.cells import column_key, quote_cell
from simulator.domains.catalogue_files import read_records
from simulator.domains.domain_file import MAX_PRODUCTS, DomainFile, GenerateSection, TypeGenerateSection
from simulator.domains.files import BadFile, DomainProblems, describe_unknown, path_inside
from simulator.settings import DOMAIN_FILE
from simulator.shapes.colours import colour_code, colour_names
from simulator.shapes.fabric import PATTERNS, find_pattern
from simulator.shop import Product

# Only to suggest in place of a misspelt colour. Many more are known.
COMMON_COLOURS = (
    *("black", "white", "grey", "red", "orange", "yellow", "green", "blue", "purple", "pink", "brown", "beige"),
    *("violet", "maroon", "olive", "navy", "cream"),
)

ATTRIBUTES = ("type", "color", "pattern", "brand", "size", "price", "rating")

# References can be ambiguous only where products look alike.
SAME_COLOR = 0.2
SAME_LOOK = 0.08


def load_products(
    folder: Path, settings: DomainFile, replacement: Path | None, problems: DomainProblems
) -> list[Product]:
    if replacement:
        return _read_products(replacement, replacement.name, settings, problems)
    if settings.generate:
        _check_generate_tables(settings, problems)
        return _generate_products(settings, settings.generate, problems)
    file = settings.catalogue or ""
    try:
        return _read_products(path_inside(folder, file), file, settings, problems)
    except BadFile as error:
        problems.add(DOMAIN_FILE, "catalogue", str(error))
        return []


def make_palette(products: Iterable[Product], additions: Mapping[str, str]) -> dict[str, str]:
    names = sorted({name for product in products for name in colour_names(product.color)})
    return {name: code for name in names if (code := _palette_code(name, additions))}


def _check_generate_tables(settings: DomainFile, problems: DomainProblems) -> None:
    by_type = {f"types.{name}.generate": section.generate for name, section in settings.types.items()}
    for place, table in ({"generate": settings.generate} | by_type).items():
        if not table:
            continue
        for color in table.colors or ():
            for cause in _colour_problems(color, settings):
                problems.add(DOMAIN_FILE, f"{place}.colors", cause)
        for pattern in table.patterns or ():
            for cause in _pattern_problems(pattern):
                problems.add(DOMAIN_FILE, f"{place}.patterns", cause)


def _read_products(path: Path, file: str, settings: DomainFile, problems: DomainProblems) -> list[Product]:
    types = {
        column_key(alias): name for name, one in settings.types.items() for alias in (*one.aliases, one.noun or name)
    }
    types |= {column_key(name): name for name in settings.types}
    products = []
    first_place: dict[str, str] = {}
    # One misspelling can run through a whole file.
    places: dict[str, list[str]] = defaultdict(list)
    for record in read_records(path, file, problems):
        fields = record.fields
        causes = _colour_problems(fields["color"], settings) + _pattern_problems(fields["pattern"])
        if name := types.get(column_key(fields["type"])):
            products.append(_make_product(record.id, {**fields, "type": name}))
        else:
            causes.append(describe_unknown("type", fields["type"], settings.types))
        if (first := first_place.setdefault(record.id, record.place)) != record.place:
            causes.append(f"The id {quote_cell(record.id)} is already that of {first}.")
        for cause in causes:
            places[cause].append(record.place)
    for cause, (first, *others) in places.items():
        problems.add(file, f"{first} and {len(others)} more" if others else first, cause)
    return products


def _colour_problems(color: str, settings: DomainFile) -> list[str]:
    return [
        describe_unknown(
            "colour", name, {*COMMON_COLOURS, *settings.palette}, f"A new one goes under [palette] in {DOMAIN_FILE}."
        )
        for name in colour_names(color) or [color]
        if not _palette_code(name, settings.palette)
    ]


def _pattern_problems(pattern: str | None) -> list[str]:
    return [describe_unknown("pattern", pattern, PATTERNS)] if pattern and not find_pattern(pattern) else []


def _make_product(key: str, record: Mapping[str, Any]) -> Product:
    extra = {name: value for name, value in record.items() if name not in ATTRIBUTES}
    return Product(id=key, extra=extra, **{name: record[name] for name in ATTRIBUTES if name in record})


def _palette_code(name: str, additions: Mapping[str, str]) -> str | None:
    return additions.get(name.lower()) or colour_code(name)


def _generate_products(settings: DomainFile, common: GenerateSection, problems: DomainProblems) -> list[Product]:
    ranges = {name: section.generate for name, section in settings.types.items() if section.generate}
    if not ranges:
        problems.add(DOMAIN_FILE, "generate", "No type has a `generate` table with its `count` and `prices`.")
    if sum(one.count for one in ranges.values()) > MAX_PRODUCTS:
        problems.add(DOMAIN_FILE, "generate", f"The types' counts add up to more than {MAX_PRODUCTS} products.")
        return []
    return [product for name, one in ranges.items() for product in _generate_type(name, one, common, problems)]


def _generate_type(
    name: str, wanted: TypeGenerateSection, common: GenerateSection, problems: DomainProblems
) -> list[Product]:
    random = Random(f"catalogue {common.seed} {name}")
    colors = list(dict.fromkeys(wanted.colors or common.colors))
    brands = list(dict.fromkeys(common.brands))
    patterns = wanted.patterns or common.patterns
    sizes = common.sizes if wanted.sizes is None else wanted.sizes
    if wanted.count > (most := len(colors) * len(patterns) * len(brands)):
        cause = f"Its colours, patterns and brands make only {most} different products. Add some, or lower the count."
        problems.add(DOMAIN_FILE, f"types.{name}.generate.count", cause)
        return []
    unused = {(color, pattern): random.sample(brands, len(brands)) for color in colors for pattern in patterns}
    random.shuffle(colors)
    products: list[Product] = []
    # Each is copied once at most, or a few looks would take over the type.
    originals: list[tuple[str, str]] = []
    for number in range(1, wanted.count + 1):
        color, pattern = colors[0], random.choices(list(patterns), list(patterns.values()))[0]
        draw = random.random() if originals else 1
        if draw < SAME_LOOK + SAME_COLOR:
            color, its_pattern = originals.pop(random.randrange(len(originals)))
            pattern = its_pattern if draw < SAME_LOOK else pattern
        else:
            originals.append((color, pattern))
            colors.append(colors.pop(0))
        if not unused[color, pattern]:
            color, pattern = random.choice([look for look, left in unused.items() if left])
        product = Product(
            id=f"{name.replace(' ', '-')}-{number:02}",
            type=name,
            color=color,
            pattern=pattern,
            brand=unused[color, pattern].pop(),
            size=random.choice(sizes) if sizes else None,
            price=_random_price(random, *wanted.prices),
            rating=round(random.triangular(2.5, 5, 4.3), 1),
        )
        products.append(product)
    return products


def _random_price(random: Random, lowest: float, highest: float) -> float:
    """Draw a price that ends as shops' prices do. Cheap ones are commoner."""
    price = math.exp(random.uniform(math.log(lowest), math.log(highest)))
    step = 5 if price >= 20 else 1
    step, less = (10, 1) if price >= 150 else (step, 0.01)
    return round(min(max(round(price / step) * step - less, lowest), highest), 2)
