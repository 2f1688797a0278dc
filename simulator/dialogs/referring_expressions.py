"""Referring to an object: by what is in view, by when it was seen, by the stock list, or by a pronoun."""

import random
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from simulator.dialogs.shop_context import Attributes, ShopContext
from simulator.dialogs.state import DialogState
from simulator.dialogs.templates import Phrase, join_phrases
from simulator.visibility.spatial_relations import ViewEstimate, local_scene_graph

_VISIBLE_NAMES = (("type", "color"), ("type", "color", "pattern"))
_OPPOSITE = {"left": "right", "right": "left", "above": "below", "below": "above"}

_PRONOUN_RATE = 0.55


@dataclass(frozen=True)
class Description:
    object_id: int
    attributes: Attributes
    side: str | None = None
    # Which way it lies from the anchor.
    relation: str | None = None
    anchor: "Description | None" = None

    @property
    def length(self) -> float:
        return len(self.attributes) + bool(self.side) + (1.5 + self.anchor.length / 2 if self.anchor else 0)


def unique_descriptions(context: ShopContext, view: ViewEstimate, object_id: int) -> Iterator[Description]:
    """Yield each description that fits no other object that may be visible."""
    if object_id not in view.clear:
        return
    side, anchors = view.side(object_id), None
    for names in _VISIBLE_NAMES:
        plain = Description(object_id, context.attributes(object_id, names))
        rivals = [other for other in context.matching(plain.attributes, view.possible) if other != object_id]
        if not rivals:
            yield plain
        if side and not any(view.may_be_on(rival, side) for rival in rivals):
            yield replace(plain, side=side)
        anchors = list(_anchors(context, view, object_id)) if anchors is None else anchors
        for relation, anchor in anchors:
            if not any(view.may_be_at(rival, relation, anchor.object_id) for rival in rivals):
                yield replace(plain, relation=relation, anchor=anchor)


def can_describe(context: ShopContext, view: ViewEstimate, object_id: int) -> bool:
    return any(unique_descriptions(context, view, object_id))


def choose_description(options: list[Description], rng: random.Random) -> Description:
    """Prefer a short description, though people often say more than they must."""
    return min(options, key=lambda option: option.length + rng.uniform(0, 2.6))


def can_refer_to(dialog: DialogState, object_id: int) -> bool:
    """Return whether the stock list singles the object out, so that it can be named from anywhere."""
    return dialog.context.stock_description(object_id) is not None


def is_in_view(dialog: DialogState, object_id: int) -> bool:
    return can_describe(dialog.context, dialog.view, object_id)


def refer(dialog: DialogState, speaker: str, object_id: int, *, pronoun: bool = True) -> Phrase:
    """Return the most natural true reference. The object must be in view or pass `can_refer_to`."""
    if pronoun and dialog.focus == [object_id] and dialog.rng.random() < _PRONOUN_RATE:
        return dialog.phrases.phrase("pronoun").with_mention(object_id, "context")
    if options := list(unique_descriptions(dialog.context, dialog.view, object_id)):
        return refer_by_view(
            dialog, speaker, choose_description(options, dialog.rng), kind="view", frame=dialog.next_frame
        )
    # What has just been offered from the stock list is taken up in the same words.
    last = dialog.turns[-1]["mentions"] if dialog.turns else ()
    just_offered = any(mention["object"] == object_id and mention["kind"] == "stock" for mention in last)
    if not just_offered and (phrase := _refer_by_time(dialog, speaker, object_id)):
        return phrase
    return refer_by_stock(dialog, object_id, definite=True)


def refer_by_view(dialog: DialogState, speaker: str, description: Description, **mention: Any) -> Phrase:
    builder, one = dialog.phrases, description.object_id
    parts = [builder.noun_phrase(description.attributes, one)]
    if side := description.side:
        parts.append(builder.phrase(f"{speaker}_side_{side}").with_fact("side", side, one))
    if anchor := description.anchor:
        relation = builder.phrase(f"relation_{description.relation}")
        parts.append(relation.with_fact("relation", description.relation, one, anchor=anchor.object_id))
        parts.append(refer_by_view(dialog, speaker, anchor, **mention, anchor=True))
    article = "demonstrative" if speaker == "user" and "anchor" not in mention else "definite"
    return builder.phrase(article, thing=join_phrases(parts)).with_mention(one, **mention)


def refer_by_stock(dialog: DialogState, object_id: int, *, definite: bool) -> Phrase:
    thing = dialog.phrases.noun_phrase(dialog.context.stock_description(object_id) or {}, object_id)
    phrase = dialog.phrases.phrase("definite", thing=thing) if definite else dialog.phrases.indefinite(thing)
    return phrase.with_mention(object_id, "stock")


def _refer_by_time(dialog: DialogState, speaker: str, object_id: int) -> Phrase | None:
    if not (options := recall_options(dialog, object_id)):
        return None
    when, attributes, frame = dialog.rng.choice(options)
    time = dialog.phrases.phrase(f"{speaker}_when_{when}").with_fact("when", when, object_id)
    thing = join_phrases([dialog.phrases.noun_phrase(attributes, object_id), time])
    return dialog.phrases.phrase("definite", thing=thing).with_mention(object_id, "time", frame=frame)


def recall_options(dialog: DialogState, object_id: int) -> list[tuple[str, Attributes, int]]:
    """Return each occasion, with attributes and a frame, that recalls an object that is out of sight."""
    if object_id not in dialog.seen or object_id in dialog.view.possible:
        return []
    context, last_seen = dialog.context, dialog.seen[object_id]
    occasions = [
        ("seen", list(context.objects), last_seen),
        ("discussed", dialog.discussed(), last_seen),
        ("cart", dialog.discussed("CONFIRM:ADD_TO_CART"), last_seen),
    ]
    opening = context.view(dialog.poses[0])
    if opening.pose[:2] == context.shop.entrance[:2] and object_id in opening.clear:
        occasions.append(("entrance", list(opening.possible), 0))
    found = []
    for when, scope, frame in occasions:
        options = (context.attributes(object_id, ("type", "color", "pattern")[:count]) for count in (1, 2, 3))
        if fewest := next((option for option in options if context.matching(option, scope) == [object_id]), None):
            found.append((when, fewest, frame))
    return found


def vague_description(dialog: DialogState, object_id: int) -> Attributes | None:
    """Return attributes of an object in view that also fit another that is clearly there."""
    for names in (("type", "color"), ("type",)):
        attributes = dialog.context.attributes(object_id, names)
        alike = dialog.context.matching(attributes, dialog.view.clear)
        # What has just been talked about would be taken as meant.
        if object_id in alike and len(alike) > 1 and not set(alike) & set(dialog.focus):
            return attributes
    return None


def _anchors(context: ShopContext, view: ViewEstimate, object_id: int) -> Iterator[tuple[str, Description]]:
    """Yield, for each direction, the nearest neighbour that its attributes alone single out."""
    for direction, neighbours in local_scene_graph(view, context.objects, object_id).items():
        options = (
            Description(other, context.attributes(other, names)) for other in neighbours for names in _VISIBLE_NAMES
        )
        for option in options:
            if len(context.matching(option.attributes, view.possible)) == 1:
                yield _OPPOSITE[direction], option
                break
