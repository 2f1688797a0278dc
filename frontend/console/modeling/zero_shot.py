"""The page that starts a zero-shot run, with its prompt open to editing."""

from typing import Any

from django import forms
from django.http import HttpResponse
from django.shortcuts import render
from django.urls import path

from frontend.console.base import StaffRequest, staff_page
from frontend.console.forms import bind_form, errors_shown_in, is_cancelled
from frontend.console.modeling.endpoints import endpoint_field, start_or_confirm
from frontend.console.modeling.results import runs_in
from frontend.console.modeling.runs import ReleaseForm, SettingsField, task_choices
from modeling.learn.release_checks import likely_tasks
from modeling.learn.settings import setting_schemas
from modeling.learn.zero_shot.settings import (
    MAX_PROMPT_LENGTH,
    ZERO_SHOT,
    ZeroShotSettings,
    prompt_kinds,
    unused_settings,
    zero_shot_settings,
)
from modeling.learn.zero_shot.templates import REPLY_PROMPT
from modeling.models import Run
from projects.models import Project

_SCHEMAS = setting_schemas(ZeroShotSettings)
_MODES = [("select", "Select among the candidates"), ("generate", "Generate a response")]


def _number_field(setting: str, **options: Any) -> forms.IntegerField:
    schema = _SCHEMAS[setting]
    return forms.IntegerField(required=False, min_value=schema["minimum"], max_value=schema["maximum"], **options)


def _prompt_field(**options: Any) -> forms.CharField:
    widget = forms.Textarea({"rows": 9, "spellcheck": "false", "maxlength": MAX_PROMPT_LENGTH})
    return forms.CharField(required=False, widget=widget, help_text="Empty it for the default.", **options)


class ZeroShotForm(ReleaseForm):
    task = forms.ChoiceField(choices=task_choices)
    endpoint = forms.ChoiceField(required=False)
    model = forms.CharField(
        initial=_SCHEMAS["model"]["default"],
        help_text="Its name on the Hugging Face hub, in the models folder, or at the endpoint.",
    )
    mode = forms.ChoiceField(required=False, choices=_MODES)
    inputs = forms.ChoiceField(
        required=False,
        choices=[(one, "All that the release has" if one == "auto" else one) for one in _SCHEMAS["inputs"]["enum"]],
        help_text="U: the utterance. I: the image. G: the gaze, drawn into the image. A model of text alone needs U.",
    )
    history = forms.BooleanField(required=False, label="Read the history")
    sample = _number_field(
        "sample",
        widget=forms.NumberInput({"placeholder": "All"}),
        help_text="How many test questions or dialogs to draw. On a CPU, each prompt takes a second or more.",
    )
    seed = _number_field("seed", initial=0, help_text="It fixes the sample, and the order of the candidates.")
    settings = SettingsField("Other settings", "reply_tokens=64", "zero-shot runs")
    prompt = _prompt_field()
    reply_prompt = _prompt_field(label="Prompt for the assistant’s reply", initial=REPLY_PROMPT.default)

    def __init__(self, project: Project, chosen: str | None, like: Run | None, **options: Any) -> None:
        super().__init__(project, chosen, **options)
        self.fields["endpoint"] = endpoint_field(project, _SCHEMAS["model"]["default"])
        shown = next((release for release in self.releases if str(release.pk) == chosen), None) or self.releases.first()
        with_rows = likely_tasks(shown.manifest) if shown and shown.manifest else []
        task = next((task for task, _ in task_choices() if task in with_rows), "verbal")
        self.initial.update(task=task, prompt=prompt_kinds(task, "select")["prompt"].default)
        if like:
            self.initial.update(self._values_of(like))

    def _values_of(self, run: Run) -> dict[str, Any]:
        usual = vars(zero_shot_settings(run.task, {"mode": run.settings.get("mode", "select")}))
        # The cap is worked out anew, since the sample may change.
        usual["max_requests"] = run.settings.get("max_requests")
        own = {name: value for name, value in run.settings.items() if name in self.fields}
        others = [
            f"{name}={value}" for name, value in run.settings.items() if name not in own and value != usual.get(name)
        ]
        return own | {"release": run.release_id, "sample": own["sample"] or None, "settings": "\n".join(others)}

    def place_errors(self) -> None:
        """Move the refusal of each setting that has a field of its own to that field."""
        for message in self.errors.pop("settings", ()):
            name, _, reason = str(message).partition(": ")
            if name in self.fields and name != "settings" and f"{name}=" not in self.data.get("settings", ""):
                self.add_error(name, reason)
            else:
                self.add_error("settings", str(message))

    def arguments(self) -> dict[str, Any]:
        given = dict(self.cleaned_data)
        release, task, others = (given.pop(name) for name in ("release", "task", "settings"))
        # The page hides the fields that the task does not use.
        hidden = unused_settings(task)
        given = {name: value for name, value in given.items() if value not in (None, "") and name not in hidden}
        return {"release": release, "task": task, "recipe": ZERO_SHOT, "settings": given | others}


def _page_rules() -> dict[str, Any]:
    """Return, for each task and mode, the fields to hide, and each prompt's default and placeholders."""
    return {
        f"{task} {mode}": {
            "hidden": unused_settings(task),
            "prompts": {
                name: {"default": kind.default, "placeholders": [*kind.required, *kind.optional]}
                for name, kind in prompt_kinds(task, mode).items()
            },
        }
        for task, _ in task_choices()
        for mode, _ in _MODES
    }


@staff_page
def new_zero_shot_run(request: StaffRequest, project: Project) -> HttpResponse:
    wanted = request.GET.get("like", "")
    earlier = runs_in(project).filter(recipe=ZERO_SHOT)
    like = earlier.filter(pk=wanted).first() if wanted.isdecimal() and len(wanted) <= 18 else None
    form = bind_form(ZeroShotForm, request, project=project, chosen=request.GET.get("release"), like=like)
    if form.is_valid() and not is_cancelled(request):
        with errors_shown_in(form):
            return start_or_confirm(request, project, form.arguments())
        form.place_errors()
    context = {"project": project, "form": form, "rules": _page_rules()}
    return render(request, "console/modeling/zero_shot.html", context)


within_project = [path("runs/zero-shot/", new_zero_shot_run, name="new_zero_shot_run")]
