"""Checking, before any money moves, that Prolific counts as the entrance does."""

from formats.money import format_money
from jobs.context import JobFailed
from marketplaces.models import Entrance
from marketplaces.prolific.account import other_currency
from marketplaces.prolific.client import Study
from projects.models import Project


def require_same_currency(study: Study, project: Project) -> None:
    if study.currency != project.currency:
        raise JobFailed(other_currency(project, study.currency))


def require_same_reward(study: Study, entrance: Entrance) -> None:
    """A reward that is recorded as too small is paid again as a bonus, and one too large leaves earnings unpaid."""
    project = entrance.batch.project
    require_same_currency(study, project)
    if study.reward != entrance.reward:
        theirs, ours = (format_money(amount or 0, project.currency) for amount in (study.reward, entrance.reward))
        raise JobFailed(
            f"The study's reward on Prolific is {theirs}, and this entrance's is {ours}. Nothing was paid or recorded. "
            "Save the right reward in the entrance's settings, and correct any visits that began with a wrong one."
        )
