"""Publishing a study, which commits its price.

The request that carries the confirmation reads the price again, commits a Publication, and only then calls Prolific,
once. No job takes part, so nothing can be delivered twice. The database allows an entrance one Publication that was
not refused, so whatever became of the call, no other is made until an admin and Prolific both say that it failed.
"""

from contextlib import suppress
from datetime import timedelta

from django.conf import settings
from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from crowd.models import BatchState
from formats.money import format_money
from marketplaces.entrances import entrance_facts, lock_entrance
from marketplaces.models import Entrance, Publication, PublicationState
from marketplaces.prolific.account import client_for, failures_as_conflicts
from marketplaces.prolific.checking import StudyCheck, check_study
from marketplaces.prolific.client import UNPUBLISHED, ProlificClient, ProlificError
from marketplaces.prolific.pausing import follow_entrance, should_recruit
from marketplaces.prolific.planning import answers_wanted
from marketplaces.visits import batches_behind
from projects.errors import Conflict
from projects.etags import Facts, etag_of, require_etag
from projects.models import Staff, audit

_MAY_BE_PUBLISHED = "The study may have been published, and the request will not be sent again."


def latest_publication(entrance: Entrance) -> Publication | None:
    return entrance.publications.select_related("created_by").order_by("-id").first()


def publishing_facts(check: StudyCheck) -> Facts:
    entrance, study = check.entrance, check.study
    return {
        "Study": study.name,
        "Places": study.places,
        "Reward": format_money(study.reward, study.currency),
        "Minutes a visit": study.minutes,
        "Answers a visit": entrance.answers_per_visit,
        "Price, with fees and tax": format_money(check.price, study.currency),
        "Study id": [entrance.study_id],
        # A confirmation is good for one attempt, even if that one fails.
        "Earlier attempts": sorted(entrance.publications.values_list("pk", flat=True)),
    }


def why_not_publishable(check: StudyCheck) -> str:
    """Return why the study cannot be published from here, or an empty text."""
    entrance = check.entrance
    if sent := entrance.publications.exclude(state=PublicationState.NOT_PUBLISHED).first():
        if sent.state == PublicationState.PUBLISHED:
            return "The study has already been published."
        return "A request to publish the study has already been sent."
    if check.study.status != UNPUBLISHED:
        return f"The study is no longer a draft: Prolific has it as {check.study.status.lower()}."
    if check.problems:
        return " ".join(["The study does not match the entrance.", *check.problems])
    if check.study.screen_out_reward:
        return "The study pays those who are screened out, which its price here may leave out. Publish it on Prolific."
    if not entrance.admits:
        return "The entrance is closed, so participants would be turned away. Open it first."
    if batches_behind(entrance)[0].state != BatchState.OPEN:
        return "The batch is not open, so participants would be turned away. Open it first."
    return "" if answers_wanted(entrance.batch) else "The batch wants no more answers."


def require_publishable(check: StudyCheck) -> None:
    if reason := why_not_publishable(check):
        raise Conflict("not_publishable", reason)


def publish_study(actor: Staff, entrance: Entrance, url: str, etag: str) -> Publication:
    """Publish the study if it and its price are still those of `etag`. Call it outside any transaction."""
    check = check_study(entrance, url)
    with failures_as_conflicts():
        prolific = client_for(entrance.batch.project_id)
    # The row must be committed before the call, so that it outlives a crash.
    with transaction.atomic(durable=True):
        require_etag(etag_of(entrance_facts(entrance)), entrance_facts(lock_entrance(entrance.pk)))
        require_publishable(check)
        require_etag(etag, publishing_facts(check))
        terms = {"places": check.study.places, "reward": check.study.reward, "price": check.price}
        publication = Publication.objects.create(entrance=entrance, created_by=actor, **terms)
        audit(actor, "prolific.publish", entrance.batch.project, entrance=entrance.pk, **terms)
    row = Publication.objects.filter(pk=publication.pk)
    try:
        prolific.publish(entrance.study_id)
    except ProlificError as error:
        if error.had_no_effect:
            problem = f"{error} The study was not published."
            row.filter(state=PublicationState.UNKNOWN).update(state=PublicationState.NOT_PUBLISHED, problem=problem)
            raise Conflict("not_published", problem) from None
        row.update(problem=f"{error} {_MAY_BE_PUBLISHED}")
    else:
        row.update(state=PublicationState.PUBLISHED)
    _look_back(prolific, publication)
    # The batch may have been paused while the call was out, when there was nothing to pause on Prolific.
    if not should_recruit(entrance.pk):
        follow_entrance(actor, entrance)
    return row.get()


def _look_back(prolific: ProlificClient, publication: Publication) -> None:
    """Read the study after the call. Prolific takes no price with it, so an edit made there meanwhile would count."""
    study_id = publication.entrance.study_id
    try:
        study = client_for(publication.entrance.batch.project_id, someone_waits=True).study(study_id)
    except ProlificError:
        return
    if study.status == UNPUBLISHED:
        return
    problem = ""
    if (study.places, study.reward) != (publication.places, publication.reward) or study.total_cost > publication.price:
        problem = "The study's places, reward or price changed on Prolific as it was being published."
        outcome = "It could not be paused: look at it on Prolific now."
        with suppress(ProlificError):
            prolific.pause(study_id)
            outcome = "It has been paused: look at it on Prolific."
        problem = f"{problem} {outcome}"
    Publication.objects.filter(pk=publication.pk).update(state=PublicationState.PUBLISHED, problem=problem)


def _unknown(entrance: Entrance) -> QuerySet[Publication]:
    return entrance.publications.filter(state=PublicationState.UNKNOWN)


def settle_publication(actor: Staff, entrance: Entrance) -> Publication:
    """Ask Prolific what became of a request that got no clear answer, and record it. This publishes nothing."""
    if (publication := _unknown(entrance).first()) is None:
        raise Conflict("not_unknown", "No request to publish this study is waiting for its outcome.")
    # This is decided before Prolific is asked, so that its answer is from after the wait.
    is_over = timezone.now() > publication.sent_at + timedelta(seconds=max(3 * settings.PROLIFIC_TIMEOUT_SECONDS, 300))
    with failures_as_conflicts():
        status = client_for(entrance.batch.project_id, someone_waits=True).study_status(entrance.study_id)
    if status == UNPUBLISHED and not is_over:
        raise Conflict("too_soon", "Prolific still has a draft, but may yet act. Ask again in a few minutes.")
    state, problem = PublicationState.PUBLISHED, ""
    if status == UNPUBLISHED:
        state, problem = PublicationState.NOT_PUBLISHED, "The request got no clear answer, and did not publish it."
    with transaction.atomic():
        if _unknown(entrance).filter(pk=publication.pk).update(state=state, problem=problem):
            audit(actor, "prolific.settle_publication", entrance.batch.project, entrance=entrance.pk, state=state)
    return Publication.objects.get(pk=publication.pk)
