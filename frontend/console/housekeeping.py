"""The pages that rename, copy, archive and delete things, and change a project's language.

Each first shows what it will touch, at an address of its own, and acts when its form is posted there.
"""

from collections.abc import Callable
from typing import Any

from django import forms
from django.contrib import messages
from django.core.exceptions import ValidationError
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import path, reverse
from django.views.decorators.http import require_POST

from crowd import housekeeping
from crowd.access import whitelists_seen_by, workers_seen_by
from crowd.batches import editing, opening
from crowd.batches.deleting import BATCH_DELETER
from crowd.workers import invitations, whitelists
from frontend.console.base import StaffRequest, admin_page
from frontend.console.forms import LANGUAGE_HELP, bind_form, errors_shown_in, posted_etag
from jobs.deletion import Deleter
from modeling.actions import RUN_DELETER
from modeling.learning_curves.actions import CURVE_DELETER
from modeling.models import LearningCurve, Run
from projects import staff_members
from projects.actions import name_facts, rename
from projects.etags import Facts, etag_of, shown_facts
from projects.models import Project
from releases.actions import RELEASE_DELETER

_ARCHIVING = (
    "It leaves the usual lists and hands out no work, though a worker may finish the item in hand. Everything stays "
    "readable, and workers keep their record and their pay. You can unarchive it at any time."
)


class NameForm(forms.Form):
    name = forms.CharField(widget=forms.TextInput({"autofocus": True}))


class LanguageForm(forms.Form):
    language = forms.CharField(help_text=LANGUAGE_HELP)


class TypedNameForm(forms.Form):
    name = forms.CharField(label="Type the project’s name", widget=forms.TextInput({"autocomplete": "off"}))

    def __init__(self, project: Project, **options: Any) -> None:
        super().__init__(**options)
        self._project = project

    def clean_name(self) -> str:
        # A page shows any run of spaces as one.
        if self.cleaned_data["name"].split() != self._project.name.split():
            raise ValidationError("This is not the project’s name, so nothing was deleted.")
        return self._project.name


def _url(page: str, *arguments: int) -> str:
    return reverse(f"console:{page}", args=arguments)


def _page(request: StaffRequest, facts: Facts, **context: Any) -> HttpResponse:
    shown = {"facts": shown_facts(facts), "etag": etag_of(facts)}
    return render(request, "console/housekeeping.html", shown | context)


def _rename(
    request: StaffRequest, row: Any, back: str, note: str = "", write: Callable[..., object] = rename
) -> HttpResponse:
    form = bind_form(NameForm, request, initial={"name": row.name})
    if form.is_valid():
        with errors_shown_in(form):
            write(request.user, row, form.cleaned_data["name"], posted_etag(request))
            messages.success(request, "The new name is saved.")
            return redirect(back)
    page = {"title": f"Rename “{row.name}”", "button": "Rename", "etag": etag_of(name_facts(row))}
    return _page(request, {}, form=form, note=note, back=back, project=getattr(row, "project", None), **page)


@admin_page
def rename_whitelist(request: StaffRequest, whitelist_id: int) -> HttpResponse:
    whitelist = get_object_or_404(whitelists_seen_by(request.user), pk=whitelist_id)
    return _rename(request, whitelist, _url("whitelist", whitelist_id), write=whitelists.rename_whitelist)


@admin_page
def rename_worker(request: StaffRequest, worker_id: int) -> HttpResponse:
    worker = get_object_or_404(workers_seen_by(request.user), pk=worker_id)
    note = "Their link, work and pay stay. The old name is kept out of sight, so that a withdrawal can erase it too."
    return _rename(request, worker, _url("workers"), note, invitations.rename_worker)


@admin_page
def rename_staff(request: StaffRequest, staff_id: int) -> HttpResponse:
    staff = get_object_or_404(staff_members.accounts_seen_by(request.user), pk=staff_id)
    note = "The account signs in under its new name. Its password, tokens and sessions go on working."
    return _rename(request, staff, _url("staff"), note, staff_members.rename_account)


@admin_page
def rename_release(request: StaffRequest, project: Project, release_id: int) -> HttpResponse:
    note = "Its frozen files do not change, so its manifest and exports keep the name that it was frozen under."
    release = get_object_or_404(project.releases, pk=release_id)
    return _rename(request, release, _url("release", project.pk, release_id), note)


@admin_page
def rename_simulation(request: StaffRequest, project: Project, simulation_id: int) -> HttpResponse:
    simulation = get_object_or_404(project.simulations, pk=simulation_id)
    return _rename(request, simulation, _url("simulation", project.pk, simulation_id))


@admin_page
def rename_audit(request: StaffRequest, project: Project, audit_id: int) -> HttpResponse:
    return _rename(request, get_object_or_404(project.quality_audits, pk=audit_id), _url("audit", project.pk, audit_id))


@admin_page
def change_language(request: StaffRequest, project: Project) -> HttpResponse:
    """Ask for a code, which comes back in the address, and then show what that language changes."""
    page = {"project": project, "title": "Change the language", "back": _url("project_settings", project.pk)}
    form = LanguageForm(request.GET or None, initial={"language": project.language}, label_suffix="")
    if form.is_valid():
        with errors_shown_in(form):
            change = housekeeping.preview_language(project, form.cleaned_data["language"])
            if request.method == "POST":
                housekeeping.change_language(request.user, project, change.language, posted_etag(request))
                messages.success(request, f"The project’s language is {change.language}.")
                return redirect("console:project_settings", project.pk)
            note = "No answer is changed. The filter rules and the quality signals are run over them all again."
            return _page(request, change.facts, note=note, button=f"Change it to {change.language}", **page)
    return _page(request, {}, form=form, method="get", button="Show what changes", **page)


@admin_page
def copy_project(request: StaffRequest, project: Project) -> HttpResponse:
    form = bind_form(NameForm, request, initial={"name": editing.name_for_copy(project.name)})
    if form.is_valid():
        with errors_shown_in(form):
            copy = housekeeping.copy_project(request.user, project, form.cleaned_data["name"], posted_etag(request))
            messages.success(request, "This is the copy. Import its data, and then open its batches.")
            return redirect("console:project", copy.pk)
    return _page(
        request,
        housekeeping.project_copying_facts(request.user, project),
        project=project,
        form=form,
        title="Copy this project’s set-up",
        note="The pause rule is copied too. Data, pay, blocks, entrances, Prolific’s token and other members are not.",
        button="Make the copy",
        back=_url("project_settings", project.pk),
    )


@admin_page
def copy_batch(request: StaffRequest, project: Project, batch_id: int) -> HttpResponse:
    batch = get_object_or_404(project.batches, pk=batch_id)
    form = bind_form(NameForm, request, initial={"name": editing.name_for_copy(batch.name)})
    if form.is_valid():
        with errors_shown_in(form):
            copy = editing.copy_batch(request.user, batch, form.cleaned_data["name"], posted_etag(request))
            return redirect("console:batch", project.pk, copy.pk)
    return _page(
        request,
        editing.batch_copying_facts(batch),
        project=project,
        form=form,
        title=f"Copy “{batch.name}”",
        note="The copy is a draft with all the same settings, and no items or entrances. Workers will see its name.",
        button="Make the copy",
        back=_url("batch", project.pk, batch_id),
    )


@admin_page
def archive_project(request: StaffRequest, project: Project) -> HttpResponse:
    back = _url("project_settings", project.pk)
    if request.method == "POST":
        housekeeping.archive_project(request.user, project, posted_etag(request))
        messages.success(request, "The project is archived.")
        return redirect(back)
    page = {"title": "Archive this project", "note": _ARCHIVING, "button": "Archive"}
    return _page(request, housekeeping.project_archiving_facts(project), project=project, back=back, **page)


@admin_page
@require_POST
def unarchive_project(request: StaffRequest, project: Project) -> HttpResponse:
    housekeeping.unarchive_project(request.user, project)
    messages.success(request, "The project is back on the list. Its batches stay closed until you open them.")
    return redirect("console:project_settings", project.pk)


@admin_page
def archive_batch(request: StaffRequest, project: Project, batch_id: int) -> HttpResponse:
    batch, back = get_object_or_404(project.batches, pk=batch_id), _url("batch", project.pk, batch_id)
    if request.method == "POST":
        opening.archive_batch(request.user, batch, posted_etag(request))
        return redirect(back)
    page = {"title": "Archive this batch", "note": _ARCHIVING, "button": "Archive"}
    return _page(request, opening.batch_archiving_facts(batch), project=project, back=back, **page)


def _delete(
    request: StaffRequest, row: Any, deleter: Deleter[Any], then: str, form: forms.Form | None = None, **page: Any
) -> HttpResponse:
    """Show a deletion or carry it out, and go on to the address `then`."""
    form, what = form or bind_form(forms.Form, request), row._meta.verbose_name
    if form.is_valid():
        with errors_shown_in(form):
            job = deleter.delete(request.user, row, posted_etag(request))
            messages.success(request, f"The deletion of the {what} has begun." if job else f"The {what} is deleted.")
            return redirect(then)
    preview = deleter.preview(request.user, row)
    page |= {"title": f"Delete this {what}", "button": f"Delete the {what} for good", "is_final": True}
    return _page(request, preview.facts, form=form, obstacles=preview.obstacles, **page)


@admin_page
def delete_project(request: StaffRequest, project: Project) -> HttpResponse:
    note = (
        "All its records and files go, with its ledger and its workers’ consents, and only a backup can bring them "
        "back. Whitelists, staff accounts and invited workers stay. To put the project aside, archive it instead."
    )
    form = bind_form(TypedNameForm, request, project=project)
    page = {"project": project, "note": note, "back": _url("project_settings", project.pk)}
    return _delete(request, project, housekeeping.PROJECT_DELETER, _url("projects"), form, **page)


@admin_page
def delete_batch(request: StaffRequest, project: Project, batch_id: int) -> HttpResponse:
    batch = get_object_or_404(project.batches, pk=batch_id)
    note = "Its settings and its entrances go. Its items stay in the project."
    page: dict[str, Any] = {"project": project, "note": note, "back": _url("batch", project.pk, batch_id)}
    return _delete(request, batch, BATCH_DELETER, _url("batches", project.pk), **page)


@admin_page
def delete_whitelist(request: StaffRequest, whitelist_id: int) -> HttpResponse:
    whitelist = get_object_or_404(whitelists_seen_by(request.user), pk=whitelist_id)
    note = "Its workers stay if they were invited, or if a project or another whitelist knows them."
    page: dict[str, Any] = {"note": note, "back": _url("whitelist", whitelist_id)}
    return _delete(request, whitelist, whitelists.WHITELIST_DELETER, _url("whitelists"), **page)


@admin_page
def delete_release(request: StaffRequest, project: Project, release_id: int) -> HttpResponse:
    release = get_object_or_404(project.releases, pk=release_id)
    note = "Its files go. The project’s answers and pictures stay, and so does any copy that someone has downloaded."
    page: dict[str, Any] = {"project": project, "note": note, "back": _url("release", project.pk, release_id)}
    return _delete(request, release, RELEASE_DELETER, _url("releases", project.pk), **page)


@admin_page
def delete_run(request: StaffRequest, project: Project, run_id: int) -> HttpResponse:
    run = get_object_or_404(Run, release__project=project, pk=run_id)
    note = "Its model, predictions and scores go."
    page: dict[str, Any] = {"project": project, "note": note, "back": _url("run", project.pk, run_id)}
    return _delete(request, run, RUN_DELETER, _url("runs", project.pk), **page)


@admin_page
def delete_learning_curve(request: StaffRequest, project: Project, learning_curve_id: int) -> HttpResponse:
    curve = get_object_or_404(LearningCurve, release__project=project, pk=learning_curve_id)
    note = "Its scores and its forecast go."
    page: dict[str, Any] = {"project": project, "note": note, "back": _url("learning_curve", project.pk, curve.pk)}
    return _delete(request, curve, CURVE_DELETER, _url("learning_curves", project.pk), **page)


within_project = [
    path("pay/settings/language/", change_language, name="change_language"),
    path("pay/settings/copy/", copy_project, name="copy_project"),
    path("pay/settings/archive/", archive_project, name="archive_project"),
    path("pay/settings/unarchive/", unarchive_project, name="unarchive_project"),
    path("pay/settings/delete/", delete_project, name="delete_project"),
    path("batches/<id:batch_id>/copy/", copy_batch, name="copy_batch"),
    path("batches/<id:batch_id>/archive/", archive_batch, name="archive_batch"),
    path("batches/<id:batch_id>/delete/", delete_batch, name="delete_batch"),
    path("releases/<id:release_id>/rename/", rename_release, name="rename_release"),
    path("releases/<id:release_id>/delete/", delete_release, name="delete_release"),
    path("runs/<id:run_id>/delete/", delete_run, name="delete_run"),
    path("runs/learning-curves/<id:learning_curve_id>/delete/", delete_learning_curve, name="delete_learning_curve"),
    path("simulations/<id:simulation_id>/rename/", rename_simulation, name="rename_simulation"),
    path("audits/<id:audit_id>/rename/", rename_audit, name="rename_audit"),
]

across_projects = [
    path("whitelists/<id:whitelist_id>/rename/", rename_whitelist, name="rename_whitelist"),
    path("whitelists/<id:whitelist_id>/delete/", delete_whitelist, name="delete_whitelist"),
    path("workers/<id:worker_id>/rename/", rename_worker, name="rename_worker"),
    path("staff/<id:staff_id>/rename/", rename_staff, name="rename_staff"),
]
