"""Drafting a batch in which the crowd compares runs' outputs."""

from collections.abc import Sequence

from django.db import transaction
from django.utils.translation import gettext as _

from crowd.batches.editing import create_batch
from crowd.models import Batch, BatchState
from judgment.models import KIND, Mode
from modeling.models import Run
from projects.actions import lock_project
from projects.languages import using_project_language
from projects.models import Project, Staff


@transaction.atomic
def draft_comparison(actor: Staff, project: Project, runs: Sequence[Run]) -> Batch:
    """Return a draft that compares the runs, or one run with people. Asking again gives the same draft."""
    lock_project(project.pk)
    ids = sorted(run.pk for run in runs)
    judge = {"mode": Mode.COMPARE.value, "runs": ids, "human": len(ids) == 1}
    drafts = project.batches.filter(kind=KIND, state=BatchState.DRAFT, archived_at=None).order_by("id")
    if same := next((batch for batch in drafts if batch.judge == judge), None):
        return same
    # Judges see the name, so it must not tell them whose responses these are.
    with using_project_language(project):
        name = _("Which is better?")
    return create_batch(actor, project, KIND, name, judge=judge)
