"""Entry by a single-use link or a public one. A GET changes nothing, so previews and prefetching are harmless."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from django.core import signing
from django.core.exceptions import ValidationError
from django.http import HttpRequest, HttpResponse
from django.utils.translation import gettext as _
from django.views.decorators.csrf import csrf_exempt
from django.views.decorators.http import require_http_methods, require_POST

from crowd.models import Worker
from crowd.workers import worker_with_token
from frontend.entrances.leaving import back_to, ending
from frontend.entrances.pages import (
    WORKER_COOKIE,
    entrance_page,
    forget,
    go_to,
    is_from_another_site,
    page,
    remember,
    remembered,
    unknown_link,
    warn_of,
)
from frontend.worker.pages import number_in, speak
from marketplaces import admitting
from marketplaces.models import Entrance, EntranceKind, Link
from marketplaces.payment_details import must_ask
from marketplaces.visits import UnfinishedVisit, can_start_again, require_open, require_open_batch
from projects.attempts import SIGN_UPS, client_address, count_guess
from projects.credentials import WORKER_TOKEN_PREFIX, new_secret
from projects.errors import Conflict

_TOKEN = re.compile(f"{WORKER_TOKEN_PREFIX}[0-9a-f]{{48}}")
_OFFERS = signing.Signer(salt="frontend.entrances.arriving")


@dataclass(frozen=True)
class _Door:
    entrance: Entrance
    # Raises Conflict if a newcomer would be turned away.
    check: Callable[[], None]
    # Lets the token's worker in, and sends them on.
    enter: Callable[[str], HttpResponse]
    # The browser's worker has come in here before, and may whether or not the check passes.
    is_back: bool = False


# No CSRF token, since its cookie is blocked in frames. `_arrive` refuses other sites' forms instead.
@csrf_exempt
@entrance_page
@require_http_methods(["GET", "HEAD", "POST"])
def by_link(request: HttpRequest, key: str) -> HttpResponse:
    link = Link.objects.select_related("file__entrance__batch__project").filter(key=key).first()
    if link is None:
        return unknown_link(request)
    entrance = link.file.entrance
    speak(request, [entrance.batch.project])
    if request.method != "POST":
        worker, token = remembered(request, WORKER_COOKIE)
        own = admitting.visits_by(link).filter(worker=worker).first() if worker else None
        if own and not can_start_again(own):
            return back_to(request, own, token)
        # The link is theirs alone, so it shows the code in any browser. It never shows whose it is.
        if not worker and (done := admitting.only_finished_visit(link)):
            return ending(request, done, None)

    def check() -> None:
        require_open(entrance)
        admitting.require_unused(link)
        require_open_batch(entrance.batch)

    def enter(token: str) -> HttpResponse:
        visit = admitting.enter_by_link(link, token, request.POST.get("terms"), number_in(request.POST, "give_up"))
        return back_to(request, visit, token)

    return _arrive(request, _Door(entrance, check, enter))


@csrf_exempt
@entrance_page
@require_http_methods(["GET", "HEAD", "POST"])
def by_public_link(request: HttpRequest, key: str) -> HttpResponse:
    entrance = Entrance.objects.select_related("batch__project").filter(key=key, kind=EntranceKind.PUBLIC).first()
    if entrance is None:
        return unknown_link(request)
    speak(request, [entrance.batch.project])
    is_back = admitting.has_signed_up(entrance, remembered(request, WORKER_COOKIE)[0])

    def check() -> None:
        if not is_back:
            admitting.require_room(entrance)
        require_open_batch(entrance.batch)

    def enter(token: str) -> HttpResponse:
        if not worker_with_token(token):
            SIGN_UPS.spend(client_address(request), on=token)
        admitting.sign_up(entrance, token, request.POST.get("name", ""), request.POST.get("terms"))
        return go_to(request, "worker:task", token, entrance.batch_id)

    return _arrive(request, _Door(entrance, check, enter, is_back))


@csrf_exempt
@entrance_page
@require_POST
def sign_out(request: HttpRequest) -> HttpResponse:
    if is_from_another_site(request):
        return unknown_link(request)
    advice = _("Your personal link still works. On a shared computer, also remove it from the browser's history.")
    return forget(page(request, "notice", notice=_("This browser has forgotten you."), advice=advice))


def _arrive(request: HttpRequest, door: _Door) -> HttpResponse:
    is_sent = request.method == "POST" and not is_from_another_site(request)
    is_outdated = is_sent and _was_shown_to_another(request, door.entrance)
    token = _token_in(request) if is_sent and not is_outdated else None
    worker = worker_with_token(token) if token else remembered(request, WORKER_COOKIE)[0]

    def show(status: int = 200, **context: Any) -> HttpResponse:
        context |= {
            "entrance": door.entrance,
            "worker": worker,
            "is_back": door.is_back,
            "must_ask": must_ask(door.entrance, worker),
            "name": request.POST.get("name", ""),
            "terms": admitting.terms_etag(door.entrance),
            "offer": _offer_to(worker),
            # Passed on, so that a further question does not make them paste it again.
            "pasted_token": token if "personal_link" in request.POST else None,
        }
        return page(request, "start", status, **context)

    try:
        if token:
            return remember(door.enter(token), WORKER_COOKIE, token)
        link_problem = None
        if is_sent and "personal_link" in request.POST:
            count_guess(request, request.POST["personal_link"])
            link_problem = _("We do not know this personal link. Check that you copied all of it.")
        door.check()
        if is_outdated:
            notice = _("Someone has started or signed out in this browser since you opened this page.")
            return show(409, change=notice)
        return show(400 if is_sent else 200, link_problem=link_problem)
    except ValidationError as problem:
        return show(400, name_problem=problem.messages[0])
    except UnfinishedVisit as unfinished:
        assert token
        return warn_of(request, unfinished, token, form=request.POST)
    except Conflict as refusal:
        if refusal.reason == "changed":
            return show(409, change=refusal.message)
        return show(403, refusal=refusal.message, reason=refusal.reason)


def _token_in(request: HttpRequest) -> str | None:
    if "personal_link" in request.POST:
        found = _TOKEN.search(request.POST["personal_link"])
        return found[0] if found and worker_with_token(found[0]) else None
    offered, _shown = _offer_in(request)
    return remembered(request, WORKER_COOKIE)[1] or offered


def _offer_to(worker: Worker | None) -> str:
    """Return a token for a newcomer, so that a form sent twice makes one worker, with the id of the worker shown."""
    return _OFFERS.sign(f"{new_secret(WORKER_TOKEN_PREFIX)}.{worker.pk if worker else ''}")


def _offer_in(request: HttpRequest) -> tuple[str | None, int | None]:
    try:
        token, _dot, shown = _OFFERS.unsign(request.POST.get("offer", "")).partition(".")
    except signing.BadSignature:
        return None, None
    return token, int(shown) if shown else None


def _was_shown_to_another(request: HttpRequest, entrance: Entrance) -> bool:
    """Whether the browser's worker is neither the one whom the form's page showed nor the one whom the form made."""
    if "personal_link" in request.POST:
        return False
    offered, shown = _offer_in(request)
    # A marketplace's worker opens several of their own links before they start the first.
    if shown is None and entrance.kind != EntranceKind.PUBLIC:
        return False
    worker, token = remembered(request, WORKER_COOKIE)
    return token != offered and shown != (worker.pk if worker else None)
