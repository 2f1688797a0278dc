from typing import Any

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from crowd.gates import check, onboarding
from crowd.gates.record import as_workers_see
from crowd.kinds import KINDS
from crowd.models import Onboarding
from frontend.console.gates.onboarding_forms import ExampleForm, NameForm, QuestionForm, entry_forms
from frontend.console.pages import StaffRequest, admin_page, bind, errors_shown_in, go_back, page_of
from projects.errors import invalid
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
    parts = {
        "examples": entry_forms(ExampleForm, "examples", request, project.pk, saved.examples),
        "questions": entry_forms(QuestionForm, "questions", request, project.pk, saved.questions),
    }
    if form.is_valid() and all(part.is_valid() for part in parts.values()):
        given: dict[str, Any] = form.cleaned_data | {
            name: [one.entry for one in part if one.entry] for name, part in parts.items()
        }
        with errors_shown_in(form):
            if saved.pk:
                saved = onboarding.change_onboarding(request.user, saved, **given)
            else:
                saved = onboarding.create_onboarding(request.user, project, **given)
            messages.success(request, f"{saved.name} is saved.")
            return redirect("console:onboarding", project.pk, saved.pk)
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
    page = page_of(request, onboarding.results_of(found).filter(worker__name__icontains=name))
    rows = [(result, check.outcome_of(result)) for result in page]
    context = {"project": project, "onboarding": found, "name": name, "page": page, "rows": rows}
    return render(request, "console/gates/onboarding.html", context)


@admin_page
@require_POST
def reset(request: StaffRequest, project: Project, onboarding_id: int) -> HttpResponse:
    found, worker = get_object_or_404(project.onboardings, pk=onboarding_id), request.POST.get("worker", "")
    if not worker.isdecimal() or len(worker) > 18:
        raise invalid("worker", "Choose a worker.")
    onboarding.reset_result(request.user, found, int(worker))
    messages.success(request, f"Worker {worker} can take the check again, with both attempts.")
    return go_back(request)


@admin_page
@require_POST
def delete(request: StaffRequest, project: Project, onboarding_id: int) -> HttpResponse:
    onboarding.delete_onboarding(request.user, get_object_or_404(project.onboardings, pk=onboarding_id))
    return redirect("console:onboardings", project.pk)
