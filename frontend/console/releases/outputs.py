"""One release, with its exports and reports."""

from collections.abc import Mapping
from typing import Any

from django import forms
from django.core.exceptions import PermissionDenied
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from frontend.console.guards import etag_sent
from frontend.console.pages import StaffRequest, errors_shown_in, staff_page
from jobs.access import may_cancel
from modeling.topics import CLUSTERS
from projects.etags import etag_of
from projects.links import public_url
from projects.models import Project
from releases.exports.packing import ARCHIVE
from releases.frozen import Frozen
from releases.models import SPLITS, Output, Release
from releases.outputs import EXPORTS, REPORTS, OutputKind, delete_output, output_facts, start_output
from releases.reports.files import figures_of, picked_in


def _possible(kinds: Mapping[str, OutputKind], release: Release) -> list[tuple[str, str]]:
    return [(name, kind.label) for name, kind in kinds.items() if not kind.objection(Frozen(release))]


class ExportForm(forms.Form):
    format = forms.ChoiceField()
    with_media = forms.BooleanField(
        label="With pictures and videos",
        required=False,
        initial=True,
        help_text="Untick it if you may not pass them on, as with GazeFollow’s.",
    )
    licence = forms.CharField(max_length=200, required=False, help_text="Such as CC BY 4.0.")
    creator = forms.CharField(max_length=200, required=False, help_text="Your lab, or the authors.")
    url = forms.CharField(label="Where it will be published", max_length=500, required=False)

    def __init__(self, release: Release, **options: Any) -> None:
        super().__init__(initial={"licence": release.licence}, label_suffix="", **options)
        self.fields["format"] = forms.ChoiceField(choices=_possible(EXPORTS, release))


class ReportForm(forms.Form):
    kind = forms.ChoiceField()
    other = forms.ModelChoiceField(Release.objects.none())
    clusters = forms.IntegerField(label="Number of topics", initial=CLUSTERS, required=False)
    encoder = forms.CharField(
        max_length=200, required=False, help_text="A text encoder on the Hugging Face hub. Default: that of training."
    )

    def __init__(self, release: Release, **options: Any) -> None:
        super().__init__(initial={"other": release.parent}, label_suffix="", **options)
        others = release.project.releases.filter(manifest__isnull=False).exclude(pk=release.pk).order_by("-id")
        kinds = [kind for kind in _possible(REPORTS, release) if kind[0] != "comparison" or others.exists()]
        self.fields["kind"] = forms.ChoiceField(label="Report", choices=kinds)
        self.fields["other"] = forms.ModelChoiceField(others, label="With", empty_label=None, required=False)

    def options(self) -> dict[str, Any]:
        names = {"comparison": ["other"], "topics": ["clusters", "encoder"]}.get(self.cleaned_data["kind"], [])
        return {name: self.cleaned_data[name] for name in names if self.cleaned_data[name] not in (None, "")}


@staff_page
def release_detail(request: StaffRequest, project: Project, release_id: int) -> HttpResponse:
    release = get_object_or_404(project.releases.select_related("job", "parent"), pk=release_id)
    context: dict[str, Any] = {"project": project, "release": release}
    if not release.is_frozen:
        return render(request, "console/release.html", context)
    export_form = ExportForm(release, data=request.POST if "format" in request.POST else None)
    report_form = ReportForm(release, data=request.POST if "kind" in request.POST else None)
    if export_form.is_valid():
        with errors_shown_in(export_form):
            given = dict(export_form.cleaned_data)
            given |= {"media": given.pop("with_media"), "url": given["url"] or public_url(request.path, request)}
            start_output(request.user, release, EXPORTS[given.pop("format")], **given)
            return redirect("console:release", project.pk, release.pk)
    if report_form.is_valid():
        with errors_shown_in(report_form):
            report = start_output(
                request.user, release, REPORTS[report_form.cleaned_data["kind"]], **report_form.options()
            )
            return redirect("console:report", project.pk, report.pk)
    frozen = Frozen(release)
    context |= {
        "tasks": [
            (name, [(split, task["splits"][split]) for split in SPLITS], task["left_out"])
            for name in frozen.tasks
            if (task := frozen.manifest["tasks"][name])
        ],
        "outputs": [
            (
                one,
                (EXPORTS | REPORTS)[one.kind].label,
                one.kind in REPORTS,
                one.files.get(ARCHIVE),
                etag_of(output_facts(one)),
            )
            for one in release.outputs.select_related("job").defer("result").order_by("-id")
        ],
        "export_form": export_form,
        "report_form": report_form,
    }
    return render(request, "console/release.html", context)


@staff_page
def report_detail(request: StaffRequest, project: Project, report_id: int) -> HttpResponse:
    reports = Output.objects.filter(release__project=project, kind__in=list(REPORTS)).select_related("job", "release")
    report, picked = get_object_or_404(reports, pk=report_id), picked_in(request.GET.get("show", ""))
    context = {
        "project": project,
        "report": report,
        "label": REPORTS[report.kind].label,
        "figures": [] if report.result is None else figures_of(report, picked),
        "show": ",".join(map(str, picked)),
    }
    return render(request, "console/report.html", context)


@staff_page
@require_POST
def delete(request: StaffRequest, project: Project, output_id: int) -> HttpResponse:
    output = get_object_or_404(Output.objects.filter(release__project=project), pk=output_id)
    if not may_cancel(request.user, output.job):
        raise PermissionDenied
    delete_output(request.user, output, etag_sent(request))
    return redirect("console:release", project.pk, output.release_id)
