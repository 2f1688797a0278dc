from django import forms
from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render

from crowd.gates import consent
from crowd.identities import named
from crowd.models import Worker
from frontend.console.guards import etag_sent, guard
from frontend.console.pages import StaffRequest, admin_page, bind, errors_shown_in, page_of
from projects.models import Project


class ConsentForm(forms.Form):
    text = forms.CharField(
        widget=forms.Textarea({"rows": 14}),
        help_text="Plain text, in the workers' language. Say who you are and how to reach you, what is collected, "
        "how it is published, how pay works, and that they can withdraw.",
    )


class AgreementSearchForm(forms.Form):
    name = forms.CharField(label="Worker", required=False)
    version = forms.IntegerField(required=False, min_value=1, max_value=1_000_000)


@admin_page
def consent_page(request: StaffRequest, project: Project) -> HttpResponse:
    versions = list(consent.versions(project))
    form = bind(ConsentForm, request, initial={"text": versions[0].text if versions else ""})
    guard(form, consent.consent_facts(versions[0] if versions else None))
    if form.is_valid():
        with errors_shown_in(form):
            added = consent.add_consent_text(request.user, project, form.cleaned_data["text"], etag_sent(request))
            messages.success(request, f"Every worker is now asked to agree to version {added.version}.")
            return redirect("console:consent", project.pk)
    search = AgreementSearchForm(request.GET, label_suffix="", auto_id="search_%s")
    search.full_clean()
    found = consent.agreements(project, search.cleaned_data.get("version"))
    workers = Worker.objects.filter(named(search.cleaned_data.get("name", ""), [project]))
    page = page_of(request, found.filter(worker__in=workers))
    context = {"project": project, "form": form, "versions": versions, "search": search, "page": page}
    return render(request, "console/gates/consent.html", context)
