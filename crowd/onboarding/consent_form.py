"""A project's consent text, and who agreed to which version. Withdrawing consent is in `crowd.privacy.withdrawal`."""

from django.db import transaction
from django.db.models import Count, QuerySet
from django.utils.translation import gettext as _

from crowd.models import MAX_CONSENT_LENGTH, Consent, ConsentText, Worker
from crowd.onboarding.editing import clean_text
from crowd.work.eligibility import lock_admitted_worker
from projects.actions import lock_project
from projects.errors import Conflict
from projects.etags import Facts, require_etag
from projects.models import Project, Staff, audit


def current_consent_text(project_id: int) -> ConsentText | None:
    return ConsentText.objects.filter(project=project_id).order_by("-version").first()


def consent_facts(latest: ConsentText | None) -> Facts:
    return {"Latest version": latest.version if latest else None}


def consent_versions(project: Project) -> QuerySet[ConsentText]:
    return project.consent_texts.select_related("created_by").annotate(agreed=Count("consents")).order_by("-version")


def find_agreements(project: Project, version: int | None = None, worker: int | None = None) -> QuerySet[Consent]:
    exact = {"text__project": project, "text__version": version, "worker": worker}
    found = Consent.objects.filter(**{name: value for name, value in exact.items() if value is not None})
    return found.select_related("worker", "text").defer("text__text").order_by("-id")


@transaction.atomic
def add_consent_text(actor: Staff, project: Project, text: str, etag: str | None = None) -> ConsentText:
    """Add a version, which every worker is asked to agree to before their next item."""
    text = clean_text("text", text, MAX_CONSENT_LENGTH, "Write the text that workers are to agree to.")
    lock_project(project.pk)
    latest = current_consent_text(project.pk)
    require_etag(etag, consent_facts(latest))
    if latest and latest.text == text:
        raise Conflict("unchanged", f"This is the text of version {latest.version}, so no version was added.")
    version = latest.version + 1 if latest else 1
    added = ConsentText.objects.create(project=project, version=version, text=text, created_by=actor)
    audit(actor, "consent.add", project, version=version)
    return added


@transaction.atomic
def record_consent(worker: Worker, batch_id: int, version: int) -> Consent:
    """Record consent to the version that the worker was shown, for the batch's whole project. Safe to repeat."""
    status = lock_admitted_worker(worker.pk, batch_id)
    text = current_consent_text(status.project_id)
    if text is None:
        raise Conflict("no_consent_text", _("This task has no consent form."))
    if text.version != version:
        raise Conflict("changed", _("The consent form changed while you were reading it. Please read this version."))
    return Consent.objects.get_or_create(worker_id=worker.pk, text=text)[0]
