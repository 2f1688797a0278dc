"""The end of a visit: showing the worker their completion code, or sending them back to Prolific with it."""

from urllib.parse import urlencode

from django.conf import settings
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.utils.translation import gettext_lazy as _
from django.views.decorators.http import require_safe

from crowd.work.eligibility import RefusalReason
from crowd.workers.invitations import link_path, worker_with_token
from frontend.entrances.pages import entrance_view, redirect_to_task, render_page, unknown_link_page
from frontend.worker.pages import activate_language, id_in
from marketplaces.models import EntranceKind, Outcome, Visit
from marketplaces.visits import answers_of, completed_or_none, end_visit_if_done
from projects.credentials import public_url

_NOTICES = {
    Outcome.NO_CONSENT: _("You chose not to take part. Thank you for your time."),
    Outcome.NO_WORK: _("We are sorry: there was not enough work for you to finish this task."),
    Outcome.STOPPED: _("You cannot go on with this task."),
    Outcome.LEFT: _("This task ended before you finished it."),
}


@entrance_view
@require_safe
def finish(request: HttpRequest, token: str, batch_id: int) -> HttpResponse:
    worker = worker_with_token(token)
    if worker is None:
        return unknown_link_page(request)
    visit = end_visit_if_done(
        worker, batch_id, id_in(request.GET, "visit"), declined=request.GET.get("declined") == "1"
    )
    if visit is None or visit.outcome == Outcome.WORKING:
        return redirect_to_task(request, token, batch_id)
    return completion_page(request, visit, token)


def resume_visit(request: HttpRequest, visit: Visit, token: str) -> HttpResponse:
    """Send the worker to their work, or to the end of this visit, which need not be their latest."""
    visit = completed_or_none(visit) or visit
    if visit.outcome == Outcome.WORKING:
        return redirect_to_task(request, token, visit.batch_id)
    return completion_page(request, visit, token)


def completion_page(request: HttpRequest, visit: Visit, token: str | None) -> HttpResponse:
    """Show how the visit ended, and its code. Without a token, the page shows nothing of the worker's own."""
    activate_language(request, [visit.batch.project])
    on_prolific = visit.entrance.kind == EntranceKind.PROLIFIC
    way_back = None
    if on_prolific and visit.code:
        way_back = f"{settings.PROLIFIC_APP_URL}/submissions/complete?{urlencode({'cc': visit.code})}"
        # Prolific's pages may refuse to load in another site's frame.
        if request.headers.get("Sec-Fetch-Dest") != "iframe":
            return HttpResponseRedirect(way_back)
    reason = RefusalReason.CHECK_FAILED if visit.outcome == Outcome.FAILED_CHECK else RefusalReason.VISIT_DONE
    given = answers_of(visit).count()
    return render_page(
        request,
        "completion_code",
        notice=_NOTICES.get(Outcome(visit.outcome), reason.message),
        code=visit.code,
        way_back=way_back,
        on_prolific=on_prolific,
        cut_short=visit.outcome == Outcome.COMPLETED and given < visit.wanted,
        has_answers=given > 0,
        token=token,
        personal_link=token and public_url(link_path(token), request),
    )
