"""The goal generator. Goals are drawn one at a time, since each depends on where the last one left the user."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from simulator.dialogs.flows import Flow
from simulator.dialogs.referring_expressions import can_refer_to, is_in_view, recall_options, vague_description
from simulator.dialogs.shop_context import Attributes
from simulator.dialogs.state import DialogState
from simulator.pose import Pose

ASKABLE = ("price", "brand", "size", "rating")
_SEARCHES = {"same": "GET_SIMILAR", "alternative": "ALTERNATE_SEARCH", "complementary": "COMPLEMENTARY_SEARCH"}
# In metres: nobody asks the way to something this near that they can see.
_WITHIN_REACH = 3.5


@dataclass(frozen=True)
class Goal:
    name: str
    # What the user talks about.
    about: tuple[int, ...] = ()
    vague: bool = False
    # A search's filter, and the object that the flow needs it to find, if any.
    filter: Attributes = field(default_factory=dict)
    wanted: int | None = None
    # Where a walk ends, and how the user sets out: asking the way or alone, to a new place or back.
    destination: Pose | None = None
    guided: bool = False
    returning: bool = False


def generate_goals(talk: DialogState, flow: Flow) -> Iterator[Goal]:
    for number, (meta_goal, target, viewpoint) in enumerate(
        zip(flow.agenda.goals, flow.targets, flow.viewpoints, strict=True)
    ):
        if number == 0:
            if talk.pose != viewpoint and talk.rng.random() < 0.35:
                yield Goal("UNKNOWN", wanted=target, destination=viewpoint)
            yield Goal("BROWSE", filter=search_filter(talk, target, more=talk.rng.randrange(3)), wanted=target)
        elif not meta_goal.comes_back:
            shared = [name for name in ("color", "pattern") if getattr(meta_goal, name) == "same"]
            yield from _search_goals(talk, flow.targets[number - 1], target, meta_goal.type, shared)
        last = number == len(flow.targets) - 1
        has_walked = any(walk["turns"][0] for walk in talk.walks)
        may_stay = not any(goal.comes_back for goal in flow.agenda.goals) and (has_walked or not last)
        yield from _walk_goals(talk, target, viewpoint, returning=meta_goal.comes_back, may_stay=may_stay)
        yield from _static_goals(talk, flow.targets[:number], target, last=last)


def _search_goals(talk: DialogState, last: int, target: int, relation: str, shared: list[str]) -> Iterator[Goal]:
    wish = search_filter(talk, target, shared, talk.rng.randrange(2) + (relation == "same" and not shared))
    name = _SEARCHES.get(relation, "REFINE_SEARCH")
    if relation == "arbitrary" and talk.rng.random() < 0.4:
        yield Goal("BROWSE", filter=wish, wanted=target)
        return
    about = (last,) if relation != "arbitrary" else ()
    if is_in_view(talk, target):
        yield Goal(name, about, filter=wish, wanted=target)
        return
    if talk.rng.random() < 0.1 and (hopeless := unmatched_filter(talk, target, talk.stage.objects)):
        yield Goal(f"GLOBAL_{name}", about, filter=hopeless)
        name, about = "REFINE_SEARCH", ()
    yield Goal(f"GLOBAL_{name}", about, filter=wish, wanted=target)


def _walk_goals(talk: DialogState, target: int, viewpoint: Pose, *, returning: bool, may_stay: bool) -> Iterator[Goal]:
    in_view = is_in_view(talk, target)
    near = in_view and math.dist(talk.pose[:2], talk.stage.objects[target].position[:2]) <= _WITHIN_REACH
    if talk.pose == viewpoint or (near and may_stay and talk.rng.random() < 0.5):
        return
    guided = not near and talk.rng.random() < (0.5 if in_view or returning else 1)
    yield Goal("ACTION", (target,), wanted=target, destination=viewpoint, guided=guided, returning=returning)


def _static_goals(talk: DialogState, earlier: tuple[int, ...], target: int, *, last: bool) -> Iterator[Goal]:
    """At least one goal, so that a static phase parts any two walks."""
    bought = target in talk.discussed("CONFIRM:ADD_TO_CART")
    buys = not bought and talk.rng.random() < (0.85 if last else 0.2)
    for _ in range(talk.rng.random() < 0.45 if buys else 1):
        yield _random_static_goal(talk, earlier, target)
    if buys:
        yield Goal("ADD_TO_CART", (target,))


def _random_static_goal(talk: DialogState, earlier: tuple[int, ...], target: int) -> Goal:
    """Something to do on the spot, drawn from what the spot allows."""
    rng, stage = talk.rng, talk.stage
    others = [one for one in talk.view.clear if one != target]
    around = [one for one in rng.sample(others, min(len(others), 10)) if is_in_view(talk, one)]
    past = [
        one for one in (*earlier, *rng.sample(list(talk.seen), min(len(talk.seen), 6))) if recall_options(talk, one)
    ]
    past = [one for one in past if one != target and can_refer_to(talk, one)]
    unclear = [one for one in around if vague_description(talk, one)]
    kind = stage.domain.types[stage.products[target].type]
    related = {
        "GET_SIMILAR": {kind.name},
        "ALTERNATE_SEARCH": kind.alternatives,
        "COMPLEMENTARY_SEARCH": kind.complements,
    }

    options = [(1.5, Goal("GET_INFO", (target,)))]
    # Two landmarks of an instruction are no pair to choose between.
    paired = len(talk.focus) == 2 and talk.turns[-1]["phase"] == "static"
    if paired and all(is_in_view(talk, one) or can_refer_to(talk, one) for one in talk.focus):
        options.append((4, Goal("COMPARE", tuple(talk.focus))))
    if past:
        options += [(2, Goal("COMPARE", (target, past[0]))), (1.2, Goal("GET_INFO", (rng.choice(past),)))]
    if unclear:
        options.append((1.5, Goal(rng.choice(["GET_INFO", "GET_INFO", "ADD_TO_CART"]), (unclear[0],), vague=True)))
    discussed = talk.discussed()
    for name, types in related.items():
        if found := [one for one in around if one not in discussed and stage.products[one].type in types]:
            wish = search_filter(talk, found[0], more=name == "GET_SIMILAR")
            options.append((1.2, Goal(name, (target,), filter=wish, wanted=found[0])))
            if name != "COMPLEMENTARY_SEARCH":
                options.append((0.6, Goal("COMPARE", (target, found[0]))))
    if alike := talk.stage.fitting({"type": kind.name}, around):
        options.append((0.8, Goal("REFINE_SEARCH", filter=search_filter(talk, alike[-1], more=2), wanted=alike[-1])))
    if hopeless := unmatched_filter(talk, target, talk.view.possible):
        options.append((0.5, Goal("REFINE_SEARCH", filter=hopeless)))
    options = [
        option
        for option in options
        if option[1].name not in ("GET_INFO", "COMPARE") or askable_attributes(talk, option[1])
    ]
    if not options:
        return Goal("ADD_TO_CART", (target,))
    return rng.choices([goal for _, goal in options], [weight for weight, _ in options])[0]


def askable_attributes(talk: DialogState, goal: Goal) -> list[str]:
    """The attributes that the catalogue has for all of the goal's objects, unless the user has heard them all."""
    heard = {(fact.get("object"), fact["name"]) for turn in talk.turns for fact in turn["facts"]}
    known = [name for name in ASKABLE if all(talk.stage.attributes(one, [name]) for one in goal.about)]
    return [name for name in known if not all((one, name) in heard for one in goal.about)]


_CRITERIA = ("color", "color", "pattern", "brand", "size", "price", "rating")


def search_filter(talk: DialogState, wanted: int, shared: Iterable[str] = (), more: int = 0) -> Attributes:
    """The object's type, the attributes that it shares with the last one, and some more that it meets."""
    found = talk.stage.attributes(wanted, ["type", *shared, *talk.rng.sample(_CRITERIA, more)])
    if (price := found.pop("price", None)) is not None:
        step = 5 if price < 20 else 10 if price < 100 else 50
        found["max_price"] = (math.floor(price / step) + 1) * step
    if (rating := found.pop("rating", 0)) >= 3:
        found["min_rating"] = math.floor(rating * 2) / 2
    return found


def unmatched_filter(talk: DialogState, like: int, scope: Iterable[int]) -> Attributes | None:
    """The object's type with another's colour and brand, if nothing in the scope has them."""
    other = talk.rng.choice(list(talk.stage.objects))
    names = talk.rng.choice([("color",), ("color", "brand"), ("color", "pattern")])
    wish = talk.stage.attributes(like, ["type"]) | talk.stage.attributes(other, names)
    return None if talk.stage.fitting(wish, scope) else wish
