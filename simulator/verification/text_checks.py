"""Checks a turn's labels against one another and against its text, so that true labels cannot hide a false sentence."""

import re
from typing import Any

from simulator.verification.dialog_under_test import DialogUnderTest, Json, is_within, span_text
from simulator.verification.product_checks import colour_words

_GAP = re.compile(r"\{([^{}]*)\}")

COLOURS = {
    *("beige", "black", "blue", "brown", "green", "grey", "gray", "orange", "pink", "purple", "red", "white", "yellow")
}
NUMBER_WORDS = ("one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten")
WHEN_CUES = {
    "seen": r"\b(saw|seen|spotted|noticed|passed|past|from before)\b",
    "entrance": r"\b(entrance|entered|door|(came|walked) in)\b",
    "discussed": r"\b(talk|discuss|mention|spoke|told|asked|came up)",
    "cart": r"\b(cart|basket|bought|added)\b",
}

_DIRECTION = re.compile(r"\b(?:left|right|above|below|beneath)\b", re.IGNORECASE)
_NUMBER = re.compile(r"\$?\d+(?:,\d{3})*(?:\.\d+)?")
# Their whole span must be their value, so nothing else can hide in it.
_NAMES = {"type", "color", "pattern", "brand", "size"}
_DIRECTED = {"side", "relation", "turn"}
_COUNTED = {"price", "rating", "max_price", "min_rating", "distance", "quantity"}


def check_template(case: DialogUnderTest, index: int, turn: Json) -> None:
    pieces, placeholders = _GAP.split(turn["template"]), turn["placeholders"]
    gaps, names = pieces[1::2], [placeholder["name"] for placeholder in placeholders]
    if not case.expect(index, "template", gaps == names, f"the gaps are {gaps}, but the placeholders are {names}"):
        return
    filled = pieces[0]
    for placeholder, after in zip(placeholders, pieces[2::2], strict=True):
        span = [len(filled), len(filled) + len(placeholder["value"])]
        cause = f"the placeholder {placeholder['name']} is at {span}, not {placeholder['span']}"
        case.expect(index, "span", placeholder["span"] == span, cause)
        filled += placeholder["value"] + after
    case.expect(index, "template", filled == turn["text"], f"it gives “{filled}”, but the text is “{turn['text']}”")
    case.expect(index, "template", not _GAP.search(turn["text"]), f"a gap is left in “{turn['text']}”")


def check_spans(case: DialogUnderTest, index: int, turn: Json) -> None:
    for label in turn["mentions"] + turn["facts"]:
        start, end = label["span"]
        case.expect(index, "span", 0 <= start < end <= len(turn["text"]), f"{label['span']} is no part of the text")
    for mention in turn["mentions"]:
        if mention.get("anchor"):
            placed = {fact["object"] for fact in turn["facts"] if fact.get("anchor") == mention["object"]}
            inside = any(other["object"] in placed and is_within(mention, other) for other in turn["mentions"])
            cause = f"the anchor “{span_text(turn, mention)}” is not inside a mention that it places"
            case.expect(index, "span", inside, cause)


def check_objects(case: DialogUnderTest, index: int, turn: Json) -> None:
    quantities = {fact["object"]: fact["value"] for fact in turn["facts"] if fact["name"] == "quantity"}
    in_order = sorted(turn["mentions"], key=lambda mention: mention["span"][0])
    named = [mention["object"] for mention in in_order if not mention.get("anchor")]
    expected = [object_id for object_id in named for _ in range(quantities.get(object_id, 1))]
    cause = f"`objects` is {turn['objects']}, but the text mentions {expected}"
    case.expect(index, "objects", turn["objects"] == expected, cause)
    for fact in turn["facts"]:
        for object_id in (fact[role] for role in ("object", "anchor") if role in fact):
            cause = f"“{span_text(turn, fact)}” concerns object {object_id}, which has no mention"
            case.expect(index, "objects", any(mention["object"] == object_id for mention in in_order), cause)


def check_wording(case: DialogUnderTest, index: int, turn: Json) -> None:
    for fact in turn["facts"]:
        words, name, value = span_text(turn, fact), fact["name"], fact["value"]
        spoken = case.dialog.get("nouns", {}).get(value, value) if name == "type" else value
        case.expect(
            index, "wording", words_match(words, name, spoken), f"“{words}” does not say that the {name} is {value!r}"
        )


def check_unlabelled(case: DialogUnderTest, index: int, turn: Json) -> None:
    colours = COLOURS | {name.split()[-1].casefold() for name in case.shop.palette}
    text = turn["text"]
    claims = [(match, _DIRECTED) for match in _DIRECTION.finditer(text)]
    claims += [(match, _COUNTED) for match in _NUMBER.finditer(text)]
    claims += [(match, set()) for match in re.finditer(r"\w+", text) if match[0].casefold() in colours]
    for match, names in claims:
        covering = {fact["name"] for fact in turn["facts"] if is_within({"span": match.span()}, fact)}
        case.expect(index, "unlabelled", covering & (names | _NAMES), f"no fact covers “{match[0]}” in “{text}”")


def words_match(words: str, name: str, value: Any) -> bool:
    lower = words.casefold()
    match name:
        case "type":
            return _letters(words) in {_letters(value) + ending for ending in ("", "s", "es")}
        case "color":
            return _without_and(colour_words(words)) == _without_and(colour_words(value))
        case "pattern" | "brand" | "size":
            return _letters(words) == _letters(value)
        case "price" | "max_price":
            return "$" in words and _numbers(words) == [value]
        case "rating" | "min_rating":
            return "$" not in words and _numbers(words) == [value]
        case "distance":
            return "metre" in lower and _numbers(lower.replace("half a metre", "0.5")) == [value]
        case "quantity":
            return [NUMBER_WORDS.index(word) + 1 for word in lower.split() if word in NUMBER_WORDS] == [value]
        case "side" | "relation":
            return _DIRECTION.findall(lower.replace("beneath", "below")) == [value]
        case "turn":
            return re.findall(r"\b(?:slightly|sharply|left|right|around)\b", lower) == value.split()
        case "when":
            return bool(re.search(WHEN_CUES[value], lower))
    return False


def _letters(text: str) -> str:
    return re.sub(r"[\s_-]", "", text.casefold())


def _without_and(words: list[str]) -> list[str]:
    return [word for word in words if word != "and"]


def _numbers(text: str) -> list[float]:
    return [float(number.lstrip("$").replace(",", "")) for number in _NUMBER.findall(text)]
