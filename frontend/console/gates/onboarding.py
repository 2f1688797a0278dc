from typing import Any

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from crowd.gates import check, onboarding
from crowd.gates.record import as_workers_see
from crowd.identities import named
from crowd.kinds import KINDS
from crowd.models import Onboarding, Worker
from frontend.console.gates.onboarding_forms import ENTRY_FORMS, NameForm, entry_forms
from frontend.console.guards import confirmation, etag_sent, guard, is_confirmed
from frontend.console.pages import StaffRequest, admin_page, bind, errors_shown_in, go_back, page_of, posted_number
from projects.errors import invalid
from projects.etags import etag_of
from projects.models import Project


def _pictures(project: Project, item_ids: list[int]) -> dict[int, dict[str, object]]:
    shown = as_workers_see(project.item_set.filter(pk__in=item_ids).select_related("batch"))
    return {pk: {**item, "template": KINDS[item["kind"]].thumbnail_template} for pk, item in shown.items()}


@admin_page
def onboarding_list(request: StaffRequest, project: Project) -> HttpResponse:
    found = onboarding.with_counts(project.onboardings.order_by("-id")).prefetch_related("batches")
    return render(request, "console/gates/onboardings.html", {"project": project, "page": page_of(request, found)})


@admin_page
def edit(request: StaffRequest, project: Project, onboarding_id: int | None = None) -> HttpResponse:
    saved = Onboarding() if onboarding_id is None else get_object_or_404(project.onboardings, pk=onboarding_id)
    form = bind(NameForm, request, initial={"name": saved.name})
    guard(form, onboarding.onboarding_facts(saved))
    posted = request.POST if request.method == "POST" else None
    parts = {name: entry_forms(name, posted, project.pk, getattr(saved, name)) for name in ENTRY_FORMS}
    if form.is_valid() and all(part.is_valid() for part in parts.values()):
        given: dict[str, Any] = {"name": form.cleaned_data["name"]} | {
            name: [one.entry for one in part if one.entry] for name, part in parts.items()
        }
        with errors_shown_in(form):
            if saved.pk:
                saved = onboarding.change_onboarding(request.user, saved, etag_sent(request), **given)
            else:
                saved = onboarding.create_onboarding(request.user, project, **given)
            messages.success(request, f"{saved.name} is saved.")
            return redirect("console:onboarding", project.pk, saved.pk)
        # After a refusal, a list that the admin left as it was shown gives way to the present one.
        for name in ENTRY_FORMS:
            if etag_of({name.capitalize(): given[name]}) in etag_sent(request):
                parts[name] = entry_forms(name, None, project.pk, getattr(saved, name))
    pictures = _pictures(project, [item_id for part in parts.values() for one in part if (item_id := one.item_id())])
    rows = {f"{name}_rows": [(one, pictures.get(one.item_id())) for one in part] for name, part in parts.items()}
    context = {"project": project, "onboarding": saved, "form": form, **parts, **rows}
    return render(request, "console/gates/edit_onboarding.html", context)


@admin_page
def pictures(request: StaffRequest, project: Project) -> HttpResponse:
    """A part of the editor: items to choose from."""
    items = project.item_set.filter(withdrawn=False)
    kinds = [kind for kind in KINDS.values() if items.filter(kind=kind.name).exists()]
    chosen = request.GET.get("kind") if request.GET.get("kind") in KINDS else kinds and kinds[0].name
    page = page_of(request, items.filter(kind=chosen or "").order_by("id").values_list("pk", flat=True), 24)
    shown = _pictures(project, list(page))
    context = {"project": project, "kinds": kinds, "chosen": chosen, "page": page, "items": [shown[pk] for pk in page]}
    return render(request, "console/gates/pictures.html", context)


@admin_page
def results(request: StaffRequest, project: Project, onboarding_id: int) -> HttpResponse:
    found = get_object_or_404(onboarding.with_counts(project.onboardings.all()), pk=onboarding_id)
    name = request.GET.get("name", "").replace("\0", "")
    workers = Worker.objects.filter(named(name, [project]))
    page = page_of(request, onboarding.results_of(found).filter(worker__in=workers))
    rows = [(result, check.outcome_of(result), onboarding.result_facts(result)) for result in page]
    context = {"project": project, "onboarding": found, "name": name, "page": page, "rows": rows}
    return render(request, "console/gates/onboarding.html", context)


@admin_page
@require_POST
def reset(request: StaffRequest, project: Project, onboarding_id: int) -> HttpResponse:
    found, worker = get_object_or_404(project.onboardings, pk=onboarding_id), posted_number(request, "worker")
    if worker is None:
        raise invalid("worker", "Choose a worker.")
    onboarding.reset_result(request.user, found, worker, etag_sent(request))
    messages.success(request, f"Worker {worker} can take the check again, with both attempts.")
    return go_back(request)


@admin_page
@require_POST
def delete(request: StaffRequest, project: Project, onboarding_id: int) -> HttpResponse:
    found = get_object_or_404(project.onboardings, pk=onboarding_id)
    if not is_confirmed(request):
        onboarding.require_unused(found)
        return confirmation(request, "Delete this onboarding?", onboarding.deletion_facts(found), "Delete", project)
    onboarding.delete_onboarding(request.user, found, etag_sent(request))
    return redirect("console:onboardings", project.pk)
