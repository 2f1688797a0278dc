from typing import Any

from django import forms
from django.db.models import QuerySet

from crowd.kinds import KINDS
from modeling.learn.options import CHOICES, parse_assignment
from modeling.learn.plans import likely_tasks
from modeling.models import DIALOG_RECIPES, RECIPES
from projects.models import Project
from releases.models import DIALOGS, Release


def frozen_releases(project: Project) -> QuerySet[Release]:
    return project.releases.filter(manifest__isnull=False).order_by("-id")


class SettingsField(forms.CharField):
    def __init__(self, label: str = "Settings") -> None:
        help_text = "One on each line, such as minutes=15. The manual's page on training lists them."
        super().__init__(
            label=label, required=False, max_length=5000, widget=forms.Textarea({"rows": 2}), help_text=help_text
        )

    def clean(self, value: Any) -> dict[str, object]:
        try:
            return dict(parse_assignment(line) for line in super().clean(value).splitlines() if line.strip())
        except ValueError as error:
            raise forms.ValidationError(str(error)) from error


class ReleaseForm(forms.Form):
    release = forms.ModelChoiceField(Release.objects.none())

    def __init__(self, project: Project, chosen: str | None = None, **options: Any) -> None:
        super().__init__(initial={"release": chosen}, **options)
        self.releases = frozen_releases(project)
        self.fields["release"] = forms.ModelChoiceField(self.releases, empty_label=None)


def _default() -> dict[str, str]:
    return {"placeholder": "The recipe's own"}


def _tasks() -> list[tuple[str, str]]:
    return [(task, task) for task in (*(task for kind in KINDS.values() for task in kind.release_tasks), DIALOGS)]


def _recipes() -> list[tuple[str, Any]]:
    def choices(recipes: dict[str, str]) -> list[tuple[str, str]]:
        return [(name, f"{name}: {text}") for name, text in recipes.items() if name != "fast"]

    groups = [("For responses", choices(RECIPES)), ("For dialogs", choices(DIALOG_RECIPES))]
    return [("fast", "fast: Ours, in minutes"), *groups]


class RunForm(ReleaseForm):
    task = forms.ChoiceField(choices=_tasks)
    recipe = forms.ChoiceField(required=False, choices=_recipes)
    inputs = forms.ChoiceField(
        required=False,
        choices=[(one, "All that the release has" if one == "auto" else one) for one in CHOICES["inputs"]],
        help_text="For responses. U: the utterance. I: the image. G: the gaze.",
    )
    encoder = forms.CharField(
        required=False, widget=forms.TextInput(_default()), help_text="A text encoder's name on the Hugging Face hub."
    )
    epochs = forms.IntegerField(required=False, widget=forms.NumberInput(_default()))
    batch_size = forms.IntegerField(required=False, widget=forms.NumberInput(_default()))
    learning_rate = forms.FloatField(required=False, widget=forms.NumberInput(_default()))
    seed = forms.IntegerField(required=False, initial=0)
    settings = SettingsField("Other settings")

    def __init__(self, project: Project, chosen: str | None = None, **options: Any) -> None:
        super().__init__(project, chosen, **options)
        shown = next((one for one in self.releases if str(one.pk) == chosen), None) or self.releases.first()
        with_rows = likely_tasks(shown.manifest) if shown and shown.manifest else []
        self.initial["task"] = next((task for task, _ in _tasks() if task in with_rows), None)

    def request(self) -> dict[str, Any]:
        given = {name: value for name, value in self.cleaned_data.items() if value not in (None, "", "auto")}
        named = {name: given.pop(name, None) for name in ("release", "task", "recipe")}
        others = given.pop("settings")
        return named | {"settings": given | others}


class GridForm(ReleaseForm):
    tasks = forms.ChoiceField(required=False, choices=[("", "Responses, or else dialogs"), (DIALOGS, "Dialogs")])
    recipe = forms.ChoiceField(
        choices=[("paper", "paper: the paper's whole table"), ("fast", "fast: ours, with and without pictures")],
        help_text="On a CPU the paper's models take hours. Limit each with the setting minutes.",
    )
    settings = SettingsField()

    def clean_tasks(self) -> list[str]:
        return list(self.cleaned_data["tasks"].split())


class CheckForm(forms.Form):
    settings = SettingsField()
