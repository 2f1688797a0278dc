from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render

from marketplaces.entrances import with_counts
from marketplaces.models import Entrance, EntranceKind
from projects.models import Project


def entrance_in(project: Project, entrance_id: int, kind: EntranceKind | None = None) -> Entrance:
    entrances = with_counts(Entrance.objects.filter(batch__project=project)).select_related("batch__project")
    entrance: Entrance = get_object_or_404(entrances.filter(kind=kind) if kind else entrances, pk=entrance_id)
    return entrance


def entrance_page(request: HttpRequest, template: str, entrance: Entrance, **context: Any) -> HttpResponse:
    context |= {"project": entrance.batch.project, "entrance": entrance}
    return render(request, f"console/marketplaces/{template}.html", context)


def ticked(request: HttpRequest, name: str) -> list[int]:
    return [int(value) for value in request.POST.getlist(name) if value.isdecimal() and len(value) <= 18]
