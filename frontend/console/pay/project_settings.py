import zoneinfo
from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render

from formats.money import is_currency
from frontend.console.base import StaffRequest, admin_page
from frontend.console.forms import MoneyField, add_etag, bind_form, errors_shown_in
from projects import actions
from projects.models import Project


class ProjectSettingsForm(forms.Form):
    name = forms.CharField(max_length=200)
    currency = forms.CharField(max_length=3, help_text="A code such as USD, GBP or JPY. The first rate fixes it.")
    time_zone = forms.ChoiceField(
        choices=lambda: [(name, name) for name in sorted(zoneinfo.available_timezones())],
        help_text="Daily caps and the dashboards' days start at its midnight.",
    )
    field_order = ["name", "currency", "wage_floor", "time_zone"]

    def __init__(self, project: Project, **options: Any) -> None:
        super().__init__(initial=forms.model_to_dict(project, self.field_order), **options)
        # The floor is read in the currency that is typed beside it.
        currency = self.data.get("currency", "").strip().upper()
        if actions.currency_is_fixed(project):
            self.fields["currency"].disabled = True
            self.fields["currency"].help_text = "Fixed, as rates or pay are already recorded in it."
            currency = project.currency
        self.fields["wage_floor"] = MoneyField(
            currency if is_currency(currency) else project.currency,
            "Wage floor, an hour",
            required=False,
            min_value=0,
            help_text="A median wage under it brings a warning, with the rate that would meet it. It may be empty.",
        )
        self.order_fields(self.field_order)
        add_etag(self, actions.project_facts(project))

    def clean_currency(self) -> str:
        return self.cleaned_data["currency"].upper()


@admin_page
def project_settings(request: StaffRequest, project: Project) -> HttpResponse:
    form = bind_form(ProjectSettingsForm, request, project=project)
    if form.is_valid():
        with errors_shown_in(form):
            actions.change_project(request.user, project, **form.cleaned_data)
            messages.success(request, "The settings are saved.")
            return redirect("console:project_settings", project.pk)
    return render(request, "console/pay/settings.html", {"project": project, "form": form})
