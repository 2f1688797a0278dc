"""Secrets for tokens and links. Only digests are stored; a fast hash is enough for 192 random bits."""

import hashlib
import secrets

STAFF_TOKEN_PREFIX = "dxs_"
SIGN_IN_PREFIX = "dxl_"
WORKER_TOKEN_PREFIX = "dxw_"


def new_secret(prefix: str) -> str:
    # Hex survives mail clients and double-click selection, which cut at a dash.
    return prefix + secrets.token_hex(24)


def digest(secret: str) -> str:
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()
