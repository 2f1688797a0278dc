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


def say_request(dialog: DialogState, goal: Goal) -> Turn:
    if goal.destination:
        _start_walk(dialog, goal)
    elif goal.filter:
        _search(dialog, goal)
    elif goal.name == "ADD_TO_CART":
        _buy(dialog, goal)
    else:
        _ask(dialog, goal)
    return dialog.turns[-1]


def say_clarification(dialog: DialogState, goal: Goal) -> None:
    description = choose_description(list(unique_descriptions(dialog.context, dialog.view, goal.about[0])), dialog.rng)
    phrase = refer_by_view(dialog, "user", description, kind="view", frame=dialog.next_frame)
    dialog.say("clarify", goal.name, {"object": phrase})


def _subject(dialog: DialogState, goal: Goal, *, pronoun: bool = True) -> Phrase:
    one = goal.about[0]
    if goal.vague and (attributes := vague_description(dialog, one)):
        return refer_by_view(
            dialog, "user", Description(one, attributes), kind="view", frame=dialog.next_frame, ambiguous=True
        )
    return refer(dialog, "user", one, pronoun=pronoun)


def _start_walk(dialog: DialogState, goal: Goal) -> None:
    assert goal.destination and goal.wanted is not None
    gaps = {"object": _subject(dialog, goal, pronoun=not goal.returning)} if goal.about else {}
    if goal.guided:
        dialog.say("locate_again" if goal.returning else "locate", goal.name, gaps)
        return
    situation = "approach" if goal.about else "wander"
    walk_unguided(dialog, goal.destination, goal.wanted, "go_back" if goal.returning else situation, goal.name, **gaps)


def _search(dialog: DialogState, goal: Goal) -> None:
    gaps = {"filter": dialog.phrases.indefinite(dialog.phrases.noun_phrase(goal.filter))}
    if goal.about:
        situation = dialog.rng.choice(_OPENINGS[goal.name.removeprefix("GLOBAL_")])
        if situation == "disprefer" and goal.about[0] in dialog.discussed("CONFIRM:ADD_TO_CART"):
            situation = "alternate"
        gaps["object"] = _subject(dialog, goal)
    elif goal.name == "BROWSE":
        situation = "new_search" if dialog.discussed() else "browse"
    else:
        situation = "refine_here" if goal.name == "REFINE_SEARCH" else "refine"
    dialog.say(situation, goal.name, gaps, slots=dict(goal.filter))


def _buy(dialog: DialogState, goal: Goal) -> None:
    if goal.vague or dialog.rng.random() < 0.85:
        dialog.say("buy", goal.name, {"object": _subject(dialog, goal)})
        return
    count = dialog.rng.choice((2, 2, 3))
    quantity = dialog.phrases.phrase(f"quantity_{count}").with_fact("quantity", count, goal.about[0])
    gaps = {"object": _subject(dialog, goal, pronoun=False), "quantity": quantity}
    dialog.say("buy_several", goal.name, gaps, objects=[goal.about[0]] * count)


def _ask(dialog: DialogState, goal: Goal) -> None:
    names = askable_attributes(dialog, goal)
    asked = dialog.rng.sample(names, min(len(names), dialog.rng.choice((1, 1, 2))))
    gaps = {"asked": dialog.phrases.join_list([dialog.phrases.phrase(f"asked_{name}") for name in asked])}
    if goal.name == "GET_INFO":
        situation, gaps["object"] = "ask", _subject(dialog, goal)
    elif list(goal.about) == dialog.focus:
        first, second = goal.about
        both = dialog.phrases.phrase("plural_pronoun").with_mention(second, "context").with_mention(first, "context")
        situation, gaps["objects"] = "compare_those", both
    else:
        situation = "compare"
        gaps["first"], gaps["second"] = (refer(dialog, "user", one, pronoun=False) for one in goal.about)
    dialog.say(situation, goal.name, gaps, request_slots=asked)
