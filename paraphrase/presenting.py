"""A dialog as its pages need it."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from formats.dialogs import key_frame_of
from paraphrase.checking.facts import objects_named
from paraphrase.checking.phrases import noun_phrases
from paraphrase.checking.reading import Reading
from paraphrase.checking.turns import Checker
from paraphrase.models import BOXES, MAP, Dialog
from paraphrase.wording import meaning_of, message_for

_ON_A_CARD = ("type", "color", "pattern", "brand", "size", "price", "rating")


def checker_for(dialog: Dialog) -> Checker:
    record = dialog.record
    return Checker(record["turns"], _products(dialog), record.get("nouns"), dialog.project.base_language == "en")


def findings_in(dialog: Dialog, texts: Mapping[int, str]) -> list[dict[str, Any]]:
    checker = checker_for(dialog)
    return [
        {"turn": number, "level": "block" if one.blocks else "warn", "code": one.code, "message": message_for(one)}
        for number, text in texts.items()
        for one in checker.check(number, text)
    ]


def summary_of(dialog: Dialog) -> dict[str, Any]:
    return {
        "has_media": bool(dialog.pictures),
        "project": dialog.project_id,
        "dialog": dialog.name,
        "domain": dialog.domain or None,
        "opening": dialog.opening,
        "turn_count": dialog.turn_count,
        "scene": {
            "pictures": dialog.pictures or None,
            "fps": dialog.fps,
            "frames": dialog.frame_count,
            "has_boxes": BOXES in dialog.files,
            "has_map": MAP in dialog.files,
            "is_rendering": dialog.awaits_scene,
        },
    }


def presented(dialog: Dialog) -> dict[str, Any]:
    """Spans count code points."""
    checker, products = checker_for(dialog), _products(dialog)
    turns = [
        {
            **{name: turn[name] for name in ("speaker", "text", "act", "objects", "phase", "frames")},
            "meaning": meaning_of(turn["speaker"], turn["act"]),
            "key_frame": key_frame_of(turn),
            "followed": turn.get("followed"),
            "mentions": list(_mentions(turn, checker, products)),
            "keep": [{"name": fact.name, "span": fact.span} for fact in checker.brief(number).facts if fact.span],
        }
        for number, turn in enumerate(dialog.record["turns"])
    ]
    cards = {one: _card(product, dialog.record.get("nouns") or {}) for one, product in dialog.products.items()}
    return {**summary_of(dialog), "turns": turns, "products": cards}


def _card(product: Mapping[str, Any], nouns: Mapping[str, str]) -> dict[str, Any]:
    """Return what a product's card shows, with its type in the words that the turns use."""
    card = {name: product.get(name) for name in _ON_A_CARD}
    return card | {"type": nouns.get(str(card["type"]), card["type"])}


def _products(dialog: Dialog) -> dict[int, dict[str, Any]]:
    return {int(one): product for one, product in dialog.products.items()}


def _mentions(turn: Mapping[str, Any], checker: Checker, products: Mapping[int, Any]) -> Iterator[dict[str, Any]]:
    """One for each object at least. Its span is null where no words could be tied to it."""
    found: Sequence[Mapping[str, Any]] | None = turn.get("mentions")
    if found is None:
        reading = Reading(turn["text"], checker.vocabulary)
        named = objects_named(reading, noun_phrases(reading), turn, products).items()
        found = [
            {"object": one, "span": reading.span(words.first, words.end)} for words, one in named if one in products
        ]
    for mention in found:
        yield {name: mention.get(name) for name in ("object", "span", "frame")}
    for one in dict.fromkeys(turn["objects"]):
        if all(mention["object"] != one for mention in found):
            yield {"object": one, "span": None, "frame": None}
