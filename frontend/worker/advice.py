"""What a worker can do next, for each reason why they get no item."""

from django.utils.translation import gettext_lazy as _

from crowd.work.outcomes import Reason

_KEEPS_CHECKING = _("You can leave this page open: it keeps checking for you.")
_OTHER_TASKS = _("Other tasks may be open to you. What you have earned is in your record.")
_SAME_LINK = _("Open the same link when you come back.")
_ASK = _("If you think this is a mistake, contact the people who run this task.")

ADVICE = {
    Reason.NOT_ADMITTED: _ASK,
    Reason.NOT_OPEN: _SAME_LINK,
    Reason.PAUSED: _KEEPS_CHECKING,
    Reason.CLOSED: _OTHER_TASKS,
    Reason.TRY_AGAIN_LATER: _KEEPS_CHECKING,
    Reason.NEXT_INSTALMENT: _SAME_LINK,
    Reason.NO_WORK: _OTHER_TASKS,
    Reason.BLOCKED: _ASK,
    Reason.WITHDRAWN: _("Your record shows any pay that is still owed to you."),
    Reason.WORKER_PAUSED: _("There is nothing that you need to do. Any feedback will be in your record."),
    Reason.CHECK_FAILED: _ASK,
    Reason.VISIT_DONE: _OTHER_TASKS,
    Reason.CAP_REACHED: _OTHER_TASKS,
    Reason.DAILY_CAP_REACHED: _SAME_LINK,
    Reason.DAILY_TIME_REACHED: _SAME_LINK,
}
