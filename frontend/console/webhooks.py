"""The pages of a project's events, its webhooks and their deliveries."""

from collections.abc import Sequence
from typing import NamedTuple

from django import forms
from django.contrib import messages
from django.db.models import Prefetch
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import path, reverse
from django.views.decorators.http import require_GET, require_POST

from formats.plurals import pluralise
from frontend.console.base import StaffRequest, admin_page, paginate, posted_number
from frontend.console.forms import add_etag, bind_form, confirmation_page, errors_shown_in, is_confirmed, posted_etag
from projects.models import Project
from webhooks import actions
from webhooks.events import KEPT_FOR
from webhooks.models import MAX_URL_LENGTH, SUBSCRIBABLE, Delivery, Event, EventType, Webhook


class WebhookForm(forms.Form):
    url = forms.CharField(label="URL", max_length=MAX_URL_LENGTH, widget=forms.URLInput)
    events = forms.MultipleChoiceField(
        choices=SUBSCRIBABLE,
        initial=[value for value, _ in SUBSCRIBABLE],
        widget=forms.CheckboxSelectMultiple,
        required=False,
    )


def _bind_webhook_form(request: StaffRequest, **initial: object) -> WebhookForm:
    form, allowed = bind_form(WebhookForm, request, initial=initial), actions.allowed_origins()
    form.fields["url"].help_text = f"The operator allows {allowed}." if allowed else actions.NO_HOST_ALLOWED
    return form


class Subject(NamedTuple):
    """What an event concerns. What has been deleted has no link."""

    label: str
    url: str = ""


def _subjects_of(project: Project, events: Sequence[Event]) -> list[Subject]:
    """Return each event's subject under its present name, since an event holds only ids."""

    def ids(key: str) -> list[int]:
        return [event.data[key] for event in events if key in event.data]

    names = {
        "batch": {batch.pk: str(batch) for batch in project.batches.filter(pk__in=ids("batch"))},
        "run": {
            pk: f"Run {pk}: {title}"
            for pk, title in project.jobs.filter(run__in=ids("run")).values_list("run", "title")
        },
        "job": dict(project.jobs.filter(pk__in=ids("job")).values_list("pk", "title")),
        "webhook": {pk: f"Webhook {pk}" for pk in project.webhooks.values_list("pk", flat=True)},
        "worker": {pk: f"Worker {pk}" for pk in ids("worker")},
    }

    def subject_of(event: Event) -> Subject:
        key = next(key for key in names if key in event.data)
        if (pk := event.data[key]) not in names[key]:
            return Subject(f"{key.title()} {pk} (deleted)")
        if event.type == EventType.WORKER_WITHDRAWN:
            return Subject(names[key][pk], reverse("console:withdrawals"))
        return Subject(names[key][pk], reverse(f"console:{key}", args=[project.pk, pk]))

    return list(map(subject_of, events))


@admin_page
@require_GET
def event_list(request: StaffRequest, project: Project) -> HttpResponse:
    deliveries = Prefetch("deliveries", Delivery.objects.order_by("webhook"))
    page = paginate(request, project.events.prefetch_related(deliveries).order_by("-id"))
    rows = list(zip(page, _subjects_of(project, list(page)), strict=True))
    context = {"project": project, "page": page, "rows": rows, "days": KEPT_FOR.days}
    return render(request, "console/webhooks/events.html", context)


@admin_page
def webhook_list(request: StaffRequest, project: Project) -> HttpResponse:
    form = _bind_webhook_form(request)
    if form.is_valid():
        with errors_shown_in(form):
            webhook, secret = actions.create_webhook(request.user, project, **form.cleaned_data)
            return _secret_page(request, webhook, secret, "Give it to the receiver, and then send a test.")
    context = {"project": project, "form": form, "webhooks": actions.with_counts(project.webhooks.order_by("id"))}
    return render(request, "console/webhooks/list.html", context)


def _secret_page(request: StaffRequest, webhook: Webhook, secret: str, advice: str) -> HttpResponse:
    context = {"project": webhook.project, "webhook": webhook, "secret": secret, "advice": advice}
    return render(request, "console/webhooks/secret.html", context)


def _to_page_of(webhook: Webhook) -> HttpResponse:
    return redirect("console:webhook", webhook.project_id, webhook.pk)


@admin_page
def webhook_detail(request: StaffRequest, project: Project, webhook_id: int) -> HttpResponse:
    webhook = get_object_or_404(actions.with_counts(project.webhooks.all()), pk=webhook_id)
    form, facts = _bind_webhook_form(request, url=webhook.url, events=webhook.events), actions.webhook_facts(webhook)
    add_etag(form, facts)
    if form.is_valid():
        with errors_shown_in(form):
            actions.change_webhook(request.user, webhook, **form.cleaned_data)
            messages.success(request, "The webhook is saved.")
            return _to_page_of(webhook)
    page = paginate(request, webhook.deliveries.select_related("event").order_by("-id"))
    rows = list(zip(page, _subjects_of(project, [delivery.event for delivery in page]), strict=True))
    context = {"project": project, "webhook": webhook, "form": form, "facts": facts, "page": page, "rows": rows}
    return render(request, "console/webhooks/detail.html", context)


@admin_page
@require_POST
def pause_or_resume(request: StaffRequest, project: Project, webhook_id: int, paused: bool) -> HttpResponse:
    webhook = get_object_or_404(project.webhooks, pk=webhook_id)
    actions.change_webhook(request.user, webhook, posted_etag(request), paused=paused)
    return _to_page_of(webhook)


@admin_page
@require_POST
def send_test(request: StaffRequest, project: Project, webhook_id: int) -> HttpResponse:
    webhook = get_object_or_404(project.webhooks, pk=webhook_id)
    actions.send_test(request.user, webhook, posted_etag(request))
    return _to_page_of(webhook)


@admin_page
@require_POST
def resend(request: StaffRequest, project: Project, webhook_id: int) -> HttpResponse:
    """Send one delivery again, or without one all that were given up."""
    webhook = get_object_or_404(project.webhooks, pk=webhook_id)
    if "delivery" in request.POST:
        delivery = get_object_or_404(webhook.deliveries, pk=posted_number(request, "delivery"))
        actions.resend_delivery(request.user, delivery, posted_etag(request))
        count = 1
    else:
        count = actions.resend_failed(request.user, webhook, posted_etag(request))
    when = "once the webhook is resumed" if webhook.paused else "again"
    messages.success(request, f"{pluralise(count, 'event')} will be sent {when}.")
    return _to_page_of(webhook)


@admin_page
@require_POST
def rotate_secret(request: StaffRequest, project: Project, webhook_id: int) -> HttpResponse:
    webhook = get_object_or_404(project.webhooks, pk=webhook_id)
    advice = "For 24 hours, requests are signed with the old secret too. Give the receiver the new one in that time."
    if not is_confirmed(request):
        facts = actions.webhook_facts(webhook)
        return confirmation_page(request, "Replace this webhook’s secret?", facts, "Replace it", project, advice)
    return _secret_page(request, webhook, actions.rotate_secret(request.user, webhook, posted_etag(request)), advice)


@admin_page
@require_POST
def delete(request: StaffRequest, project: Project, webhook_id: int) -> HttpResponse:
    webhook = get_object_or_404(project.webhooks, pk=webhook_id)
    if not is_confirmed(request):
        note = "Deliveries that are still waiting will not be sent. The project’s events stay."
        facts = actions.webhook_facts(webhook)
        return confirmation_page(request, "Delete this webhook?", facts, "Delete it", project, note)
    actions.delete_webhook(request.user, webhook, posted_etag(request))
    messages.success(request, "The webhook is deleted.")
    return redirect("console:webhooks", project.pk)


within_project = [
    path("events/", event_list, name="events"),
    path("webhooks/", webhook_list, name="webhooks"),
    path("webhooks/<id:webhook_id>/", webhook_detail, name="webhook"),
    path("webhooks/<id:webhook_id>/pause/", pause_or_resume, {"paused": True}, name="pause_webhook"),
    path("webhooks/<id:webhook_id>/resume/", pause_or_resume, {"paused": False}, name="resume_webhook"),
    path("webhooks/<id:webhook_id>/test/", send_test, name="test_webhook"),
    path("webhooks/<id:webhook_id>/resend/", resend, name="resend_deliveries"),
    path("webhooks/<id:webhook_id>/secret/", rotate_secret, name="rotate_webhook_secret"),
    path("webhooks/<id:webhook_id>/delete/", delete, name="delete_webhook"),
]
