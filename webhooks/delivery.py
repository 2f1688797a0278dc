"""Giving each event to the webhooks that want it, and sending and retrying those deliveries.

A delivery's row is the truth and nothing of it goes through the broker, so the sweep finds whatever is due after any
failure. The sweep only starts a thread for each webhook, so a slow receiver holds no Celery worker and delays no other
receiver.
"""

import logging
import threading
from datetime import timedelta

from django.db import connection, transaction
from django.db.models import QuerySet
from django.utils import timezone

from crowd.sweeping import try_each
from projects.actions import lock_project
from projects.models import audit
from webhooks.models import PENDING, Delivery, DeliveryState, Event, EventType, Problem, Webhook
from webhooks.request import Outcome, send_event

logger = logging.getLogger(__name__)

# This is the schedule that Standard Webhooks suggests. It lasts about three days.
RETRY_DELAYS = [
    timedelta(seconds=5),
    *(timedelta(minutes=minutes) for minutes in (5, 30)),
    *(timedelta(hours=hours) for hours in (2, 5, 10, 14, 20, 24)),
]
# It outlasts an attempt's timeouts for connecting, for the TLS handshake and for the reply.
LOST_AFTER = timedelta(seconds=90)
_DISPATCHED_AT_ONCE = 500


def dispatch_events() -> None:
    """Make a delivery of each new event for each webhook that wants it."""
    try_each(_undispatched().values_list("project", flat=True).distinct(), _dispatch)


def _undispatched() -> QuerySet[Event]:
    return Event.objects.filter(dispatched=False, project__deleting=False)


@transaction.atomic
def _dispatch(project_id: int) -> None:
    webhooks = list(lock_project(project_id).webhooks.all())
    events = list(_undispatched().filter(project=project_id).order_by("id")[:_DISPATCHED_AT_ONCE])
    Delivery.objects.bulk_create(
        Delivery(webhook=webhook, event=event, next_attempt_at=event.created_at)
        for event in events
        for webhook in webhooks
        if event.type in webhook.events and webhook.created_at <= event.created_at
    )
    Event.objects.filter(pk__in=[event.pk for event in events]).update(dispatched=True)


def _due() -> QuerySet[Delivery]:
    """Select the deliveries whose time has come, apart from those of a webhook that is paused or being sent one."""
    now = timezone.now()
    busy = Delivery.objects.filter(state=DeliveryState.SENDING, next_attempt_at__gt=now).values("webhook")
    due = Delivery.objects.filter(next_attempt_at__lte=now, webhook__paused=False, webhook__project__deleting=False)
    return due.exclude(webhook__in=busy)


def start_senders() -> None:
    for webhook_id in list(_due().values_list("webhook", flat=True).distinct()):
        threading.Thread(target=_send_due, args=[webhook_id], name=f"webhook-{webhook_id}", daemon=True).start()


def _send_due(webhook_id: int) -> None:
    """Send a webhook its due deliveries in turn. After a failure the rest wait for the next sweep."""
    try:
        while delivery := claim_delivery(webhook_id):
            # The pool's connections are not kept waiting for a receiver.
            connection.close()
            outcome = send_event(delivery.webhook, delivery.event)
            record_outcome(delivery, outcome)
            if outcome.problem:
                break
    except Exception:
        logger.exception("Sending to webhook %s failed", webhook_id)
    finally:
        connection.close()


@transaction.atomic
def claim_delivery(webhook_id: int) -> Delivery | None:
    """Begin an attempt at the webhook's next due delivery. If no outcome is recorded, it falls due again."""
    _lock_webhook(webhook_id)
    due = _due().filter(webhook=webhook_id).select_related("webhook", "event").order_by("next_attempt_at", "id")
    if (delivery := due.first()) is None:
        return None
    if delivery.state == DeliveryState.SENDING:
        if _is_last_attempt(delivery):
            record_outcome(delivery, Outcome(Problem.CUT_OFF))
            return None
        delivery.problem, delivery.status = Problem.CUT_OFF, None
    delivery.state, delivery.attempts = DeliveryState.SENDING, delivery.attempts + 1
    delivery.attempted_at = timezone.now()
    delivery.next_attempt_at = delivery.attempted_at + LOST_AFTER
    delivery.save()
    return delivery


def _lock_webhook(webhook_id: int) -> None:
    list(Webhook.objects.filter(pk=webhook_id).select_for_update(no_key=True).values_list("pk"))


def _is_last_attempt(delivery: Delivery) -> bool:
    # An admin is waiting for the result of a test.
    return delivery.event.type == EventType.TEST or delivery.attempts > len(RETRY_DELAYS)


@transaction.atomic
def record_outcome(delivery: Delivery, outcome: Outcome) -> None:
    """Store how an attempt ended, unless it was taken for lost and another has begun."""
    webhook, next_attempt_at = delivery.webhook, None
    _lock_webhook(webhook.pk)
    if not outcome.problem:
        state = DeliveryState.DELIVERED
    elif outcome.problem == Problem.GONE or _is_last_attempt(delivery):
        state = DeliveryState.FAILED
    else:
        state, next_attempt_at = DeliveryState.WAITING, timezone.now() + RETRY_DELAYS[delivery.attempts - 1]
    attempt = Delivery.objects.filter(pk=delivery.pk, state=DeliveryState.SENDING, attempted_at=delivery.attempted_at)
    if not attempt.update(state=state, next_attempt_at=next_attempt_at, **outcome._asdict()):
        return
    if state == DeliveryState.FAILED:
        logger.warning("Gave up delivery %s to webhook %s: %s", delivery.pk, webhook.pk, outcome.problem)
    # An admin may have given it another URL meanwhile.
    still_there = Webhook.objects.filter(pk=webhook.pk, url=webhook.url, paused=False)
    if outcome.problem == Problem.GONE and still_there.update(paused=True):
        audit(None, "webhook.change", webhook.project, webhook=webhook.pk, paused=True)


def give_up_restored_deliveries() -> int:
    """Fail and count the deliveries that a restored backup had yet to make. An admin can have them sent again."""
    while _undispatched().exists():
        dispatch_events()
    pending = Delivery.objects.filter(state__in=PENDING)
    return pending.update(state=DeliveryState.FAILED, next_attempt_at=None, problem=Problem.RESTORED, status=None)
