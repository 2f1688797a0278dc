"""Inviting workers, and their ways in."""

from collections.abc import Collection

from django.db import transaction

from crowd import sql
from crowd.models import ExtraToken, Seat, Whitelist, Worker
from crowd.whitelists import add_to_whitelist
from crowd.work.standing import lock_worker
from projects.audit import audit
from projects.credentials import WORKER_TOKEN_PREFIX, digest, new_secret
from projects.errors import Conflict
from projects.models import Staff

_WORKER = "SELECT id, name, generated FROM crowd_worker WHERE"


def link_path(token: str) -> str:
    return f"/w/{token}/"


def worker_with_token(token: str) -> Worker | None:
    row = sql.fetch_one(f"{_WORKER} token_digest = %(key)s", key=digest(token)) or sql.fetch_one(
        f"{_WORKER} id = (SELECT worker_id FROM crowd_extratoken WHERE digest = %(key)s)", key=digest(token)
    )
    return Worker.from_db("default", ["id", "name", "generated"], row) if row else None


@transaction.atomic
def invite_worker(actor: Staff, name: str, generated: bool = False) -> tuple[Worker, str]:
    """The new worker and their token, which cannot be read again."""
    token = new_secret(WORKER_TOKEN_PREFIX)
    worker = Worker(name=name, token_digest=digest(token), generated=generated)
    worker.full_clean(validate_unique=False)
    worker.save()
    audit(actor, "worker.invite", worker=worker.pk)
    return worker, token


@transaction.atomic
def invite_workers(actor: Staff, names: Collection[str], whitelist: Whitelist | None) -> list[tuple[Worker, str]]:
    invited = [invite_worker(actor, name) for name in names]
    if whitelist is not None:
        add_to_whitelist(actor, whitelist, [worker.pk for worker, _ in invited], "Invited onto the list")
    return invited


@transaction.atomic
def replace_worker_token(actor: Staff, worker: Worker) -> str:
    """For a lost or leaked link: the old one stops working, and the worker keeps their work."""
    token = new_secret(WORKER_TOKEN_PREFIX)
    if not Worker.objects.filter(pk=worker.pk, erased_at=None).update(token_digest=digest(token)):
        raise Conflict("erased", "This worker has withdrawn and their identity is erased, so they get no link.")
    ExtraToken.objects.filter(worker=worker).delete()
    audit(actor, "worker.replace_token", worker=worker.pk)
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
