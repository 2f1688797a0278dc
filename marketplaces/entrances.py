"""Making and changing entrances, which are the ways into a batch for people whom no admin invited."""

from collections.abc import Iterator
from datetime import datetime
from typing import Any

from django.core.exceptions import ValidationError
from django.db import transaction
from django.db.models import Count, OuterRef, QuerySet, Subquery
from django.db.models.functions import Coalesce
from django.http import HttpRequest

from crowd.models import Batch, BatchState, Whitelist
from crowd.work.assignment import counterparts_of
from formats.money import format_money
from marketplaces.models import (
    Entrance,
    EntranceKind,
    Outcome,
    ParticipantGroup,
    ProlificAccount,
    Publication,
    PublicationState,
    RewardState,
    SignUp,
    Verification,
    Visit,
    new_key,
)
from marketplaces.visits import FINISHED, with_answer_counts
from projects.credentials import public_url
from projects.errors import Conflict, invalid
from projects.etags import Facts, require_etag
from projects.models import Project, Staff, audit

_GENERAL_SETTINGS = ("name", "is_open", "closes_at")
_VISIT_SETTINGS = ("answers_per_visit", "reward")
CODE_SETTINGS = ("completed_code", "no_consent_code", "failed_check_code")
SETTINGS_BY_KIND: dict[str, tuple[str, ...]] = {
    EntranceKind.PROLIFIC: (*_GENERAL_SETTINGS, "study_id", "verification", *_VISIT_SETTINGS, *CODE_SETTINGS),
    EntranceKind.LINKS: (*_GENERAL_SETTINGS, *_VISIT_SETTINGS, "fixed_code", "people_per_link", "hold_minutes"),
    EntranceKind.PUBLIC: (*_GENERAL_SETTINGS, "max_sign_ups", "name_question"),
}
REQUIRED_SETTINGS = ("answers_per_visit", "study_id", "completed_code")
# Visits are looked up, and results are matched, by these.
FIXED_ONCE_USED = ("study_id", "fixed_code")

SETTING_LABELS = {
    "name": "Name",
    "is_open": "Open to new workers",
    "closes_at": "Closes at (UTC)",
    "max_sign_ups": "Most sign-ups",
    "name_question": "Question at sign-up",
    "answers_per_visit": "Answers a visit",
    "reward": "Reward",
    "study_id": "Study id",
    "verification": "Verify entry by",
    "completed_code": "Code for finished work",
    "no_consent_code": "Code for no consent",
    "failed_check_code": "Code for a failed check",
    "fixed_code": "Fixed code",
    "people_per_link": "People a link",
    "hold_minutes": "Time limit, in minutes",
}

_STUDY_PARAMETERS = "PROLIFIC_PID={{%PROLIFIC_PID%}}&STUDY_ID={{%STUDY_ID%}}&SESSION_ID={{%SESSION_ID%}}"


def entry_url(entrance: Entrance, request: HttpRequest) -> str | None:
    """Return the address to give out, with blanks that Prolific fills. A link-and-code entrance has none of its own."""
    if entrance.kind == EntranceKind.PROLIFIC:
        return study_url(entrance, request)
    if entrance.kind == EntranceKind.PUBLIC:
        return public_url(f"/m/join/{entrance.key}/", request)
    return None


def study_url(entrance: Entrance, request: HttpRequest) -> str:
    return public_url(f"/m/prolific/{entrance.key}/", request) + f"?{_STUDY_PARAMETERS}"


def lock_entrance(entrance_id: int) -> Entrance:
    """Lock an entrance, so that arrivals take turns. Take it before a worker's lock, and never with a project's."""
    return Entrance.objects.select_for_update(no_key=True).get(pk=entrance_id)


def require_kind(entrance: Entrance, kind: EntranceKind) -> None:
    if entrance.kind != kind:
        raise Conflict("wrong_kind", f"This is only for entrances of the kind “{kind}”.")


def is_in_use(entrance: Entrance) -> bool:
    sent = entrance.publications.exclude(state=PublicationState.NOT_PUBLISHED)
    return entrance.visits.exists() or entrance.link_files.exists() or sent.exists()


@transaction.atomic
def create_entrance(actor: Staff, batch: Batch, kind: str, key: str | None = None, **settings: Any) -> Entrance:
    if kind not in SETTINGS_BY_KIND:
        raise invalid("kind", f"Choose one of: {', '.join(SETTINGS_BY_KIND)}.")
    entrance = Entrance(batch=batch, kind=kind, name=EntranceKind(kind).label, key=key or new_key())
    if kind != EntranceKind.PUBLIC and settings.get("reward") is None:
        # A reward of 0 would say that the marketplace pays nothing, and a rate that is set later would be paid twice.
        settings["reward"] = (settings.get("answers_per_visit") or 0) * batch.rate or None
    _save(entrance, settings)
    audit(actor, "entrance.create", batch.project, entrance=entrance.pk)
    return entrance


def entrance_facts(entrance: Entrance) -> Facts:
    facts = {SETTING_LABELS[name]: getattr(entrance, name) for name in SETTINGS_BY_KIND[entrance.kind]}
    if entrance.reward is not None:
        facts[SETTING_LABELS["reward"]] = format_money(entrance.reward, entrance.batch.project.currency)
    return facts


@transaction.atomic
def change_entrance(actor: Staff, entrance: Entrance, etag: str | None = None, **settings: Any) -> Entrance:
    entrance = lock_entrance(entrance.pk)
    require_etag(etag, entrance_facts(entrance))
    changes = {name: value for name, value in settings.items() if getattr(entrance, name) != value}
    if (settled := [name for name in FIXED_ONCE_USED if name in changes]) and is_in_use(entrance):
        raise invalid(
            settled[0],
            "It cannot change after publishing, links or visits. Make another entrance.",
        )
    _save(entrance, changes)
    logged = {name: value.isoformat() if isinstance(value, datetime) else value for name, value in changes.items()}
    audit(actor, "entrance.change", entrance.batch.project, entrance=entrance.pk, changes=logged)
    return entrance


def _save(entrance: Entrance, settings: dict[str, Any]) -> None:
    own = SETTINGS_BY_KIND[entrance.kind]
    for name, value in settings.items():
        if name not in own:
            raise invalid(name, f"A “{entrance.kind}” entrance has only these settings: {', '.join(own)}.")
        setattr(entrance, name, value)
    if missing := [name for name in REQUIRED_SETTINGS if name in own and getattr(entrance, name) in (None, "")]:
        raise ValidationError({name: ["This field is required."] for name in missing})
    entrance.full_clean()
    if entrance.kind == EntranceKind.PROLIFIC:
        _check_study(entrance, settings)
    entrance.save()


def _check_study(entrance: Entrance, changes: dict[str, Any]) -> None:
    if not entrance.reward:
        raise invalid("reward", "Give the study's reward. Without it, bonuses would pay for the same answers again.")
    for name in ("no_consent_code", "failed_check_code"):
        if getattr(entrance, name) == entrance.completed_code:
            raise invalid(name, "Use another code than the one for finished work.")
    if Entrance.objects.filter(study_id=entrance.study_id).exclude(pk=entrance.pk).exists():
        raise invalid("study_id", "Another entrance has this study, and one reward cannot pay for two visits.")
    needs_token = entrance.verification == Verification.LOOKUP and (entrance.pk is None or "verification" in changes)
    if needs_token and not ProlificAccount.objects.filter(project=entrance.batch.project_id).exists():
        raise invalid("verification", "Asking Prolific needs its API token. Save one for this project first.")


def with_arrival_counts(entrances: QuerySet[Entrance]) -> QuerySet[Any]:
    def count(rows: QuerySet[Any]) -> Coalesce:
        own = rows.filter(entrance=OuterRef("pk")).values("entrance")
        return Coalesce(Subquery(own.annotate(count=Count("pk")).values("count")), 0)

    return entrances.annotate(
        arrivals=count(Visit.objects.all()) + count(SignUp.objects.all()),
        completed=count(Visit.objects.filter(outcome=Outcome.COMPLETED)),
    )


def has_rewards(project: Project) -> bool:
    return any(model.objects.filter(batch__project=project, reward__gt=0).exists() for model in (Entrance, Visit))


def entrances_to(batch: Batch) -> QuerySet[Entrance]:
    """Return the batch's own entrances, and those of its experiment's other conditions."""
    return Entrance.objects.filter(batch__in=counterparts_of(batch))


def has_open_entrance(batch: Batch) -> bool:
    return any(entrance.admits for entrance in entrances_to(batch))


def batch_obstacles(batch: Batch) -> Iterator[str]:
    """Yield why a batch's entrances keep it from being deleted. One that nobody has used goes with the batch."""
    for entrance in batch.entrances.order_by("id"):
        if is_in_use(entrance) or entrance.sign_ups.exists() or entrance.bonus_payments.exists():
            yield f"Its entrance “{entrance.name}” has been offered to workers. Archive the batch instead."
    if any(model.objects.filter(batch=batch).exclude(entrance__batch=batch).exists() for model in (Visit, SignUp)):
        yield "The entrance of another condition has let workers into it. Archive it instead."


def project_obstacles(project: Project) -> Iterator[str]:
    """Yield what a marketplace may yet pay for visits that are under way. Finished ones are in workers' balances."""
    working = Visit.objects.filter(batch__project=project, outcome=Outcome.WORKING, reward_state=RewardState.PENDING)
    unfinished = with_answer_counts(working.filter(reward__gt=0)).exclude(FINISHED)
    if rewards := list(unfinished.values_list("reward", flat=True)):
        total = format_money(sum(rewards), project.currency)
        yield f"Marketplace visits are under way ({len(rewards):,}), with rewards of {total}. Settle them."
    live = Publication.objects.filter(entrance__batch__project=project, entrance__batch__state=BatchState.OPEN)
    for publication in live.exclude(state=PublicationState.NOT_PUBLISHED).select_related("entrance").order_by("id"):
        yield f"The Prolific study “{publication.entrance.name}” may be recruiting. Close its batch, which pauses it."


def whitelist_obstacles(whitelist: Whitelist) -> Iterator[str]:
    if ParticipantGroup.objects.filter(whitelist=whitelist).exists():
        yield "A participant group on Prolific follows it. Unlink the group first."
