"""The console's pages for the consent text, the onboarding editor and workers' results."""

from typing import Any

from django import forms
from django.contrib import messages
from django.core.exceptions import ValidationError
from django.http import HttpResponse, QueryDict
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import path
from django.views.decorators.http import require_POST, require_safe

from crowd.kinds import KINDS
from crowd.models import MAX_NAME_LENGTH, Onboarding, OnboardingEntry, Worker
from crowd.onboarding import consent_form, editing
from crowd.onboarding.declaration import declarations_in
from crowd.onboarding.editing import MAX_CHOICES, MAX_ENTRIES, clean_example, clean_question
from crowd.workers.names import name_contains
from crowd.workers.own_record import present_to_worker
from frontend.console.base import StaffRequest, admin_page, paginate, parse_id, posted_number, redirect_back
from frontend.console.forms import add_etag, bind_form, confirmation_page, errors_shown_in, is_confirmed, posted_etag
from projects.errors import invalid
from projects.etags import etag_has_fact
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
    versions = list(consent_form.consent_versions(project))
    latest = versions[0] if versions else None
    form = bind_form(ConsentForm, request, initial={"text": latest.text if latest else ""})
    add_etag(form, consent_form.consent_facts(latest))
    if form.is_valid():
        with errors_shown_in(form):
            added = consent_form.add_consent_text(
                request.user, project, form.cleaned_data["text"], posted_etag(request)
            )
            messages.success(request, f"Every worker is now asked to agree to version {added.version}.")
            return redirect("console:consent", project.pk)
    search = AgreementSearchForm(request.GET, label_suffix="", auto_id="search_%s")
    search.full_clean()
    found = consent_form.find_agreements(project, search.cleaned_data.get("version"))
    workers = Worker.objects.filter(name_contains(search.cleaned_data.get("name", ""), [project]))
    page = paginate(request, found.filter(worker__in=workers))
    context = {"project": project, "form": form, "versions": versions, "search": search, "page": page}
    return render(request, "console/onboarding/consent.html", context)


@admin_page
@require_safe
def declarations(request: StaffRequest, project: Project, batch_id: int) -> HttpResponse:
    batch = get_object_or_404(project.batches, pk=batch_id)
    context = {"project": project, "batch": batch, "page": paginate(request, declarations_in(batch))}
    return render(request, "console/onboarding/declarations.html", context)


class NameForm(forms.Form):
    name = forms.CharField(max_length=MAX_NAME_LENGTH, help_text="For staff only.")


def _text_area(label: str) -> forms.CharField:
    return forms.CharField(label=label, required=False, widget=forms.Textarea({"rows": 2}))


class EntryForm(forms.Form):
    """The form of one example or question. One that is left empty, or removed, gives no `entry`."""

    item = forms.IntegerField(required=False, min_value=1, widget=forms.NumberInput({"placeholder": "Item no."}))
    remove = forms.BooleanField(required=False)
    entry: OnboardingEntry | None = None

    def __init__(self, *args: Any, project_id: int, **options: Any) -> None:
        super().__init__(*args, **{**options, "empty_permitted": False, "label_suffix": ""})
        self.project_id = project_id

    def clean(self) -> None:
        given = self.cleaned_data
        if given["remove"]:
            self.errors.clear()
        elif not self.errors and any(value for name, value in given.items() if name not in ("quality", "right")):
            with errors_shown_in(self):
                self.entry = self.read(given)

    def read(self, given: dict[str, Any]) -> OnboardingEntry:
        raise NotImplementedError

    def item_id(self) -> int | None:
        return parse_id(str(self["item"].value() or ""))


class ExampleForm(EntryForm):
    quality = forms.ChoiceField(
        label="This answer is", choices=[("good", "Good"), ("bad", "Bad")], initial="good", widget=forms.RadioSelect
    )
    text = _text_area("Answer")
    reason = _text_area("Why")

    @staticmethod
    def initial_from(example: OnboardingEntry) -> dict[str, Any]:
        return {**example, "quality": "good" if example["good"] else "bad"}

    def read(self, given: dict[str, Any]) -> OnboardingEntry:
        fields = {name: given[name] for name in ("text", "reason", "item")}
        return clean_example(self.project_id, {**fields, "good": given["quality"] == "good"})


class QuestionForm(EntryForm):
    text = _text_area("Question")
    right = forms.TypedChoiceField(
        choices=[(place, place) for place in range(MAX_CHOICES)],
        coerce=int,
        empty_value=None,
        required=False,
        widget=forms.RadioSelect,
    )

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        for place in range(MAX_CHOICES):
            label = f"Choice {place + 1}"
            box = forms.Textarea({"rows": 1, "placeholder": label, "aria-label": label})
            self.fields[f"choice_{place}"] = forms.CharField(required=False, widget=box)

    @staticmethod
    def initial_from(question: OnboardingEntry) -> dict[str, Any]:
        return {**question, **{f"choice_{place}": text for place, text in enumerate(question["choices"])}}

    def choice_rows(self) -> list[tuple[Any, forms.BoundField]]:
        return [(tick, self[f"choice_{place}"]) for place, tick in enumerate(self["right"])]

    def read(self, given: dict[str, Any]) -> OnboardingEntry:
        filled = [place for place in range(MAX_CHOICES) if given[f"choice_{place}"]]
        if len(filled) > 1 and given["right"] not in filled:
            raise ValidationError({"right": "Mark the right choice."})
        question = {
            "text": given["text"],
            "choices": [given[f"choice_{place}"] for place in filled],
            "right": filled.index(given["right"]) if given["right"] in filled else None,
            "item": given["item"],
        }
        return clean_question(self.project_id, question)


ENTRY_FORMS: dict[str, type[ExampleForm | QuestionForm]] = {"examples": ExampleForm, "questions": QuestionForm}


def _entry_formset(
    prefix: str, posted: QueryDict | None, project_id: int, saved: list[OnboardingEntry]
) -> "forms.BaseFormSet[Any]":
    form_class = ENTRY_FORMS[prefix]
    factory = forms.formset_factory(form_class, extra=1, max_num=MAX_ENTRIES, absolute_max=10 * MAX_ENTRIES)
    return factory(
        posted,
        initial=[form_class.initial_from(entry) for entry in saved],
        prefix=prefix,
        form_kwargs={"project_id": project_id},
    )


def _thumbnails(project: Project, item_ids: list[int]) -> dict[int, dict[str, object]]:
    shown = present_to_worker(project.item_set.filter(pk__in=item_ids))
    return {pk: {**item, "template": KINDS[item["kind"]].thumbnail_template} for pk, item in shown.items()}


@admin_page
def onboarding_list(request: StaffRequest, project: Project) -> HttpResponse:
    found = editing.with_result_counts(project.onboardings.order_by("-id")).prefetch_related("batches")
    return render(request, "console/onboarding/list.html", {"project": project, "page": paginate(request, found)})


@admin_page
def edit(request: StaffRequest, project: Project, onboarding_id: int | None = None) -> HttpResponse:
    saved = Onboarding() if onboarding_id is None else get_object_or_404(project.onboardings, pk=onboarding_id)
    form = bind_form(NameForm, request, initial={"name": saved.name})
    add_etag(form, editing.onboarding_facts(saved))
    posted = request.POST if request.method == "POST" else None
    formsets = {name: _entry_formset(name, posted, project.pk, getattr(saved, name)) for name in ENTRY_FORMS}
    if form.is_valid() and all(formset.is_valid() for formset in formsets.values()):
        given: dict[str, Any] = {"name": form.cleaned_data["name"]}
        for name, formset in formsets.items():
            given[name] = [one.entry for one in formset if one.entry]
        with errors_shown_in(form):
            if saved.pk:
                saved = editing.change_onboarding(request.user, saved, posted_etag(request), **given)
            else:
                saved = editing.create_onboarding(request.user, project, **given)
            messages.success(request, f"{saved.name} is saved.")
            return redirect("console:onboarding", project.pk, saved.pk)
        # After a refusal, a list that the admin left as it was shown gives way to the present one.
        for name in ENTRY_FORMS:
            if etag_has_fact(posted_etag(request), name.capitalize(), given[name]):
                formsets[name] = _entry_formset(name, None, project.pk, getattr(saved, name))
    item_ids = [item_id for formset in formsets.values() for one in formset if (item_id := one.item_id())]
    shown = _thumbnails(project, item_ids)
    rows = {f"{name}_rows": [(one, shown.get(one.item_id())) for one in formset] for name, formset in formsets.items()}
    context = {"project": project, "onboarding": saved, "form": form, **formsets, **rows}
    return render(request, "console/onboarding/edit.html", context)


@admin_page
def pictures(request: StaffRequest, project: Project) -> HttpResponse:
    """Render the editor's list of items to choose from."""
    items = project.item_set.filter(withdrawn=False)
    kinds = [kind for kind in KINDS.values() if items.filter(kind=kind.name).exists()]
    chosen = request.GET.get("kind", "")
    if chosen not in KINDS:
        chosen = kinds[0].name if kinds else ""
    page = paginate(request, items.filter(kind=chosen).order_by("id").values_list("pk", flat=True), 24)
    shown = _thumbnails(project, list(page))
    context = {"project": project, "kinds": kinds, "chosen": chosen, "page": page, "items": [shown[pk] for pk in page]}
    return render(request, "console/onboarding/pictures.html", context)


@admin_page
def results(request: StaffRequest, project: Project, onboarding_id: int) -> HttpResponse:
    found = get_object_or_404(editing.with_result_counts(project.onboardings.all()), pk=onboarding_id)
    name = request.GET.get("name", "").replace("\0", "")
    workers = Worker.objects.filter(name_contains(name, [project]))
    page = paginate(request, editing.results_of(found).filter(worker__in=workers))
    rows = [(result, editing.result_facts(result)) for result in page]
    context = {"project": project, "onboarding": found, "name": name, "page": page, "rows": rows}
    return render(request, "console/onboarding/results.html", context)


@admin_page
@require_POST
def reset(request: StaffRequest, project: Project, onboarding_id: int) -> HttpResponse:
    found, worker = get_object_or_404(project.onboardings, pk=onboarding_id), posted_number(request, "worker")
    if worker is None:
        raise invalid("worker", "Choose a worker.")
    editing.reset_result(request.user, found, worker, posted_etag(request))
    messages.success(request, f"Worker {worker} can take the check again, with both attempts.")
    return redirect_back(request)


@admin_page
@require_POST
def delete(request: StaffRequest, project: Project, onboarding_id: int) -> HttpResponse:
    found = get_object_or_404(project.onboardings, pk=onboarding_id)
    if not is_confirmed(request):
        editing.require_unused(found)
        return confirmation_page(request, "Delete this onboarding?", editing.deletion_facts(found), "Delete", project)
    editing.delete_onboarding(request.user, found, posted_etag(request))
    return redirect("console:onboardings", project.pk)


within_project = [
    path("consent/", consent_page, name="consent"),
    path("batches/<id:batch_id>/declarations/", declarations, name="declarations"),
    path("onboardings/", onboarding_list, name="onboardings"),
    path("onboardings/new/", edit, name="new_onboarding"),
    path("onboardings/pictures/", pictures, name="onboarding_pictures"),
    path("onboardings/<id:onboarding_id>/", results, name="onboarding"),
    path("onboardings/<id:onboarding_id>/edit/", edit, name="edit_onboarding"),
    path("onboardings/<id:onboarding_id>/reset/", reset, name="reset_onboarding"),
    path("onboardings/<id:onboarding_id>/delete/", delete, name="delete_onboarding"),
]
