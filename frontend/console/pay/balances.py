from django.db.models import Sum
from django.http import HttpResponse
from django.shortcuts import render

from frontend.console.pages import StaffRequest, admin_page
from projects.models import Project


@admin_page
def pay_page(request: StaffRequest, project: Project) -> HttpResponse:
    cost = project.ledger.aggregate(total=Sum("amount", default=0))["total"]
    return render(request, "console/pay/balances.html", {"project": project, "cost": cost})
