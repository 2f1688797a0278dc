"""A project's members, and whose workers it is offered."""

from collections.abc import Callable

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from projects.actions import lock_project
from projects.audit import audit
from projects.errors import Conflict, invalid
from projects.etags import Facts, require_etag
from projects.models import AuditEvent, Project, Role, Sharing, Staff
from projects.staff import ensure_staff, issue_sign_in_path, lock_staff

# Each gives what an admin has brought to their only project, as they leave it, to one who stays.
HAND_OVERS: list[Callable[[Staff, Staff], None]] = []


def member_facts(project: Project) -> Facts:
    return {"Members and their roles": sorted((member.pk, member.role) for member in project.members.all())}


@transaction.atomic
def add_member(actor: Staff | None, project: Project, staff: Staff) -> None:
    """Someone who comes from other projects brings their workers only by their own choice, or the operator's.

    Otherwise anyone could get at another project's workers by adding its admin to a project of their own.
    """
    lock_staff(staff.pk)
    is_newcomer = not staff.sharings.exists() and not staff.projects.exists()
    if is_newcomer and not AuditEvent.objects.filter(actor=staff).exists():
        staff.home = project
        staff.save(update_fields=["home"])
    project.members.add(staff)
    audit(actor, "member.add", project, staff=staff.pk)
    if is_newcomer or actor is None:
        _share(project, staff)


@transaction.atomic
def invite_member(actor: Staff, project: Project, name: str, role: str) -> tuple[Staff, str | None]:
    """Add someone by name. Only a new account yields a sign-in path: one for an existing account would hijack it."""
    staff, created = ensure_staff(actor, name, role)
    if staff.ended_at:
        raise invalid("name", f"The account {staff.name} has been ended. It needs a new sign-in link first.")
    add_member(actor, project, staff)
    return staff, issue_sign_in_path(actor, staff) if created else None


@transaction.atomic
def remove_member(actor: Staff, project: Project, staff: Staff, etag: str | None = None) -> None:
    """The workers whom they have invited stay the project's."""
    lock_project(project.pk)
    require_etag(etag, member_facts(project))
    take_out_of(actor, project, staff)


def take_out_of(actor: Staff | None, project: Project, staff: Staff) -> None:
    """Needs the project's lock."""
    require_another_admin(project, staff)
    project.members.remove(staff)
    project.sharings.filter(staff=staff, ended_at=None).update(ended_at=timezone.now())
    audit(actor, "member.remove", project, staff=staff.pk)
    # Otherwise the project's workers would follow them into the next project that they create.
    if list(staff.sharings.values_list("project", flat=True)) == [project.pk]:
        staying = project.sharings.filter(ended_at=None, staff__role=Role.ADMIN).order_by("id")
        if heir := staying.filter(staff=actor).first() or staying.first():
            for hand_over in HAND_OVERS:
                hand_over(staff, heir.staff)


def require_another_admin(project: Project, staff: Staff) -> None:
    """Needs the project's lock."""
    if not project.members.filter(role=Role.ADMIN).exclude(pk=staff.pk).exists():
        raise Conflict("last_admin", f"A project needs an admin. Add another one to {project.name} first.")


@transaction.atomic
def share_workers(actor: Staff, project: Project) -> None:
    """Make the workers whom the actor has invited, or will invite, this project's too. Safe to repeat."""
    lock_project(project.pk)
    if projects_not_shared_with(actor).filter(pk=project.pk).exists():
        _share(project, actor)
        audit(actor, "member.share_workers", project)


def projects_not_shared_with(staff: Staff) -> QuerySet[Project]:
    return staff.projects.exclude(pk__in=staff.sharings.filter(ended_at=None).values("project"))


def _share(project: Project, staff: Staff) -> None:
    Sharing.objects.update_or_create(project=project, staff=staff, defaults={"ended_at": None})
