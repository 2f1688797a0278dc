"""A batch's questions as the task page draws them: their ids, their languages and the words beside them."""

from dataclasses import dataclass
from typing import Any

from django.utils.translation import get_language, ngettext
from django.utils.translation import gettext as _

from crowd.models import Batch
from crowd.questions import DRAWN_TYPES, Question, questions_of

# A scale with more values than this gets a slider in place of a button for each.
MAX_SCALE_BUTTONS = 11


@dataclass(frozen=True)
class QuestionField:
    question: Question
    project_language: str
    # What a point or a box is labelled with on the picture, if the batch has several.
    mark_number: int | None

    @property
    def id(self) -> str:
        """Return the id and the name of the control. The prefix keeps an admin's names apart from the page's own."""
        return self.question.name if self.question.built_in else f"q-{self.question.name}"

    @property
    def has_default_label(self) -> bool:
        # Only a kind's own label is translated lazily.
        return not isinstance(self.question.label, str)

    @property
    def label_language(self) -> str:
        return (get_language() or "en") if self.has_default_label else self.project_language

    @property
    def scale_values(self) -> range | None:
        values = range(self.question.min, self.question.max + 1)
        return values if len(values) <= MAX_SCALE_BUTTONS else None

    @property
    def limits(self) -> str:
        """Return the question's limits in words, so that a worker does not learn them from a refusal."""
        question = self.question
        if question.multiple:
            least, most = question.min_choices or 0, question.max_choices or 0
            if least and least == most:
                return ngettext("Choose %(limit)d.", "Choose %(limit)d.", least) % {"limit": least}
            sentences = [
                (least, ngettext("Choose at least %(limit)d.", "Choose at least %(limit)d.", least)),
                (most, ngettext("Choose at most %(limit)d.", "Choose at most %(limit)d.", most)),
            ]
            unlimited = _("Choose all that apply.")
        else:
            least, most = question.min_length or 0, question.max_length or 0
            sentences = [
                (least, ngettext("At least %(limit)d character.", "At least %(limit)d characters.", least)),
                (most, ngettext("At most %(limit)d character.", "At most %(limit)d characters.", most)),
            ]
            unlimited = ""
        return " ".join(sentence % {"limit": limit} for limit, sentence in sentences if limit) or unlimited

    @property
    def no_response(self) -> dict[str, str] | None:
        """Return the words of the "No response" button, and those that its box then shows."""
        if not self.question.takes_no_response:
            return None
        if self.question.name == "non_verbal":
            return {"button": _("No response (action)"), "placeholder": _("You do nothing")}
        return {"button": _("No response (speech)"), "placeholder": _("You say nothing")}

    def for_script(self) -> dict[str, Any]:
        names = ("name", "type", "required", "shown_if", "choices", "multiple")
        return {"id": self.id, **{name: getattr(self.question, name) for name in names}}


def question_fields(batch: Batch) -> list[QuestionField]:
    questions = questions_of(batch)
    drawn = [question.name for question in questions if question.type in DRAWN_TYPES]
    numbers = {name: number for number, name in enumerate(drawn, start=1)} if len(drawn) > 1 else {}
    return [QuestionField(question, batch.project.language, numbers.get(question.name)) for question in questions]
