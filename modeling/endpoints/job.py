"""A run's job through an endpoint. It runs in the job worker, so that each request can be checked and recorded."""

import io
from importlib.util import find_spec
from typing import Any

from jobs.child_process import EventWriter
from jobs.context import JobContext, JobFailed
from jobs.parent_process import Event
from modeling.endpoints.request_log import permitted_endpoint, replied_requests
from modeling.endpoints.responder import EndpointResponder
from modeling.learn.errors import RunError
from modeling.learn.run_files import RunFiles
from modeling.learn.zero_shot.pipeline import answer_and_score
from modeling.learn.zero_shot.settings import zero_shot_settings
from modeling.models import Run


class _JobEvents(EventWriter):
    """Passes progress straight to the job, and keeps the last event."""

    def __init__(self, context: JobContext) -> None:
        super().__init__(io.StringIO())
        self._context = context
        self.last: Event = {}

    def send(self, event: str, **fields: Any) -> None:
        self.last = fields
        if event == "progress":
            self._context.progress(fields["fraction"], fields["message"])


def require_endpoint_extra() -> None:
    # Scoring's libraries are looked for too, since they are not needed until every reply has been paid for.
    if not all(map(find_spec, ("openai", "sacrebleu", "fugashi", "ipadic", "av"))):
        raise JobFailed('An endpoint needs the endpoint extra on the server: pip install "/path/to/deixis[endpoint]"')


def ask_endpoint(context: JobContext, run: Run, files: RunFiles) -> Event:
    """Have the run's prompts answered and scored, and return what a trainer's `done` event would hold."""
    responder, events = EndpointResponder(context, run, permitted_endpoint(run)), _JobEvents(context)
    resumed = replied_requests(run).count()
    try:
        answer_and_score(zero_shot_settings(run.task, run.settings), files, events, lambda settings: responder)
    except RunError as error:
        raise JobFailed(str(error)) from error
    finally:
        responder.close()
    events.last["details"]["resumed_replies"] = resumed
    return events.last
