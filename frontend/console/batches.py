from typing import Any

from django import forms
from django.contrib import messages
from django.http import Http404, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from crowd import batches
from crowd.filling import OPEN_BATCH, count_available_items, count_unsuitable_items
from crowd.kinds import KINDS, TaskKind
from crowd.models import Batch, Whitelist
from crowd.progress import progress_of, with_progress
from frontend.console.data import kind_named
from frontend.console.pages import StaffRequest, admin_page, bind, errors_shown_in, page_of
from projects.models import Project


class BatchForm(forms.ModelForm[Batch]):
    whitelist = forms.ModelChoiceField(
        Whitelist.objects.order_by("name"), required=False, empty_label="None: admit every invited worker"
    )

    class Meta:
        model = Batch
        fields = ["name", "follows", "whitelist", "answers_per_item", "max_items", "lease_seconds", "instructions"]
        labels = {"max_items": "Most items", "lease_seconds": "Lease time, in seconds", "follows": "Follow a batch"}

    def __init__(self, project: Project, kind: TaskKind, batch: Batch | None = None, **options: Any) -> None:
        initial = {"instructions": batches.default_instructions(kind, project)}
        initial_values: dict[str, Any] = {**initial, "answers_per_item": kind.default_answers_per_item}
        if batch is not None:
            initial_values = forms.model_to_dict(batch, self.Meta.fields)
        super().__init__(initial=initial_values, **options)
        self._kind = kind
        follows = self.fields["follows"]
        if kind.source_kind and isinstance(follows, forms.ModelChoiceField):
            follows.queryset = project.batches.filter(kind=kind.source_kind)
            follows.empty_label = "None: take the free items when it opens"
        else:
            del self.fields["follows"]
        chosen = batch.options if batch else kind.default_options()
        for option in kind.options:
            self.fields[option.name] = forms.BooleanField(
                label=option.label, initial=chosen[option.name], required=False
            )
        if batch is not None and batch.items.exists():
            for name in self.fields.keys() & batches.SETTLED_FIELDS:
                self.fields[name].disabled = True

    def settings(self) -> dict[str, Any]:
        values = dict(self.cleaned_data)
        options = {option.name: values.pop(option.name) for option in self._kind.options}
        return {**values, "options": options, "instructions": values["instructions"].replace("\r\n", "\n")}


@admin_page
def batch_list(request: StaffRequest, project: Project) -> HttpResponse:
    page = page_of(request, project.batches.order_by("-id"))
    context = {"project": project, "page": page, "batches": with_progress(page), "kinds": KINDS.values()}
    return render(request, "console/batches.html", context)


@admin_page
def new_batch(request: StaffRequest, project: Project, kind: str) -> HttpResponse:
    form = bind(BatchForm, request, project=project, kind=kind_named(kind))
    if form.is_valid():
        with errors_shown_in(form):
            batch = batches.create_batch(request.user, project, kind, **form.settings())
            return redirect("console:batch", project.pk, batch.pk)
    return render(request, "console/new_batch.html", {"project": project, "kind": KINDS[kind], "form": form})


@admin_page
def batch_detail(request: StaffRequest, project: Project, batch_id: int) -> HttpResponse:
    # The job is read first: if it has ended, the batch read after it is the final one.
    job = project.jobs.filter(type=OPEN_BATCH.name, parameters__batch=batch_id).order_by("-id").first()
    batch = get_object_or_404(project.batches, pk=batch_id)
    form = bind(BatchForm, request, project=project, kind=batch.task_kind, batch=batch)
    if form.is_valid():
        with errors_shown_in(form):
            batches.change_batch(request.user, batch, **form.settings())
            messages.success(request, "The settings are saved.")
            return redirect("console:batch", project.pk, batch.pk)
    available = count_available_items(batch) if job is None or job.is_finished else 0
    context = {
        "project": project,
        "batch": batch,
        "form": form,
        "job": job,
        "progress": progress_of(batch),
        "items": batch.items.count(),
        "available": available,
        "unsuitable": count_unsuitable_items(batch),
        "available_answers": available * batch.answers_per_item,
        "seats": batch.seat_set.filter(answered__gt=0).select_related("worker").order_by("-answered")[:20],
    }
    return render(request, "console/batch.html", context)


@admin_page
@require_POST
def change_state(request: StaffRequest, project: Project, batch_id: int, change: str) -> HttpResponse:
    changes = {"open": batches.open_batch, "pause": batches.pause_batch, "close": batches.close_batch}
    if change not in changes:
        raise Http404
    changes[change](request.user, get_object_or_404(project.batches, pk=batch_id))
    return redirect("console:batch", project.pk, batch_id)
