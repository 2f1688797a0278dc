"""The console's pages of releases: freezing one, and its exports and reports."""

from collections.abc import Mapping
from typing import Any

from django import forms
from django.contrib import messages
from django.core.exceptions import PermissionDenied
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import path
from django.views.decorators.http import require_POST

from crowd.filters.hits import current_rule_set
from formats.plurals import pluralise
from frontend.console.base import StaffRequest, admin_page, paginate, parse_id, require_admin, staff_page
from frontend.console.forms import add_etag, bind_form, confirmation_page, errors_shown_in, is_confirmed, posted_etag
from jobs.access import may_cancel
from modeling.actions import runs_affected_by
from modeling.topics_report import DEFAULT_CLUSTERS
from projects.credentials import public_url
from projects.errors import Conflict
from projects.etags import etag_of
from projects.models import Project
from releases import outputs
from releases.actions import create_release, freezing_facts, possible_parents
from releases.exports.packing import EXPORT_ZIP
from releases.exports.responsible_ai import MAX_STATEMENT_LENGTH, STATEMENTS, latest_statements
from releases.frozen import FrozenRelease
from releases.holds import (
    MAX_CLAUSE_LENGTH,
    WITHDRAWN_WORKERS,
    affected_backups,
    holds_on,
    keep_release,
    keeping_facts,
    require_usable,
)
from releases.models import SPLITS, Output, Release, SplitBy
from releases.name_review import answers_to_review, clear_answers, has_answers_to_review, review_facts
from releases.outputs import EXPORTS, MAX_LENGTHS, REPORTS, OutputKind, start_output
from releases.predecessor import changes_table
from releases.reissuing import has_failed, reissue_release, reissuing_facts, successor_of
from releases.split_items import parent_keeping_chosen_splits
from releases.worker_names import WorkerNames
from releases.writers import writer_of, writers_for

_HELD_OUT = "held_out_"
# These take their bounds from the model, as the API does.
_MODEL_FIELDS = forms.fields_for_model(
    Release, ["name", "licence", "seed"], help_texts={"licence": "Such as CC BY 4.0. It goes on the dataset card."}
)


class ReleaseForm(forms.Form):
    name = _MODEL_FIELDS["name"]
    train = forms.FloatField(label="Train share", min_value=0, max_value=1)
    validation = forms.FloatField(label="Validation share", min_value=0, max_value=1)
    test = forms.FloatField(label="Test share", min_value=0, max_value=1)
    worker_disjoint = forms.BooleanField(
        label="No worker in two splits",
        required=False,
        help_text="This costs rows, often over half. The release says how many.",
    )
    licence = _MODEL_FIELDS["licence"]
    seed = _MODEL_FIELDS["seed"]

    def __init__(self, project: Project, **options: Any) -> None:
        facts, writers = freezing_facts(project), writers_for(project)
        earlier = possible_parents(project)
        last = earlier.first()
        initial: dict[str, Any] = dict(zip(SPLITS, writers[0].default_ratios, strict=True))
        initial["name"] = f"v{project.releases.filter(reissue_of=None).count() + 1}"
        if last:
            initial |= {"parent": parent_keeping_chosen_splits(project) or last, "licence": last.licence}
        super().__init__(initial=initial, **options)
        if last:
            advice = "Its images and flows keep their splits, so its test set never gets into training."
            self.fields["parent"] = forms.ModelChoiceField(
                earlier, empty_label="None", required=False, help_text=advice
            )
        settings = {name for writer in writers for name in writer.settings}
        if "split_by" in settings:
            self.fields["split_by"] = forms.ChoiceField(
                label="How dialogs are split", choices=SplitBy.choices, required=False
            )
        for task in (task for writer in writers if "held_out" in writer.settings for task in writer.tasks):
            label = f"Or least {task.replace('_', '-')} rows in validation and in test"
            self.fields[_HELD_OUT + task] = forms.IntegerField(label=label, min_value=1, required=False)
        if "group_near_duplicates" in settings:
            self.fields["group_near_duplicates"] = forms.BooleanField(
                label="Near-duplicate pictures share a split",
                initial=True,
                required=False,
                help_text="Such as resized copies. Untick it only for pictures that are meant to look alike.",
            )
        version = current_rule_set(project).version
        self.fields["name"].help_text = f"It is frozen under version {version} of the filter rules."
        self.order_fields(
            ["name", "parent", *SPLITS, *(name for name in self.fields if name.startswith(_HELD_OUT)), "split_by"]
        )
        add_etag(self, facts)

    def settings(self) -> dict[str, Any]:
        given = self.cleaned_data
        held_out = {
            name.removeprefix(_HELD_OUT): rows for name, rows in given.items() if name.startswith(_HELD_OUT) and rows
        }
        # Shares that are left as they were give each task its own usual shares.
        ratios = [given[one] for one in SPLITS] if set(SPLITS) & set(self.changed_data) else None
        plain = {
            name: given[name]
            for name in ("name", "seed", "worker_disjoint", "licence", "parent", "group_near_duplicates", "etag")
            if name in given
        }
        return plain | {"ratios": ratios, "held_out": held_out, "split_by": given.get("split_by") or SplitBy.FLOW}


@staff_page
def release_list(request: StaffRequest, project: Project) -> HttpResponse:
    form = bind_form(ReleaseForm, request, project=project)
    if form.is_valid():
        require_admin(request)
        with errors_shown_in(form):
            release = create_release(request.user, project, **form.settings())
            return redirect("console:release", project.pk, release.pk)
    page = paginate(request, project.releases.select_related("job", "parent", "reissue_of").order_by("-id"))
    held = [release.pk for release in page if holds_on(release)]
    return render(request, "console/releases.html", {"project": project, "page": page, "held": held, "form": form})


def _choices_for(kinds: Mapping[str, OutputKind], release: Release) -> list[tuple[str, str]]:
    return [(name, kind.label) for name, kind in kinds.items() if not kind.objection(FrozenRelease(release))]


class ExportForm(forms.Form):
    format = forms.ChoiceField()
    with_media = forms.BooleanField(
        label="With pictures and videos",
        required=False,
        initial=True,
        help_text="Untick it if you may not pass them on, as with GazeFollow’s.",
    )
    licence = forms.CharField(max_length=MAX_LENGTHS["licence"], required=False, help_text="Such as CC BY 4.0.")
    creator = forms.CharField(max_length=MAX_LENGTHS["creator"], required=False, help_text="Your lab, or the authors.")
    url = forms.CharField(label="Where it will be published", max_length=MAX_LENGTHS["url"], required=False)

    def __init__(self, release: Release, **options: Any) -> None:
        super().__init__(initial={"licence": release.licence}, label_suffix="", **options)
        self.fields["format"] = forms.ChoiceField(choices=_choices_for(EXPORTS, release))
        written = latest_statements(Output.objects.filter(release__project=release.project_id))
        for name, label in STATEMENTS.items():
            self.fields[name] = forms.CharField(
                label=label,
                initial=written.get(name),
                max_length=MAX_STATEMENT_LENGTH,
                required=False,
                widget=forms.Textarea({"rows": 3}),
            )

    def main_fields(self) -> list[forms.BoundField]:
        return [field for field in self if field.name not in STATEMENTS]

    def statement_fields(self) -> list[forms.BoundField]:
        return [self[name] for name in STATEMENTS]

    def shows_statements(self) -> bool:
        """Return whether to unfold the statements, so that none from an earlier export is published unseen."""
        return any(field.value() for field in self.statement_fields())


class ReportForm(forms.Form):
    kind = forms.ChoiceField()
    other = forms.ModelChoiceField(Release.objects.none())
    clusters = forms.IntegerField(label="Number of topics", initial=DEFAULT_CLUSTERS, required=False)
    encoder = forms.CharField(
        max_length=MAX_LENGTHS["encoder"],
        required=False,
        help_text="A text encoder on the Hugging Face hub. Default: that of training.",
    )

    def __init__(self, release: Release, **options: Any) -> None:
        super().__init__(initial={"other": release.parent}, label_suffix="", **options)
        others = release.project.releases.filter(manifest__isnull=False).exclude(pk=release.pk).order_by("-id")
        kinds = {name: kind for name, kind in REPORTS.items() if name != "comparison" or others.exists()}
        self.fields["kind"] = forms.ChoiceField(label="Report", choices=_choices_for(kinds, release))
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
    if holds := holds_on(release):
        context |= {"holds": holds, "runs": runs_affected_by(release), "backups": affected_backups(release, holds)}
        if request.method == "POST":
            require_usable(release)
    export_form = ExportForm(release, data=request.POST if "format" in request.POST else None)
    report_form = ReportForm(release, data=request.POST if "kind" in request.POST else None)
    if export_form.is_valid():
        with errors_shown_in(export_form):
            given = dict(export_form.cleaned_data)
            given |= {"media": given.pop("with_media"), "url": given["url"] or public_url(request.path, request)}
            given["responsible_ai"] = {name: given.pop(name) for name in STATEMENTS}
            start_output(request.user, release, EXPORTS[given.pop("format")], **given)
            return redirect("console:release", project.pk, release.pk)
    if report_form.is_valid():
        with errors_shown_in(report_form):
            kind = REPORTS[report_form.cleaned_data["kind"]]
            report = start_output(request.user, release, kind, **report_form.options())
            return redirect("console:report", project.pk, report.pk)
    frozen = FrozenRelease(release)
    writers = list(map(writer_of, frozen.tasks))
    context |= {
        "tasks": [_task_table(frozen, task) for task in frozen.tasks],
        "has_videos": any(writer.has_videos for writer in writers),
        "downloads": {label: path for writer in writers for label, path in writer.downloads(None).items()},
        "outputs": list(map(_output_row, release.outputs.select_related("job").defer("result").order_by("-id"))),
        "keepings": release.keepings.select_related("created_by").order_by("id"),
        "successor": (successor := successor_of(release)),
        "can_be_reissued": not successor or has_failed(successor),
        "has_names": has_answers_to_review(frozen),
        "changes": changes_table(frozen.manifest),
        "export_form": export_form,
        "report_form": report_form,
    }
    return render(request, "console/release.html", context)


class KeepingForm(forms.Form):
    clause = forms.CharField(
        label="The consent clause that allows it",
        max_length=MAX_CLAUSE_LENGTH,
        widget=forms.Textarea({"rows": 4}),
        help_text="Quote it from the text that these workers agreed to. Every member of the project will see it.",
    )


@admin_page
def release_keep(request: StaffRequest, project: Project, release_id: int) -> HttpResponse:
    release = get_object_or_404(project.releases, pk=release_id)
    try:
        facts = keeping_facts(release)
    except Conflict as refusal:
        messages.error(request, refusal.message)
        return redirect("console:release", project.pk, release.pk)
    form = bind_form(KeepingForm, request)
    add_etag(form, facts)
    if form.is_valid():
        with errors_shown_in(form):
            keep_release(request.user, release, **form.cleaned_data)
            return redirect("console:release", project.pk, release.pk)
    rows = {label: value for label, value in facts.items() if label != WITHDRAWN_WORKERS}
    context = {"project": project, "release": release, "form": form, "workers": facts[WITHDRAWN_WORKERS], "rows": rows}
    return render(request, "console/keep_release.html", context)


@admin_page
@require_POST
def release_reissue(request: StaffRequest, project: Project, release_id: int) -> HttpResponse:
    release = get_object_or_404(project.releases, pk=release_id)
    if not is_confirmed(request):
        note = (
            "The successor has the same rows in the same splits, less those that hold this material. Only the "
            "negatives that must go are drawn again. Nothing that was collected since is added."
        )
        title = f"Reissue {release.name}?"
        return confirmation_page(request, title, reissuing_facts(release), "Reissue", project, note)
    successor = reissue_release(request.user, release, etag=posted_etag(request))
    return redirect("console:release", project.pk, successor.pk)


@admin_page
def release_names(request: StaffRequest, project: Project, release_id: int) -> HttpResponse:
    release = get_object_or_404(project.releases, pk=release_id)
    if request.method == "POST":
        chosen = [answer_id for text in request.POST.getlist("answers") if (answer_id := parse_id(text))]
        cleared = clear_answers(request.user, release, chosen, posted_etag(request))
        messages.success(request, f"The next release can take {pluralise(cleared, 'more answer')}.")
        return redirect(request.get_full_path())
    etag = etag_of(review_facts(release))
    page = paginate(request, list(answers_to_review(release).items()))
    names = WorkerNames(project)
    rows = [(answer_id, names.split_at_names(text)) for answer_id, text in page]
    context = {"project": project, "release": release, "etag": etag, "page": page, "rows": rows}
    return render(request, "console/release_names.html", context)


def _task_table(frozen: FrozenRelease, task: str) -> dict[str, Any]:
    writer, entry, splits = writer_of(task), frozen.entry(task), []
    for split in SPLITS:
        counts = entry["splits"][split]
        splits.append((split, counts["rows"], counts.get(writer.group_name, ""), writer.downloads(split)))
    return {"name": task, "group_name": writer.group_name, "splits": splits, "left_out": entry["left_out"]}


def _output_row(output: Output) -> dict[str, Any]:
    return {
        "output": output,
        "label": (EXPORTS | REPORTS)[output.kind].label,
        "is_report": output.kind in REPORTS,
        "archive": output.files.get(EXPORT_ZIP),
        "etag": etag_of(outputs.output_facts(output)),
    }


@staff_page
def report_detail(request: StaffRequest, project: Project, report_id: int) -> HttpResponse:
    reports = Output.objects.filter(release__project=project, kind__in=list(REPORTS)).select_related("job", "release")
    report, picked = get_object_or_404(reports, pk=report_id), outputs.parse_picked(request.GET.get("show", ""))
    if held := next(filter(holds_on, outputs.releases_in(report)), None):
        return redirect("console:release", project.pk, held.pk)
    context = {
        "project": project,
        "report": report,
        "label": REPORTS[report.kind].label,
        "figures": [] if report.result is None else outputs.figures_of(report, picked),
        "show": ",".join(map(str, picked)),
    }
    return render(request, "console/report.html", context)


@staff_page
@require_POST
def output_delete(request: StaffRequest, project: Project, output_id: int) -> HttpResponse:
    output = get_object_or_404(Output.objects.filter(release__project=project), pk=output_id)
    if not may_cancel(request.user, output.job):
        raise PermissionDenied
    outputs.delete_output(request.user, output, posted_etag(request))
    return redirect("console:release", project.pk, output.release_id)


within_project = [
    path("releases/", release_list, name="releases"),
    path("releases/<id:release_id>/", release_detail, name="release"),
    path("releases/<id:release_id>/keep/", release_keep, name="keep_release"),
    path("releases/<id:release_id>/names/", release_names, name="release_names"),
    path("releases/<id:release_id>/reissue/", release_reissue, name="reissue_release"),
    path("releases/reports/<id:report_id>/", report_detail, name="report"),
    path("releases/outputs/<id:output_id>/delete/", output_delete, name="delete_output"),
]
