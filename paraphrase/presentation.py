"""What a dialog's pages show: its turns and products, the guidelines, and the messages of the checks."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from django.utils.translation import gettext as _

from crowd.kinds import numbered_instructions
from formats.dialogs import key_frame_of
from paraphrase.checking.checker import Checker
from paraphrase.checking.comparison import TurnFinding
from paraphrase.checking.facts import objects_named
from paraphrase.checking.parsed_text import ParsedText
from paraphrase.checking.phrases import noun_phrases
from paraphrase.models import BOXES, MAP, Dialog
from projects.languages import note_project

_CARD_FIELDS = ("type", "color", "pattern", "brand", "size", "price", "rating")


def checker_for(dialog: Dialog) -> Checker:
    record = dialog.record
    return Checker(record["turns"], _products(dialog), record.get("nouns"), dialog.project.base_language == "en")


def check_turns(dialog: Dialog, texts: Mapping[int, str]) -> list[dict[str, Any]]:
    note_project(dialog.project)
    checker = checker_for(dialog)
    return [
        {
            "turn": number,
            "level": "block" if found.blocks else "warn",
            "code": found.code,
            "message": finding_message(found),
        }
        for number, text in texts.items()
        for found in checker.check(number, text)
    ]


def summarise_dialog(dialog: Dialog) -> dict[str, Any]:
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


def present_dialog(dialog: Dialog) -> dict[str, Any]:
    """Return all that the studio shows of a dialog. Spans count code points."""
    note_project(dialog.project)
    checker, products = checker_for(dialog), _products(dialog)
    turns = [
        {
            **{name: turn[name] for name in ("speaker", "text", "act", "objects", "phase", "frames")},
            "meaning": explain_act(turn["speaker"], turn["act"]),
            "key_frame": key_frame_of(turn),
            "followed": turn.get("followed"),
            "mentions": list(_mentions(turn, checker, products)),
            "keep": [
                {"name": fact.name, "span": fact.span} for fact in checker.requirements(number).facts if fact.span
            ],
        }
        for number, turn in enumerate(dialog.record["turns"])
    ]
    cards = {key: _card(product, dialog.record.get("nouns") or {}) for key, product in dialog.products.items()}
    return {**summarise_dialog(dialog), "turns": turns, "products": cards}


def _card(product: Mapping[str, Any], nouns: Mapping[str, str]) -> dict[str, Any]:
    """Return what a product's card shows, with its type in the words that the turns use."""
    card = {name: product.get(name) for name in _CARD_FIELDS}
    return card | {"type": nouns.get(str(card["type"]), card["type"])}


def _products(dialog: Dialog) -> dict[int, dict[str, Any]]:
    return {int(key): product for key, product in dialog.products.items()}


def _mentions(turn: Mapping[str, Any], checker: Checker, products: Mapping[int, Any]) -> Iterator[dict[str, Any]]:
    """Yield at least one mention for each object. Its span is None where no words could be tied to the object."""
    found: Sequence[Mapping[str, Any]] | None = turn.get("mentions")
    if found is None:
        parsed = ParsedText(turn["text"], checker.vocabulary)
        named = objects_named(parsed, noun_phrases(parsed), turn, products).items()
        found = [
            {"object": key, "span": parsed.span(words.first, words.end)} for words, key in named if key in products
        ]
    for mention in found:
        yield {name: mention.get(name) for name in ("object", "span", "frame")}
    for key in dict.fromkeys(turn["objects"]):
        if all(mention["object"] != key for mention in found):
            yield {"object": key, "span": None, "frame": None}


def guidelines() -> str:
    opening = _(
        "A customer walks through a shop and talks with an assistant. Rewrite every turn as real people would say it. "
        "Look at the scene first: it shows what the customer sees at that moment."
    )
    notes = [
        _(
            "Keep the underlined facts, in any words you like. “It costs $24.50, in size M” can become “That’s "
            "twenty-four fifty, and it’s a medium”. Never change a price, a size or a rating."
        ),
        _(
            "Take care with space. Left and right are the customer’s. “The hat left of the coat” can become “the coat "
            "with a hat on its left”, but not “the hat near the coat”. Check any place that you add against the scene."
        ),
        _(
            "Take care with time. “The skirt I saw earlier” is out of sight now, so write “that skirt we passed”, not "
            "“this skirt”. Keep the steps of a direction in their order: first the turn, then the walk."
        ),
        _(
            "Make it lively. “Add the blue coat to my cart” can become “Oh, go on then, that blue coat is coming home "
            "with me”. Vary your wording, and let each turn follow from the one before."
        ),
        _("Keep the purpose of each turn. A question stays a question, and a new wish or offer does not belong in it."),
        _("If the scene contradicts a turn, rewrite it as it stands and press “Scene disagrees”."),
    ]
    return numbered_instructions(opening, notes)


def explain_act(speaker: str, act: str | None) -> str:
    """Return what an act means in plain words, or "" for an act that we do not know."""
    intent, _colon, activity = (act or "").partition(":")
    searches = {
        "GET": _("Asks to be shown something") if intent == "REQUEST" else _("Asks for something similar"),
        "REFINE": _("Narrows the search"),
        "ALTERNATE": _("Asks for an alternative"),
        "COMPLEMENTARY": _("Asks for something that goes with it"),
    }
    if activity in searches and intent != "ASK":
        return searches[activity] if speaker == "user" else _("Answers with products or their details")
    directions = _("Gives the next direction")
    remedy = _("Puts the customer right after a wrong move")
    return {
        "ASK:GET": _("Asks for a product’s details"),
        "REQUEST:COMPARE": _("Asks to compare products"),
        "INFORM:COMPARE": _("Compares the products"),
        "REQUEST:ADD_TO_CART": _("Asks to buy it"),
        "CONFIRM:ADD_TO_CART": _("Confirms the purchase"),
        "REQUEST:DISAMBIGUATE": _("Asks which one is meant"),
        "INFORM:DISAMBIGUATE": _("Says which one is meant"),
        "INFORM:PREFER": _("Likes it"),
        "INFORM:DISPREFER": _("Does not like it"),
        "REQUEST:LOCATE": _("Asks the way"),
        "INFORM:LOCATE": _("Says where it is"),
        "INFORM:SPATIAL_RELATIONS": _("Says what it is next to"),
        "ASK:VISIBLE": _("Asks whether it is in sight"),
        "CONFIRM:VISIBLE": _("Says whether it is in sight"),
        "CONDITION:PRE_CONDITION": _("Gives a direction that starts from a landmark"),
        "CONDITION:POST_CONDITION": _("Gives a direction, and what will then be in sight"),
        **dict.fromkeys(
            ["INFORM:DIRECTION_STRAIGHT", "INFORM:DIRECTION_TURN", "INFORM:DIRECTION_TURN_AROUND"], directions
        ),
    }.get(act or "", remedy if activity.startswith("REMEDIAL") else "")


def finding_message(finding: TurnFinding) -> str:
    return {
        "empty": _("Please write this turn."),
        "leftover": _("“{found}” is a placeholder or an id. Describe the thing in words."),
        "changed": _("The template says “{expected}”, and you wrote “{found}”. This value must stay the same."),
        "dropped": _("“{expected}” seems to be missing."),
        "contradicted": _("“{found}” seems to contradict “{expected}”."),
        "barely_changed": _("This is almost the template. Try your own words."),
    }[finding.code].format(expected=finding.expected, found=finding.found)
