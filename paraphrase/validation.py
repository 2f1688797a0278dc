"""Validating a submitted paraphrase. It holds text only, so it can never change a label."""

from collections.abc import Mapping
from typing import Any

from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _

from crowd.kinds import AnswerData
from crowd.models.answers import name_turns
from crowd.questions import too_long_message
from formats.dialogs import MAX_TURN_LENGTH, MAX_TURNS
from formats.json_values import is_integer
from formats.text import is_storable
from paraphrase.models import Dialog
from paraphrase.presentation import check_turns
from projects.errors import invalid

MAX_REASON_LENGTH = 300


def clean_answer(answer: Mapping[str, Any]) -> AnswerData:
    texts = answer.get("turns")
    if not isinstance(texts, list) or not 0 < len(texts) <= MAX_TURNS or not all(isinstance(one, str) for one in texts):
        raise invalid("turns", "Send a list with one text for each turn.")
    errors = [_turn_message(number, error) for number, error in enumerate(map(_text_error, texts)) if error]
    if errors:
        raise ValidationError({"turns": errors})
    confirmed, flags = answer.get("confirmed") or [], answer.get("flags") or {}
    if not isinstance(confirmed, list) or not all(is_integer(one) and 0 <= one < len(texts) for one in confirmed):
        raise invalid("confirmed", f"List turns by their numbers, from 0 to {len(texts) - 1}.")
    if not isinstance(flags, dict) or not flags.keys() <= set(map(str, range(len(texts)))):
        raise invalid("flags", f"Key each reason by its turn, from 0 to {len(texts) - 1}.")
    if not all(isinstance(one, str) and len(one) <= MAX_REASON_LENGTH and is_storable(one) for one in flags.values()):
        raise invalid("flags", f"A reason is text of at most {MAX_REASON_LENGTH} characters.")
    extras = {"confirmed": sorted(set(confirmed)), "flags": flags}
    return {"turns": texts, **{name: value for name, value in extras.items() if value}}


def check_submission(dialog: Dialog, answer: Mapping[str, Any]) -> tuple[AnswerData, str]:
    """Return the data to store, and why it must wait for a reviewer, if it must.

    A client that sends `confirmed` is refused until its writer has confirmed every warning. One that does not has no
    way to ask them, so a reviewer settles its warnings.
    """
    data = clean_answer(answer)
    _require_every_turn(dialog, data)
    findings = check_turns(dialog, dict(enumerate(data["turns"])))
    confirmed = data.get("confirmed", ())
    unsettled = [finding for finding in findings if finding["level"] == "block" or finding["turn"] not in confirmed]
    can_confirm = answer.get("confirmed") is not None
    if refused := [finding for finding in unsettled if can_confirm or finding["level"] == "block"]:
        raise ValidationError({"turns": [_turn_message(finding["turn"], finding["message"]) for finding in refused]})
    if not unsettled:
        return data, ""
    return data, f"Unconfirmed warnings in {name_turns(sorted({finding['turn'] for finding in unsettled}))}"


def check_draft(dialog: Dialog, answer: Mapping[str, Any]) -> list[dict[str, Any]]:
    data = clean_answer(answer)
    _require_every_turn(dialog, data)
    return check_turns(dialog, {number: text for number, text in enumerate(data["turns"]) if text.strip()})


def check_correction(dialog: Dialog, before: AnswerData, answer: Mapping[str, Any]) -> AnswerData:
    """Return the data to store. An admin settles warnings, and is refused only for a fault that they bring in."""
    data = clean_answer(answer)
    _require_every_turn(dialog, data)
    changed = {number: text for number, text in enumerate(data["turns"]) if text != before["turns"][number]}
    earlier = check_turns(dialog, {number: before["turns"][number] for number in changed})
    known = {(finding["turn"], finding["code"]) for finding in earlier}
    faults = [finding for finding in check_turns(dialog, changed) if finding["level"] == "block"]
    if refused := [fault for fault in faults if (fault["turn"], fault["code"]) not in known]:
        raise ValidationError({"turns": [_turn_message(fault["turn"], fault["message"]) for fault in refused]})
    return data


def _require_every_turn(dialog: Dialog, data: AnswerData) -> None:
    if len(data["turns"]) != dialog.turn_count:
        raise invalid("turns", f"This dialog has {dialog.turn_count} turns, and {len(data['turns'])} texts were sent.")


def _text_error(text: str) -> str | None:
    if len(text) > MAX_TURN_LENGTH:
        return too_long_message(MAX_TURN_LENGTH)
    return None if is_storable(text) else _("The text holds a broken character. Please type it again.")


def _turn_message(number: int, message: str) -> str:
    return _("Turn %(number)s: %(comment)s") % {"number": number + 1, "comment": message}
