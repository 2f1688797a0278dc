"""A zero-shot run's prompts and raw replies, as its page shows them."""

import json
from itertools import islice
from typing import Any

from django.http import HttpRequest

from frontend.console.base import paginate
from modeling.comparison import stored_rows
from modeling.endpoints.request_log import lost_requests
from modeling.learn.run_files import REPLIES
from modeling.learn.zero_shot.settings import ZERO_SHOT
from modeling.models import Run

_REPLIES_PER_PAGE = 12
PROMPT_SETTINGS = {"prompt": "Prompt", "reply_prompt": "Prompt for the assistant’s reply"}


def prompts_and_replies(request: HttpRequest, run: Run, is_held: bool) -> dict[str, Any] | None:
    """Return a run's prompt templates and a page of its replies, or None for a run of another recipe."""
    if run.recipe != ZERO_SHOT:
        return None
    shown: dict[str, Any] = {
        "templates": {label: run.settings[name] for name, label in PROMPT_SETTINGS.items() if name in run.settings}
    }
    if is_held or REPLIES not in run.files:
        return shown
    only_unparsed = request.GET.get("replies") == "unparsed"
    page = paginate(request, range(run.details["missing" if only_unparsed else "prompts"]), _REPLIES_PER_PAGE)
    rows = (row for row in stored_rows(run.files[REPLIES]) if row["parsed"] is None or not only_unparsed)
    replies = list(islice(rows, (page.number - 1) * _REPLIES_PER_PAGE, page.end_index()))
    for row in replies:
        if isinstance(row["parsed"], dict):
            row["parsed"] = json.dumps(row["parsed"], ensure_ascii=False)
    shown["can_ask_again"] = lost_requests(run).exists()
    return shown | {"page": page, "replies": replies, "only_unparsed": only_unparsed}
