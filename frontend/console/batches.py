"""The console's pages for listing, creating, changing, opening, pausing and closing batches."""

from datetime import datetime
from typing import Any
from zoneinfo import ZoneInfo

from django import forms
from django.contrib import messages
from django.db.models import Q
from django.http import Http404, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils import timezone
from django.views.decorators.http import require_POST

from crowd.access import whitelists_seen_by
from crowd.batches import editing, opening
from crowd.batches.progress import progress_of, with_progress
from crowd.kinds import KINDS, TaskKind
from crowd.models import Batch
from frontend.console.base import StaffRequest, admin_page, paginate, posted_number, split_archived
from frontend.console.forms import MoneyField, add_etag, bind_form, errors_shown_in, posted_etag
from frontend.console.imports import kind_or_404
from frontend.console.modeling.relevance import gain_rows
from modeling.relevance.job import latest_finished_check
from projects.models import Project, Staff
from projects.staff_members import projects_not_shared_with

# Each heading stands above the field that it is keyed by.
_HEADINGS = {
    "whitelist": "Who may work",
    "rate": "Pay and review",
    "max_answers_per_worker": "Caps for each worker",
    "instalment_items": "Instalments",
}


class LocalTimeField(forms.DateTimeField):
    def __init__(self, time_zone: str, **options: Any) -> None:
        widget = forms.DateTimeInput({"type": "datetime-local"}, "%Y-%m-%dT%H:%M")
        super().__init__(widget=widget, **options)
        self._zone = ZoneInfo(time_zone)

    def prepare_value(self, value: Any) -> Any:
        with timezone.override(self._zone):
            return super().prepare_value(value)

    def to_python(self, value: Any) -> datetime | None:
        with timezone.override(self._zone):
            return super().to_python(value)


class BatchForm(forms.ModelForm[Batch]):
    class Meta:
        model = Batch
        fields = list(editing.SETTING_LABELS)
        labels = editing.SETTING_LABELS

    def __init__(
        self, staff: Staff, project: Project, kind: TaskKind, batch: Batch | None = None, **options: Any
    ) -> None:
        initial: dict[str, Any] = {"instructions": editing.default_instructions(kind, project), "rate": 0}
        initial["answers_per_item"] = kind.default_answers_per_item
        super().__init__(initial=forms.model_to_dict(batch, self.Meta.fields) if batch else initial, **options)
        self._kind = kind
        self._set_choices("whitelist", whitelists_seen_by(staff).order_by("name"), "None: admit the invited workers")
        self._set_choices("onboarding", project.onboardings.order_by("name"), "None: start at once")
        in_use = Q(archived_at=None) | Q(pk=batch.follows_id if batch else None)
        sources = project.batches.filter(in_use, kind=kind.source_kind)
        self._set_choices("follows", sources, "None: take the free items when it opens")
        if not kind.source_kind:
            del self.fields["follows"]
        self.fields["rate"] = MoneyField(
            project.currency,
            self.Meta.labels["rate"],
            min_value=0,
            required=False,
            help_text="A change applies to items that are taken from then on.",
        )
        self.fields["instalment_minutes"].required = False
        # It starts empty, since the schedule moves on while the form is open: saving an old time would release again.
        self.fields["next_instalment_at"] = LocalTimeField(
            project.time_zone,
            label=f"Move the next instalment to ({project.time_zone})",
            required=False,
            help_text="The first comes when the batch opens, unless you set a time.",
        )
        chosen = batch.options if batch else kind.default_options()
        for option in kind.options:
            self.fields[option.name] = forms.BooleanField(
                label=option.label, initial=chosen[option.name], required=False
            )
        self.order_fields([*self.Meta.fields[: self.Meta.fields.index("whitelist")], *chosen])
        for name, heading in _HEADINGS.items():
            self.fields[name].heading = heading  # type: ignore[attr-defined]
        self._is_edit = batch is not None
        if batch is not None:
            add_etag(self, editing.batch_facts(batch))
        if batch is not None and batch.items.exists():
            for name in self.fields.keys() & editing.FIXED_SETTINGS:
                self.fields[name].disabled = True

    def _set_choices(self, name: str, choices: Any, when_empty: str) -> None:
        field = self.fields[name]
        assert isinstance(field, forms.ModelChoiceField)
        field.queryset, field.empty_label = choices, when_empty

    def clean_rate(self) -> int:
        return self.cleaned_data["rate"] or 0

    def settings(self) -> dict[str, Any]:
        """Return the values for the write: of an edit, those that were changed on the page, and its etag."""
        values = {name: self.cleaned_data[name] for name in (self.changed_data if self._is_edit else self.fields)}
        if self._is_edit:
            values["etag"] = self.cleaned_data["etag"]
        for name in ("instalment_minutes", "next_instalment_at"):
            if values.get(name) is None:
                values.pop(name, None)
        if "instructions" in values:
            values["instructions"] = values["instructions"].replace("\r\n", "\n")
        options = {option.name: values.pop(option.name) for option in self._kind.options if option.name in values}
        if options:
            values["options"] = options
        return values


@admin_page
def batch_list(request: StaffRequest, project: Project) -> HttpResponse:
    batches, archive = split_archived(request, project.batches.order_by("-id"))
    page = paginate(request, batches)
    context = {"project": project, "page": page, "batches": with_progress(page), "kinds": KINDS.values()}
    return render(request, "console/batches.html", {**context, "archive": archive})


@admin_page
def new_batch(request: StaffRequest, project: Project, kind: str) -> HttpResponse:
    form = bind_form(BatchForm, request, staff=request.user, project=project, kind=kind_or_404(kind))
    if form.is_valid():
        with errors_shown_in(form):
            batch = editing.create_batch(request.user, project, kind, **form.settings())
            return redirect("console:batch", project.pk, batch.pk)
    starts_sharing = projects_not_shared_with(request.user).filter(pk=project.pk).exists()
    context = {"project": project, "kind": KINDS[kind], "form": form, "starts_sharing": starts_sharing}
    return render(request, "console/new_batch.html", context)


@admin_page
def batch_detail(request: StaffRequest, project: Project, batch_id: int) -> HttpResponse:
    # The job is read first: if it has ended, the batch read after it is the final one.
    job = project.jobs.filter(type=opening.OPEN_BATCH.name, parameters__batch=batch_id).order_by("-id").first()
    batch = get_object_or_404(project.batches.select_related("follows", "whitelist", "onboarding"), pk=batch_id)
    form = bind_form(BatchForm, request, staff=request.user, project=project, kind=batch.task_kind, batch=batch)
    if form.is_valid():
        with errors_shown_in(form):
            editing.change_batch(request.user, batch, **form.settings())
            messages.success(request, "The settings are saved.")
            return redirect("console:batch", project.pk, batch.pk)
    context = {
        "project": project,
        "batch": batch,
        "form": form,
        "job": job,
        "why_archived": opening.why_archived(batch),
        "progress": progress_of(batch),
        "facts": opening.opening_facts(batch),
        "opening": opening.preview_opening(batch) if job is None or job.is_finished else None,
        "unsuitable": opening.count_ineligible_items(batch),
        "gains": gain_rows(latest_finished_check(project), batch.pk),
    }
    return render(request, "console/batch.html", context)


@admin_page
@require_POST
def change_state(request: StaffRequest, project: Project, batch_id: int, change: str) -> HttpResponse:
    batch = get_object_or_404(project.batches, pk=batch_id)
    match change:
        case "open":
            opening.open_batch(request.user, batch, posted_number(request, "items"), posted_etag(request))
        # These two only stop spending, so nothing that has changed stands in their way.
        case "pause":
            opening.pause_batch(request.user, batch)
        case "close":
            opening.close_batch(request.user, batch)
        case "unarchive":
            opening.unarchive_batch(request.user, batch)
        case _:
            raise Http404
    return redirect("console:batch", project.pk, batch_id)
