from typing import Any

from django.db import transaction

from projects.audit import audit
from projects.errors import Conflict, invalid
from projects.models import Project, Role, Staff
from projects.staff import ensure_staff, issue_sign_in_path

# Often typed for the language, and the code of none.
_COUNTRY_CODES = {"jp": "ja", "us": "en", "gb": "en", "cn": "zh", "cz": "cs", "dk": "da", "gr": "el", "vn": "vi"}
_USUAL_SETTINGS = {"ja": {"currency": "JPY", "time_zone": "Asia/Tokyo"}}


def lock_project(project_id: int) -> Project:
    """Serialise changes to a project's items and rules until the transaction ends."""
    return Project.objects.select_for_update(no_key=True).get(pk=project_id)


@transaction.atomic
def create_project(actor: Staff, name: str, language: str, **settings: Any) -> Project:
    project = Project(name=name, language=language.lower())
    for setting, value in (_USUAL_SETTINGS.get(project.base_language, {}) | settings).items():
        setattr(project, setting, value)
    project.full_clean()
    if meant := _COUNTRY_CODES.get(project.base_language):
        raise invalid("language", f"{project.base_language} is a country's code. The language's is {meant}.")
    project.save()
    project.members.add(actor)
    audit(actor, "project.create", project)
    return project


@transaction.atomic
def add_member(actor: Staff | None, project: Project, staff: Staff) -> None:
    project.members.add(staff)
    audit(actor, "member.add", project, staff=staff.pk)


@transaction.atomic
def invite_member(actor: Staff, project: Project, name: str, role: str) -> tuple[Staff, str | None]:
    """Add someone by name. Only a new account yields a sign-in path: one for an existing account would hijack it."""
    staff, created = ensure_staff(actor, name, role)
    add_member(actor, project, staff)
    return staff, issue_sign_in_path(actor, staff) if created else None


@transaction.atomic
def remove_member(actor: Staff, project: Project, staff: Staff) -> None:
    lock_project(project.pk)
    if not project.members.filter(role=Role.ADMIN).exclude(pk=staff.pk).exists():
        raise Conflict("last_admin", "A project needs an admin. Add another one first.")
    project.members.remove(staff)
    audit(actor, "member.remove", project, staff=staff.pk)
