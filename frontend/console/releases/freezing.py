"""A project's releases, and the form that freezes another."""

from typing import Any

from django import forms
from django.http import HttpResponse
from django.shortcuts import redirect, render

from crowd.filters.current import current_rule_set
from frontend.console.guards import guard
from frontend.console.pages import StaffRequest, bind, errors_shown_in, page_of, require_admin, staff_page
from projects.models import Project
from releases.actions import create_release, default_ratios, freezing_facts
from releases.freezing import selection_kinds
from releases.models import SPLITS, SplitBy

_HELD_OUT = "held_out_"


class ReleaseForm(forms.Form):
    name = forms.CharField(max_length=200)
    train = forms.FloatField(label="Train share", min_value=0, max_value=1)
    validation = forms.FloatField(label="Validation share", min_value=0, max_value=1)
    test = forms.FloatField(label="Test share", min_value=0, max_value=1)
    worker_disjoint = forms.BooleanField(
        label="No worker in two splits",
        required=False,
        help_text="This costs rows, often over half. The release says how many.",
    )
    licence = forms.CharField(
        max_length=200, required=False, help_text="Such as CC BY 4.0. It goes on the dataset card."
    )
    seed = forms.IntegerField(min_value=0, help_text="Fixes the splits and the negatives.")

    def __init__(self, project: Project, **options: Any) -> None:
        facts = freezing_facts(project)
        earlier = project.releases.filter(manifest__isnull=False).defer("manifest", "contributors").order_by("-id")
        last = earlier.first()
        initial = {
            "name": f"v{project.releases.count() + 1}",
            "seed": 0,
            **dict(zip(SPLITS, default_ratios(project), strict=True)),
        }
        super().__init__(initial=initial | ({"parent": last, "licence": last.licence} if last else {}), **options)
        if last:
            advice = "Its images and flows keep their splits, so its test set never gets into training."
            self.fields["parent"] = forms.ModelChoiceField(
                earlier, empty_label="None", required=False, help_text=advice
            )
        if project.dialogs.exists():
            self.fields["split_by"] = forms.ChoiceField(
                label="How dialogs are split", choices=SplitBy.choices, required=False
            )
        for task in (task for kind in selection_kinds(project) for task in kind.release_tasks):
            label = f"Or least {task.replace('_', '-')} rows in validation and in test"
            self.fields[_HELD_OUT + task] = forms.IntegerField(label=label, min_value=1, required=False)
        if selection_kinds(project):
            self.fields["group_near_duplicates"] = forms.BooleanField(
                label="Near-duplicate pictures share a split",
                initial=True,
                required=False,
                help_text="Such as resized copies. Untick it only for pictures that are meant to look alike.",
            )
        self.fields[
            "name"
        ].help_text = f"It is frozen under version {current_rule_set(project).version} of the filter rules."
        self.order_fields(
            ["name", "parent", *SPLITS, *(name for name in self.fields if name.startswith(_HELD_OUT)), "split_by"]
        )
        guard(self, facts)

    def settings(self) -> dict[str, Any]:
        given = self.cleaned_data
        held_out = {
            name.removeprefix(_HELD_OUT): rows for name, rows in given.items() if name.startswith(_HELD_OUT) and rows
        }
        # Left as they were, they give each task its own usual shares.
        ratios = [given[one] for one in SPLITS] if set(SPLITS) & set(self.changed_data) else None
        plain = {
            name: given[name]
            for name in ("name", "seed", "worker_disjoint", "licence", "parent", "group_near_duplicates", "etag")
            if name in given
        }
        return plain | {"ratios": ratios, "held_out": held_out, "split_by": given.get("split_by") or SplitBy.FLOW}


@staff_page
def release_list(request: StaffRequest, project: Project) -> HttpResponse:
    form = bind(ReleaseForm, request, project=project)
    if form.is_valid():
        require_admin(request)
        with errors_shown_in(form):
            release = create_release(request.user, project, **form.settings())
            return redirect("console:release", project.pk, release.pk)
    page = page_of(request, project.releases.select_related("job", "parent").order_by("-id"))
    return render(request, "console/releases.html", {"project": project, "page": page, "form": form})
