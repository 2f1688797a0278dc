"""SIMMC's prefab metadata files, such as fashion_prefab_metadata_all.json."""

import re
from typing import Any

from formats.errors import FormatError
from formats.json_values import is_number, load_json, quote_value

_RATINGS = ("customerReview", "customerRating", "rating")
_AMOUNT = re.compile(r"\$? ?((?:\d{1,3}(?:,\d{3}){1,4}|\d{1,15})(?:\.\d+)?)")
_WORD_JOINT = re.compile("(?<=[a-z])(?=[A-Z])")


def read_catalogue(data: bytes) -> dict[str, dict[str, Any]]:
    """Return a catalogue's products by prefab path.

    Each has `type` and `color`; `pattern`, `brand`, `size`, `price` and `rating`, which may be None; and the file's
    other fields as they are. `price` and `rating` are numbers.
    """
    document = load_json(data)
    if not isinstance(document, dict) or not document or {"dialogue_data", "scenes", "Items"} & document.keys():
        raise FormatError("This is not a SIMMC catalogue, which is a JSON object of products by prefab path.")
    products = {}
    for prefab, fields in document.items():
        try:
            products[prefab] = _product(fields)
        except FormatError as error:
            raise FormatError(f"Product {quote_value(prefab)}: {error}") from None
    return products


def plain_type(name: str) -> str:
    """Return the SIMMC-VR paper's name for a type: "area rug" for "AreaRug", and "shirt" for "shirt, vest"."""
    plain = _WORD_JOINT.sub(" ", name.split(",")[0].strip()).lower()
    return "dining table" if plain == "table" else plain


def _product(fields: object) -> dict[str, Any]:
    if not isinstance(fields, dict):
        raise FormatError(f"it should be an object with a type and a color, not {quote_value(fields)}.")
    product = {name: value for name, value in fields.items() if name not in _RATINGS}
    for name in ("type", "color", "pattern", "brand", "size"):
        product[name] = _text(name, fields.get(name))
    if missing := [name for name in ("type", "color") if product[name] is None]:
        raise FormatError(f"it has no {' and no '.join(missing)}.")
    rating = next((name for name in _RATINGS if name in fields), "rating")
    return {**product, "price": _number("price", fields.get("price")), "rating": _number(rating, fields.get(rating))}


def _text(name: str, value: object) -> str | None:
    if value is not None and not isinstance(value, str) and not (name == "size" and is_number(value)):
        raise FormatError(f"{name} should be text, not {quote_value(value)}.")
    return None if value is None else str(value).strip() or None


def _number(name: str, value: object) -> float | None:
    if value is None or value == "":
        return None
    if is_number(value) and value >= 0:
        return float(value)
    if isinstance(value, str) and (amount := _AMOUNT.fullmatch(value.strip())):
        return float(amount[1].replace(",", ""))
    raise FormatError(f"{name} should be a number of 0 or more, not {quote_value(value)}.")
