"""Staff accounts and their credentials."""

from datetime import timedelta

from django.db import transaction
from django.db.models import Q
from django.utils import timezone

from projects.audit import audit
from projects.credentials import SIGN_IN_PREFIX, STAFF_TOKEN_PREFIX, digest, expiry_after, new_secret
from projects.errors import invalid
from projects.models import ApiToken, SignInLink, Staff

LINK_LIFETIME = timedelta(hours=24)


def lock_staff(staff_id: int) -> Staff:
    """Serialise changes to an account and its memberships. Projects are locked before it."""
    return Staff.objects.select_for_update(no_key=True).get(pk=staff_id)


@transaction.atomic
def ensure_staff(actor: Staff | None, name: str, role: str) -> tuple[Staff, bool]:
    """The account of that name, and whether it is new. A role never changes in passing."""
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


@transaction.atomic
def issue_token(actor: Staff | None, staff: Staff, days: float | None = None) -> str:
    secret = new_secret(STAFF_TOKEN_PREFIX)
    token = ApiToken.objects.create(
        staff=staff, digest=digest(secret), ending=secret[-4:], expires_at=expiry_after(days)
    )
    audit(actor, "token.issue", staff=staff.pk, token=token.pk)
    return secret


@transaction.atomic
def revoke_token(actor: Staff, token: ApiToken) -> None:
    audit(actor, "token.revoke", staff=token.staff_id, token=token.pk)
    token.delete()


@transaction.atomic
def revoke_everything(actor: Staff | None, staff: Staff) -> None:
    """Tokens, sign-in link and password. Open sessions end too, since each holds a hash of the password."""
    staff.tokens.all().delete()
    SignInLink.objects.filter(staff=staff).delete()
    staff.set_unusable_password()
    staff.save(update_fields=["password"])
    audit(actor, "staff.revoke", staff=staff.pk)


@transaction.atomic
def issue_sign_in_path(actor: Staff | None, staff: Staff) -> str:
    """A path that signs its holder in for a day. It replaces any earlier one."""
    secret = new_secret(SIGN_IN_PREFIX)
    SignInLink.objects.update_or_create(
        staff=staff, defaults={"digest": digest(secret), "expires_at": timezone.now() + LINK_LIFETIME}
    )
    audit(actor, "sign_in_link.issue", staff=staff.pk)
    return f"/console/enter/{secret}/"


@transaction.atomic
def set_password(staff: Staff, password: str) -> None:
    staff.set_password(password)
    staff.save(update_fields=["password"])
    # Whoever sent the link must not keep a way in.
    SignInLink.objects.filter(staff=staff).delete()
    audit(staff, "staff.set_password", staff=staff.pk)


def staff_with_token(secret: str) -> Staff | None:
    current = Q(tokens__expires_at=None) | Q(tokens__expires_at__gt=timezone.now())
    return Staff.objects.filter(current, tokens__digest=digest(secret)).first()


def staff_with_link(secret: str) -> Staff | None:
    return Staff.objects.filter(signinlink__digest=digest(secret), signinlink__expires_at__gt=timezone.now()).first()
