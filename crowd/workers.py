"""Inviting workers and keeping whitelists."""

from collections.abc import Collection

from django.db import transaction

from crowd import sql
from crowd.models import Whitelist, WhitelistMember, Worker
from projects.audit import audit
from projects.credentials import WORKER_TOKEN_PREFIX, digest, new_secret
from projects.errors import invalid
from projects.models import Staff


def link_path(token: str) -> str:
    return f"/w/{token}/"


def worker_with_token(token: str) -> Worker | None:
    row = sql.fetch_one("SELECT id, name, generated FROM crowd_worker WHERE token_digest = %(key)s", key=digest(token))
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
        add_to_whitelist(actor, whitelist, [worker.pk for worker, _ in invited])
    return invited


@transaction.atomic
def replace_worker_token(actor: Staff, worker: Worker) -> str:
    """For a lost or leaked link: the old one stops working, and the worker keeps their work."""
    token = new_secret(WORKER_TOKEN_PREFIX)
    Worker.objects.filter(pk=worker.pk).update(token_digest=digest(token))
    audit(actor, "worker.replace_token", worker=worker.pk)
    return token


@transaction.atomic
def create_whitelist(actor: Staff, name: str) -> Whitelist:
    whitelist = Whitelist(name=name)
    whitelist.full_clean()
    whitelist.save()
    audit(actor, "whitelist.create", whitelist=whitelist.pk)
    return whitelist


@transaction.atomic
def add_to_whitelist(actor: Staff, whitelist: Whitelist, worker_ids: Collection[int]) -> None:
    if unknown := set(worker_ids) - set(Worker.objects.filter(pk__in=worker_ids).values_list("pk", flat=True)):
        raise invalid("workers", f"No worker has the id {', '.join(map(str, sorted(unknown)))}. Nobody was added.")
    members = [WhitelistMember(whitelist=whitelist, worker_id=worker_id) for worker_id in worker_ids]
    WhitelistMember.objects.bulk_create(members, ignore_conflicts=True)
    audit(actor, "whitelist.add", whitelist=whitelist.pk, workers=sorted(worker_ids))


@transaction.atomic
def remove_from_whitelist(actor: Staff, whitelist: Whitelist, worker_ids: Collection[int]) -> None:
    WhitelistMember.objects.filter(whitelist=whitelist, worker__in=worker_ids).delete()
    audit(actor, "whitelist.remove", whitelist=whitelist.pk, workers=sorted(worker_ids))
