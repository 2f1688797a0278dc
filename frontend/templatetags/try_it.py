"""The part "Try it" of a run's page."""

from typing import Any

from django import template

from crowd.questions import MAX_TEXT_LENGTH
from modeling.learn.settings import DIALOGS
from modeling.models import Run
from modeling.ranking.request import MAX_CANDIDATES, inputs_read
from releases.models import Release

register = template.Library()


@register.inclusion_tag("console/modeling/try_it.html")
def try_it(run: Run, held: list[Release]) -> dict[str, Any]:
    if held or not run.files or not run.has_model or run.task == DIALOGS:
        return {}
    limits = {"max_candidates": MAX_CANDIDATES, "max_length": MAX_TEXT_LENGTH}
    return {"run": run, "project": run.release.project, "reads": inputs_read(run), **limits}
