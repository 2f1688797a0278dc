"""Ending staff accounts, changing their roles and reissuing their links, and which admins may."""

from django.db import transaction
from django.db.models import Q, QuerySet
from django.utils import timezone

from projects.actions import lock_project
from projects.audit import audit
from projects.errors import Conflict
from projects.etags import Facts, require_etag
from projects.members import require_another_admin, take_out_of
from projects.models import Project, Role, Sharing, Staff
from projects.staff import issue_sign_in_path, lock_staff, revoke_everything


def accounts_seen_by(admin: Staff) -> QuerySet[Staff]:
    """Return the members of the admin's projects, and the accounts that were made for those."""
    own = admin.projects.all()
    members = Staff.objects.filter(projects__in=own)
    return Staff.objects.filter(Q(pk__in=members) | Q(home__in=own) | Q(pk__in=former_members_of(admin)))


def former_members_of(admin: Staff) -> QuerySet[Staff]:
    """Return the accounts that have left the admin's projects and were never another's. These can be ended."""
    own = admin.projects.all()
    elsewhere = Sharing.objects.exclude(project__in=own).values("staff")
    left = Staff.objects.filter(pk__in=Sharing.objects.filter(project__in=own).values("staff"), projects=None)
    return left.exclude(pk__in=elsewhere)


def accounts_managed_by(admin: Staff) -> QuerySet[Staff]:
    """Return the other accounts that were made for one of the admin's projects, and are in none but theirs.

    Membership alone cannot be the test, since an admin can add any account to a project of their own.
    """
    others = Project.objects.exclude(members=admin)
    return Staff.objects.filter(home__in=admin.projects.all()).exclude(projects__in=others).exclude(pk=admin.pk)


def account_facts(staff: Staff) -> Facts:
    link = getattr(staff, "signinlink", None)
    return {
        "Role": staff.role,
        "Ended": staff.ended_at is not None,
        "Their projects": sorted(project.pk for project in staff.projects.all()),
        "Their sign-in link": [link.digest] if link else [],
    }


@transaction.atomic
def end_account(actor: Staff, staff: Staff, etag: str | None = None) -> None:
    """Take it out of its projects, and end every way in. Its name stays on what it did."""
    staff = _lock_managed(actor, staff, etag, or_former=True)
    for project in staff.projects.order_by("id"):
        take_out_of(actor, project, staff)
    revoke_everything(actor, staff)
    Staff.objects.filter(pk=staff.pk, ended_at=None).update(ended_at=timezone.now())
    audit(actor, "staff.end", staff=staff.pk)


@transaction.atomic
def change_role(actor: Staff | None, staff: Staff, role: str, etag: str | None = None) -> None:
    staff = _lock_managed(actor, staff, etag)
    if role != Role.ADMIN:
        for project in staff.projects.order_by("id"):
            require_another_admin(project, staff)
    Staff.objects.filter(pk=staff.pk).update(role=role)
    audit(actor, "staff.change_role", staff=staff.pk, role=role)


@transaction.atomic
def reissue_link(actor: Staff, staff: Staff, etag: str | None = None) -> str:
    """Return a new sign-in path. Every other way in ends, so that nobody shares an account with its unaware owner."""
    staff = _lock_managed(actor, staff, etag)
    revoke_everything(actor, staff)
    reopen_account(staff)
    return issue_sign_in_path(actor, staff)


def reopen_account(staff: Staff) -> None:
    Staff.objects.filter(pk=staff.pk).update(ended_at=None)


def _lock_managed(actor: Staff | None, staff: Staff, etag: str | None, or_former: bool = False) -> Staff:
    for project_id in sorted(staff.projects.values_list("pk", flat=True)):
        lock_project(project_id)
    staff = lock_staff(staff.pk)
    if actor is not None and not (
        accounts_managed_by(actor).filter(pk=staff.pk).exists()
        or (or_former and former_members_of(actor).filter(pk=staff.pk).exists())
    ):
        raise Conflict(
            "not_yours",
            "You can change only another person's account that was made for one of your projects and is in no "
            "project but yours. Ask the operator.",
        )
    require_etag(etag, account_facts(staff))
    return staff
