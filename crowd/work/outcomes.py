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
    NEXT_INSTALMENT = "next_instalment"
    NO_WORK = "no_work"
    BLOCKED = "blocked"
    WITHDRAWN = "withdrawn"
    WORKER_PAUSED = "worker_paused"
    CONSENT_NEEDED = "consent_needed"
    ONBOARDING_NEEDED = "onboarding_needed"
    CHECK_FAILED = "check_failed"
    VISIT_DONE = "visit_done"
    CAP_REACHED = "cap_reached"
    DAILY_CAP_REACHED = "daily_cap_reached"
    DAILY_TIME_REACHED = "daily_time_reached"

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
    Reason.NEXT_INSTALMENT: _("This round is finished. More work is on its way, so please come back later."),
    Reason.BLOCKED: _("You can no longer work here. What you have earned is shown under “Your record”."),
    Reason.WITHDRAWN: _("You have withdrawn, so there is no more work for you."),
    Reason.WORKER_PAUSED: _(
        "Your work is paused while we read your answers. This does not change what you have earned."
    ),
    Reason.CONSENT_NEEDED: _("Please read the consent form before you start."),
    Reason.ONBOARDING_NEEDED: _("Please go through the introduction before you start."),
    Reason.CHECK_FAILED: _("You did not pass the check in two attempts, so this task is not open to you."),
    Reason.VISIT_DONE: _("You have finished. Thank you!"),
    Reason.CAP_REACHED: _("You have given as many answers as one person may in this task. Thank you!"),
    Reason.DAILY_CAP_REACHED: _(
        "You have given as many answers as one person may in a day. Please come back tomorrow."
    ),
    Reason.DAILY_TIME_REACHED: _("You have worked as long as one person may in a day. Please come back tomorrow."),
}

# The batch is not for this worker at all, rather than out of work for them.
SHUT_OUT = frozenset({Reason.NOT_ADMITTED, Reason.BLOCKED, Reason.WITHDRAWN, Reason.CHECK_FAILED})


@dataclass(frozen=True, slots=True)
class Grant:
    lease_id: int
    item: dict[str, Any]
    expires_at: datetime
    draft: dict[str, Any] | None
    answered: int
    # What the answer earns, in minor units.
    rate: int
    # What the reviewer asks for, if they returned the item.
    returned: dict[str, Any] | None = None


@dataclass(frozen=True, slots=True)
class Refusal:
    reason: Reason
    answered: int
    # When asking again will help, where that is known.
    retry_at: datetime | None = None
