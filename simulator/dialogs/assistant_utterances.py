"""The assistant simulator: it resolves the user's request against the view and the catalogue."""

from simulator.dialogs.goals import Goal
from simulator.dialogs.referring_expressions import can_refer_to, is_in_view, refer, refer_by_stock
from simulator.dialogs.state import DialogState, Turn
from simulator.dialogs.templates import Phrase
from simulator.dialogs.walking_instructions import guide_user

_OFFERS = {"INFORM:ALTERNATE": "offer_alternative", "INFORM:COMPLEMENTARY": "offer_complement"}


def is_ambiguous(request: Turn) -> bool:
    return any(mention.get("ambiguous") for mention in request["mentions"])


def ask_which(talk: DialogState, goal: Goal) -> None:
    talk.say("which", goal.name, {})


def say_reply(talk: DialogState, goal: Goal, request: Turn) -> None:
    match request["act"]:
        case "REQUEST:LOCATE" if goal.destination:
            guide_user(talk, goal.destination, goal.wanted)
        case "INFORM:LOCATE":
            pass
        case "REQUEST:ADD_TO_CART":
            _add_to_cart(talk, goal, request["objects"])
        case "ASK:GET" | "REQUEST:COMPARE":
            _look_up(talk, goal, request)
        case _:
            _offer(talk, goal, request)


def _add_to_cart(talk: DialogState, goal: Goal, objects: list[int]) -> None:
    count = len(objects)
    gaps = {"object": refer(talk, "assistant", objects[0], pronoun=count == 1)}
    if count > 1:
        gaps["quantity"] = talk.wording.phrase(f"quantity_{count}").stating("quantity", count, objects[0])
    talk.say("added_several" if count > 1 else "added", goal.name, gaps, objects=list(objects))


def _look_up(talk: DialogState, goal: Goal, request: Turn) -> None:
    objects, slots = request["objects"], {}
    gaps: dict[str, Phrase] = {}
    alone = len(objects) == 1
    for one, (name, details) in zip(
        objects,
        [("object", "details")] if alone else [("first", "first_details"), ("second", "second_details")],
        strict=True,
    ):
        slots[f"Object ID: {one}"] = stated = talk.stage.attributes(one, request["request_slots"])
        gaps |= {name: refer(talk, "assistant", one, pronoun=alone), details: talk.wording.details(stated, one)}
    talk.say("inform" if alone else "compared", goal.name, gaps, slots=slots, request_slots=request["request_slots"][:])


def _offer(talk: DialogState, goal: Goal, request: Turn) -> None:
    slots = dict(request["slots"])
    if goal.wanted is None:
        talk.say("nothing_in_stock" if goal.name.startswith("GLOBAL_") else "nothing_here", goal.name, {}, slots=slots)
        return
    here = is_in_view(talk, goal.wanted)
    # Not what has already come up, nor the same product from another shelf.
    named = {talk.stage.products[one].id for one in (goal.wanted, *talk.discussed())}
    fitting = talk.stage.fitting(slots, talk.view.clear if here else talk.stage.objects)
    fitting = list(
        {talk.stage.products[one].id: one for one in fitting if talk.stage.products[one].id not in named}.values()
    )
    more = [one for one in fitting if (is_in_view if here else can_refer_to)(talk, one)]
    offered = [goal.wanted, *talk.rng.sample(more, min(len(more), talk.rng.choice((1, 1, 2, 2))))]
    talk.rng.shuffle(offered)
    phrases = [
        refer(talk, "assistant", one, pronoun=False) if here else refer_by_stock(talk, one, definite=False)
        for one in offered
    ]
    situation = _OFFERS.get(request["act"], "offer_here" if here else "offer_stock")
    talk.say(situation, goal.name, {"objects": talk.wording.listed(phrases)}, slots=slots)
