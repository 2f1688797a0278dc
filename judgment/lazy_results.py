"""The ways into the results that are registered at start. Each imports them on use, since they load numpy."""

from collections.abc import Iterator
from typing import Any

from jobs.context import JobContext
from jobs.registry import JobType
from modeling.result_tables import HumanRow
from releases.frozen import FrozenRelease
from releases.models import Release
from releases.writers import CardTable


def human_rows(release: Release, task: str) -> list[HumanRow]:
    from judgment import release_results

    return release_results.human_rows(release, task)


def card_tables(frozen: FrozenRelease) -> Iterator[CardTable]:
    from judgment import release_results

    return release_results.card_tables(frozen)


def _compute(context: JobContext) -> dict[str, Any]:
    from judgment import results

    return results.compute_in_job(context)


COMPUTE_RESULTS = JobType("judgment_results", _compute, in_order=False, can_be_cancelled=False)
