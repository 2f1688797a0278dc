"""Ways to spoil a dialog. Each returns the turn at fault, or raises StopIteration if the dialog has no place for it."""

import math

from simulator.verification.dialog_under_test import is_within, span_text

FAULTS = {}
OPPOSITES = {"left": "right", "right": "left", "above": "below", "below": "above"}


def caught_by(rule):
    def register(fault):
        FAULTS[fault.__name__] = fault, rule
        return fault

    return register


def turn_where(case, wanted):
    return next((index, turn) for index, turn in enumerate(case.turns) if wanted(turn))


def piece_where(case, field, wanted):
    return next((index, turn, one) for index, turn in enumerate(case.turns) for one in turn[field] if wanted(one))


def fact_named(case, name):
    return piece_where(case, "facts", lambda fact: fact["name"] == name and "object" in fact)


def mention_of(case, kind):
    return piece_where(case, "mentions", lambda one: one["kind"] == kind and not one.get("ambiguous"))


def reword(turn, fact, words):
    """Changes a fact's words and keeps the spans and the template in step, so that only the claim is false."""
    start, end = fact["span"]
    turn["text"] = turn["template"] = turn["text"][:start] + words + turn["text"][end:]
    turn["placeholders"] = []
    for piece in turn["facts"] + turn["mentions"]:
        piece["span"] = [edge + len(words) - (end - start) if edge >= end else edge for edge in piece["span"]]


def lie(turn, fact, value, words=None):
    reword(turn, fact, words or span_text(turn, fact).replace(str(fact["value"]), value))
    fact["value"] = value


def strip_description(turn, mention):
    turn["facts"] = [fact for fact in turn["facts"] if fact["name"] == "when" or not is_within(fact, mention)]


def hidden_object(case, frame):
    return next(thing for thing in case.products if thing not in case.view(frame))


def move(case, frame, **changes):
    pose = case.poses[frame]
    case.poses[frame] = pose._replace(**{name: getattr(pose, name) + by for name, by in changes.items()})


def guided_walk(case):
    return next(walk for walk in case.dialog["walks"] if walk["guided"] and walk["target"] is not None)


def offer(case):
    return next(
        (index, turn, case.turns[index - 1])
        for index, turn in enumerate(case.turns)
        if index and turn["speaker"] == "assistant" and turn["objects"] and "type" in case.turns[index - 1]["slots"]
    )


def _false_attribute(name, value, words):
    def fault(case):
        index, turn, fact = fact_named(case, name)
        lie(turn, fact, value, words)
        return index

    FAULTS[f"false_{name}"] = fault, "attribute"


def _false_words(name, words):
    def fault(case):
        index, turn, fact = piece_where(case, "facts", lambda fact: fact["name"] == name)
        reword(turn, fact, words(span_text(turn, fact)))
        return index

    FAULTS[f"true_label_on_false_{name}"] = fault, "wording"


def _unlabelled(name, words):
    def fault(case):
        turn = case.turns[0]
        turn["text"] += words
        turn["template"] += words
        return 0

    FAULTS[f"unlabelled_{name}"] = fault, "unlabelled"


def _opposite(rule, *directions):
    def fault(case):
        index, turn, fact = piece_where(case, "facts", lambda one: one["name"] == rule and one["value"] in directions)
        lie(turn, fact, OPPOSITES[fact["value"]])
        return index

    FAULTS[f"opposite_{rule}_{'_'.join(directions)}"] = fault, rule


def _vague(kind):
    def fault(case):
        index, turn, mention = mention_of(case, kind)
        strip_description(turn, mention)
        return index

    FAULTS[f"vague_{kind}_mention"] = fault, "reference"


_false_attribute("type", "kilt", "kilt")
_false_attribute("color", "mauve", "mauve")
_false_attribute("pattern", "paisley", "paisley")
_false_attribute("brand", "Nobody", "Nobody")
_false_attribute("size", "XXXS", "XXXS")
_false_attribute("price", 0.01, "$0.01")
_false_attribute("rating", 0.1, "0.1")
_false_words("type", lambda words: f"T-{words}")
_false_words("color", lambda words: f"{words} and mauve")
_false_words("price", lambda words: words.replace("$", "$1"))
_false_words("side", lambda words: "on the right" if "left" in words else "on the left")
_false_words("turn", lambda words: words.split()[-1] if " " in words else f"sharply {words}")
_false_words("distance", lambda words: "70 metres")
_false_words("quantity", lambda words: "nine")
_false_words("when", lambda words: "I dreamt of")
_unlabelled("direction", " Look below.")
_unlabelled("colour", " Red suits me.")
_unlabelled("price", " I have $40.")
_opposite("side", "left", "right")
_opposite("relation", "left", "right")
_opposite("relation", "above", "below")
_vague("view")
_vague("promised")
_vague("stock")


@caught_by("reference")
def it_after_two_objects(case):
    index, turn, mention = mention_of(case, "context")
    strip_description(turn, mention)
    before = next(other for other in reversed(case.turns[:index]) if other["objects"])
    before["objects"].append(next(thing for thing in case.products if thing not in before["objects"]))
    return index


@caught_by("reference")
def ambiguous_without_its_label(case):
    index, _, mention = piece_where(case, "mentions", lambda mention: mention.get("ambiguous"))
    del mention["ambiguous"]
    return index


@caught_by("ambiguity")
def clear_but_labelled_ambiguous(case):
    index, turn, _ = piece_where(case, "mentions", lambda mention: mention.get("ambiguous"))
    settled = case.turns[index + 2]
    turn.update({name: settled[name] for name in ("text", "template", "placeholders", "facts")})
    turn["mentions"] = [{**one, "frame": turn["key_frame"], "ambiguous": True} for one in settled["mentions"]]
    return index


@caught_by("ambiguity")
def ambiguity_settled_on_another_object(case):
    index, _, _ = piece_where(case, "mentions", lambda mention: mention.get("ambiguous"))
    for mention in case.turns[index + 2]["mentions"]:
        mention["object"] = hidden_object(case, 0)
    return index


@caught_by("ambiguity")
def ambiguity_ignored(case):
    index, _, _ = piece_where(case, "mentions", lambda mention: mention.get("ambiguous"))
    case.turns[index + 1]["act"] = "INFORM:GET"
    return index


@caught_by("visible")
def looking_the_other_way(case):
    index, _, mention = mention_of(case, "view")
    move(case, mention["frame"], yaw=180)
    return index


@caught_by("visible")
def hidden_behind_something(case):
    """In the middle of the picture, so only its pixels can tell."""
    index, _, mention = mention_of(case, "view")
    x, y, _, yaw, _ = case.poses[mention["frame"]]
    mention["object"] = next(
        thing
        for thing, (east, north) in case.places.items()
        if thing not in case.view(mention["frame"])
        and math.dist((x, y), (east, north)) > 3
        and math.cos(math.atan2(x - east, north - y) - math.radians(yaw)) > 0.95
    )
    return index


@caught_by("visible")
def visible_only_in_another_turn(case):
    index, turn, mention = mention_of(case, "view")
    mention["frame"] = turn["frames"][1] + 1
    return index


@caught_by("visible")
def empty_promise(case):
    index, turn, _ = mention_of(case, "promised")
    turn["instruction"]["end"][3] += 180
    return index


@caught_by("visible")
def recalled_but_never_seen(case):
    index, _, mention = mention_of(case, "time")
    move(case, mention["frame"], yaw=180)
    return index


@caught_by("time")
def recalled_while_in_view(case):
    index, turn, mention = mention_of(case, "time")
    case.poses[turn["key_frame"]] = case.poses[mention["frame"]]
    return index


@caught_by("time")
def recalled_from_an_empty_cart(case):
    index, turn, fact = fact_named(case, "when")
    lie(turn, fact, "cart", "in my cart")
    for earlier in case.turns[:index]:
        earlier["act"] = earlier["act"].replace("CONFIRM:ADD_TO_CART", "INFORM:GET")
    return index


@caught_by("slots")
def false_slot(case):
    index, turn = turn_where(case, lambda turn: any(key.startswith("Object ID") for key in turn["slots"]))
    next(iter(turn["slots"].values()))["price"] = 0.01
    return index


@caught_by("slots")
def filter_other_than_said(case):
    index, turn, _ = piece_where(case, "facts", lambda fact: fact["name"] == "type" and "object" not in fact)
    turn["slots"]["type"] = "kilt"
    return index


@caught_by("offer")
def offer_over_the_budget(case):
    index, _, request = offer(case)
    request["slots"]["max_price"] = 0.01
    return index


@caught_by("nothing")
def nothing_found_though_there_is(case):
    index, turn, _ = offer(case)
    turn.update(objects=[], mentions=[], facts=[])
    return index


@caught_by("objects")
def object_left_out(case):
    index, turn = turn_where(case, lambda turn: turn["objects"])
    turn["objects"].pop()
    return index


@caught_by("objects")
def objects_out_of_order(case):
    index, turn = turn_where(
        case, lambda turn: len({tuple(one["span"]) for one in turn["mentions"]}) > 1 and len(set(turn["objects"])) > 1
    )
    turn["objects"].reverse()
    return index


@caught_by("template")
def text_other_than_the_template(case):
    case.turns[1]["text"] += " Really."
    return 1


@caught_by("span")
def placeholder_off_by_one(case):
    index, _, placeholder = piece_where(case, "placeholders", bool)
    placeholder["span"][1] += 1
    return index


@caught_by("files")
def template_dropped_to_pass_as_human(case):
    del case.turns[1]["template"]
    return 1


@caught_by("files")
def unknown_object(case):
    index, _, fact = fact_named(case, "type")
    fact["object"] = 10**6
    return index


def _unmet(aspect, demand, spoil):
    def fault(case):
        agenda, targets = case.dialog["agenda"], case.dialog["targets"]
        goal = next(iter(agenda["goals"][1:]))
        goal.update(dict.fromkeys(goal, "arbitrary"), **{aspect: demand})
        del agenda["goals"][2:], targets[2:]
        if not spoil(agenda, *(case.products[target] for target in targets)):
            raise StopIteration

    FAULTS[f"agenda_{aspect}_{demand}"] = fault, "agenda"


_unmet("color", "same", lambda _, one, other: one.color[:3] != other.color[:3])
_unmet("pattern", "same", lambda _, one, other: one.pattern != other.pattern)
_unmet("type", "same", lambda _, one, other: one.type != other.type)
_unmet("type", "alternative", lambda agenda, one, other: other.type not in agenda["alternatives"][one.type])
_unmet("type", "complementary", lambda agenda, one, other: other.type not in agenda["complements"][one.type])
_unmet("position", "close", lambda agenda, *_: agenda.update(close=0.01) or True)
_unmet("position", "far", lambda agenda, *_: agenda.update(far=100) or True)
_unmet("position", "come_back_to_1", lambda _, one, other: one != other)


@caught_by("frames")
def gap_between_turns(case):
    case.turns[2]["frames"][0] += 1
    return 2


@caught_by("frames")
def pose_missing(case):
    case.poses.pop()


@caught_by("motion")
def teleport(case):
    index, turn = turn_where(case, lambda turn: turn["phase"] == "active")
    move(case, turn["frames"][0] + 1, x=0.6)
    return index


@caught_by("clearance")
def through_a_fixture(case):
    x, y, _ = case.shop.fixtures[-1].parts[-1].position
    case.poses[1] = case.poses[1]._replace(x=x, y=y)
    return 0


@caught_by("clearance")
def against_a_wall(case):
    case.poses[1] = case.poses[1]._replace(y=0.19)
    return 0


@caught_by("followed")
def failure_labelled_followed(case):
    index, turn = turn_where(case, lambda turn: turn.get("followed") is False)
    turn["followed"] = True
    return index


@caught_by("followed")
def success_labelled_failed(case):
    index, turn = turn_where(case, lambda turn: turn.get("followed"))
    turn["followed"] = False
    return index


@caught_by("remedy")
def failure_without_remedy(case):
    index, _ = turn_where(case, lambda turn: turn.get("followed") is False)
    next(turn for turn in case.turns[index + 1 :] if "instruction" in turn)["act"] = "INFORM:DIRECTION_TURN"
    return index


@caught_by("instruction")
def turn_said_the_wrong_way(case):
    index, turn, fact = piece_where(case, "facts", lambda fact: fact["name"] == "turn" and fact["value"] in OPPOSITES)
    lie(turn, fact, OPPOSITES[fact["value"]])
    turn["slots"]["turn"] = fact["value"]
    return index


@caught_by("instruction")
def metres_that_miss_the_end(case):
    index, turn = turn_where(case, lambda turn: "instruction" in turn)
    turn["instruction"]["metres"] += 0.1
    return index


@caught_by("words")
def words_that_lead_elsewhere(case):
    first, last = guided_walk(case)["turns"]
    turn, fact = next(
        (turn, one) for turn in case.turns[first : last + 1] for one in turn["facts"] if one["name"] == "distance"
    )
    lie(turn, fact, fact["value"] + 5, f"{fact['value'] + 5:g} metres")
    return first


@caught_by("arrival")
def walk_that_misses_its_target(case):
    walk = guided_walk(case)
    walk["target"] = hidden_object(case, case.turns[walk["turns"][1]]["frames"][1])
    return walk["turns"][1]


def _false_path(name, points_of):
    def fault(case):
        walk = next(walk for walk in case.dialog["walks"] if walk["remedial"] and len(walk["instructed"]) > 2)
        points_of(walk)[1][0] += 0.5
        return walk["turns"][0]

    FAULTS[f"false_{name}_path"] = fault, "path"


_false_path("instructed", lambda walk: walk["instructed"])
_false_path("actual", lambda walk: walk["actual"])
_false_path("remedial", lambda walk: walk["remedial"][0])
