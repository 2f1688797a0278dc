"""The page that takes predictions which were made elsewhere, and sending generated responses to judges."""

from collections.abc import Mapping
from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.urls import path, reverse
from django.views.decorators.http import require_POST

from formats.decoding import ENCODING_CHOICES
from frontend.console.base import StaffRequest, admin_page, staff_page
from frontend.console.forms import bind_form, errors_shown_in
from frontend.console.modeling.results import runs_in
from frontend.console.modeling.runs import ReleaseForm
from judgment.drafts import draft_comparison
from judgment.models import KIND
from judgment.settings import RELEASE_TASKS
from modeling.comparison import chosen_runs
from modeling.learn.release_checks import likely_tasks
from modeling.models import MAX_NAME_LENGTH
from modeling.uploads import INPUTS, upload_predictions
from projects.models import Project
from projects.staff_members import projects_not_shared_with


class UploadForm(ReleaseForm):
    task = forms.ChoiceField(choices=[(task, task) for task in RELEASE_TASKS])
    name = forms.CharField(max_length=MAX_NAME_LENGTH, help_text="The model’s name in tables.")
    file = forms.FileField(help_text="JSON lines, with one for each test row.")
    inputs = forms.ChoiceField(
        required=False,
        choices=[("", "Not stated"), *((one, one) for one in INPUTS)],
        help_text="What a model of responses read. U: the utterance. I: the image. G: the gaze. H: the history.",
    )
    encoding = forms.ChoiceField(required=False, choices=ENCODING_CHOICES)

    def __init__(self, project: Project, given: Mapping[str, str], **options: Any) -> None:
        super().__init__(project, chosen := given.get("release"), **options)
        shown = next((release for release in self.releases if str(release.pk) == chosen), None) or self.releases.first()
        with_rows = likely_tasks(shown.manifest) if shown and shown.manifest else []
        self.initial["task"] = next((one for one in RELEASE_TASKS if one in with_rows), None)
        self.initial.update({name: given[name] for name in ("task", "name", "inputs") if given.get(name)})


@staff_page
def upload(request: StaffRequest, project: Project) -> HttpResponse:
    form = bind_form(UploadForm, request, project=project, given=request.GET)
    if form.is_valid():
        with errors_shown_in(form):
            return redirect("console:run", project.pk, upload_predictions(request.user, **form.cleaned_data).pk)
    return render(request, "console/modeling/upload.html", {"project": project, "form": form})


@admin_page
@require_POST
def send_to_judges(request: StaffRequest, project: Project) -> HttpResponse:
    runs = chosen_runs(runs_in(project), request.POST.getlist("runs"))
    if projects_not_shared_with(request.user).filter(pk=project.pk).exists():
        # A first batch shares this admin's workers with the project, of which only the form warns.
        return redirect(reverse("console:new_batch", args=[project.pk, KIND], query={"runs": [run.pk for run in runs]}))
    batch = draft_comparison(request.user, project, runs)
    messages.success(request, "This is a draft, and nobody sees it yet. Set its pay, and then open it.")
    return redirect("console:batch", project.pk, batch.pk)


within_project = [
    path("runs/upload/", upload, name="upload_predictions"),
    path("runs/judge/", send_to_judges, name="send_to_judges"),
]
