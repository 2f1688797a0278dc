"""Entry from Prolific. It happens on a GET, because the signed token is too short-lived to wait for a click."""

from urllib.parse import urlsplit

from django.http import HttpRequest, HttpResponse
from django.utils.translation import gettext as _
from django.views.decorators.http import require_GET

from crowd.workers import issue_extra_token
from frontend.entrances.leaving import back_to, ending
from frontend.entrances.pages import (
    PARTICIPANT_COOKIE,
    entrance_page,
    page,
    remember,
    remembered,
    unknown_link,
    warn_of,
)
from frontend.worker.pages import number_in, speak
from marketplaces.models import Entrance, EntranceKind, Visit
from marketplaces.prolific.client import ProlificError
from marketplaces.prolific.entry import NotVerified, SubmissionEnded, enter_from_prolific, own_visit
from marketplaces.visits import UnfinishedVisit, can_start_again, if_finished
from projects.attempts import count_guess
from projects.errors import Conflict
from projects.links import public_url


@entrance_page
@require_GET
def from_prolific(request: HttpRequest, key: str) -> HttpResponse:
    entrance = Entrance.objects.select_related("batch__project").filter(key=key, kind=EntranceKind.PROLIFIC).first()
    if entrance is None:
        return unknown_link(request)
    speak(request, [entrance.batch.project])
    worker, token = remembered(request, PARTICIPANT_COOKIE)
    visit = own_visit(entrance, request.GET.get("PROLIFIC_PID", ""), request.GET.get("SESSION_ID", ""))
    # This browser was verified before, and the token in its address has probably expired since.
    if worker and visit and visit.worker_id == worker.pk and not can_start_again(visit):
        return back_to(request, visit, token)
    host = urlsplit(public_url("/", request)).hostname or ""
    try:
        visit = enter_from_prolific(entrance, request.GET, host, number_in(request.GET, "give_up"))
    except NotVerified:
        count_guess(request, request.get_full_path())
        notice = _("We could not confirm that you came from Prolific.")
        advice = _("Please go back to Prolific and open the study from there again.")
        return page(request, "notice", 403, notice=notice, advice=advice)
    except ProlificError:
        notice = _("We cannot reach Prolific to confirm your place.")
        advice = _("This is not your fault. Try again in a minute, and tell the researcher if it goes on.")
        return page(request, "notice", 503, notice=notice, advice=advice, can_retry=True)
    except SubmissionEnded as refusal:
        if visit and (finished := if_finished(visit)):
            return ending(request, finished, None)
        return page(request, "notice", 403, notice=refusal.message)
    except UnfinishedVisit as unfinished:
        token = _token_for(request, unfinished.visit)
        return remember(warn_of(request, unfinished, token), PARTICIPANT_COOKIE, token)
    except Conflict as refusal:
        advice = _("Please go back to Prolific and return your submission.")
        return page(request, "notice", 403, notice=refusal.message, advice=advice)
    token = _token_for(request, visit)
    return remember(back_to(request, visit, token), PARTICIPANT_COOKIE, token)


def _token_for(request: HttpRequest, visit: Visit) -> str:
    """Return a token of the visit's worker, whom Prolific has just confirmed."""
    worker, token = remembered(request, PARTICIPANT_COOKIE)
    return token if worker and worker.pk == visit.worker_id else issue_extra_token(visit.worker)
