"""Checks stated attributes, replies to searches and the agenda's targets against the catalogue."""

import math
import re
from typing import Any

from simulator.shop import Product
from simulator.verification.dialog_under_test import DialogUnderTest, Json, span_text

ATTRIBUTES = ("type", "color", "pattern", "brand", "size", "price", "rating", "max_price", "min_rating")
_STATED = re.compile(r"Object ID: (\d+)")

MAX_GOALS = 3


def colour_words(colour: str) -> list[str]:
    return re.findall(r"[^\s,]+", colour.casefold())


def has_attribute(product: Product, name: str, value: Any) -> bool:
    if name == "color":
        wanted = set(colour_words(value))
        return bool(wanted) and wanted <= set(colour_words(product.color))
    if name == "max_price":
        return product.price is not None and product.price <= value
    if name == "min_rating":
        return product.rating is not None and product.rating >= value
    return bool(getattr(product, name) == value)


def check_attributes(case: DialogUnderTest, index: int, turn: Json) -> None:
    for fact in turn["facts"]:
        if fact["name"] in ATTRIBUTES and "object" in fact:
            name, product = fact["name"], case.products[fact["object"]]
            cause = f"“{span_text(turn, fact)}”, but {_catalogue_says(fact['object'], product, name)}"
            case.expect(index, "attribute", has_attribute(product, name, fact["value"]), cause)


def check_stated_slots(case: DialogUnderTest, index: int, turn: Json) -> None:
    spoken = [(fact.get("object"), fact["name"], fact["value"]) for fact in turn["facts"]]
    for key, stated in turn["slots"].items():
        if match := _STATED.fullmatch(key):
            object_id = int(match[1])
            for name, value in stated.items():
                slot, product = f"the slot {name} is {value!r}", case.products[object_id]
                case.expect(
                    index,
                    "slots",
                    has_attribute(product, name, value),
                    f"{slot}, but {_catalogue_says(object_id, product, name)}",
                )
                cause = f"{slot} for object {object_id}, which the text does not say"
                case.expect(index, "slots", (object_id, name, value) in spoken, cause)


def _catalogue_says(object_id: int, product: Product, name: str) -> str:
    column = name.removeprefix("max_").removeprefix("min_")
    return f"object {object_id} has the {column} {getattr(product, column)!r}"


def check_search(case: DialogUnderTest, index: int, turn: Json) -> None:
    asked = _request_answered(case, index)
    own = _filter(turn)
    for fact in turn["facts"]:
        if fact["name"] in ATTRIBUTES and "object" not in fact:
            cause = f"“{span_text(turn, fact)}” is about no object, and is not in the filter {asked | own}"
            case.expect(index, "slots", (asked | own).get(fact["name"]) == fact["value"], cause)
    if turn["speaker"] != "assistant" or not (asked or own):
        return
    wanted = asked or own
    cause = f"the reply's filter is {own}, but {wanted} was asked for"
    case.expect(index, "slots", own.items() <= wanted.items(), cause)
    for object_id in turn["objects"]:
        unmet = _unmet(case.products[object_id], wanted)
        case.expect(index, "offer", not unmet, f"object {object_id} does not meet {unmet}")
    if not turn["objects"]:
        anywhere = turn["goal"].startswith("GLOBAL_")
        searched = case.products if anywhere else case.view(turn["key_frame"])
        missed = sorted(object_id for object_id in searched if not _unmet(case.products[object_id], wanted))
        cause = f"nothing is offered, but {wanted} fits {missed} {'in the shop' if anywhere else 'in view'}"
        case.expect(index, "nothing", not missed, cause)


def _request_answered(case: DialogUnderTest, index: int) -> Json:
    """Return the filter of the search that this turn answers. A disambiguation may come in between."""
    if case.turns[index]["speaker"] != "assistant" or case.turns[index]["act"] == "REQUEST:DISAMBIGUATE":
        return {}
    for turn in reversed(case.turns[:index]):
        if "template" not in turn:
            break
        if turn["speaker"] == "user" and (wanted := _filter(turn)):
            return wanted
        if turn["speaker"] == "assistant" and turn["act"] != "REQUEST:DISAMBIGUATE":
            break
    return {}


def _filter(turn: Json) -> Json:
    return {name: value for name, value in turn["slots"].items() if name in ATTRIBUTES}


def _unmet(product: Product, wanted: Json) -> Json:
    return {name: value for name, value in wanted.items() if not has_attribute(product, name, value)}


def check_agenda(case: DialogUnderTest) -> None:
    if "agenda" not in case.dialog:
        return
    goals, targets = case.dialog["agenda"]["goals"], case.dialog["targets"]
    cause = f"{len(goals)} goals have {len(targets)} targets"
    if not case.expect(None, "agenda", 0 < len(goals) == len(targets) <= MAX_GOALS, cause):
        return
    case.expect(None, "agenda", set(goals[0].values()) == {"arbitrary"}, f"the first goal asks for {goals[0]}")
    for number in range(1, len(goals)):
        for aspect in ("color", "pattern", "type", "position"):
            if (demand := goals[number][aspect]) != "arbitrary":
                met = _meets_goal(case, case.dialog["agenda"], aspect, demand, targets[: number + 1])
                cause = f"object {targets[number]} after {targets[number - 1]} does not meet `{aspect}: {demand}`"
                case.expect(None, "agenda", met, cause)
    later = iter(case.turns)
    in_order = all(any(target in turn["objects"] for turn in later) for target in targets)
    case.expect(None, "agenda", in_order, f"the targets {targets} are not mentioned in that order")


def _meets_goal(case: DialogUnderTest, agenda: Json, aspect: str, demand: str, targets: list[int]) -> bool:
    *earlier, target = targets
    product, previous = case.products[target], case.products[earlier[-1]]
    apart = math.dist(case.places[target], case.places[earlier[-1]])
    match aspect, demand:
        case "color", "same":
            return product.color == previous.color
        case "pattern", "same":
            return product.pattern is not None and product.pattern == previous.pattern
        case "type", "same":
            return product.type == previous.type
        case "type", "alternative":
            return product.type in agenda["alternatives"][previous.type]
        case "type", "complementary":
            return product.type in agenda["complements"][previous.type]
        case "position", "close":
            return target != earlier[-1] and apart <= agenda["close"]
        case "position", "far":
            return bool(apart >= agenda["far"])
        case "position", _:
            return any(demand == f"come_back_to_{number}" and target == one for number, one in enumerate(earlier, 1))
    return False
