"""API tokens, sign-in links and passwords, and the cipher for secrets that must be read again.

Of a token or a link only the digest is stored. A fast hash is enough for 192 random bits.
"""

import base64
import hashlib
import secrets
from datetime import datetime, timedelta

from cryptography.fernet import Fernet
from django.conf import settings
from django.db import transaction
from django.db.models import Q
from django.http import HttpRequest
from django.utils import timezone
from django.utils.crypto import salted_hmac

from projects.errors import invalid
from projects.models import ApiToken, SignInLink, Staff, audit

STAFF_TOKEN_PREFIX = "dxs_"
SIGN_IN_PREFIX = "dxl_"
WORKER_TOKEN_PREFIX = "dxw_"
MAX_LIFETIME_DAYS = 3650
LINK_LIFETIME = timedelta(hours=24)


def cipher_for(purpose: str) -> Fernet:
    """Return a cipher whose key comes from the server's secret key. Stored secrets need `purpose` to stay the same."""
    return Fernet(base64.urlsafe_b64encode(salted_hmac(purpose, "token", algorithm="sha256").digest()))


def new_secret(prefix: str) -> str:
    # Hex survives mail clients and double-click selection, which cut at a dash.
    return prefix + secrets.token_hex(24)


def digest(secret: str) -> str:
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


def expiry_after(days: float | None) -> datetime | None:
    if days is None:
        return None
    if not 0 < days <= MAX_LIFETIME_DAYS:
        raise invalid("days", f"Give a number of days above 0 and up to {MAX_LIFETIME_DAYS:,}.")
    return timezone.now() + timedelta(days=days)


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
def revoke_credentials(actor: Staff | None, staff: Staff) -> None:
    """End an account's tokens, link and password. Its sessions end too, since each holds a hash of the password."""
    staff.tokens.all().delete()
    SignInLink.objects.filter(staff=staff).delete()
    staff.set_unusable_password()
    staff.save(update_fields=["password"])
    audit(actor, "staff.revoke", staff=staff.pk)


@transaction.atomic
def issue_sign_in_path(actor: Staff | None, staff: Staff) -> str:
    """Return a new path that signs its holder in for a day. It replaces any earlier one."""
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


def public_url(path: str, request: HttpRequest) -> str:
    """Return a path's URL to give to someone else: at the configured address, or else the one that the caller used."""
    return settings.PUBLIC_URL + path if settings.PUBLIC_URL else request.build_absolute_uri(path)
