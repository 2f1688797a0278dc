from django import forms
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render

from frontend.console.pages import StaffRequest, bind, errors_shown_in, page_of, require_admin, staff_page
from projects.models import Project
from releases.actions import create_release
from releases.models import DEFAULT_RATIOS, SPLITS


class ReleaseForm(forms.Form):
    name = forms.CharField(max_length=200)
    train = forms.FloatField(label="Train share", initial=DEFAULT_RATIOS[0], min_value=0, max_value=1)
    validation = forms.FloatField(label="Validation share", initial=DEFAULT_RATIOS[1], min_value=0, max_value=1)
    test = forms.FloatField(label="Test share", initial=DEFAULT_RATIOS[2], min_value=0, max_value=1)
    seed = forms.IntegerField(initial=0, min_value=0, help_text="Fixes the splits and the negatives.")


@staff_page
def release_list(request: StaffRequest, project: Project) -> HttpResponse:
    form = bind(ReleaseForm, request, initial={"name": f"v{project.releases.count() + 1}"})
    if form.is_valid():
        require_admin(request)
        with errors_shown_in(form):
            given = form.cleaned_data
            release = create_release(
                request.user, project, given["name"], given["seed"], [given[one] for one in SPLITS]
            )
            return redirect("console:release", project.pk, release.pk)
    page = page_of(request, project.releases.select_related("job").order_by("-id"))
    return render(request, "console/releases.html", {"project": project, "page": page, "form": form})


@staff_page
def release_detail(request: StaffRequest, project: Project, release_id: int) -> HttpResponse:
    release = get_object_or_404(project.releases.select_related("job"), pk=release_id)
    tasks = release.manifest["tasks"] if release.manifest else {}
    context = {
        "project": project,
        "release": release,
        # PostgreSQL does not keep the order of a JSON object's keys.
        "tasks": [
            (name, [(split, task["splits"][split]) for split in SPLITS], task["left_out"])
            for name, task in tasks.items()
        ],
    }
    return render(request, "console/release.html", context)
