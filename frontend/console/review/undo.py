"""The page of past decisions, and undoing one."""

from typing import Any

from django.contrib import messages
from django.db.models import QuerySet
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from crowd.models import Answer
from crowd.review.undo import preview_undo, undo_review, with_review_sizes
from frontend.console.base import StaffRequest, admin_page, paginate, redirect_back
from frontend.console.forms import confirmation_page, is_confirmed, posted_etag
from projects.etags import etag_of
from projects.models import Project


@admin_page
def history(request: StaffRequest, project: Project) -> HttpResponse:
    page = paginate(request, project.reviews.filter(part_of=None).order_by("-id").values_list("pk", flat=True))
    reviews: QuerySet[Any] = with_review_sizes(project.reviews.filter(pk__in=list(page))).order_by("-id")
    firsts = Answer.objects.select_related("worker").in_bulk([review.first_answer for review in reviews])
    rows = [(review, firsts.get(review.first_answer)) for review in reviews]
    return render(request, "console/review/undo.html", {"project": project, "page": page, "rows": rows})


@admin_page
@require_POST
def undo(request: StaffRequest, project: Project, review_id: int) -> HttpResponse:
    review, etag = get_object_or_404(project.reviews, pk=review_id), posted_etag(request)
    if not is_confirmed(request):
        effect = preview_undo(review)
        if effect.moves_money or effect.taken_along or effect.answers > 1:
            return confirmation_page(request, "Undo this decision?", effect.facts(), "Undo", project)
        etag = etag_of(effect.facts())
    if job := undo_review(request.user, review, etag):
        return redirect("console:job", project.pk, job.pk)
    messages.success(request, "The decision is undone.")
    return redirect_back(request)
