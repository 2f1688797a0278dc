"""What a claim can come to."""

from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum
from typing import Any

from django.utils.translation import gettext_lazy as _


class Reason(StrEnum):
    NOT_ADMITTED = "not_admitted"
    NOT_OPEN = "not_open"
    PAUSED = "paused"
    CLOSED = "closed"
    TRY_AGAIN_LATER = "try_again_later"
    NO_WORK = "no_work"

    @property
    def message(self) -> str:
        return str(_MESSAGES[self])


_MESSAGES = {
    Reason.NOT_ADMITTED: _("This task is only for selected workers, and you are not on its list."),
    Reason.NOT_OPEN: _("This task has not opened yet."),
    Reason.PAUSED: _("This task is paused. It will carry on here when it reopens."),
    Reason.CLOSED: _("This task has closed. Thank you for your work."),
    Reason.TRY_AGAIN_LATER: _("Nothing is free right now, but more may come. Try again later."),
    Reason.NO_WORK: _("There is no more work for you in this task. Thank you!"),
}


@dataclass(frozen=True, slots=True)
class Grant:
    lease_id: int
    item: dict[str, Any]
    expires_at: datetime
    draft: dict[str, Any] | None
    answered: int


@dataclass(frozen=True, slots=True)
class Refusal:
    reason: Reason
    answered: int
