"""Inviting, signing up and renaming workers, and issuing, replacing and revoking their links."""

from collections import Counter
from collections.abc import Collection
from datetime import datetime

from django.db import transaction
from django.utils import timezone

from crowd import sql
from crowd.access import may_act_everywhere, require_every_project, require_worker_etag, workers_seen_by
from crowd.models import ExtraToken, Seat, Whitelist, Worker, WorkerState
from crowd.work.worker_status import lock_worker
from crowd.workers.whitelists import add_to_whitelist
from projects.actions import rename
from projects.credentials import WORKER_TOKEN_PREFIX, digest, expiry_after, new_secret
from projects.errors import Conflict, invalid
from projects.models import Staff, audit
from projects.staff_members import lock_staff

MAX_INVITATIONS = 2000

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
    """Return a new worker and their token, which cannot be read again."""
    worker, token = _build_worker(actor, name, generated, expiry_after(days))
    worker.save()
    audit(actor, "worker.invite", worker=worker.pk)
    return worker, token


def invite_workers(
    actor: Staff, names: Collection[str], whitelist: Whitelist | None, days: float | None = None
) -> list[tuple[Worker, str]]:
    """Invite several workers. A known name is refused: one person with two links could answer their own utterance."""
    if len(names) > MAX_INVITATIONS:
        raise invalid("names", f"Invite at most {MAX_INVITATIONS:,} at a time.")
    invited = [_build_worker(actor, name, False, expiry_after(days)) for name in names]
    with transaction.atomic():
        # The lock makes a form that is sent twice at once find its own names taken.
        lock_staff(actor.pk)
        taken = set(workers_seen_by(actor).filter(name__in=names).values_list("name", flat=True))
        if twice := [name for name, count in Counter(names).items() if count > 1 or name in taken]:
            listed = ", ".join(twice[:10])
            raise invalid("names", f"Already invited, or listed twice: {listed}. For a lost link, use “New link”.")
        worker_ids = [worker.pk for worker in Worker.objects.bulk_create(worker for worker, _ in invited)]
        audit(actor, "worker.invite", workers=worker_ids)
        if whitelist is not None:
            add_to_whitelist(actor, whitelist, worker_ids, "Invited onto the list")
    return invited


def _build_worker(actor: Staff, name: str, generated: bool, expires_at: datetime | None) -> tuple[Worker, str]:
    token = new_secret(WORKER_TOKEN_PREFIX)
    worker = Worker(
        name=name, token_digest=digest(token), invited_by=actor, generated=generated, link_expires_at=expires_at
    )
    worker.clean_fields(exclude=["invited_by"])
    return worker, token


@transaction.atomic
def rename_worker(actor: Staff, worker: Worker, name: str, etag: str | None = None) -> Worker:
    lock_worker(worker.pk)
    before = Worker.objects.get(pk=worker.pk)
    if before.state == WorkerState.WITHDRAWN:
        raise Conflict("withdrawn", "This worker has withdrawn, so they cannot be given a name.")
    if not may_act_everywhere(actor, worker.pk):
        raise Conflict("other_projects", "Only an admin of all this worker's projects can rename them.")
    if workers_seen_by(actor).filter(name=name.strip()).exclude(pk=worker.pk).exists():
        raise invalid("name", "Another of your workers has this name.")
    worker = rename(actor, worker, name, etag)
    worker.former_names = sorted({*before.former_names, before.name} - {worker.name})
    worker.save(update_fields=["former_names"])
    return worker


@transaction.atomic
def replace_worker_token(
    actor: Staff | None, worker: Worker, days: float | None = None, etag: str | None = None
) -> str:
    """Replace a lost or leaked link. The old one stops working, and the worker keeps their work."""
    lock_worker(worker.pk)
    require_every_project(actor, worker.pk, "link")
    require_worker_etag(actor, worker.pk, etag)
    token = _reset_token(worker, expiry_after(days))
    audit(actor, "worker.replace_token", worker=worker.pk)
    return token


@transaction.atomic
def revoke_worker_token(actor: Staff | None, worker: Worker, etag: str | None = None) -> None:
    lock_worker(worker.pk)
    require_every_project(actor, worker.pk, "revoke")
    require_worker_etag(actor, worker.pk, etag)
    _reset_token(worker, timezone.now())
    audit(actor, "worker.revoke_token", worker=worker.pk)


def _reset_token(worker: Worker, expires_at: datetime | None) -> str:
    token = new_secret(WORKER_TOKEN_PREFIX)
    identified = Worker.objects.filter(pk=worker.pk, erased_at=None)
    if not identified.update(token_digest=digest(token), link_expires_at=expires_at):
        raise Conflict("erased", "This worker has withdrawn and their identity is erased, so they have no link.")
    worker.token_digest, worker.link_expires_at = digest(token), expires_at
    ExtraToken.objects.filter(worker=worker).delete()
    return token


def sign_up_worker(name: str, token: str | None = None) -> tuple[Worker, str]:
    """Create a worker whom no admin invited. They can work only where they enter, or are whitelisted."""
    token = token or new_secret(WORKER_TOKEN_PREFIX)
    worker = Worker(name=name, token_digest=digest(token), invited=False)
    worker.full_clean(validate_unique=False)
    worker.save()
    return worker, token


def issue_extra_token(worker: Worker) -> str:
    """Return another token for a worker who has proved who they are in some other way. Their others go on working."""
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
