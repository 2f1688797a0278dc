"""Adding, changing, testing and deleting a webhook, replacing its secret, and sending its deliveries again."""

from collections.abc import Collection
from typing import Any

from django.conf import settings
from django.db import transaction
from django.db.models import Count, Q, QuerySet
from django.http import Http404
from django.utils import timezone

from projects.actions import lock_project
from projects.errors import Conflict, invalid
from projects.etags import Facts, require_etag
from projects.models import Project, Staff, audit
from webhooks.models import PENDING, SUBSCRIBABLE, Delivery, DeliveryState, EventType, Webhook
from webhooks.origins import origin_of
from webhooks.signing import new_secret

MAX_WEBHOOKS = 10
NO_HOST_ALLOWED = "This server sends webhooks to no host. Ask its operator to list yours in DEIXIS_WEBHOOK_HOSTS."


def with_counts(webhooks: QuerySet[Webhook]) -> QuerySet[Webhook]:
    """Give each webhook the numbers of its `pending` and `failed` deliveries. Tests are not counted."""
    real = Q(deliveries__event__type__in=[value for value, _ in SUBSCRIBABLE])
    return webhooks.annotate(
        pending=Count("deliveries", filter=real & Q(deliveries__state__in=PENDING)),
        failed=Count("deliveries", filter=real & Q(deliveries__state=DeliveryState.FAILED)),
    )


def webhook_facts(webhook: Webhook) -> Facts:
    return {
        "URL": webhook.url,
        "Events": ", ".join(webhook.events),
        "Paused": webhook.paused,
        "The secret": [webhook.rotated_at],
    }


def allowed_origins() -> str:
    return ", ".join(map(str, settings.WEBHOOK_ORIGINS))


@transaction.atomic
def create_webhook(
    actor: Staff, project: Project, url: str, events: Collection[str] | None = None, paused: bool = False
) -> tuple[Webhook, str]:
    """Return a new webhook, and its secret, which is never shown again. Without `events`, it gets every type."""
    lock_project(project.pk)
    if project.webhooks.count() >= MAX_WEBHOOKS:
        raise Conflict("too_many", f"A project has at most {MAX_WEBHOOKS} webhooks. Delete one first.")
    secret, sealed = new_secret()
    webhook = project.webhooks.create(
        url=_checked_url(project, url),
        events=_checked_events(dict(SUBSCRIBABLE) if events is None else events),
        paused=paused,
        sealed_secret=sealed,
    )
    audit(actor, "webhook.create", project, **_audited(webhook))
    return webhook, secret


@transaction.atomic
def change_webhook(
    actor: Staff,
    webhook: Webhook,
    etag: str | None = None,
    url: str | None = None,
    events: Collection[str] | None = None,
    paused: bool | None = None,
) -> None:
    """Change what is given. Deliveries that are waiting go to the new URL."""
    webhook = _lock(webhook, etag)
    if url is not None and url != webhook.url:
        webhook.url = _checked_url(webhook.project, url)
    if events is not None:
        webhook.events = _checked_events(events)
    if paused is not None:
        webhook.paused = paused
    webhook.save()
    audit(actor, "webhook.change", webhook.project, **_audited(webhook))


@transaction.atomic
def rotate_secret(actor: Staff, webhook: Webhook, etag: str | None = None) -> str:
    webhook = _lock(webhook, etag)
    webhook.sealed_old_secret, webhook.rotated_at = webhook.sealed_secret, timezone.now()
    secret, webhook.sealed_secret = new_secret()
    webhook.save()
    audit(actor, "webhook.rotate_secret", webhook.project, webhook=webhook.pk)
    return secret


@transaction.atomic
def delete_webhook(actor: Staff, webhook: Webhook, etag: str | None = None) -> None:
    """Delete the webhook with its deliveries. The project's events stay."""
    webhook = _lock(webhook, etag)
    audit(actor, "webhook.delete", webhook.project, webhook=webhook.pk)
    webhook.delete()


@transaction.atomic
def send_test(actor: Staff, webhook: Webhook, etag: str | None = None) -> Delivery:
    """Queue a test event for this webhook alone, unless one is still on its way."""
    webhook = _lock(webhook, etag)
    if webhook.paused:
        raise Conflict("paused", "The webhook is paused, so it is sent nothing. Resume it first.")
    if waiting := webhook.deliveries.filter(event__type=EventType.TEST, state__in=PENDING).first():
        return waiting
    data = {"project": webhook.project_id, "webhook": webhook.pk}
    event = webhook.project.events.create(type=EventType.TEST, data=data, dispatched=True)
    audit(actor, "webhook.test", webhook.project, webhook=webhook.pk)
    return webhook.deliveries.create(event=event, next_attempt_at=event.created_at)


@transaction.atomic
def resend_delivery(actor: Staff, delivery: Delivery, etag: str | None = None) -> None:
    """Queue a delivery again, with its `webhook-id` and a fresh round of attempts. The etag is its webhook's."""
    webhook = _lock(delivery.webhook, etag)
    if not _queue_again(actor, webhook, webhook.deliveries.filter(pk=delivery.pk).exclude(state=DeliveryState.SENDING)):
        raise Conflict("sending", "It is being sent at this moment. Wait for the result.")


@transaction.atomic
def resend_failed(actor: Staff, webhook: Webhook, etag: str | None = None) -> int:
    """Queue again, and count, the webhook's deliveries that were given up, apart from tests."""
    webhook = _lock(webhook, etag)
    failed = webhook.deliveries.filter(state=DeliveryState.FAILED).exclude(event__type=EventType.TEST)
    return _queue_again(actor, webhook, failed)


def _queue_again(actor: Staff, webhook: Webhook, deliveries: QuerySet[Delivery]) -> int:
    count = deliveries.update(
        state=DeliveryState.WAITING, attempts=0, next_attempt_at=timezone.now(), status=None, problem=""
    )
    if count:
        audit(actor, "webhook.resend", webhook.project, webhook=webhook.pk, deliveries=count)
    return count


def _lock(webhook: Webhook, etag: str | None) -> Webhook:
    """Return the webhook as it now is. The project's lock keeps out the dispatch of events, and its own the sender."""
    lock_project(webhook.project_id)
    present = Webhook.objects.select_for_update(no_key=True).filter(pk=webhook.pk).first()
    if present is None:
        raise Http404("This webhook has been deleted.")
    require_etag(etag, webhook_facts(present))
    return present


def _checked_url(project: Project, url: str) -> str:
    try:
        origin = origin_of(url)
    except ValueError as error:
        raise invalid("url", str(error)) from error
    if not settings.WEBHOOK_ORIGINS:
        raise invalid("url", NO_HOST_ALLOWED)
    if origin not in settings.WEBHOOK_ORIGINS:
        raise invalid(
            "url",
            f"This server sends webhooks only to {allowed_origins()}. "
            f"Ask its operator to add {origin} to DEIXIS_WEBHOOK_HOSTS.",
        )
    if project.webhooks.filter(url=url).exists():
        raise invalid("url", "The project already has a webhook with this URL.")
    return url


def _checked_events(events: Collection[str]) -> list[str]:
    if not (chosen := [value for value, _ in SUBSCRIBABLE if value in events]):
        raise invalid("events", "Choose at least one type of event.")
    return chosen


def _audited(webhook: Webhook) -> dict[str, Any]:
    # The path and query are left out, since many receivers keep a secret there.
    origin = str(origin_of(webhook.url))
    return {"webhook": webhook.pk, "origin": origin, "events": webhook.events, "paused": webhook.paused}
