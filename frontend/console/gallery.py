"""The gallery: a project's items by kind, found by name, and removed or restored in bulk."""

from django import forms
from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST

from annotation.models import Picture
from crowd.kinds import KINDS
from crowd.review import removal
from formats.plurals import pluralise
from frontend.console.base import StaffRequest, admin_page, paginate, parse_id, redirect_back
from frontend.console.forms import confirmation_page, is_confirmed, posted_etag
from frontend.console.imports import item_thumbnails, kind_or_404
from projects.errors import invalid
from projects.models import Project

_PAGE_SIZE = 48


class ItemSearchForm(forms.Form):
    name = forms.CharField(label="Path or name", required=False, max_length=removal.MAX_SEARCH_LENGTH)
    show = forms.ChoiceField(required=False, choices=list(removal.ITEM_FILTERS.items()))

    def clean_show(self) -> str:
        return self.cleaned_data["show"] or "in_use"


@admin_page
def item_list(request: StaffRequest, project: Project, kind: str = "") -> HttpResponse:
    kind = kind or next((name for name in KINDS if project.item_set.filter(kind=name).exists()), next(iter(KINDS)))
    task_kind, search = kind_or_404(kind), ItemSearchForm(request.GET, label_suffix="")
    found = removal.find_items(project, kind, **search.cleaned_data) if search.is_valid() else []
    page = paginate(request, found, _PAGE_SIZE)
    items = removal.items_with_names(task_kind, list(page))
    shown = item_thumbnails((kind, item.pk) for item in items if not item.erased)
    context = {
        "project": project,
        "kind": task_kind,
        "kinds": KINDS.values(),
        "search": search,
        "page": page,
        "cards": [(item, shown.get(item.pk)) for item in items],
        "has_items": bool(items) or project.item_set.filter(kind=kind).exists(),
        "loose_pictures": _pictures_without_items(project, search.cleaned_data.get("name", "")),
    }
    return render(request, "console/items.html", context)


def _pictures_without_items(project: Project, name: str) -> list[Picture]:
    """Find the pictures that no item shows, such as those of imported splits, so that they too can be erased."""
    if not name:
        return []
    loose = project.pictures.filter(removal.name_contains("path", name), erased=False, photo=None, speakers=None)
    return list(loose.order_by("id")[:_PAGE_SIZE])


def _posted_choice(request: StaffRequest, kind: str) -> removal.ItemChoice:
    whole_pictures = "whole_pictures" in request.POST
    if "everything" in request.POST:
        if not (search := ItemSearchForm(request.POST)).is_valid():
            raise invalid("name", "This search is not valid, so nothing was changed.")
        return removal.ItemChoice(search={"kind": kind, **search.cleaned_data}, whole_pictures=whole_pictures)
    if not (ticked := [item_id for text in request.POST.getlist("items") if (item_id := parse_id(text))]):
        raise invalid("items", "Tick some items first.")
    return removal.ItemChoice(ticked, whole_pictures=whole_pictures)


@admin_page
@require_POST
def remove_or_restore(request: StaffRequest, project: Project, kind: str, restores: bool) -> HttpResponse:
    choice = _posted_choice(request, kind_or_404(kind).name)
    if not is_confirmed(request):
        effect = removal.preview_removal(project, choice, restores)
        removal.require_something_to_change(effect)
        verb = "Restore" if restores else "Remove"
        note = "" if restores else "The answers stay paid and the files are kept, so you can restore the items later."
        what = "every item on these pictures" if choice.whole_pictures else "these items"
        return confirmation_page(request, f"{verb} {what}?", effect.facts(), verb, project, note)
    count, job = removal.remove_or_restore(request.user, project, choice, restores, posted_etag(request))
    if job:
        return redirect("console:job", project.pk, job.pk)
    messages.success(request, f"{'Restored' if restores else 'Removed'} {pluralise(count, 'item')}.")
    return redirect_back(request)
