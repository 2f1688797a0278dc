"""Admitting a worker by a single-use link or a public one. A refusal leaves no worker behind and uses up no link."""

from datetime import timedelta

from django.db import transaction
from django.db.models import Q, QuerySet
from django.utils import timezone
from django.utils.translation import gettext as _

from crowd.models import LIVE_STATES, Seat, Worker
from crowd.work.worker_status import lock_worker
from crowd.workers.invitations import enter_batch, sign_up_worker, worker_with_token
from marketplaces.entrances import lock_entrance
from marketplaces.models import Entrance, EntranceKind, Link, Outcome, SignUp, Visit
from marketplaces.payment_details import needs_payment_details, payment_details_of, save_payment_details
from marketplaces.visits import (
    FINISHED,
    batch_for_arrival,
    batches_behind,
    can_start_again,
    completed_or_none,
    require_open_entrance,
    require_work,
    start_visit,
    with_answer_counts,
)
from projects.errors import Conflict
from projects.etags import etag_of


def create_numbered_worker(label: str, token: str | None = None) -> Worker:
    """Make a worker named by number, so that no list shows a marketplace's id or what one project was told."""
    worker, _token = sign_up_worker(label, token)
    worker.name = f"{label} {worker.pk}"
    worker.save(update_fields=["name"])
    return worker


def visits_of_link(link: Link) -> QuerySet[Visit]:
    return Visit.objects.filter(entrance=link.file.entrance_id, assignment=link.question_id)


def require_unused_link(link: Link) -> None:
    """Refuse a link that is used up.

    A marketplace offers a row again when its worker gives up, so an unfinished visit holds the link only for a while.
    """
    entrance = link.file.entrance
    recent = Q(outcome=Outcome.WORKING, started_at__gt=timezone.now() - timedelta(minutes=entrance.hold_minutes))
    visits = with_answer_counts(visits_of_link(link))
    if visits.filter(FINISHED | recent).count() >= entrance.people_per_link:
        raise Conflict("link_used", _("This link has already been used."))


def only_finished_visit(link: Link) -> Visit | None:
    """Return the visit that used up a link for one person, if its work is done."""
    finished = list(with_answer_counts(visits_of_link(link)).filter(FINISHED))
    if link.file.entrance.people_per_link > 1 or len(finished) != 1:
        return None
    return completed_or_none(finished[0])


def rates_behind(entrance: Entrance) -> list[int]:
    """Return the rates that someone who enters may be paid, lowest first."""
    live = {batch.rate for batch in batches_behind(entrance) if batch.state in LIVE_STATES}
    return sorted(live) or [entrance.batch.rate]


def terms_etag(entrance: Entrance) -> str:
    """Return the etag of what the entrance's first page promises."""
    if entrance.kind == EntranceKind.PUBLIC:
        return etag_of({"Rate": rates_behind(entrance)[0]})
    return etag_of({"Answers": entrance.answers_per_visit, "Reward": entrance.reward})


def _require_terms(entrance: Entrance, shown: str | None) -> None:
    if shown not in (None, terms_etag(entrance)):
        raise Conflict("changed", _("The terms have changed since you opened this page. Please read them again."))


@transaction.atomic
def enter_by_link(link: Link, token: str, terms: str | None = None, give_up: int | None = None) -> Visit:
    """Start the visit of the token's worker. A token that is nobody's yet becomes a new worker's."""
    entrance = lock_entrance(link.file.entrance_id)
    worker = worker_with_token(token) or create_numbered_worker("Marketplace worker", token)
    own = visits_of_link(link).filter(worker=worker).first()
    if own is None or can_start_again(own):
        require_unused_link(link)
        _require_terms(entrance, terms)
    return start_visit(entrance, worker.pk, link.question_id, give_up)


def require_room_to_sign_up(entrance: Entrance) -> None:
    require_open_entrance(entrance)
    if entrance.max_sign_ups is not None and entrance.sign_ups.count() >= entrance.max_sign_ups:
        raise Conflict("full", _("This task has all the workers that it needs."))


def has_signed_up(entrance: Entrance, worker: Worker | None) -> bool:
    return worker is not None and entrance.sign_ups.filter(worker=worker).exists()


def _require_same_reply(entrance: Entrance, worker: Worker, reply: str) -> None:
    """Refuse other payment details, so that someone who went Back to another's form does not work for their pay."""
    stored = payment_details_of(entrance.batch.project_id, [worker.pk]).get(worker.pk)
    if stored and reply.strip() not in ("", stored):
        raise Conflict("changed", _("A different reply was given earlier. If it was yours, change it in your record."))


@transaction.atomic
def sign_up(entrance: Entrance, token: str, reply: str = "", terms: str | None = None) -> SignUp:
    """Admit the token's worker by a public link. A token that is nobody's yet becomes a new worker's."""
    entrance = lock_entrance(entrance.pk)
    worker = worker_with_token(token) or create_numbered_worker("Public worker", token)
    lock_worker(worker.pk)
    if needs_payment_details(entrance, worker):
        save_payment_details(worker.pk, entrance.batch.project_id, reply)
    else:
        _require_same_reply(entrance, worker, reply)
    if earlier := entrance.sign_ups.filter(worker=worker).first():
        return earlier
    require_room_to_sign_up(entrance)
    _require_terms(entrance, terms)
    batch = batch_for_arrival(entrance, worker.pk)
    seat = enter_batch(worker.pk, batch.pk)
    if not worker.visits.filter(batch=batch, outcome=Outcome.WORKING).exists():
        # What is left of an earlier visit would end this work before it began.
        Seat.objects.filter(pk=seat.pk).update(quota=None)
    require_work(worker.pk, batch.pk)
    return SignUp.objects.create(entrance=entrance, batch=batch, worker=worker)
