"""Making a draft study on Prolific, together with its entrance. A draft costs nothing."""

import html
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from django.core.exceptions import ValidationError
from django.db import transaction

from marketplaces.entrances import create_entrance
from marketplaces.models import Entrance, EntranceKind, ParticipantGroup
from marketplaces.prolific.account import client_for, failures_as_conflicts
from marketplaces.prolific.client import MANUAL_REVIEW, ProlificError
from marketplaces.prolific.planning import StudyPlan
from marketplaces.visits import new_code
from projects.actions import lock_project
from projects.errors import Conflict
from projects.etags import require_etag
from projects.models import Staff, audit

_CODE_TYPES = {
    "completed_code": "COMPLETED",
    "no_consent_code": "NO_CONSENT",
    "failed_check_code": "FAILED_ATTENTION_CHECK",
}


def draft_study(
    actor: Staff,
    plan: StudyPlan,
    url_of: Callable[[Entrance], str],
    name: str,
    description: str,
    prolific_project: str = "",
    etag: str | None = None,
) -> Entrance:
    """Make the draft and its entrance. No lock is held while Prolific is asked."""
    require_etag(etag, plan.facts)
    project, unsaved = plan.batch.project, Entrance(kind=EntranceKind.PROLIFIC)
    codes = {setting: new_code() for setting in _CODE_TYPES}
    body = {
        "name": name,
        # Prolific shows a description as HTML.
        "description": "".join(f"<p>{html.escape(line)}</p>" for line in description.splitlines() if line.strip()),
        "external_study_url": url_of(unsaved),
        "prolific_id_option": "url_parameters",
        "total_available_places": plan.places,
        "estimated_completion_time": plan.minutes,
        "reward": plan.reward,
        "completion_codes": [
            {"code": code, "code_type": _CODE_TYPES[setting], "actions": [{"action": MANUAL_REVIEW}]}
            for setting, code in codes.items()
        ],
        "filters": _filters(plan),
        **({"project": prolific_project} if prolific_project else {}),
    }
    with failures_as_conflicts():
        prolific = client_for(project.pk)
    try:
        study_id = prolific.create_study(body)
    except ProlificError as error:
        left = "" if error.had_no_effect else f" If Prolific now has a draft named “{name}”, delete it there."
        raise Conflict("prolific", f"{error} No entrance was made, and nothing was spent.{left}") from None
    try:
        with transaction.atomic():
            lock_project(project.pk)
            require_etag(etag, plan.facts)
            terms = {"answers_per_visit": plan.answers_per_visit, "reward": plan.reward, **codes}
            entrance = create_entrance(
                actor, plan.batch, EntranceKind.PROLIFIC, key=unsaved.key, name=name, study_id=study_id, **terms
            )
            audit(actor, "prolific.draft", project, entrance=entrance.pk, places=plan.places, reward=plan.reward)
    except (Conflict, ValidationError):
        with suppress(ProlificError):
            prolific.delete_draft(study_id)
        raise
    return entrance


def _filters(plan: StudyPlan) -> list[dict[str, Any]]:
    """Show the study only to the groups that follow the batch's whitelist, since nobody else would get in."""
    groups = ParticipantGroup.objects.filter(project=plan.batch.project_id, whitelist=plan.batch.whitelist_id or 0)
    ids = list(groups.order_by("id").values_list("group_id", flat=True))
    return [{"filter_id": "participant_group_allowlist", "selected_values": ids}] if ids else []
