"""The record of a run's requests. Each is stored before it is sent, so that none escapes the cap.

It lies in the database, not in a checkpoint, so that the replies outlive a cancelled run, a machine and a restore.
"""

from datetime import timedelta

from django.db.models import Count, Q, QuerySet, Sum
from django.utils import timezone

from jobs.context import JobContext, JobFailed
from modeling.endpoints.client import Failure, Reply
from modeling.endpoints.config import Endpoint
from modeling.endpoints.permissions import require_permission
from modeling.models import EndpointRequest, RequestState, Run
from projects.errors import Conflict
from releases.holds import fail_unless_usable

_REPLIED = (RequestState.ANSWERED, RequestState.CUT_SHORT, RequestState.REFUSED)


def permitted_endpoint(run: Run) -> Endpoint:
    """Return the run's endpoint, or end its job if the project's data may not go there."""
    try:
        return require_permission(run.release.project, run.settings["endpoint"])
    except Conflict as refusal:
        raise JobFailed(refusal.message) from refusal


class RequestCounter:
    """Holds one attempt of a run's job to the cap.

    It counts the stored requests only once. Each is added under the lock of the job's row, by the attempt that owns
    the job, so no earlier attempt can add one after this one has begun.
    """

    def __init__(self, context: JobContext, run: Run) -> None:
        self._context, self._run = context, run
        self.made = run.requests.count()

    def begin_request(self, digest: str) -> EndpointRequest:
        """Store a request that is about to be sent, or end the job if nothing more may be sent."""
        with self._context.commit():
            fail_unless_usable(*self._run.releases)
            if self.made >= min(self._run.settings["max_requests"], permitted_endpoint(self._run).max_requests):
                raise JobFailed(
                    f"The run has made {self.made:,} requests, retries included, which is its cap. Its replies are "
                    "kept. Resume it with a higher max_requests to ask for the rest."
                )
            self.made += 1
            return self._run.requests.create(job=self._context.job, digest=digest)


def end_request(request: EndpointRequest, outcome: Reply | Failure) -> None:
    """Store what came of a request, even if its job has been cancelled meanwhile, since it is paid for."""
    row = EndpointRequest.objects.filter(pk=request.pk, state=RequestState.SENT)
    if isinstance(outcome, Failure):
        row.update(state=RequestState.LOST if outcome.is_lost else RequestState.FAILED)
        return
    state = RequestState.CUT_SHORT if outcome.is_cut_short else RequestState.ANSWERED
    row.update(
        state=RequestState.REFUSED if outcome.is_refusal else state,
        reply=outcome.text,
        prompt_tokens=outcome.prompt_tokens,
        completion_tokens=outcome.completion_tokens,
    )


def replied_requests(run: Run) -> QuerySet[EndpointRequest]:
    return run.requests.filter(state__in=_REPLIED)


def lost_requests(run: Run) -> QuerySet[EndpointRequest]:
    """Return the requests that may have been charged and have no reply. The run must have none under way."""
    return run.requests.filter(state__in=(RequestState.SENT, RequestState.LOST))


def settled_replies(context: JobContext, run: Run) -> dict[str, str | None]:
    """Give up on what earlier attempts left under way, and return the replies by digest, with None for a lost one."""
    with context.commit():
        run.requests.filter(state=RequestState.SENT).update(state=RequestState.LOST)
    lost: dict[str, str | None] = dict.fromkeys(lost_requests(run).values_list("digest", flat=True))
    return lost | dict(replied_requests(run).values_list("digest", "reply"))


def hand_over_requests(finished: Run, successor: Run) -> None:
    """Give a new run the replies that a finished one has paid for, and let it ask for the lost ones."""
    lost_requests(finished).update(state=RequestState.FAILED)
    finished.requests.update(run=successor)


def drop_requests(finished: Run) -> None:
    """Delete a finished run's requests, unless someone may yet ask for its lost replies and so need the others."""
    if not lost_requests(finished).exists():
        finished.requests.all().delete()


def earlier_job_awaits_replies(run: Run, timeout: float) -> bool:
    """Return whether a job of the run that was stopped may still receive a reply."""
    recent = run.requests.filter(state=RequestState.SENT, created_at__gt=timezone.now() - timedelta(seconds=timeout))
    return recent.exclude(job=run.job_id).exists()


def usage_of(run: Run) -> dict[str, int | None]:
    """Return the run's totals. Its tokens are None if the endpoint has counted none."""
    replied, refused = Q(state__in=_REPLIED), Q(state=RequestState.REFUSED)
    return run.requests.aggregate(
        requests=Count("pk"),
        replies=Count("pk", filter=replied),
        lost_replies=Count("pk", filter=Q(state=RequestState.LOST)),
        refusals=Count("pk", filter=refused),
        empty_replies=Count("pk", filter=replied & ~refused & Q(reply="")),
        replies_cut_short=Count("pk", filter=Q(state=RequestState.CUT_SHORT)),
        prompt_tokens=Sum("prompt_tokens"),
        completion_tokens=Sum("completion_tokens"),
    )


def erase_replies(run: Run) -> None:
    """Blank a run's replies, which may quote their prompts, and turn away those that are still to come."""
    run.requests.update(state=RequestState.FAILED, reply="", digest="")
