"""Inviting workers, and their ways in."""

from collections.abc import Collection
from datetime import datetime

from django.db import transaction
from django.utils import timezone

from crowd import sql
from crowd.models import ExtraToken, Seat, Whitelist, Worker
from crowd.whitelists import add_to_whitelist
from crowd.work.standing import lock_worker
from projects.audit import audit
from projects.credentials import WORKER_TOKEN_PREFIX, digest, expiry_after, new_secret
from projects.errors import Conflict
from projects.models import Staff

_WORKER = "SELECT id, name, generated FROM crowd_worker WHERE"
_BY_OWN_TOKEN = f"{_WORKER} token_digest = %(key)s AND (link_expires_at IS NULL OR link_expires_at > %(now)s)"
_BY_EXTRA_TOKEN = f"{_WORKER} id = (SELECT worker_id FROM crowd_extratoken WHERE digest = %(key)s)"


def link_path(token: str) -> str:
    return f"/w/{token}/"


@sql.planned_once()
def worker_with_token(token: str) -> Worker | None:
    key = digest(token)
    row = sql.fetch_one(_BY_OWN_TOKEN, key=key, now=timezone.now()) or sql.fetch_one(_BY_EXTRA_TOKEN, key=key)
    return Worker.from_db("default", ["id", "name", "generated"], row) if row else None


@transaction.atomic
def invite_worker(actor: Staff, name: str, generated: bool = False, days: float | None = None) -> tuple[Worker, str]:
    """The new worker and their token, which cannot be read again."""
    token = new_secret(WORKER_TOKEN_PREFIX)
    worker = Worker(name=name, invited_by=actor, generated=generated)
    worker.token_digest, worker.link_expires_at = digest(token), expiry_after(days)
    worker.full_clean(validate_unique=False)
    worker.save()
    audit(actor, "worker.invite", worker=worker.pk)
    return worker, token


@transaction.atomic
def invite_workers(
    actor: Staff, names: Collection[str], whitelist: Whitelist | None, days: float | None = None
) -> list[tuple[Worker, str]]:
    invited = [invite_worker(actor, name, days=days) for name in names]
    if whitelist is not None:
        add_to_whitelist(actor, whitelist, [worker.pk for worker, _ in invited], "Invited onto the list")
    return invited


@transaction.atomic
def replace_worker_token(actor: Staff, worker: Worker, days: float | None = None) -> str:
    """For a lost or leaked link: the old one stops working, and the worker keeps their work."""
    token = _new_token(worker, expiry_after(days))
    audit(actor, "worker.replace_token", worker=worker.pk)
    return token


@transaction.atomic
def revoke_worker_token(actor: Staff, worker: Worker) -> None:
    """They have no way in until they are given a new link."""
    _new_token(worker, timezone.now())
    audit(actor, "worker.revoke_token", worker=worker.pk)


def _new_token(worker: Worker, expires_at: datetime | None) -> str:
    token, present = new_secret(WORKER_TOKEN_PREFIX), Worker.objects.filter(pk=worker.pk, erased_at=None)
    if not present.update(token_digest=digest(token), link_expires_at=expires_at):
        raise Conflict("erased", "This worker has withdrawn and their identity is erased, so they have no link.")
    worker.link_expires_at = expires_at
    ExtraToken.objects.filter(worker=worker).delete()
    return token


def sign_up_worker(name: str, token: str | None = None) -> tuple[Worker, str]:
    """A worker whom no admin invited. They can work only where they enter, or are whitelisted."""
    token = token or new_secret(WORKER_TOKEN_PREFIX)
    worker = Worker(name=name, token_digest=digest(token), invited=False)
    worker.full_clean(validate_unique=False)
    worker.save()
    return worker, token


def issue_extra_token(worker: Worker) -> str:
    """For a worker who has proved who they are in some other way. Their other tokens go on working."""
    token = new_secret(WORKER_TOKEN_PREFIX)
    ExtraToken.objects.create(worker=worker, digest=digest(token))
    return token


@transaction.atomic
def enter_batch(worker_id: int, batch_id: int, answers: int | None = None) -> Seat:
    """Admit the worker as if invited; a whitelist still applies. With `answers`, they may give only that many more."""
    lock_worker(worker_id)
    seat, _ = Seat.objects.get_or_create(worker_id=worker_id, batch_id=batch_id)
    seat.entered = True
    if answers is not None:
        seat.quota = seat.answered + answers
    seat.save(update_fields=["entered", "quota"])
    return seat
