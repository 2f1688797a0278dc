"""The pictures for "Try it" on a run's page, which sends its question to the REST API."""

from django.core.exceptions import ValidationError
from django.core.files.uploadedfile import UploadedFile
from django.http import HttpResponse, JsonResponse
from django.shortcuts import get_object_or_404
from django.urls import path
from django.views.decorators.http import require_GET, require_POST

from frontend.console.base import StaffRequest, paginate, staff_page
from frontend.console.modeling.results import runs_in
from modeling.ranking.request import checked_picture
from projects.errors import Conflict, refusal_message
from projects.models import Project
from releases.downloads import media_entries
from releases.holds import require_usable

PICTURES_PER_PAGE = 8


@staff_page
@require_GET
def release_pictures(request: StaffRequest, project: Project, run_id: int) -> HttpResponse:
    """Send a page of the pictures in the run's release whose names hold the text `search`."""
    release = get_object_or_404(runs_in(project), pk=run_id).release
    try:
        require_usable(release)
    except Conflict as refusal:
        return JsonResponse({"detail": refusal.message}, status=409)
    paths = {entry["storage_name"]: entry["path"] for entry in media_entries(release)}
    sought = request.GET.get("search", "").strip().casefold()
    named = project.pictures.order_by("path").values_list("path", "storage_name")
    found = [
        {"name": name, "media": paths[file]} for name, file in named if file in paths and sought in name.casefold()
    ]
    page = paginate(request, found, PICTURES_PER_PAGE)
    return JsonResponse({"pictures": list(page), "page": page.number, "pages": page.paginator.num_pages})


@staff_page
@require_POST
def show_upload(request: StaffRequest, project: Project, run_id: int) -> HttpResponse:
    """Send an uploaded picture back as the model would see it, since few browsers show HEIC. Nothing is stored."""
    get_object_or_404(runs_in(project), pk=run_id)
    if not isinstance(upload := request.FILES.get("picture"), UploadedFile):
        return JsonResponse({"detail": "Choose an image file."}, status=400)
    try:
        return HttpResponse(checked_picture(project, upload), "image/jpeg")
    except ValidationError as refusal:
        return JsonResponse({"detail": refusal_message(refusal)}, status=400)


within_project = [
    path("runs/<id:run_id>/try/pictures/", release_pictures, name="try_pictures"),
    path("runs/<id:run_id>/try/upload/", show_upload, name="try_upload"),
]
