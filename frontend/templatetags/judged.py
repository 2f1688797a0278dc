"""The lines of a judgment item as its thumbnail lists them, for staff and on a worker's own pages."""

from dataclasses import dataclass
from typing import Any

from django import template
from django.utils.translation import gettext as _

from judgment.models import CHOICE, Mode

register = template.Library()


@dataclass(frozen=True)
class Line:
    said: str
    done: str
    who: str = ""
    is_chosen: bool = False
    # Only an item that was presented to staff has these.
    is_right: bool = False
    system: str = ""


def _turns(item: dict[str, Any]) -> list[Line]:
    names = {"speaker": _("Speaker:"), "listener": _("Listener:"), "user": _("Customer:"), "assistant": _("Assistant:")}
    said = item["history"] if item["utterance"] is None else [*item["history"], item["utterance"]]
    sides = item.get("speakers") or ["speaker", "listener"] * len(said)
    actions = dict(enumerate(item.get("history_actions", ())))
    return [Line(text, actions.get(place) or "", names[sides[place]]) for place, text in enumerate(said)]


def _candidates(item: dict[str, Any], choice: object) -> list[Line]:
    lines = []
    for place, (said, done) in enumerate(zip(item["candidates"], item["candidate_actions"], strict=True)):
        if item["judged"] == "action":
            said, done = "", said
        system = item["systems"][place] if "systems" in item and item["mode"] != Mode.SELECT else ""
        lines.append(Line(said, done, is_chosen=choice == place, is_right=item.get("right") == place, system=system))
    return lines


@register.simple_tag
def judged_lines(item: dict[str, Any], answer: object) -> dict[str, Any]:
    """Return the turns and the candidates. Of ten, staff see only the chosen and the right one until they ask."""
    turns, candidates = _turns(item), _candidates(item, answer.get(CHOICE) if isinstance(answer, dict) else None)
    others = []
    if item["mode"] == Mode.SELECT and "systems" in item:
        others = [line for line in candidates if not (line.is_chosen or line.is_right)]
        candidates = [line for line in candidates if line.is_chosen or line.is_right]
    return {"earlier": turns[:-1], "last": turns[-1] if turns else None, "candidates": candidates, "others": others}


@register.filter
def turn_fragment(scene: dict[str, Any]) -> str:
    """Return the end of a video's address that limits it to the judged turn."""
    if not scene["span"]:
        return ""
    first, last = scene["span"]
    return f"#t={first / scene['fps']:.2f},{(last + 1) / scene['fps']:.2f}"
