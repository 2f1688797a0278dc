"""The pages and forms that list, start and show runs."""

from itertools import islice
from typing import Any

from django import forms
from django.core.paginator import Paginator
from django.http import Http404, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import path, reverse
from django.views.decorators.http import require_POST

from crowd.kinds import KINDS
from frontend.console.base import StaffRequest, paginate, staff_page
from frontend.console.forms import bind_form, errors_shown_in, is_cancelled
from frontend.console.modeling.endpoints import resume_or_confirm, start_or_confirm
from frontend.console.modeling.replies import PROMPT_SETTINGS, prompts_and_replies
from frontend.console.modeling.results import run_charts, run_provenance, run_scores, runs_in
from modeling.actions import evaluate_run, require_predictions
from modeling.comparison import settings_in_use
from modeling.dialog_predictions import scene_for_page, tested_dialogs
from modeling.learn.release_checks import likely_tasks
from modeling.learn.selection.metrics import SELECTION_METRICS
from modeling.learn.settings import DIALOGS, Settings, parse_assignment, setting_schemas
from modeling.learn.zero_shot.settings import ZERO_SHOT
from modeling.result_tables import coverage_note, model_name
from modeling.training_job import plain_log
from projects.models import Project
from releases.holds import holds_on
from releases.models import Release

_PLACEHOLDER = {"placeholder": "The recipe's own"}
_DIALOG_RECIPES = [
    ("guess", "guess: The label distribution"),
    ("last-mentioned", "last-mentioned: The objects last mentioned"),
    ("mm-dst", "mm-dst: One GPT-2 for all"),
    ("video", "video: After Adapted-VIOLET"),
]
_RECIPES = [
    ("fast", "fast: Ours, in minutes"),
    (ZERO_SHOT, f"{ZERO_SHOT}: A prompted model, untrained"),
    ("For responses", [("paper", "paper: The paper's dual encoder")]),
    ("For dialogs", _DIALOG_RECIPES),
]
_INPUTS = setting_schemas(Settings)["inputs"]["enum"]


class SettingsField(forms.CharField):
    def __init__(self, label: str = "Settings", example: str = "minutes=15", topic: str = "training") -> None:
        help_text = f"One on each line, such as {example}. The manual's page on {topic} lists them."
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
        self.releases = project.releases.filter(manifest__isnull=False).order_by("-id")
        self.fields["release"] = forms.ModelChoiceField(self.releases, empty_label=None)


def _number_field(setting: str, initial: int | None = None) -> forms.IntegerField:
    schema = setting_schemas(Settings)[setting]
    kind = forms.IntegerField if schema["type"] == "integer" else forms.FloatField
    return kind(
        required=False,
        initial=initial,
        min_value=schema["minimum"],
        max_value=schema["maximum"],
        widget=forms.NumberInput(_PLACEHOLDER),
    )


def task_choices() -> list[tuple[str, str]]:
    return [(task, task) for task in (*(task for kind in KINDS.values() for task in kind.release_tasks), DIALOGS)]


class RunForm(ReleaseForm):
    task = forms.ChoiceField(choices=task_choices)
    recipe = forms.ChoiceField(required=False, choices=_RECIPES)
    inputs = forms.ChoiceField(
        required=False,
        choices=[(choice, "All that the release has" if choice == "auto" else choice) for choice in _INPUTS],
        help_text="For responses. U: the utterance. I: the image. G: the gaze.",
    )
    history = forms.BooleanField(
        required=False, label="Read the history", help_text="For responses: the turns before the utterance, too."
    )
    encoder = forms.CharField(
        required=False, widget=forms.TextInput(_PLACEHOLDER), help_text="A text encoder's name on the Hugging Face hub."
    )
    epochs = _number_field("epochs")
    batch_size = _number_field("batch_size")
    learning_rate = _number_field("learning_rate")
    seed = _number_field("seed", initial=0)
    settings = SettingsField("Other settings")

    def __init__(self, project: Project, chosen: str | None = None, **options: Any) -> None:
        super().__init__(project, chosen, **options)
        shown = next((release for release in self.releases if str(release.pk) == chosen), None) or self.releases.first()
        with_rows = likely_tasks(shown.manifest) if shown and shown.manifest else []
        self.initial["task"] = next((task for task, _ in task_choices() if task in with_rows), None)

    def arguments(self) -> dict[str, Any]:
        given = {name: value for name, value in self.cleaned_data.items() if value not in (None, "", "auto")}
        named = {name: given.pop(name, None) for name in ("release", "task", "recipe")}
        if not given["history"]:
            del given["history"]
        others = given.pop("settings")
        return named | {"settings": given | others}


@staff_page
def run_list(request: StaffRequest, project: Project) -> HttpResponse:
    form = bind_form(RunForm, request, project=project, chosen=request.GET.get("release"))
    if form.is_valid() and not is_cancelled(request):
        with errors_shown_in(form):
            return start_or_confirm(request, project, form.arguments())
    page = paginate(request, runs_in(project).defer("log", "losses"))
    rows = [(run, model_name(run), run_scores(run), coverage_note(run)) for run in page]
    labels = () if all(run.task == DIALOGS for run in page) else SELECTION_METRICS.values()
    context = {"project": project, "page": page, "rows": rows, "labels": labels, "form": form}
    return render(request, "console/runs.html", context)


@staff_page
def run_detail(request: StaffRequest, project: Project, run_id: int) -> HttpResponse:
    run = get_object_or_404(runs_in(project), pk=run_id)
    form = bind_form(ReleaseForm, request, project=project)
    if form.is_valid():
        with errors_shown_in(form):
            return redirect("console:run", project.pk, evaluate_run(request.user, run, **form.cleaned_data).pk)
    context = {
        "project": project,
        "run": run,
        "name": model_name(run),
        "form": form,
        "held": [release for release in run.releases if holds_on(release)],
        "log": plain_log(run.log),
        "scores": run_scores(run, with_extras=True),
    }
    settings = {name: value for name, value in settings_in_use(run).items() if name not in PROMPT_SETTINGS}
    context |= {"charts": run_charts([run]), "record": run_provenance(run), "settings": settings}
    context["prompting"] = prompts_and_replies(request, run, is_held=bool(context["held"]))
    return render(request, "console/run.html", context)


@staff_page
@require_POST
def resume(request: StaffRequest, project: Project, run_id: int) -> HttpResponse:
    return resume_or_confirm(request, project, get_object_or_404(runs_in(project), pk=run_id))


@staff_page
def tested_dialog(request: StaffRequest, project: Project, run_id: int) -> HttpResponse:
    run = get_object_or_404(runs_in(project), pk=run_id)
    context = {"project": project, "run": run, "name": model_name(run)}
    if run.task != DIALOGS or not run.files:
        return render(request, "console/modeling/dialog.html", context)
    require_predictions(run)
    page = Paginator(range(run.details["tested"]["dialogs"]), 1).get_page(request.GET.get("page"))
    if not (tested := next(islice(tested_dialogs(run), page.number - 1, None), None)):
        raise Http404
    steps = list(tested.steps())
    scene = scene_for_page(run, tested.row, {name for step in steps for name in step.get("objects", ())})

    def url_of(name: str) -> str:
        return reverse("release-file", args=[run.release_id, name])

    scene |= {"video": scene["video"] and url_of(scene["video"]), "stills": list(map(url_of, scene["stills"]))}
    scene["fps"] = tested.fps
    scene["steps"] = [
        {"frame": step["frame"], "frames": step["turn"]["frames"], "objects": step.get("objects", {})} for step in steps
    ]
    context |= {"page": page, "tested": tested, "steps": steps, "scene": scene}
    return render(request, "console/modeling/dialog.html", context)


within_project = [
    path("runs/", run_list, name="runs"),
    path("runs/<id:run_id>/", run_detail, name="run"),
    path("runs/<id:run_id>/resume/", resume, name="resume_run"),
    path("runs/<id:run_id>/dialogs/", tested_dialog, name="test_dialog"),
]
