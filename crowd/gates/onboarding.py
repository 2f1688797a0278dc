"""What staff do with onboardings."""

from django.db import transaction
from django.db.models import Count, Q, QuerySet

from crowd.gates.check import outcome_of
from crowd.gates.material import clean_entries, clean_example, clean_question
from crowd.gates.wording import clean_text
from crowd.models import Onboarding, OnboardingResult
from crowd.models.gates import CHECK_ATTEMPTS
from crowd.work.standing import lock_worker
from projects.actions import lock_project
from projects.audit import audit
from projects.errors import Conflict, invalid
from projects.etags import Facts, require_etag
from projects.models import Project, Staff

MAX_NAME_LENGTH = 200


def with_counts(onboardings: QuerySet[Onboarding]) -> QuerySet[Onboarding]:
    """Each with how many workers `passed` and `failed`, and how many are `trying` still."""
    return onboardings.annotate(
        passed=Count("results", filter=Q(results__passed=True)),
        failed=Count("results", filter=Q(results__passed=False, results__attempts__gte=CHECK_ATTEMPTS)),
        trying=Count("results", filter=Q(results__passed=False, results__attempts__lt=CHECK_ATTEMPTS)),
    )


def onboarding_facts(onboarding: Onboarding) -> Facts:
    return {"Name": onboarding.name, "Examples": onboarding.examples, "Questions": onboarding.questions}


def deletion_facts(onboarding: Onboarding) -> Facts:
    return {**onboarding_facts(onboarding), "Workers' results deleted with it": onboarding.results.count()}


def result_facts(result: OnboardingResult) -> Facts:
    return {"Result": outcome_of(result), "Attempts": result.attempts}


def results_of(onboarding: Onboarding) -> QuerySet[OnboardingResult]:
    """Those who have not passed come first, as they are the ones to reset."""
    return onboarding.results.select_related("worker").order_by("passed", "-id")


@transaction.atomic
def create_onboarding(actor: Staff, project: Project, name: str, **material: object) -> Onboarding:
    """`material` is `examples`, `questions` or both."""
    onboarding = _store(Onboarding(project=project), {"name": name, **material})
    audit(actor, "onboarding.create", project, onboarding=onboarding.pk)
    return onboarding


@transaction.atomic
def change_onboarding(actor: Staff, onboarding: Onboarding, etag: str | None = None, **changes: object) -> Onboarding:
    """Of `name`, `examples` or `questions`. Earlier results stand."""
    onboarding = _locked(onboarding)
    require_etag(etag, onboarding_facts(onboarding))
    _store(onboarding, changes)
    audit(actor, "onboarding.change", onboarding.project, onboarding=onboarding.pk)
    return onboarding


def _locked(onboarding: Onboarding) -> Onboarding:
    """Take the project's lock, and return the onboarding as it stands."""
    lock_project(onboarding.project_id)
    if present := Onboarding.objects.filter(pk=onboarding.pk).first():
        return present
    raise Conflict("changed", "Nothing was done, because this onboarding has been deleted.")


def _store(onboarding: Onboarding, given: dict[str, object]) -> Onboarding:
    if "name" in given:
        onboarding.name = clean_text("name", given["name"], MAX_NAME_LENGTH, "Give it a name.")
    for field, clean in (("examples", clean_example), ("questions", clean_question)):
        if field in given:
            setattr(onboarding, field, clean_entries(field, onboarding.project_id, given[field], clean))
    if not onboarding.examples and not onboarding.questions:
        raise invalid("examples", "Add at least one example or one question.")
    onboarding.save()
    return onboarding


def require_unused(onboarding: Onboarding) -> None:
    if batch := onboarding.batches.first():
        raise Conflict("in_use", f"The batch “{batch.name}” uses this onboarding. Take it off that batch first.")


@transaction.atomic
def delete_onboarding(actor: Staff, onboarding: Onboarding, etag: str | None = None) -> None:
    onboarding = _locked(onboarding)
    require_unused(onboarding)
    require_etag(etag, deletion_facts(onboarding))
    audit(actor, "onboarding.delete", onboarding.project, onboarding=onboarding.pk)
    onboarding.results.all().delete()
    onboarding.delete()


@transaction.atomic
def reset_result(actor: Staff, onboarding: Onboarding, worker_id: int, etag: str | None = None) -> None:
    """The worker goes through the onboarding again, with every attempt."""
    lock_worker(worker_id)
    result = onboarding.results.filter(worker=worker_id).first()
    if result is None:
        raise invalid("worker", f"Worker {worker_id} has no result to reset.")
    require_etag(etag, result_facts(result))
    result.delete()
    audit(actor, "onboarding.reset", onboarding.project, onboarding=onboarding.pk, worker=worker_id)
