"""The page of items that workers flagged, where an admin removes or keeps each."""

from django.contrib import messages
from django.http import Http404, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.views.decorators.http import require_POST

from crowd.models import FlagState, Item
from crowd.review import flags
from frontend.console.base import StaffRequest, admin_page, paginate, redirect_back
from frontend.console.forms import posted_etag
from frontend.console.imports import item_thumbnails
from projects.models import Project

_TABS = {FlagState.OPEN: "Open", FlagState.UPHELD: "Removed", FlagState.DISMISSED: "Kept"}


@admin_page
def flag_list(request: StaffRequest, project: Project) -> HttpResponse:
    state = next((one for one in _TABS if one == request.GET.get("state")), FlagState.OPEN)
    page = paginate(request, flags.flagged_item_ids(project, state), 24)
    items = Item.objects.prefetch_related("flags__worker", "answers").in_bulk(list(page))
    shown = item_thumbnails((item.kind, item.pk) for item in items.values())
    rows = [(items[item_id], shown[item_id], flags.item_facts(items[item_id])) for item_id in page]
    context = {"project": project, "state": state, "tabs": _TABS, "page": page, "rows": rows}
    return render(request, "console/review/flags.html", context)


@admin_page
@require_POST
def settle_item(request: StaffRequest, project: Project, item_id: int, change: str) -> HttpResponse:
    item = get_object_or_404(project.item_set, pk=item_id)
    match change:
        case "remove":
            flags.remove_item(request.user, item, posted_etag(request))
            messages.success(request, "The item is removed, and its answers stay out of later releases.")
        case "keep":
            flags.keep_item(request.user, item, posted_etag(request))
            messages.success(request, "The item is kept.")
        case _:
            raise Http404
    return redirect_back(request)
