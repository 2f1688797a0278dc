"""The pages by which a worker enters: from a single-use link, a public link or Prolific.

On a link, a GET changes nothing, so previews and prefetching are harmless.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

from django.core import signing
from django.core.exceptions import ValidationError
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import path, reverse
from django.utils.translation import gettext as _
from django.views.decorators.csrf import csrf_exempt
from django.views.decorators.http import require_GET, require_http_methods, require_POST

from crowd.models import Worker
from crowd.workers.invitations import issue_extra_token, worker_with_token
from frontend.entrances import completion_code, pages
from frontend.entrances.completion_code import completion_page, resume_visit
from frontend.worker.pages import activate_language, id_in, unmatched_link
from marketplaces import admission, visits
from marketplaces.models import Entrance, EntranceKind, Link, Visit
from marketplaces.payment_details import needs_payment_details
from marketplaces.prolific.client import ProlificError
from marketplaces.prolific.entry import NotVerified, SubmissionEnded, enter_from_prolific, visit_of_submission
from projects.attempt_limits import SIGN_UPS, client_address, count_wrong_secret
from projects.credentials import WORKER_TOKEN_PREFIX, new_secret, public_url
from projects.errors import Conflict
from projects.models import Staff

_TOKEN = re.compile(f"{WORKER_TOKEN_PREFIX}[0-9a-f]{{48}}")
# Forms that are already open were signed under this salt, so it must not follow the module's name.
_OFFER_SIGNER = signing.Signer(salt="frontend.entrances.arriving")


@dataclass(frozen=True)
class _Entry:
    entrance: Entrance
    # Raises Conflict if a newcomer would be turned away.
    check: Callable[[], None]
    # Lets the token's worker in, and sends them on.
    enter: Callable[[str], HttpResponse]
    # The browser's worker has entered here before, and may do so again even if the check fails.
    is_back: bool = False


# There is no CSRF token, since its cookie is blocked in frames. `_start_page` refuses other sites' forms instead.
@csrf_exempt
@pages.entrance_view
@require_http_methods(["GET", "HEAD", "POST"])
def single_use_link_entry(request: HttpRequest, key: str) -> HttpResponse:
    link = Link.objects.select_related("file__entrance__batch__project").filter(key=key).first()
    if link is None:
        return pages.unknown_link_page(request)
    entrance = link.file.entrance
    activate_language(request, [entrance.batch.project])
    if request.method != "POST":
        worker, token = pages.remembered_worker(request, pages.WORKER_COOKIE)
        own = admission.visits_of_link(link).filter(worker=worker).first() if worker else None
        if own and not visits.can_start_again(own):
            return resume_visit(request, own, token)
        # The link is theirs alone, so it shows the code in any browser. It never shows whose it is.
        if not worker and (done := admission.only_finished_visit(link)):
            return completion_page(request, done, None)

    def check() -> None:
        visits.require_open_entrance(entrance)
        admission.require_unused_link(link)
        visits.require_open_batch(entrance)

    def enter(token: str) -> HttpResponse:
        visit = admission.enter_by_link(link, token, request.POST.get("terms"), id_in(request.POST, "give_up"))
        return resume_visit(request, visit, token)

    return _start_page(request, _Entry(entrance, check, enter))


@csrf_exempt
@pages.entrance_view
@require_http_methods(["GET", "HEAD", "POST"])
def public_link_entry(request: HttpRequest, key: str) -> HttpResponse:
    entrance = Entrance.objects.select_related("batch__project").filter(key=key, kind=EntranceKind.PUBLIC).first()
    if entrance is None:
        return pages.unknown_link_page(request)
    activate_language(request, [entrance.batch.project])
    worker, _token = pages.remembered_worker(request, pages.WORKER_COOKIE)
    is_back = admission.has_signed_up(entrance, worker)

    def check() -> None:
        if not is_back:
            admission.require_room_to_sign_up(entrance)
        visits.require_open_batch(entrance)

    def enter(token: str) -> HttpResponse:
        if not worker_with_token(token):
            SIGN_UPS.spend(client_address(request), on=token)
        sign_up = admission.sign_up(entrance, token, request.POST.get("name", ""), request.POST.get("terms"))
        return pages.redirect_to_task(request, token, sign_up.batch_id)

    return _start_page(request, _Entry(entrance, check, enter, is_back))


@pages.entrance_view
@require_GET
def prolific_entry(request: HttpRequest, key: str) -> HttpResponse:
    """Admit a participant. It happens on a GET, because the signed token is too short-lived to wait for a click."""
    entrance = Entrance.objects.select_related("batch__project").filter(key=key, kind=EntranceKind.PROLIFIC).first()
    if entrance is None:
        return pages.unknown_link_page(request)
    activate_language(request, [entrance.batch.project])
    worker, token = pages.remembered_worker(request, pages.PARTICIPANT_COOKIE)
    visit = visit_of_submission(entrance, request.GET.get("PROLIFIC_PID", ""), request.GET.get("SESSION_ID", ""))
    # This browser was verified before, and the token in its address has probably expired since.
    if worker and visit and visit.worker_id == worker.pk and not visits.can_start_again(visit):
        return resume_visit(request, visit, token)
    host = urlsplit(public_url("/", request)).hostname or ""
    try:
        visit = enter_from_prolific(entrance, request.GET, host, id_in(request.GET, "give_up"))
    except NotVerified:
        # Prolific's own Preview sends ids that it does not confirm.
        preview = reverse("console:worker_preview", args=[entrance.batch.project_id, entrance.batch_id])
        if _is_admin_of(request, entrance):
            return redirect(preview)
        count_wrong_secret(request, request.get_full_path())
        notice = _("We could not confirm that you came from Prolific.")
        advice = _("Please go back to Prolific and open the study from there again.")
        staff_link = {"address": preview, "text": "Is this your study? Sign in to preview it."}
        return pages.render_page(request, "notice", 403, notice=notice, advice=advice, staff_link=staff_link)
    except ProlificError:
        notice = _("We cannot reach Prolific to confirm your place.")
        advice = _("This is not your fault. Try again in a minute, and tell the researcher if it goes on.")
        return pages.render_page(request, "notice", 503, notice=notice, advice=advice, can_retry=True)
    except SubmissionEnded as refusal:
        if visit and (finished := visits.completed_or_none(visit)):
            return completion_page(request, finished, None)
        return pages.render_page(request, "notice", 403, notice=refusal.message)
    except visits.UnfinishedVisit as unfinished:
        token = _token_for(request, unfinished.visit)
        return pages.remember_worker(
            pages.unfinished_visit_page(request, unfinished, token), pages.PARTICIPANT_COOKIE, token
        )
    except Conflict as refusal:
        advice = _("Please go back to Prolific and return your submission.")
        return pages.render_page(request, "notice", 403, notice=refusal.message, advice=advice)
    token = _token_for(request, visit)
    return pages.remember_worker(resume_visit(request, visit, token), pages.PARTICIPANT_COOKIE, token)


def _is_admin_of(request: HttpRequest, entrance: Entrance) -> bool:
    staff = request.user
    return isinstance(staff, Staff) and staff.is_admin and staff.projects.filter(pk=entrance.batch.project_id).exists()


def _token_for(request: HttpRequest, visit: Visit) -> str:
    """Return a token of the visit's worker, whom Prolific has just confirmed."""
    worker, token = pages.remembered_worker(request, pages.PARTICIPANT_COOKIE)
    return token if worker and worker.pk == visit.worker_id else issue_extra_token(visit.worker)


@csrf_exempt
@pages.entrance_view
@require_POST
def sign_out(request: HttpRequest) -> HttpResponse:
    if pages.is_from_another_site(request):
        return pages.unknown_link_page(request)
    advice = _("Your personal link still works. On a shared computer, also remove it from the browser's history.")
    return pages.forget_worker(
        pages.render_page(request, "notice", notice=_("This browser has forgotten you."), advice=advice)
    )


def _start_page(request: HttpRequest, entry: _Entry) -> HttpResponse:
    is_sent = request.method == "POST" and not pages.is_from_another_site(request)
    is_outdated = is_sent and _was_shown_to_another(request, entry.entrance)
    token = _posted_token(request) if is_sent and not is_outdated else None
    worker = worker_with_token(token) if token else pages.remembered_worker(request, pages.WORKER_COOKIE)[0]

    def show(status: int = 200, **context: Any) -> HttpResponse:
        context |= {
            "entrance": entry.entrance,
            "worker": worker,
            "is_back": entry.is_back,
            "must_ask": needs_payment_details(entry.entrance, worker),
            "name": request.POST.get("name", ""),
            "rates": admission.rates_behind(entry.entrance),
            "terms": admission.terms_etag(entry.entrance),
            "offer": _sign_offer(worker),
            # The token is passed on, so that a further question does not make them paste it again.
            "pasted_token": token if "personal_link" in request.POST else None,
        }
        return pages.render_page(request, "start", status, **context)

    try:
        if token:
            return pages.remember_worker(entry.enter(token), pages.WORKER_COOKIE, token)
        link_problem = None
        if is_sent and "personal_link" in request.POST:
            count_wrong_secret(request, request.POST["personal_link"])
            link_problem = _("We do not know this personal link. Check that you copied all of it.")
        entry.check()
        if is_outdated:
            notice = _("Someone has started or signed out in this browser since you opened this page.")
            return show(409, change=notice)
        return show(400 if is_sent else 200, link_problem=link_problem)
    except ValidationError as problem:
        return show(400, name_problem=problem.messages[0])
    except visits.UnfinishedVisit as unfinished:
        assert token
        return pages.unfinished_visit_page(request, unfinished, token, form=request.POST)
    except Conflict as refusal:
        if refusal.reason == "changed":
            return show(409, change=refusal.message)
        return show(403, refusal=refusal.message, reason=refusal.reason)


def _posted_token(request: HttpRequest) -> str | None:
    if "personal_link" in request.POST:
        found = _TOKEN.search(request.POST["personal_link"])
        return found[0] if found and worker_with_token(found[0]) else None
    offered, _shown = _read_offer(request)
    return pages.remembered_worker(request, pages.WORKER_COOKIE)[1] or offered


def _sign_offer(worker: Worker | None) -> str:
    """Return a token for a newcomer, so that a form sent twice makes one worker, with the id of the worker shown."""
    return _OFFER_SIGNER.sign(f"{new_secret(WORKER_TOKEN_PREFIX)}.{worker.pk if worker else ''}")


def _read_offer(request: HttpRequest) -> tuple[str | None, int | None]:
    try:
        token, _dot, shown = _OFFER_SIGNER.unsign(request.POST.get("offer", "")).partition(".")
    except signing.BadSignature:
        return None, None
    return token, int(shown) if shown else None


def _was_shown_to_another(request: HttpRequest, entrance: Entrance) -> bool:
    """Return whether the browser's worker is neither the one whom the form showed nor the one whom it made."""
    if "personal_link" in request.POST:
        return False
    offered, shown = _read_offer(request)
    # A marketplace's worker opens several of their own links before they start the first.
    if shown is None and entrance.kind != EntranceKind.PUBLIC:
        return False
    worker, token = pages.remembered_worker(request, pages.WORKER_COOKIE)
    return token != offered and shown != (worker.pk if worker else None)


app_name = "entrances"
urlpatterns = [
    path("join/<slug:key>/", public_link_entry, name="public"),
    path("link/<slug:key>/", single_use_link_entry, name="link"),
    path("prolific/<slug:key>/", prolific_entry, name="prolific"),
    path("finish/<slug:token>/<id:batch_id>/", completion_code.finish, name="finish"),
    path("sign-out/", sign_out, name="sign_out"),
    path("<path:rest>", unmatched_link),
]
