"""What a worker can do next, for each reason why they get no item."""

from django.utils.translation import gettext_lazy as _

from crowd.work.eligibility import RefusalReason

_KEEPS_CHECKING = _("You can leave this page open: it keeps checking for you.")
_OTHER_TASKS = _("Other tasks may be open to you. What you have earned is in your record.")
_SAME_LINK = _("Open the same link when you come back.")
_ASK = _("If you think this is a mistake, contact the people who run this task.")

ADVICE = {
    RefusalReason.NOT_ADMITTED: _ASK,
    RefusalReason.NOT_OPEN: _SAME_LINK,
    RefusalReason.PAUSED: _KEEPS_CHECKING,
    RefusalReason.CLOSED: _OTHER_TASKS,
    RefusalReason.TRY_AGAIN_LATER: _KEEPS_CHECKING,
    RefusalReason.NEXT_INSTALMENT: _SAME_LINK,
    RefusalReason.NO_WORK: _OTHER_TASKS,
    RefusalReason.BLOCKED: _ASK,
    RefusalReason.WITHDRAWN: _("Your record shows any pay that is still owed to you."),
    RefusalReason.WORKER_PAUSED: _("There is nothing that you need to do. Any feedback will be in your record."),
    RefusalReason.CHECK_FAILED: _ASK,
    RefusalReason.VISIT_DONE: _OTHER_TASKS,
    RefusalReason.CAP_REACHED: _OTHER_TASKS,
    RefusalReason.DAILY_CAP_REACHED: _SAME_LINK,
    RefusalReason.DAILY_TIME_REACHED: _SAME_LINK,
}
