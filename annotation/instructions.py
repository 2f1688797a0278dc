"""What a new batch tells its workers, until an admin edits it."""

from django.utils.translation import gettext as _

from crowd.kinds import numbered_instructions


def for_gaze() -> str:
    opening = _(
        "Mark one person in the picture. First put the red dot between their eyes. Then put the yellow square on the "
        "middle of the thing or the face that they are looking at."
    )
    notes = [
        _(
            "If there are several people, choose the one whose head is largest in the picture. If two look the same "
            "size, choose the one further to the left."
        ),
        _("If you cannot see their eyes, as from behind, mark where the eyes would be."),
        _("If they look at the camera, or at something beyond the edge of the picture, choose “Looks outside”."),
        _("If there is no person, or you cannot make anyone out, press “Flag” instead of guessing."),
    ]
    return numbered_instructions(opening, notes)


def for_utterances() -> str:
    opening = _(
        "The person marked with the red dot is talking to you. If there is a line, it leads to a yellow square on "
        "what they are looking at. Write what they are saying, in their own words."
    )
    notes = [
        _("Write a new line every time. A line that you have used before is not accepted."),
        _(
            "Write speech, not a description of the picture from outside: “Shall I carry that?”, "
            "not “A man is carrying a box.”"
        ),
        _(
            "Keep to what an ordinary person would say in that place. Leave out insults, prejudice, provocation and "
            "over-familiar talk. The speaker is not an extreme character, and the line need not be funny."
        ),
    ]
    return numbered_instructions(opening, notes)


def for_responses() -> str:
    opening = _(
        "You are standing where the picture was taken. The person marked with the red dot says this line to you. "
        "A yellow square, if there is one, marks what they are looking at. "
        "Write what you would say, and what you would do."
    )
    notes = [
        _(
            "Wherever you can, use something that you see in the picture, so that nobody could guess your answer "
            "from the line alone."
        ),
        _("What you do is an action, not more speech: “Hold the door open”, not “Thank you.”"),
        _(
            "If it is more natural to say nothing, or to do nothing, choose “No response” or type x. "
            "That is a valid answer too."
        ),
    ]
    return numbered_instructions(opening, notes)
