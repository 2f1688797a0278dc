"""What must be said about an object so that nothing else in view fits."""

import random
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from simulator.dialogs.shop_context import Attributes, ShopContext
from simulator.dialogs.state import DialogState
from simulator.dialogs.templates import Phrase, join_phrases
from simulator.visibility.spatial_relations import ViewEstimate, local_scene_graph

_VISIBLE_ATTRIBUTES = (("type", "color"), ("type", "color", "pattern"))
_OPPOSITE = {"left": "right", "right": "left", "above": "below", "below": "above"}


@dataclass(frozen=True)
class Description:
    one: int
    attributes: Attributes
    side: str | None = None
    # Which way it lies from the anchor.
    relation: str | None = None
    anchor: "Description | None" = None

    @property
    def length(self) -> float:
        return len(self.attributes) + bool(self.side) + (1.5 + self.anchor.length / 2 if self.anchor else 0)


def unique_descriptions(stage: ShopContext, view: ViewEstimate, one: int) -> Iterator[Description]:
    """Each that singles the object out, even if everything that may be visible is."""
    if one not in view.clear:
        return
    side, placings = view.side(one), None
    for names in _VISIBLE_ATTRIBUTES:
        plain = Description(one, stage.attributes(one, names))
        rivals = [other for other in stage.fitting(plain.attributes, view.possible) if other != one]
        if not rivals:
            yield plain
        if side and not any(view.may_be_on(rival, side) for rival in rivals):
            yield replace(plain, side=side)
        placings = list(_anchors(stage, view, one)) if placings is None else placings
        for relation, anchor in placings:
            if not any(view.may_lie(rival, relation, anchor.one) for rival in rivals):
                yield replace(plain, relation=relation, anchor=anchor)


def can_describe(stage: ShopContext, view: ViewEstimate, one: int) -> bool:
    return any(unique_descriptions(stage, view, one))


def choose_description(options: list[Description], rng: random.Random) -> Description:
    """Mostly a short one, though people often say more than they must."""
    return min(options, key=lambda option: option.length + rng.uniform(0, 2.6))


def _anchors(stage: ShopContext, view: ViewEstimate, one: int) -> Iterator[tuple[str, Description]]:
    """In each direction, the nearest neighbour that needs no placing itself."""
    for direction, neighbours in local_scene_graph(view, stage.objects, one).items():
        options = (
            Description(other, stage.attributes(other, names)) for other in neighbours for names in _VISIBLE_ATTRIBUTES
        )
        for option in options:
            if len(stage.fitting(option.attributes, view.possible)) == 1:
                yield _OPPOSITE[direction], option
                break


_PRONOUN_RATE = 0.55


def can_refer_to(talk: DialogState, one: int) -> bool:
    """An object that the stock list singles out can always be named, wherever the user goes."""
    return talk.stage.stock_description(one) is not None


def is_in_view(talk: DialogState, one: int) -> bool:
    return can_describe(talk.stage, talk.view, one)


def refer(talk: DialogState, speaker: str, one: int, *, pronoun: bool = True) -> Phrase:
    """The most natural way that is true. The object must be in view or pass `can_refer_to`."""
    if pronoun and talk.focus == [one] and talk.rng.random() < _PRONOUN_RATE:
        return talk.wording.phrase("pronoun").mentioning(one, "context")
    if options := list(unique_descriptions(talk.stage, talk.view, one)):
        return refer_by_view(talk, speaker, choose_description(options, talk.rng), kind="view", frame=talk.next_frame)
    # What has just been offered from the stock list is taken up in the same words.
    last = talk.turns[-1]["mentions"] if talk.turns else ()
    just_offered = any(mention["object"] == one and mention["kind"] == "stock" for mention in last)
    return (None if just_offered else refer_by_time(talk, speaker, one)) or refer_by_stock(talk, one, definite=True)


def refer_by_view(talk: DialogState, speaker: str, description: Description, **mention: Any) -> Phrase:
    wording, one = talk.wording, description.one
    parts = [wording.thing(description.attributes, one)]
    if side := description.side:
        parts.append(wording.phrase(f"{speaker}_side_{side}").stating("side", side, one))
    if anchor := description.anchor:
        relation = wording.phrase(f"relation_{description.relation}")
        parts.append(relation.stating("relation", description.relation, one, anchor=anchor.one))
        parts.append(refer_by_view(talk, speaker, anchor, **mention, anchor=True))
    pointing = speaker == "user" and "anchor" not in mention
    return wording.phrase("demonstrative" if pointing else "definite", thing=join_phrases(parts)).mentioning(
        one, **mention
    )


def refer_by_stock(talk: DialogState, one: int, *, definite: bool) -> Phrase:
    thing = talk.wording.thing(talk.stage.stock_description(one) or {}, one)
    phrase = talk.wording.phrase("definite", thing=thing) if definite else talk.wording.indefinite(thing)
    return phrase.mentioning(one, "stock")


def refer_by_time(talk: DialogState, speaker: str, one: int) -> Phrase | None:
    if not (options := recall_options(talk, one)):
        return None
    when, attributes, frame = talk.rng.choice(options)
    time = talk.wording.phrase(f"{speaker}_when_{when}").stating("when", when, one)
    phrase = talk.wording.phrase("definite", thing=join_phrases([talk.wording.thing(attributes, one), time]))
    return phrase.mentioning(one, "time", frame=frame)


def recall_options(talk: DialogState, one: int) -> list[tuple[str, Attributes, int]]:
    """Each occasion by which an object that is out of sight can be recalled, with what to say and a frame to show."""
    if one not in talk.seen or one in talk.view.possible:
        return []
    stage, last_seen = talk.stage, talk.seen[one]
    occasions = [
        ("seen", list(stage.objects), last_seen),
        ("discussed", talk.discussed(), last_seen),
        ("cart", talk.discussed("CONFIRM:ADD_TO_CART"), last_seen),
    ]
    opening = stage.sight.view(talk.poses[0])
    if opening.pose[:2] == stage.shop.entrance[:2] and one in opening.clear:
        occasions.append(("entrance", list(opening.possible), 0))
    found = []
    for when, scope, frame in occasions:
        options = (stage.attributes(one, ("type", "color", "pattern")[:count]) for count in (1, 2, 3))
        if fewest := next((option for option in options if stage.fitting(option, scope) == [one]), None):
            found.append((when, fewest, frame))
    return found


def vague_description(talk: DialogState, one: int) -> Attributes | None:
    """What the user might say of an object in view that also fits another that is clearly there."""
    for names in (("type", "color"), ("type",)):
        attributes = talk.stage.attributes(one, names)
        alike = talk.stage.fitting(attributes, talk.view.clear)
        # What has just been talked about would be taken as meant.
        if one in alike and len(alike) > 1 and not set(alike) & set(talk.focus):
            return attributes
    return None
