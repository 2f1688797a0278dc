"""Staff accounts and their place in projects: joining, leaving, roles and sharing workers, and which admins may."""

from collections.abc import Callable, Collection

from django.db import IntegrityError, transaction
from django.db.models import Q, QuerySet
from django.utils import timezone

from projects.actions import lock_project, name_facts, rename
from projects.credentials import issue_sign_in_path, revoke_credentials
from projects.errors import Conflict, invalid
from projects.etags import Facts, require_etag
from projects.models import AuditEvent, Project, Role, Sharing, Staff, audit

_LOST_A_PROJECT = "member.project_deleted"

_hand_overs: list[Callable[[Staff, Staff], None]] = []


def register_hand_over(hand_over: Callable[[Staff, Staff], None]) -> None:
    """Have `hand_over(leaver, heir)` called when an admin leaves their only project, to pass on what they brought."""
    _hand_overs.append(hand_over)


def lock_staff(staff_id: int) -> Staff:
    """Serialise changes to an account and its memberships. Projects are locked before it."""
    return Staff.objects.select_for_update(no_key=True).get(pk=staff_id)


@transaction.atomic
def ensure_staff(actor: Staff | None, name: str, role: str) -> tuple[Staff, bool]:
    """Return the account of that name, and whether it is new. An existing account's role is never changed here."""
    name = Staff.normalize_username(name.strip())
    if existing := Staff.objects.filter(name__iexact=name).first():
        if existing.role != role:
            raise invalid("role", f"{name} already exists with the role {existing.role}.")
        return existing, False
    staff = Staff(name=name, role=role)
    staff.set_unusable_password()
    staff.full_clean()
    staff.save()
    audit(actor, "staff.create", staff=staff.pk, role=role)
    return staff, True


def member_facts(project: Project) -> Facts:
    return {"Members and their roles": sorted((member.pk, member.role) for member in project.members.all())}


@transaction.atomic
def add_member(actor: Staff | None, project: Project, staff: Staff) -> None:
    """Add a member. One from other projects brings their workers only by their own choice, or the operator's.

    Otherwise anyone could get at another project's workers by adding its admin to a project of their own.
    """
    lock_staff(staff.pk)
    is_newcomer = not staff.sharings.exists() and not staff.projects.exists() and not _lost_a_project(staff)
    if is_newcomer and not AuditEvent.objects.filter(actor=staff).exists():
        staff.home = project
        staff.save(update_fields=["home"])
    project.members.add(staff)
    audit(actor, "member.add", project, staff=staff.pk)
    if is_newcomer or actor is None:
        _share(project, staff)


def _lost_a_project(staff: Staff) -> bool:
    return AuditEvent.objects.filter(action=_LOST_A_PROJECT, detail__staff=staff.pk).exists()


def record_project_deletion(actor: Staff, project: Project, member_ids: Collection[int]) -> None:
    """Note who has been in a project that is being deleted, so that `add_member` takes none of them for new."""
    for staff_id in sorted({*member_ids, *project.sharings.values_list("staff", flat=True)}):
        audit(actor, _LOST_A_PROJECT, project=project.pk, staff=staff_id)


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
    """Remove a member from a project. The workers whom they have invited stay the project's."""
    lock_project(project.pk)
    require_etag(etag, member_facts(project))
    end_membership(actor, project, staff)


def end_membership(actor: Staff | None, project: Project, staff: Staff) -> None:
    """Take an account out of a project, whose lock the caller holds."""
    require_another_admin(project, staff)
    project.members.remove(staff)
    project.sharings.filter(staff=staff, ended_at=None).update(ended_at=timezone.now())
    audit(actor, "member.remove", project, staff=staff.pk)
    # Otherwise the project's workers would follow them into the next project that they create.
    if list(staff.sharings.values_list("project", flat=True)) == [project.pk]:
        staying = project.sharings.filter(ended_at=None, staff__role=Role.ADMIN).order_by("id")
        if heir := staying.filter(staff=actor).first() or staying.first():
            for hand_over in _hand_overs:
                hand_over(staff, heir.staff)


def require_another_admin(project: Project, staff: Staff) -> None:
    """Refuse unless the project, whose lock the caller holds, has an admin besides this account."""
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
        **name_facts(staff),
        "Role": staff.role,
        "Ended": staff.ended_at is not None,
        "Their projects": sorted(project.pk for project in staff.projects.all()),
        "Their sign-in link": [link.digest] if link else [],
    }


@transaction.atomic
def end_account(actor: Staff, staff: Staff, etag: str | None = None) -> None:
    """Take an account out of its projects, and end every way into it. Its name stays on what it did."""
    staff = _lock_managed(actor, staff, etag, or_former=True)
    for project in staff.projects.order_by("id"):
        end_membership(actor, project, staff)
    revoke_credentials(actor, staff)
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
def rename_account(actor: Staff, staff: Staff, name: str, etag: str | None = None) -> Staff:
    """Rename the actor's own account, or one that they look after. Its password, tokens and sessions go on working."""
    if staff != actor:
        _lock_managed(actor, staff, None)
    name = Staff.normalize_username(name.strip())
    taken = invalid("name", f"Another account is named {name}.")
    if Staff.objects.filter(name__iexact=name).exclude(pk=staff.pk).exists():
        raise taken
    try:
        return rename(actor, staff, name, etag)
    except IntegrityError:
        raise taken from None


@transaction.atomic
def reissue_link(actor: Staff, staff: Staff, etag: str | None = None) -> str:
    """Return a new sign-in path. Every other way in ends, so that nobody shares an account with its unaware owner."""
    staff = _lock_managed(actor, staff, etag)
    revoke_credentials(actor, staff)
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
