from typing import Any

from django.contrib import messages
from django.db.models import QuerySet
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from crowd.models import Answer
from crowd.review.bulk import undo_review
from crowd.review.history import with_sizes
from frontend.console.pages import StaffRequest, admin_page, go_back, page_of
from projects.models import Project


@admin_page
def history(request: StaffRequest, project: Project) -> HttpResponse:
    page = page_of(request, project.reviews.order_by("-id").values_list("pk", flat=True))
    reviews: QuerySet[Any] = with_sizes(project.reviews.filter(pk__in=list(page))).order_by("-id")
    firsts = Answer.objects.select_related("worker").in_bulk([review.first_answer for review in reviews])
    rows = [(review, firsts.get(review.first_answer)) for review in reviews]
    return render(request, "console/review/history.html", {"project": project, "page": page, "rows": rows})


@admin_page
@require_POST
def undo(request: StaffRequest, project: Project, review_id: int) -> HttpResponse:
    if job := undo_review(request.user, get_object_or_404(project.reviews, pk=review_id)):
        return redirect("console:job", project.pk, job.pk)
    messages.success(request, "The decision is undone.")
    return go_back(request)
