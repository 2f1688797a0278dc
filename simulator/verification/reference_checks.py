"""Checks that each mention picks out its object, and that what is said of its place holds in the pixels."""

from collections.abc import Collection

from simulator.pose import Pose
from simulator.verification.dialog_under_test import DialogUnderTest, Json, is_within, span_text
from simulator.verification.product_checks import ATTRIBUTES, has_attribute
from simulator.verification.rendered_views import RenderedView, is_on_side, relation_holds

_SPATIAL = ("side", "relation")


def check_mentions(case: DialogUnderTest, index: int, turn: Json) -> None:
    for mention in turn["mentions"]:
        object_id, words = mention["object"], span_text(turn, mention)
        description = [fact for fact in turn["facts"] if fact.get("object") == object_id and is_within(fact, mention)]
        if mention["kind"] in ("view", "promised", "time"):
            _check_visible(case, index, turn, mention)
        if mention["kind"] == "time":
            _check_recalled(case, index, turn, mention, description)
        fitting = sorted(
            other
            for other in _rivals(case, index, mention, description)
            if all(_fits(case, turn, mention, other, fact) for fact in description)
        )
        cause = f"“{words}” ({mention['kind']}) means object {object_id}, and fits {fitting or 'none'}"
        if mention.get("ambiguous"):
            case.expect(index, "ambiguity", mention["kind"] == "view" and object_id in fitting and fitting[1:], cause)
            _check_resolved(case, index, object_id)
        else:
            # "Those two" is two mentions with one span.
            meant = sorted(other["object"] for other in turn["mentions"] if other["span"] == mention["span"])
            case.expect(index, "reference", fitting == (meant if mention["kind"] == "context" else [object_id]), cause)
    if turn["act"] == "REQUEST:DISAMBIGUATE":
        before = case.turns[index - 1].get("mentions", []) if index else []
        needed = any(mention.get("ambiguous") for mention in before)
        case.expect(index, "ambiguity", needed, "it asks which, but the turn before has no ambiguous mention")


def check_places(case: DialogUnderTest, index: int, turn: Json) -> None:
    for fact in turn["facts"]:
        if fact["name"] in _SPATIAL:
            object_id = fact["object"]
            mentions = [mention for mention in turn["mentions"] if mention["object"] == object_id]
            mention = next((one for one in mentions if is_within(fact, one)), mentions[0])
            view = _view(case, turn, mention)
            boxes = " and ".join(
                f"object {one} {f'has the edges {list(view[one])}' if one in view else 'is not visible'}"
                for one in (fact[role] for role in ("object", "anchor") if role in fact)
            )
            cause = f"“{span_text(turn, fact)}”, but {boxes}"
            case.expect(index, fact["name"], _is_placed(view, object_id, fact), cause)


def _view(case: DialogUnderTest, turn: Json, mention: Json) -> RenderedView:
    if mention["kind"] == "promised":
        return case.views.at(Pose(*turn["instruction"]["end"]))
    return case.view(mention["frame"] if mention["kind"] in ("view", "time") else turn["key_frame"])


def _check_visible(case: DialogUnderTest, index: int, turn: Json, mention: Json) -> None:
    object_id, (first, last) = mention["object"], turn["frames"]
    missing = f"“{span_text(turn, mention)}” (object {object_id}) is not visible"
    where = "from the instruction's end" if mention["kind"] == "promised" else f"in frame {mention['frame']}"
    case.expect(index, "visible", object_id in _view(case, turn, mention), f"{missing} {where}")
    if mention["kind"] == "view":
        cause = f"frame {mention['frame']} is not one of the turn's, {first} to {last}"
        case.expect(index, "visible", first <= mention["frame"] <= last, cause)
    if mention["kind"] == "promised" and turn["followed"]:
        case.expect(index, "visible", object_id in case.view(last), f"{missing} in the turn's last frame, {last}")


def _check_recalled(case: DialogUnderTest, index: int, turn: Json, mention: Json, description: list[Json]) -> None:
    object_id, words = mention["object"], span_text(turn, mention)
    case.expect(index, "time", 0 <= mention["frame"] < turn["frames"][0], f"frame {mention['frame']} is not earlier")
    cause = f"“{words}” recalls object {object_id}, which is visible in the key frame"
    case.expect(index, "time", object_id not in case.view(turn["key_frame"]), cause)
    whens = [fact["value"] for fact in description if fact["name"] == "when"]
    if case.expect(index, "time", len(whens) == 1, f"“{words}” has {len(whens)} `when` facts"):
        cause = f"“{words}”, but `{whens[0]}` is not true of object {object_id}"
        case.expect(index, "time", object_id in _recalled(case, index, whens[0]), cause)


def _check_resolved(case: DialogUnderTest, index: int, object_id: int) -> None:
    exchange = case.turns[index + 1 : index + 3]
    acts = [turn["act"] for turn in exchange]
    if case.expect(index, "ambiguity", acts == ["REQUEST:DISAMBIGUATE", "INFORM:DISAMBIGUATE"], f"{acts} follow it"):
        # "It" would fit alone among the last turn's objects, and settle nothing.
        settled = any(
            mention["object"] == object_id
            and mention["kind"] != "context"
            and not (mention.get("ambiguous") or mention.get("anchor"))
            for mention in exchange[1]["mentions"]
        )
        case.expect(index, "ambiguity", settled, f"turn {index + 2} does not single out object {object_id}")


def _rivals(case: DialogUnderTest, index: int, mention: Json, description: list[Json]) -> Collection[int]:
    """Return the objects that a listener would consider."""
    object_id, products = mention["object"], case.products
    match mention["kind"]:
        case "view" | "promised":
            return _view(case, case.turns[index], mention)
        case "time":
            when = next((fact["value"] for fact in description if fact["name"] == "when"), "seen")
            return _recalled(case, index, when)
        case "stock":
            return [other for other in products if other == object_id or products[other].id != products[object_id].id]
        case "context":
            return next((set(turn["objects"]) for turn in reversed(case.turns[:index]) if turn["objects"]), set())
    raise ValueError(f"{mention['kind']!r} is no kind of mention")


def _recalled(case: DialogUnderTest, index: int, when: str) -> Collection[int]:
    earlier = case.turns[:index]
    match when:
        case "seen":
            return case.products
        case "entrance":
            return case.view(0)
        case "discussed":
            return {object_id for turn in earlier for object_id in turn["objects"]}
        case "cart":
            return {
                object_id for turn in earlier if turn["act"] == "CONFIRM:ADD_TO_CART" for object_id in turn["objects"]
            }
    raise ValueError(f"{when!r} is no value of `when`")


def _fits(case: DialogUnderTest, turn: Json, mention: Json, object_id: int, fact: Json) -> bool:
    if fact["name"] in ATTRIBUTES:
        return has_attribute(case.products[object_id], fact["name"], fact["value"])
    if fact["name"] in _SPATIAL:
        return _is_placed(_view(case, turn, mention), object_id, fact)
    if fact["name"] == "when":
        return mention["kind"] == "time"
    return True


def _is_placed(view: RenderedView, object_id: int, fact: Json) -> bool:
    if object_id not in view:
        return False
    if fact["name"] == "side":
        return is_on_side(fact["value"], view[object_id])
    return fact["anchor"] in view and relation_holds(fact["value"], view[object_id], view[fact["anchor"]])
