"""Letting someone in by a single-use link or a public one. A refusal leaves no worker behind and uses up no link."""

from datetime import timedelta

from django.db import transaction
from django.db.models import Q, QuerySet
from django.utils import timezone
from django.utils.translation import gettext as _

from crowd.models import Seat, Worker
from crowd.work.standing import lock_worker
from crowd.workers import enter_batch, sign_up_worker, worker_with_token
from formats.text import is_storable, normalise
from marketplaces.entrances import lock_entrance
from marketplaces.models import Entrance, Link, Outcome, SignUp, Visit
from marketplaces.visits import (
    FINISHED,
    can_start_again,
    finish_visit,
    require_open,
    require_work,
    start_visit,
    with_answer_counts,
)
from projects.errors import Conflict, invalid

MAX_NAME_LENGTH = 200


def new_worker(label: str, token: str | None = None) -> Worker:
    """Named by number, so that no list of workers shows a marketplace's id."""
    worker, _token = sign_up_worker(label, token)
    worker.name = f"{label} {worker.pk}"
    worker.save(update_fields=["name"])
    return worker


def visits_by(link: Link) -> QuerySet[Visit]:
    return Visit.objects.filter(entrance=link.file.entrance_id, assignment=link.question_id)


def require_unused(link: Link) -> None:
    """A marketplace offers a row again when its worker gives up, so an unfinished visit holds the link for a while."""
    entrance = link.file.entrance
    recent = Q(outcome=Outcome.WORKING, started_at__gt=timezone.now() - timedelta(minutes=entrance.hold_minutes))
    visits = with_answer_counts(visits_by(link))
    if visits.filter(FINISHED | recent).count() >= entrance.people_per_link:
        raise Conflict("link_used", _("This link has already been used."))


def only_finished_visit(link: Link) -> Visit | None:
    """The visit that used up a link for one person, if its work is done."""
    finished = list(with_answer_counts(visits_by(link)).filter(FINISHED))
    if link.file.entrance.people_per_link > 1 or len(finished) != 1:
        return None
    visit: Visit = finished[0]
    return visit if visit.outcome == Outcome.COMPLETED else finish_visit(visit.worker, visit.batch_id)


@transaction.atomic
def enter_by_link(link: Link, token: str) -> Visit:
    """As the token's worker. A token that is nobody's yet becomes a new worker's."""
    entrance = lock_entrance(link.file.entrance_id)
    worker = worker_with_token(token) or new_worker("Marketplace worker", token)
    own = visits_by(link).filter(worker=worker).first()
    if own is None or can_start_again(own):
        require_unused(link)
    return start_visit(entrance, worker.pk, link.question_id)


def require_room(entrance: Entrance) -> None:
    require_open(entrance)
    if entrance.max_sign_ups is not None and entrance.sign_ups.count() >= entrance.max_sign_ups:
        raise Conflict("full", _("This task has all the workers that it needs."))


def _newcomer(entrance: Entrance, token: str, name: str) -> Worker:
    if not entrance.name_question:
        return new_worker("Public worker", token)
    if not normalise(name) or len(name) > MAX_NAME_LENGTH or not is_storable(name):
        raise invalid("name", _("Please answer this, within %(limit)d characters.") % {"limit": MAX_NAME_LENGTH})
    return sign_up_worker(name, token)[0]


@transaction.atomic
def sign_up(entrance: Entrance, token: str, name: str = "") -> Worker:
    """As the token's worker. A token that is nobody's yet becomes a new worker's."""
    entrance = lock_entrance(entrance.pk)
    worker = worker_with_token(token) or _newcomer(entrance, token, name.strip())
    if entrance.sign_ups.filter(worker=worker).exists():
        return worker
    require_room(entrance)
    lock_worker(worker.pk)
    seat = enter_batch(worker.pk, entrance.batch_id)
    if not worker.visits.filter(batch=entrance.batch_id, outcome=Outcome.WORKING).exists():
        # What is left of an earlier visit would end this work before it began.
        Seat.objects.filter(pk=seat.pk).update(quota=None)
    require_work(worker.pk, entrance.batch_id)
    SignUp.objects.create(entrance=entrance, worker=worker)
    return worker
