"""Secrets for tokens and links. Only digests are stored; a fast hash is enough for 192 random bits."""

import hashlib
import secrets
from datetime import datetime, timedelta

from django.utils import timezone

from projects.errors import invalid

STAFF_TOKEN_PREFIX = "dxs_"
SIGN_IN_PREFIX = "dxl_"
WORKER_TOKEN_PREFIX = "dxw_"
MOST_DAYS = 3650


def new_secret(prefix: str) -> str:
    # Hex survives mail clients and double-click selection, which cut at a dash.
    return prefix + secrets.token_hex(24)


def digest(secret: str) -> str:
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


def expiry_after(days: float | None) -> datetime | None:
    if days is None:
        return None
    if not 0 < days <= MOST_DAYS:
        raise invalid("days", f"Give a number of days above 0 and up to {MOST_DAYS:,}.")
    return timezone.now() + timedelta(days=days)
