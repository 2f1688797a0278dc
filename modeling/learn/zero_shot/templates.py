"""Prompt templates: the defaults, their placeholders, and filling them in."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

_PLACEHOLDER = re.compile(r"\{(\w+)\}")
# A placeholder that is alone on its line takes the line with it when it is empty.
_PLACEHOLDER_OR_LINE = re.compile(r"^\{(?P<line>\w+)\}\n|\{(?P<inline>\w+)\}", re.MULTILINE)


@dataclass(frozen=True)
class PromptKind:
    default: str
    required: tuple[str, ...]
    optional: tuple[str, ...]

    def problem_with(self, template: str) -> str | None:
        """Return why a template cannot be used, if it cannot."""
        used, known = _PLACEHOLDER.findall(template), (*self.required, *self.optional)
        if unknown := [name for name in used if name not in known]:
            return f"There is no placeholder {{{unknown[0]}}}. Choose from {', '.join(f'{{{one}}}' for one in known)}."
        if missing := [name for name in self.required if name not in used]:
            return f"Must hold the placeholder {{{missing[0]}}}."
        return None


def _selecting(question: str) -> PromptKind:
    default = f"{{gaze}}\n{{history}}\nSomeone says: {{utterance}}\n{question}\n{{candidates}}\nAnswer with the letter."
    return PromptKind(default, ("utterance", "candidates"), ("history", "gaze"))


def _generating(request: str) -> PromptKind:
    default = f"{{gaze}}\n{{history}}\nSomeone says: {{utterance}}\n{request}"
    return PromptKind(default, ("utterance",), ("history", "gaze"))


# By mode, and by whether the response is an action.
RESPONSE_PROMPTS = {
    ("select", False): _selecting("Which is the best reply?"),
    ("select", True): _selecting("Which is the best thing to do in response?"),
    ("generate", False): _generating("Reply briefly, in the same language. Write only the reply."),
    ("generate", True): _generating("Say briefly what you would do in response, in the same language."),
}
STATE_PROMPT = PromptKind(
    "A user is talking to a shop's assistant. These objects are there, each after its id:\n{objects}\n"
    "{history}\nUser: {utterance}\n"
    'Label the user\'s last turn with one JSON object. "act" is one of: {acts}. "slots" is an object of the values '
    'that the user gives, and "request_slots" is a list of the slots that the user asks about. The slots are: {slots}. '
    '"objects" is a list of the ids of the objects that the user refers to. Write only the JSON.',
    ("utterance",),
    ("history", "objects", "acts", "slots"),
)
REPLY_PROMPT = PromptKind(
    "You are a shop's assistant. These objects are there, each after its id:\n{objects}\n"
    "{history}\nUser: {utterance}\nThe user means: {state}\n"
    "Write only the assistant's next turn, in one or two sentences, without ids.",
    ("utterance",),
    ("history", "objects", "state"),
)


def fill(template: str, values: Mapping[str, str]) -> str:
    """Replace the placeholders in one pass, so that braces in a value stay as they are."""

    def replacement(found: re.Match[str]) -> str:
        if found["inline"]:
            return values[found["inline"]]
        return f"{value}\n" if (value := values[found["line"]]) else ""

    return _PLACEHOLDER_OR_LINE.sub(replacement, template)


def one_line(text: str) -> str:
    """Return a text without line breaks, with which it could pose as another turn or candidate."""
    return " ".join(text.split())
