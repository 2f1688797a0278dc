"""What a run would send to its endpoint, and the cap on its requests. Both are known before it is queued."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from django.core.exceptions import ValidationError

from jobs.models import UNFINISHED
from modeling.endpoints.config import Endpoint
from modeling.endpoints.permissions import require_permission
from modeling.endpoints.request_log import lost_requests, replied_requests
from modeling.learn.settings import DIALOGS
from modeling.learn.zero_shot.settings import zero_shot_settings
from modeling.learn.zero_shot.tasks import sampled_places
from modeling.models import Run
from projects.actions import lock_project
from projects.errors import Conflict, invalid
from projects.etags import Facts
from releases.frozen import FrozenRelease, Row
from releases.models import Release

_FEWEST_SPARE_REQUESTS = 10


@dataclass(frozen=True)
class RequestPlan:
    endpoint: Endpoint
    # The run's complete settings, with its cap.
    settings: dict[str, Any]
    # How many are needed if none fails. Equal prompts are asked once, so it may be fewer.
    requests: int
    made: int = 0
    # The lost replies that it does not ask for.
    lost: int = 0

    @property
    def facts(self) -> Facts:
        settings, pictures = self.settings, "I" in self.settings.get("inputs", "")
        return {
            "Endpoint": " · ".join(filter(None, [self.endpoint.label, self.endpoint.about])),
            "Model": settings["model"],
            "What is sent": f"The text {'and the pictures ' if pictures else ''}of the test split",
            **({"Requests made so far": self.made} if self.made else {}),
            **({"Lost replies, which count as wrong": self.lost} if self.lost else {}),
            "Requests to make": self.requests,
            "Cap on requests, retries included": settings["max_requests"],
            "Most tokens of a reply": settings["reply_tokens"],
        }


def uses_endpoint(settings: Mapping[str, Any]) -> bool:
    return bool(settings.get("endpoint"))


def audited_settings(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Return what the audit record of a run says of its endpoint, which stays when the run is deleted."""
    return {name: settings[name] for name in ("endpoint", "max_requests") if name in settings}


def plan_requests(release: Release, settings: Mapping[str, Any], run: Run | None = None) -> RequestPlan:
    """Plan a new run, the rest of a stopped one, or the asking for a finished one's lost replies.

    A `max_requests` of 0 stands for as many as it needs. It reads the test split of dialogs, so it must not be called
    within a transaction.
    """
    endpoint = require_permission(release.project, settings["endpoint"])
    model = settings["model"] or next(iter(endpoint.models), "")
    if not model:
        raise invalid("settings", "model: Name the model to ask, as the endpoint knows it.")
    if endpoint.models and model not in endpoint.models:
        raise invalid("settings", f"model: This endpoint offers only {', '.join(endpoint.models)}.")
    made, lost = (run.requests.count(), lost_requests(run).count()) if run else (0, 0)
    if run and run.metrics is not None:
        requests, lost = lost, 0
    else:
        requests = _count_prompts(release, settings) - lost - (replied_requests(run).count() if run else 0)
    needed = made + requests
    spare = max(requests // 10, _FEWEST_SPARE_REQUESTS)
    cap = settings["max_requests"] or min(needed + spare, endpoint.max_requests)
    advice = "" if run else " Set sample to ask fewer questions."
    if max(needed, cap) > endpoint.max_requests:
        raise invalid(
            "settings",
            f"max_requests: The operator allows a run {endpoint.max_requests:,} requests to this endpoint, and this "
            f"one would have up to {max(needed, cap):,}.{advice if needed > endpoint.max_requests else ''}",
        )
    if needed > cap:
        raise invalid(
            "settings", f"max_requests: The run needs {needed:,} requests in all, and its cap is {cap:,}.{advice}"
        )
    return RequestPlan(endpoint, {**settings, "model": model, "max_requests": cap}, requests, made, lost)


def plan_resumption(run: Run) -> RequestPlan:
    """Plan a run's further requests under its own cap, or under a higher one if that would not be enough."""
    try:
        return plan_requests(run.release, run.settings, run)
    except ValidationError:
        return plan_requests(run.release, run.settings | {"max_requests": 0}, run)


def _count_prompts(release: Release, settings: Mapping[str, Any]) -> int:
    frozen, task = FrozenRelease(release), settings["task"]
    if task == DIALOGS:
        counts = [_prompts_of_dialog(row["turns"]) for row in frozen.rows(task, "test")]
        return sum(counts[place] for place in sampled_places(len(counts), zero_shot_settings(task, settings)))
    split = frozen.entry(task)["splits"]["test"]
    questions = split["rows"] - split["without_negatives"]
    return int(min(questions, settings["sample"] or questions))


def _prompts_of_dialog(turns: Sequence[Row]) -> int:
    """Count a prompt for the state of each labelled user turn, and one for the assistant's reply to it."""
    return sum(
        1 + (following.get("speaker") == "assistant")
        for turn, following in zip(turns, [*turns[1:], {}], strict=True)
        if turn["speaker"] == "user" and turn.get("act")
    )


def require_still_wanted(release: Release, settings: Mapping[str, Any]) -> None:
    """Refuse, in the transaction that queues a run, one that is no longer allowed or that a double click repeats."""
    if not uses_endpoint(settings):
        return
    require_permission(lock_project(release.project_id), settings["endpoint"])
    for pk, other in release.runs.filter(job__state__in=UNFINISHED).values_list("pk", "settings"):
        if other == settings:
            raise Conflict("same_run", f"Run {pk} is already asking the same of this endpoint. Nothing was started.")
