"""A webhook's secret, and the headers with which Standard Webhooks signs a request."""

import base64
import secrets
from contextlib import suppress
from datetime import timedelta

import standardwebhooks
from cryptography.fernet import InvalidToken
from django.utils import timezone

from projects.credentials import cipher_for
from webhooks.models import Webhook

# For this long after a rotation the old secret signs too, so that a receiver can change over without a gap.
ROTATION_OVERLAP = timedelta(hours=24)
_PURPOSE = "webhooks"


def new_secret() -> tuple[str, str]:
    """Return a secret to show once, and its encrypted form to store."""
    secret = "whsec_" + base64.b64encode(secrets.token_bytes(32)).decode()
    return secret, cipher_for(_PURPOSE).encrypt(secret.encode()).decode()


def signed_headers(webhook: Webhook, message_id: str, body: str) -> dict[str, str]:
    """Return the three headers of the standard. Raise InvalidToken if the server's secret key has changed."""
    now, cipher = timezone.now(), cipher_for(_PURPOSE)
    keys = [cipher.decrypt(webhook.sealed_secret)]
    if webhook.rotated_at and now < webhook.rotated_at + ROTATION_OVERLAP:
        # The reason for the rotation may be that the old secret can no longer be read.
        with suppress(InvalidToken):
            keys.append(cipher.decrypt(webhook.sealed_old_secret))
    return {
        "webhook-id": message_id,
        "webhook-timestamp": str(int(now.timestamp())),
        "webhook-signature": " ".join(
            standardwebhooks.Webhook(key.decode()).sign(message_id, now, body) for key in keys
        ),
    }
