"""Asking an endpoint for a run's replies: several at a time, and never twice for one that may have been charged."""

import time
from collections import Counter, deque
from collections.abc import Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, as_completed, wait
from contextlib import closing
from importlib.metadata import version
from typing import Any, NamedTuple

from django.utils import timezone

from formats.plurals import pluralise
from jobs.context import JobContext, JobFailed
from jobs.shutdown import delaying_shutdown, stop_if_shutting_down
from modeling.endpoints import request_log
from modeling.endpoints.client import EndpointClient, Failure, Reply, message_content
from modeling.endpoints.config import Endpoint
from modeling.learn.zero_shot.prompts import Prompt
from modeling.models import EndpointRequest, Run

# The pause before each retry of a prompt, if the endpoint asks for none.
RETRY_SECONDS = (1.0, 2.0, 4.0, 8.0)
_LONGEST_PAUSE, _POLL_SECONDS, _SAVE_SECONDS = 300, 0.2, 2
_HOPELESS_REPLIES, _MOST_LOST_IN_A_ROW, _LOG_LENGTH = 10, 3, 20_000
# Adding up the usage reads every request, so a long run does it less often: a second later for each this many.
_REQUESTS_PER_SECOND_BETWEEN_SAVES = 2000


class _Sent(NamedTuple):
    prompt: Prompt
    request: EndpointRequest
    parameters: dict[str, Any]


class EndpointResponder:
    """Its threads only send. The job's own thread checks, counts and stores every request."""

    def __init__(self, context: JobContext, run: Run, endpoint: Endpoint) -> None:
        self._context, self._run, self._endpoint = context, run, endpoint
        self._parameters = {"model": run.settings["model"], "max_tokens": run.settings["reply_tokens"]}
        if run.details.get("temperature", 0) == 0:
            self._parameters["temperature"] = 0
        self._client, self._pool = EndpointClient(endpoint), ThreadPoolExecutor(endpoint.parallel)
        self._sent: dict[Future[Reply | Failure], _Sent] = {}
        self._failures: Counter[str] = Counter()
        self._paused_until = self._saved_at = 0.0
        self._counter = request_log.RequestCounter(context, run)
        self._replies, self._lost_in_a_row = request_log.replied_requests(run).count(), 0

    def answer(self, prompts: Sequence[Prompt]) -> Iterator[tuple[Prompt, str | None]]:
        while request_log.earlier_job_awaits_replies(self._run, self._endpoint.timeout):
            self._context.progress(0, "Waiting for the replies to earlier requests")
            time.sleep(_POLL_SECONDS)
        stored = request_log.settled_replies(self._context, self._run)
        yield from ((prompt, stored[prompt.digest]) for prompt in prompts if prompt.digest in stored)
        yield from self._ask(deque(prompt for prompt in prompts if prompt.digest not in stored))

    def close(self) -> None:
        """Keep the replies to the requests under way, which will be charged however the run has ended."""
        with delaying_shutdown(), closing(self._client), self._pool:
            for future in as_completed(self._sent):
                request_log.end_request(self._sent.pop(future).request, future.result())
        self._save_usage()

    def details(self) -> dict[str, Any]:
        usage, warnings = request_log.usage_of(self._run), []
        if lost := usage["lost_replies"]:
            warnings.append(
                f"No reply came to {pluralise(lost, 'request')} that may have been charged. A lost reply counts as "
                "wrong, and is not asked for again unless you say so."
            )
        if refusals := usage["refusals"]:
            warnings.append(f"The endpoint refused {pluralise(refusals, 'prompt')}. A refusal counts as wrong.")
        if empty := usage["empty_replies"]:
            warnings.append(f"The reply to {pluralise(empty, 'prompt')} was empty, which counts as wrong.")
        if "temperature" not in self._parameters:
            warnings.append("The model takes no temperature of 0, so another run may get other replies.")
        return {
            "usage": usage,
            "temperature": self._parameters.get("temperature"),
            "versions": {"openai": version("openai")},
            "warnings": warnings,
        }

    def _ask(self, waiting: deque[Prompt]) -> Iterator[tuple[Prompt, str | None]]:
        while waiting or self._sent:
            self._context.stop_if_revoked()
            stop_if_shutting_down()
            while waiting and len(self._sent) < self._endpoint.parallel and time.monotonic() >= self._paused_until:
                self._send(waiting.popleft())
            if not self._sent:
                time.sleep(min(max(self._paused_until - time.monotonic(), 0), _POLL_SECONDS))
            for future in wait(self._sent, _POLL_SECONDS, FIRST_COMPLETED).done:
                sent, outcome = self._sent.pop(future), future.result()
                request_log.end_request(sent.request, outcome)
                if isinstance(outcome, Reply):
                    self._lost_in_a_row = 0
                    self._stop_if_hopeless()
                    yield sent.prompt, outcome.text
                elif outcome.is_lost:
                    self._log(f"{outcome.cause} It may have been charged, so it is not sent again.")
                    self._note_loss(outcome)
                    yield sent.prompt, None
                else:
                    self._log(outcome.cause)
                    self._prepare_retry(sent, outcome)
                    waiting.appendleft(sent.prompt)
            between_saves = _SAVE_SECONDS + self._counter.made / _REQUESTS_PER_SECOND_BETWEEN_SAVES
            if time.monotonic() - self._saved_at >= between_saves:
                self._save_usage()

    def _send(self, prompt: Prompt) -> None:
        content, parameters = message_content(prompt), dict(self._parameters)
        request = self._counter.begin_request(prompt.digest)
        self._sent[self._pool.submit(self._client.ask, content, parameters)] = _Sent(prompt, request, parameters)

    def _log(self, cause: str) -> None:
        line = f"{timezone.now():%H:%M:%S} A request to the endpoint failed. {cause}\n"
        self._run.log = (self._run.log + line)[-_LOG_LENGTH:]
        with self._context.commit():
            self._run.save(update_fields=["log"])

    def _prepare_retry(self, sent: _Sent, failure: Failure) -> None:
        """Pause all requests or mend their parameters, or end the job if a retry would not help."""
        # Reasoning models refuse these two, while many other servers would ignore the newer name of the limit.
        if failure.parameter in ("max_tokens", "temperature") and failure.parameter in sent.parameters:
            self._parameters.pop(failure.parameter, None)
            if failure.parameter == "max_tokens":
                self._parameters["max_completion_tokens"] = sent.parameters["max_tokens"]
            return
        earlier = self._failures[sent.prompt.digest]
        self._failures[sent.prompt.digest] += 1
        if not failure.may_pass:
            raise self._stopped(failure.cause)
        if earlier >= len(RETRY_SECONDS):
            raise self._stopped(f"{failure.cause} One prompt was tried {earlier + 1} times.")
        self._pause(RETRY_SECONDS[earlier], failure)

    def _note_loss(self, failure: Failure) -> None:
        """Pause all requests, or end the job before a broken endpoint uses up every question."""
        self._lost_in_a_row += 1
        if not failure.may_pass:
            raise self._stopped(failure.cause)
        if self._lost_in_a_row >= _MOST_LOST_IN_A_ROW:
            raise self._stopped(f"{failure.cause} The replies to {self._lost_in_a_row} requests in a row were lost.")
        self._pause(RETRY_SECONDS[self._lost_in_a_row - 1], failure)

    def _pause(self, seconds: float, failure: Failure) -> None:
        pause = max(seconds, failure.retry_after or 0)
        if pause > _LONGEST_PAUSE:
            raise self._stopped(f"{failure.cause} It asks for a pause of {pause / 60:,.0f} minutes.")
        self._paused_until = max(self._paused_until, time.monotonic() + pause)

    def _stop_if_hopeless(self) -> None:
        """End a run whose first replies are all empty, before the rest are paid for. It goes on if it is resumed."""
        self._replies += 1
        if self._replies == _HOPELESS_REPLIES and not self._run.requests.exclude(reply="").exists():
            raise self._stopped(
                f"Its first {_HOPELESS_REPLIES} replies were all empty or refusals. A model that reasons before it "
                "answers needs a new run with far more reply_tokens."
            )

    def _stopped(self, cause: str) -> JobFailed:
        return JobFailed(
            f"The endpoint “{self._endpoint.label}” stopped the run. {cause} The replies so far are kept, and resuming "
            "asks only for the rest."
        )

    def _save_usage(self) -> None:
        """Show what an unfinished run has used so far."""
        so_far = {"usage": request_log.usage_of(self._run), "temperature": self._parameters.get("temperature")}
        Run.objects.filter(pk=self._run.pk, metrics__isnull=True).update(details=so_far)
        self._saved_at = time.monotonic()
