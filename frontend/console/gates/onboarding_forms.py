"""One form for each example and each question of an onboarding."""

from typing import Any

from django import forms
from django.core.exceptions import ValidationError
from django.http import QueryDict

from crowd.gates.material import MAX_CHOICES, MAX_ENTRIES, Entry, clean_example, clean_question
from crowd.gates.onboarding import MAX_NAME_LENGTH
from frontend.console.pages import errors_shown_in


class NameForm(forms.Form):
    name = forms.CharField(max_length=MAX_NAME_LENGTH, help_text="For staff only.")


def _text(label: str) -> forms.CharField:
    return forms.CharField(label=label, required=False, widget=forms.Textarea({"rows": 2}))


class EntryForm(forms.Form):
    """Its rules are those of crowd.gates.material. One that is left empty, or removed, gives no `entry`."""

    item = forms.IntegerField(required=False, min_value=1, widget=forms.NumberInput({"placeholder": "Item no."}))
    remove = forms.BooleanField(required=False)
    entry: Entry | None = None

    def __init__(self, *args: Any, project_id: int, **options: Any) -> None:
        super().__init__(*args, **{**options, "empty_permitted": False, "label_suffix": ""})
        self.project_id = project_id

    def clean(self) -> None:
        given = self.cleaned_data
        if given["remove"]:
            self.errors.clear()
        elif not self.errors and any(value for name, value in given.items() if name not in ("quality", "right")):
            with errors_shown_in(self):
                self.entry = self.read(given)

    def read(self, given: dict[str, Any]) -> Entry:
        raise NotImplementedError

    def item_id(self) -> int | None:
        typed = str(self["item"].value() or "")
        return int(typed) if typed.isdecimal() and len(typed) < 18 else None


class ExampleForm(EntryForm):
    quality = forms.ChoiceField(
        label="This answer is", choices=[("good", "Good"), ("bad", "Bad")], initial="good", widget=forms.RadioSelect
    )
    text = _text("Answer")
    reason = _text("Why")

    @staticmethod
    def initial_from(example: Entry) -> dict[str, Any]:
        return {**example, "quality": "good" if example["good"] else "bad"}

    def read(self, given: dict[str, Any]) -> Entry:
        parts = {name: given[name] for name in ("text", "reason", "item")}
        return clean_example(self.project_id, {**parts, "good": given["quality"] == "good"})


class QuestionForm(EntryForm):
    text = _text("Question")
    right = forms.TypedChoiceField(
        choices=[(place, place) for place in range(MAX_CHOICES)],
        coerce=int,
        empty_value=None,
        required=False,
        widget=forms.RadioSelect,
    )

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        for place in range(MAX_CHOICES):
            label = f"Choice {place + 1}"
            box = forms.Textarea({"rows": 1, "placeholder": label, "aria-label": label})
            self.fields[f"choice_{place}"] = forms.CharField(required=False, widget=box)

    @staticmethod
    def initial_from(question: Entry) -> dict[str, Any]:
        return {**question, **{f"choice_{place}": text for place, text in enumerate(question["choices"])}}

    def choice_rows(self) -> list[tuple[Any, forms.BoundField]]:
        return [(tick, self[f"choice_{place}"]) for place, tick in enumerate(self["right"])]

    def read(self, given: dict[str, Any]) -> Entry:
        filled = [place for place in range(MAX_CHOICES) if given[f"choice_{place}"]]
        if len(filled) > 1 and given["right"] not in filled:
            raise ValidationError({"right": "Mark the right choice."})
        question = {
            "text": given["text"],
            "choices": [given[f"choice_{place}"] for place in filled],
            "right": filled.index(given["right"]) if given["right"] in filled else None,
            "item": given["item"],
        }
        return clean_question(self.project_id, question)


ENTRY_FORMS: dict[str, type[ExampleForm | QuestionForm]] = {"examples": ExampleForm, "questions": QuestionForm}


def entry_forms(prefix: str, posted: QueryDict | None, project_id: int, saved: list[Entry]) -> "forms.BaseFormSet[Any]":
    """The saved entries, and an empty form for one more."""
    form_class = ENTRY_FORMS[prefix]
    factory = forms.formset_factory(form_class, extra=1, max_num=MAX_ENTRIES, absolute_max=10 * MAX_ENTRIES)
    return factory(
        posted,
        initial=[form_class.initial_from(entry) for entry in saved],
        prefix=prefix,
        form_kwargs={"project_id": project_id},
    )
