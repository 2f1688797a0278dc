"""The phrases that the task page's scripts show."""

from django.utils.translation import gettext as _


def script_text() -> dict[str, str]:
    return {
        "done": _("{count} done"),
        "left": _("{count} left"),
        "rate": _("{amount} each"),
        "earned": _("{amount} earned"),
        "quota": _("{count} of {limit} to finish"),
        "cap": _("limit {limit}"),
        "minutes": _("{limit} min a day"),
        "notSent": _("That did not reach the server. Your text is still here: please try again."),
        "notLoaded": _("The server cannot be reached. Trying again shortly."),
        "linkReplaced": _("Your link no longer works. If you were sent a new one, copy your text and open that."),
        "timeUp": _("Time is up. You can still submit if nobody else has taken this item."),
        "readFirst": _("Please read the instructions below first."),
        "saved": _("Saved."),
        "skipped": _("Skipped."),
        "rateChanged": _("The pay has changed: this item earns {amount}."),
        "noPicture": _("The picture has not loaded, so this cannot be submitted yet."),
        "flagged": _("Reported. Thank you."),
        "comeBackAt": _("You can carry on from {time}."),
        "goesOnAt": _("This page will carry on by itself at {time}."),
        "mayFinish": _("You can wait here, or finish now and go back to the site that you came from."),
    }
