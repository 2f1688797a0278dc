"""What a submitted paraphrase must be. It holds text only, so it can never change a label."""

from collections.abc import Mapping
from typing import Any

from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _

from crowd.kinds import AnswerData
from crowd.models.answers import name_turns
from formats.dialogs import MAX_TURN_LENGTH, MAX_TURNS
from formats.simmc.documents import is_whole
from formats.text import is_storable
from paraphrase.models import Dialog
from paraphrase.presenting import findings_in
from projects.errors import invalid

MAX_REASON_LENGTH = 300


def well_formed(answer: Mapping[str, Any]) -> AnswerData:
    texts = answer.get("turns")
    if not isinstance(texts, list) or not 0 < len(texts) <= MAX_TURNS or not all(isinstance(one, str) for one in texts):
        raise invalid("turns", "Send a list with one text for each turn.")
    if faults := [_in_turn(number, fault) for number, text in enumerate(texts) if (fault := _fault_in(text))]:
        raise ValidationError({"turns": faults})
    confirmed, flags = answer.get("confirmed") or [], answer.get("flags") or {}
    if not isinstance(confirmed, list) or not all(is_whole(one) and 0 <= one < len(texts) for one in confirmed):
        raise invalid("confirmed", f"List turns by their numbers, from 0 to {len(texts) - 1}.")
    if not isinstance(flags, dict) or not flags.keys() <= set(map(str, range(len(texts)))):
        raise invalid("flags", f"Key each reason by its turn, from 0 to {len(texts) - 1}.")
    if not all(isinstance(one, str) and len(one) <= MAX_REASON_LENGTH and is_storable(one) for one in flags.values()):
        raise invalid("flags", f"A reason is text of at most {MAX_REASON_LENGTH} characters.")
    extras = {"confirmed": sorted(set(confirmed)), "flags": flags}
    return {"turns": texts, **{name: value for name, value in extras.items() if value}}


def checked(dialog: Dialog, answer: Mapping[str, Any]) -> tuple[AnswerData, str]:
    """Return the data to store, and why it must wait for a reviewer, if it must.

    A client that sends `confirmed` is refused until its writer has confirmed every warning. One that does not has no
    way to ask them, so a reviewer settles its warnings.
    """
    data = well_formed(answer)
    _require_every_turn(dialog, data)
    findings = findings_in(dialog, dict(enumerate(data["turns"])))
    unsettled = [one for one in findings if one["level"] == "block" or one["turn"] not in data.get("confirmed", ())]
    can_confirm = answer.get("confirmed") is not None
    if refused := [one for one in unsettled if can_confirm or one["level"] == "block"]:
        raise ValidationError({"turns": [_in_turn(one["turn"], one["message"]) for one in refused]})
    if not unsettled:
        return data, ""
    return data, f"Unconfirmed warnings in {name_turns(sorted({one['turn'] for one in unsettled}))}"


def findings_so_far(dialog: Dialog, answer: Mapping[str, Any]) -> list[dict[str, Any]]:
    data = well_formed(answer)
    _require_every_turn(dialog, data)
    return findings_in(dialog, {number: text for number, text in enumerate(data["turns"]) if text.strip()})


def _require_every_turn(dialog: Dialog, data: AnswerData) -> None:
    if len(data["turns"]) != dialog.turn_count:
        raise invalid("turns", f"This dialog has {dialog.turn_count} turns, and {len(data['turns'])} texts were sent.")


def _fault_in(text: str) -> str | None:
    if len(text) > MAX_TURN_LENGTH:
        return _("Please keep it within %(limit)d characters.") % {"limit": MAX_TURN_LENGTH}
    return None if is_storable(text) else _("The text holds a broken character. Please type it again.")


def _in_turn(number: int, message: str) -> str:
    return _("Turn %(number)s: %(comment)s") % {"number": number + 1, "comment": message}
