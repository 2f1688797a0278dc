"""The assistant simulator: it resolves the user's request against the view and the catalogue."""

from simulator.dialogs.goals import Goal
from simulator.dialogs.referring_expressions import can_refer_to, is_in_view, refer, refer_by_stock
from simulator.dialogs.state import DialogState, Turn
from simulator.dialogs.templates import Phrase
from simulator.dialogs.walking_instructions import guide_user

_OFFERS = {"INFORM:ALTERNATE": "offer_alternative", "INFORM:COMPLEMENTARY": "offer_complement"}


def is_ambiguous(request: Turn) -> bool:
    return any(mention.get("ambiguous") for mention in request["mentions"])


def ask_which(dialog: DialogState, goal: Goal) -> None:
    dialog.say("which", goal.name, {})


def say_reply(dialog: DialogState, goal: Goal, request: Turn) -> None:
    match request["act"]:
        case "REQUEST:LOCATE" if goal.destination:
            guide_user(dialog, goal.destination, goal.wanted)
        case "INFORM:LOCATE":
            pass
        case "REQUEST:ADD_TO_CART":
            _add_to_cart(dialog, goal, request["objects"])
        case "ASK:GET" | "REQUEST:COMPARE":
            _look_up(dialog, goal, request)
        case _:
            _offer(dialog, goal, request)


def _add_to_cart(dialog: DialogState, goal: Goal, objects: list[int]) -> None:
    count = len(objects)
    gaps = {"object": refer(dialog, "assistant", objects[0], pronoun=count == 1)}
    if count > 1:
        gaps["quantity"] = dialog.phrases.phrase(f"quantity_{count}").with_fact("quantity", count, objects[0])
    dialog.say("added_several" if count > 1 else "added", goal.name, gaps, objects=list(objects))


def _look_up(dialog: DialogState, goal: Goal, request: Turn) -> None:
    objects, slots = request["objects"], {}
    gaps: dict[str, Phrase] = {}
    alone = len(objects) == 1
    gap_names = [("object", "details")] if alone else [("first", "first_details"), ("second", "second_details")]
    for one, (name, details) in zip(objects, gap_names, strict=True):
        slots[f"Object ID: {one}"] = stated = dialog.context.attributes(one, request["request_slots"])
        gaps |= {name: refer(dialog, "assistant", one, pronoun=alone), details: dialog.phrases.details(stated, one)}
    dialog.say(
        "inform" if alone else "compared", goal.name, gaps, slots=slots, request_slots=request["request_slots"][:]
    )


def _offer(dialog: DialogState, goal: Goal, request: Turn) -> None:
    slots, context, rng = dict(request["slots"]), dialog.context, dialog.rng
    if goal.wanted is None:
        situation = "nothing_in_stock" if goal.name.startswith("GLOBAL_") else "nothing_here"
        dialog.say(situation, goal.name, {}, slots=slots)
        return
    here = is_in_view(dialog, goal.wanted)
    # What has already come up is not offered, nor is the same product from another shelf.
    named = {context.products[one].id for one in (goal.wanted, *dialog.discussed())}
    matches = context.matching(slots, dialog.view.clear if here else context.objects)
    by_product = {context.products[one].id: one for one in matches}
    can_offer = is_in_view if here else can_refer_to
    more = [one for product, one in by_product.items() if product not in named and can_offer(dialog, one)]
    offered = [goal.wanted, *rng.sample(more, min(len(more), rng.choice((1, 1, 2, 2))))]
    rng.shuffle(offered)
    if here:
        phrases = [refer(dialog, "assistant", one, pronoun=False) for one in offered]
    else:
        phrases = [refer_by_stock(dialog, one, definite=False) for one in offered]
    situation = _OFFERS.get(request["act"], "offer_here" if here else "offer_stock")
    dialog.say(situation, goal.name, {"objects": dialog.phrases.join_list(phrases)}, slots=slots)
