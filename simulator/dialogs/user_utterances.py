"""The user simulator: it turns a goal into an act, slots and references, and says them."""

from simulator.dialogs.goals import Goal, askable_attributes
from simulator.dialogs.referring_expressions import (
    Description,
    choose_description,
    refer,
    refer_by_view,
    unique_descriptions,
    vague_description,
)
from simulator.dialogs.state import DialogState, Turn
from simulator.dialogs.templates import Phrase
from simulator.dialogs.walking_instructions import walk_unguided

# Repeats make a situation likelier.
_OPENINGS = {
    "GET_SIMILAR": ("similar", "similar", "prefer"),
    "ALTERNATE_SEARCH": ("alternate", "alternate", "disprefer"),
    "COMPLEMENTARY_SEARCH": ("complementary",),
}


def say_request(talk: DialogState, goal: Goal) -> Turn:
    if goal.destination:
        _start_walk(talk, goal)
    elif goal.filter:
        _search(talk, goal)
    elif goal.name == "ADD_TO_CART":
        _buy(talk, goal)
    else:
        _ask(talk, goal)
    return talk.turns[-1]


def say_clarification(talk: DialogState, goal: Goal) -> None:
    description = choose_description(list(unique_descriptions(talk.stage, talk.view, goal.about[0])), talk.rng)
    phrase = refer_by_view(talk, "user", description, kind="view", frame=talk.next_frame)
    talk.say("clarify", goal.name, {"object": phrase})


def _subject(talk: DialogState, goal: Goal, *, pronoun: bool = True) -> Phrase:
    one = goal.about[0]
    if goal.vague and (attributes := vague_description(talk, one)):
        return refer_by_view(
            talk, "user", Description(one, attributes), kind="view", frame=talk.next_frame, ambiguous=True
        )
    return refer(talk, "user", one, pronoun=pronoun)


def _start_walk(talk: DialogState, goal: Goal) -> None:
    assert goal.destination and goal.wanted is not None
    gaps = {"object": _subject(talk, goal, pronoun=not goal.returning)} if goal.about else {}
    if goal.guided:
        talk.say("locate_again" if goal.returning else "locate", goal.name, gaps)
    else:
        situation = "go_back" if goal.returning else "approach" if goal.about else "wander"
        walk_unguided(talk, goal.destination, goal.wanted, situation, goal.name, **gaps)


def _search(talk: DialogState, goal: Goal) -> None:
    gaps = {"filter": talk.wording.indefinite(talk.wording.thing(goal.filter))}
    if goal.about:
        situation = talk.rng.choice(_OPENINGS[goal.name.removeprefix("GLOBAL_")])
        if situation == "disprefer" and goal.about[0] in talk.discussed("CONFIRM:ADD_TO_CART"):
            situation = "alternate"
        gaps["object"] = _subject(talk, goal)
    elif goal.name == "BROWSE":
        situation = "new_search" if talk.discussed() else "browse"
    else:
        situation = "refine_here" if goal.name == "REFINE_SEARCH" else "refine"
    talk.say(situation, goal.name, gaps, slots=dict(goal.filter))


def _buy(talk: DialogState, goal: Goal) -> None:
    if goal.vague or talk.rng.random() < 0.85:
        talk.say("buy", goal.name, {"object": _subject(talk, goal)})
        return
    count = talk.rng.choice((2, 2, 3))
    quantity = talk.wording.phrase(f"quantity_{count}").stating("quantity", count, goal.about[0])
    gaps = {"object": _subject(talk, goal, pronoun=False), "quantity": quantity}
    talk.say("buy_several", goal.name, gaps, objects=[goal.about[0]] * count)


def _ask(talk: DialogState, goal: Goal) -> None:
    names = askable_attributes(talk, goal)
    asked = talk.rng.sample(names, min(len(names), talk.rng.choice((1, 1, 2))))
    gaps = {"asked": talk.wording.listed([talk.wording.phrase(f"asked_{name}") for name in asked])}
    if goal.name == "GET_INFO":
        situation, gaps["object"] = "ask", _subject(talk, goal)
    elif list(goal.about) == talk.focus:
        first, second = goal.about
        both = talk.wording.phrase("plural_pronoun").mentioning(second, "context").mentioning(first, "context")
        situation, gaps["objects"] = "compare_those", both
    else:
        situation = "compare"
        gaps["first"], gaps["second"] = (refer(talk, "user", one, pronoun=False) for one in goal.about)
    talk.say(situation, goal.name, gaps, request_slots=asked)
