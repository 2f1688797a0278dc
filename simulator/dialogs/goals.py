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

_CRITERIA = ("color", "color", "pattern", "brand", "size", "price", "rating")
# A budget is rounded up to the step of the first limit that the price is under.
_PRICE_STEPS = ((20, 5), (100, 10), (math.inf, 50))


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


def generate_goals(dialog: DialogState, flow: Flow) -> Iterator[Goal]:
    stops = zip(flow.agenda.goals, flow.targets, flow.viewpoints, strict=True)
    for number, (meta_goal, target, viewpoint) in enumerate(stops):
        if number == 0:
            if dialog.pose != viewpoint and dialog.rng.random() < 0.35:
                yield Goal("UNKNOWN", wanted=target, destination=viewpoint)
            yield Goal("BROWSE", filter=_search_filter(dialog, target, more=dialog.rng.randrange(3)), wanted=target)
        elif not meta_goal.comes_back:
            shared = [name for name in ("color", "pattern") if getattr(meta_goal, name) == "same"]
            yield from _search_goals(dialog, flow.targets[number - 1], target, meta_goal.type, shared)
        last = number == len(flow.targets) - 1
        has_walked = any(walk["turns"][0] for walk in dialog.walks)
        may_stay = not any(goal.comes_back for goal in flow.agenda.goals) and (has_walked or not last)
        yield from _walk_goals(dialog, target, viewpoint, returning=meta_goal.comes_back, may_stay=may_stay)
        yield from _static_goals(dialog, flow.targets[:number], target, last=last)


def _search_goals(dialog: DialogState, last: int, target: int, relation: str, shared: list[str]) -> Iterator[Goal]:
    least = 1 if relation == "same" and not shared else 0
    criteria = _search_filter(dialog, target, shared, least + dialog.rng.randrange(2))
    name = _SEARCHES.get(relation, "REFINE_SEARCH")
    if relation == "arbitrary" and dialog.rng.random() < 0.4:
        yield Goal("BROWSE", filter=criteria, wanted=target)
        return
    about = (last,) if relation != "arbitrary" else ()
    if is_in_view(dialog, target):
        yield Goal(name, about, filter=criteria, wanted=target)
        return
    if dialog.rng.random() < 0.1 and (unmatched := _unmatched_filter(dialog, target, dialog.context.objects)):
        yield Goal(f"GLOBAL_{name}", about, filter=unmatched)
        name, about = "REFINE_SEARCH", ()
    yield Goal(f"GLOBAL_{name}", about, filter=criteria, wanted=target)


def _walk_goals(
    dialog: DialogState, target: int, viewpoint: Pose, *, returning: bool, may_stay: bool
) -> Iterator[Goal]:
    in_view = is_in_view(dialog, target)
    near = in_view and math.dist(dialog.pose[:2], dialog.context.objects[target].position[:2]) <= _WITHIN_REACH
    if dialog.pose == viewpoint or (near and may_stay and dialog.rng.random() < 0.5):
        return
    guided = not near and dialog.rng.random() < (0.5 if in_view or returning else 1)
    yield Goal("ACTION", (target,), wanted=target, destination=viewpoint, guided=guided, returning=returning)


def _static_goals(dialog: DialogState, earlier: tuple[int, ...], target: int, *, last: bool) -> Iterator[Goal]:
    """Yield at least one goal, so that a static phase parts any two walks."""
    bought = target in dialog.discussed("CONFIRM:ADD_TO_CART")
    buys = not bought and dialog.rng.random() < (0.85 if last else 0.2)
    if not buys or dialog.rng.random() < 0.45:
        yield _random_static_goal(dialog, earlier, target)
    if buys:
        yield Goal("ADD_TO_CART", (target,))


def _random_static_goal(dialog: DialogState, earlier: tuple[int, ...], target: int) -> Goal:
    rng, context = dialog.rng, dialog.context
    others = [one for one in dialog.view.clear if one != target]
    around = [one for one in rng.sample(others, min(len(others), 10)) if is_in_view(dialog, one)]
    seen = (*earlier, *rng.sample(list(dialog.seen), min(len(dialog.seen), 6)))
    past = [one for one in seen if one != target and recall_options(dialog, one) and can_refer_to(dialog, one)]
    unclear = [one for one in around if vague_description(dialog, one)]
    kind = context.domain.types[context.products[target].type]
    related = {
        "GET_SIMILAR": {kind.name},
        "ALTERNATE_SEARCH": kind.alternatives,
        "COMPLEMENTARY_SEARCH": kind.complements,
    }

    options = [(1.5, Goal("GET_INFO", (target,)))]
    # Two landmarks of an instruction are no pair to choose between.
    paired = len(dialog.focus) == 2 and dialog.turns[-1]["phase"] == "static"
    if paired and all(is_in_view(dialog, one) or can_refer_to(dialog, one) for one in dialog.focus):
        options.append((4, Goal("COMPARE", tuple(dialog.focus))))
    if past:
        options += [(2, Goal("COMPARE", (target, past[0]))), (1.2, Goal("GET_INFO", (rng.choice(past),)))]
    if unclear:
        options.append((1.5, Goal(rng.choice(["GET_INFO", "GET_INFO", "ADD_TO_CART"]), (unclear[0],), vague=True)))
    discussed = dialog.discussed()
    for name, types in related.items():
        if found := [one for one in around if one not in discussed and context.products[one].type in types]:
            criteria = _search_filter(dialog, found[0], more=1 if name == "GET_SIMILAR" else 0)
            options.append((1.2, Goal(name, (target,), filter=criteria, wanted=found[0])))
            if name != "COMPLEMENTARY_SEARCH":
                options.append((0.6, Goal("COMPARE", (target, found[0]))))
    if alike := context.matching({"type": kind.name}, around):
        options.append((0.8, Goal("REFINE_SEARCH", filter=_search_filter(dialog, alike[-1], more=2), wanted=alike[-1])))
    if unmatched := _unmatched_filter(dialog, target, dialog.view.possible):
        options.append((0.5, Goal("REFINE_SEARCH", filter=unmatched)))
    options = [
        (weight, goal)
        for weight, goal in options
        if goal.name not in ("GET_INFO", "COMPARE") or askable_attributes(dialog, goal)
    ]
    if not options:
        return Goal("ADD_TO_CART", (target,))
    return rng.choices([goal for _, goal in options], [weight for weight, _ in options])[0]


def askable_attributes(dialog: DialogState, goal: Goal) -> list[str]:
    """Return the attributes that all of the goal's objects have, and that the user has yet to hear."""
    heard = {(fact.get("object"), fact["name"]) for turn in dialog.turns for fact in turn["facts"]}
    known = [name for name in ASKABLE if all(dialog.context.attributes(one, [name]) for one in goal.about)]
    return [name for name in known if not all((one, name) in heard for one in goal.about)]


def _search_filter(dialog: DialogState, wanted: int, shared: Iterable[str] = (), more: int = 0) -> Attributes:
    """Return the object's type, its `shared` attributes, and `more` criteria that it meets."""
    found = dialog.context.attributes(wanted, ["type", *shared, *dialog.rng.sample(_CRITERIA, more)])
    if (price := found.pop("price", None)) is not None:
        step = next(step for limit, step in _PRICE_STEPS if price < limit)
        found["max_price"] = (math.floor(price / step) + 1) * step
    if (rating := found.pop("rating", 0)) >= 3:
        found["min_rating"] = math.floor(rating * 2) / 2
    return found


def _unmatched_filter(dialog: DialogState, like: int, scope: Iterable[int]) -> Attributes | None:
    """Return the object's type with another's attributes, if nothing in the scope matches."""
    other = dialog.rng.choice(list(dialog.context.objects))
    names = dialog.rng.choice([("color",), ("color", "brand"), ("color", "pattern")])
    criteria = dialog.context.attributes(like, ["type"]) | dialog.context.attributes(other, names)
    return None if dialog.context.matching(criteria, scope) else criteria
