"""The staff accounts of an admin's projects."""

from django.contrib import messages
from django.db.models import Prefetch
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.views.decorators.http import require_POST

from frontend.console.base import StaffRequest, admin_page, paginate
from frontend.console.forms import posted_etag
from projects import staff_members
from projects.credentials import public_url
from projects.errors import invalid
from projects.models import Project, Role, Staff


def _account_or_404(request: StaffRequest, staff_id: int) -> Staff:
    return get_object_or_404(staff_members.accounts_seen_by(request.user), pk=staff_id)


@admin_page
def account_list(request: StaffRequest) -> HttpResponse:
    in_common = Prefetch(
        "projects", Project.objects.filter(pk__in=request.user.projects.all()).order_by("id"), to_attr="in_common"
    )
    seen = (
        staff_members.accounts_seen_by(request.user)
        .select_related("signinlink")
        .prefetch_related("projects", in_common)
    )
    page = paginate(request, seen.order_by("name"))
    managed = set(staff_members.accounts_managed_by(request.user).values_list("pk", flat=True))
    endable = managed | set(
        staff_members.former_members_of(request.user).filter(ended_at=None).values_list("pk", flat=True)
    )
    rows = [(staff, staff_members.account_facts(staff) if staff.pk in endable else None) for staff in page]
    return render(request, "console/staff.html", {"page": page, "rows": rows, "managed": managed})


@admin_page
@require_POST
def change_role(request: StaffRequest, staff_id: int) -> HttpResponse:
    staff, role = _account_or_404(request, staff_id), request.POST.get("role", "")
    if role not in Role.values:
        raise invalid("role", "Choose admin or researcher.")
    staff_members.change_role(request.user, staff, role, posted_etag(request))
    messages.success(request, f"{staff.name} has the role {role}.")
    return redirect("console:staff")


@admin_page
@require_POST
def reissue_link(request: StaffRequest, staff_id: int) -> HttpResponse:
    staff = _account_or_404(request, staff_id)
    path = staff_members.reissue_link(request.user, staff, posted_etag(request))
    return sign_in_link_page(request, staff, path, back=reverse("console:staff"))


def sign_in_link_page(request: StaffRequest, staff: Staff, path: str, **context: object) -> HttpResponse:
    context |= {
        "title": "Send them this sign-in link",
        "advice": "It works for a day. They can then set a password on their Account page.",
        "secrets": [(staff.name, public_url(path, request))],
    }
    return render(request, "console/secrets.html", context)


@admin_page
@require_POST
def end_account(request: StaffRequest, staff_id: int) -> HttpResponse:
    staff = _account_or_404(request, staff_id)
    staff_members.end_account(request.user, staff, posted_etag(request))
    messages.success(request, f"The account {staff.name} has no way in any more.")
    return redirect("console:staff")
