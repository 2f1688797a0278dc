"""Reading a model's reply as a choice, a response or a dialog state. Each function gives None where it cannot."""

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from string import ascii_uppercase as LETTERS
from typing import Any
from unicodedata import normalize

from formats.errors import FormatError
from formats.json_values import check_storable
from modeling.learn.dialogs.state_metrics import State
from modeling.learn.zero_shot.templates import one_line

# Reasoning that was cut short has no closing tag, and some chat templates write the opening tag themselves.
_REASONING = re.compile(r"\A.*</think>|<think>.*\Z", re.DOTALL)
_LEAD_IN = r"(?i:\b(?:answer|option|choice|letter|reply|response)(?:\s+(?:is|would be))?\s*:?\s*)"
_LONE_LETTER = re.compile(rf"{_LEAD_IN}?[(\[]?([A-Za-z])[)\]]?[.:。]?")
# A mark after a letter, unless it is that of "E.g." or of "(A) or (B)".
_MARK = r"[.:)\]](?![A-Za-z]\.|\s*(?:or|and|,)\s*[(\[]?[A-Z]\b)"
_LABEL = re.compile(rf"(?:^|{_LEAD_IN})[(\[]?([A-Z])({_MARK}|$|(?= ))(.*)", re.MULTILINE)
_QUOTED = re.compile(r'"([^"]*)"|“([^”]*)”|「([^」]*)」')
_OBJECT_ID = re.compile(r"\d{1,9}")


def parse_choice(reply: str, shown: Sequence[str]) -> str | None:
    """Return the candidate that a reply names by its letter or its whole text, if it names exactly one."""
    text = normalize("NFKC", _without_reasoning(reply)).replace("*", "").replace("`", "").strip()
    by_letter = dict(zip(LETTERS, shown, strict=False))
    if (lone := _LONE_LETTER.fullmatch(text)) and lone[1].upper() in by_letter:
        return by_letter[lone[1].upper()]
    named = _candidates_reading(text, shown) or _candidates_reading(re.sub(rf"\A{_LEAD_IN}", "", text), shown)
    if not named:
        for letter, mark, rest in _LABEL.findall(text):
            spelt = _candidates_reading(rest, shown) or _candidates_reading(rest.strip(" -–()."), shown)
            if by_letter.get(letter) in spelt:
                named.add(by_letter[letter])
            # With other words and no mark after it, a capital may be the word "A" or "I".
            elif letter in by_letter and (mark or not rest.strip()):
                named |= {by_letter[letter], *spelt}
    return named.pop() if len(named) == 1 else None


def parse_response(reply: str) -> str | None:
    text = one_line(_without_reasoning(reply))
    if quoted := _QUOTED.fullmatch(text):
        text = "".join(quoted.groups("")).strip()
    return text or None


def parse_state(reply: str) -> State | None:
    """Return the state in the first JSON object of a reply, which may have prose or a code fence around it."""
    text = _without_reasoning(reply)
    with suppress(ValueError, RecursionError, FormatError):
        found, _ = json.JSONDecoder().raw_decode(text, text.index("{"))
        check_storable(found)
        act, slots = found.get("act"), found.get("slots") or {}
        requests, objects = found.get("request_slots") or [], found.get("objects") or []
        if act and isinstance(act, str) and isinstance(slots, dict) and _is_texts(requests) and _is_ids(objects):
            return State(act, slots, requests, list(dict.fromkeys(map(int, objects))))
    return None


def _without_reasoning(reply: str) -> str:
    return _REASONING.sub("", reply)


def _candidates_reading(text: str, shown: Sequence[str]) -> set[str]:
    def plain(some: str) -> str:
        return one_line(normalize("NFKC", some)).casefold().strip("\"'.。 ")

    return {candidate for candidate in shown if plain(text) and plain(candidate) == plain(text)}


def _is_texts(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(one, str) for one in value)


def _is_ids(value: Any) -> bool:
    return isinstance(value, list) and all(_OBJECT_ID.fullmatch(str(one)) for one in value)
