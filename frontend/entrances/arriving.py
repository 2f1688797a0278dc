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
from django.views.decorators.http import require_http_methods

from crowd.workers import worker_with_token
from frontend.entrances.leaving import back_to, ending
from frontend.entrances.pages import entrance_page, go_to, page, remember, remembered, unknown_link
from frontend.worker.pages import speak
from marketplaces import admitting
from marketplaces.models import Entrance, EntranceKind, Link
from marketplaces.visits import can_start_again, require_open
from projects.attempts import SIGN_UPS, client_address, count_guess
from projects.credentials import WORKER_TOKEN_PREFIX, new_secret
from projects.errors import Conflict

_COOKIE = "deixis_worker"
_TOKEN = re.compile(f"{WORKER_TOKEN_PREFIX}[0-9a-f]{{48}}")
_OFFERS = signing.Signer(salt=__name__)


@dataclass(frozen=True)
class _Door:
    entrance: Entrance
    # Raises Conflict if a newcomer would be turned away.
    check: Callable[[], None]
    # Lets the token's worker in, and sends them on.
    enter: Callable[[str], HttpResponse]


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
        worker, token = remembered(request, _COOKIE)
        own = admitting.visits_by(link).filter(worker=worker).first() if worker else None
        if own and not can_start_again(own):
            return back_to(request, own, token)
        # The link is theirs alone, so it shows the code in any browser. It never shows whose it is.
        if not worker and (done := admitting.only_finished_visit(link)):
            return ending(request, done, None)

    def check() -> None:
        require_open(entrance)
        admitting.require_unused(link)

    def enter(token: str) -> HttpResponse:
        return back_to(request, admitting.enter_by_link(link, token), token)

    return _arrive(request, _Door(entrance, check, enter))


@csrf_exempt
@entrance_page
@require_http_methods(["GET", "HEAD", "POST"])
def by_public_link(request: HttpRequest, key: str) -> HttpResponse:
    entrance = Entrance.objects.select_related("batch__project").filter(key=key, kind=EntranceKind.PUBLIC).first()
    if entrance is None:
        return unknown_link(request)
    speak(request, [entrance.batch.project])
    worker, token = remembered(request, _COOKIE)
    if request.method != "POST" and worker and entrance.sign_ups.filter(worker=worker).exists():
        return go_to(request, "worker:task", token, entrance.batch_id)

    def enter(token: str) -> HttpResponse:
        if not worker_with_token(token):
            SIGN_UPS.spend(client_address(request), on=token)
        admitting.sign_up(entrance, token, request.POST.get("name", ""))
        return go_to(request, "worker:task", token, entrance.batch_id)

    return _arrive(request, _Door(entrance, lambda: admitting.require_room(entrance), enter))


def _arrive(request: HttpRequest, door: _Door) -> HttpResponse:
    context: dict[str, Any] = {
        "entrance": door.entrance,
        "worker": remembered(request, _COOKIE)[0],
        # The token of a worker who may never come to be. A form that is sent twice thus makes only one.
        "offer": _OFFERS.sign(new_secret(WORKER_TOKEN_PREFIX)),
    }
    try:
        if request.method != "POST" or request.headers.get("Sec-Fetch-Site") in ("cross-site", "same-site"):
            door.check()
            return page(request, "start", **context)
        if token := _token_in(request):
            return remember(door.enter(token), _COOKIE, token)
        if "personal_link" in request.POST:
            count_guess(request, request.POST["personal_link"])
            context["link_problem"] = _("We do not know this personal link. Check that you copied all of it.")
        door.check()
        return page(request, "start", 400, **context)
    except ValidationError as problem:
        return page(request, "start", 400, name_problem=problem.messages[0], name=request.POST.get("name"), **context)
    except Conflict as refusal:
        return page(request, "start", 403, refusal=refusal.message, reason=refusal.reason, **context)


def _token_in(request: HttpRequest) -> str | None:
    if "personal_link" in request.POST:
        found = _TOKEN.search(request.POST["personal_link"])
        return found[0] if found and worker_with_token(found[0]) else None
    try:
        return remembered(request, _COOKIE)[1] or _OFFERS.unsign(request.POST.get("offer", ""))
    except signing.BadSignature:
        return None
