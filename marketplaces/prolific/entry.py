"""Admitting a Prolific participant. Anyone can type the ids in the address, so Prolific must confirm them."""

import logging
from collections.abc import Mapping
from typing import Any
from urllib.parse import urlsplit

import jwt
from django.core.cache import cache
from django.db import transaction
from django.utils.translation import gettext as _

from marketplaces.entrances import lock_entrance
from marketplaces.models import Entrance, Verification, Visit
from marketplaces.prolific.account import client_for
from marketplaces.prolific.client import ProlificClient, ProlificError
from marketplaces.prolific.participants import is_prolific_id, worker_for_participant
from marketplaces.visits import start_visit
from projects.errors import Conflict

logger = logging.getLogger(__name__)

PARAMETERS = ("PROLIFIC_PID", "STUDY_ID", "SESSION_ID")
_UNDER_WAY = ("RESERVED", "ACTIVE")
_KEYS_SECONDS = 3600
_REFETCH_SECONDS = 30
_SILENCE_SECONDS = 5
_CLOCK_SKEW_SECONDS = 10


class NotVerified(Exception):
    """Prolific does not confirm the ids."""


class SubmissionEnded(Conflict):
    """Prolific has ended the submission. Its ids are in Prolific's exports, so they do not prove who is asking."""

    def __init__(self) -> None:
        super().__init__("submission_ended", _("This submission has already ended on Prolific."))


def visit_of_submission(entrance: Entrance, participant_id: str, submission_id: str) -> Visit | None:
    visits = entrance.visits.filter(assignment=submission_id, worker__prolific__participant_id=participant_id)
    return visits.first() if is_prolific_id(participant_id) and is_prolific_id(submission_id) else None


def enter_from_prolific(entrance: Entrance, query: Mapping[str, Any], host: str, give_up: int | None = None) -> Visit:
    """Verify the participant, and start their visit.

    Raises NotVerified, ProlificError if Prolific cannot be asked, or Conflict if the batch has nothing for them.
    """
    participant_id, study_id, submission_id = ids = [query.get(name, "") for name in PARAMETERS]
    if not all(map(is_prolific_id, ids)) or study_id != entrance.study_id:
        raise NotVerified
    # Each call holds one of the web server's threads, which those at work need too.
    if cache.get("prolific-silent"):
        raise ProlificError("Prolific did not answer a moment ago.")
    try:
        if entrance.verification == Verification.SIGNED:
            _check_token(query.get("prolific_token", ""), ids, host)
        elif _verified_status(entrance, participant_id, submission_id) not in _UNDER_WAY:
            raise SubmissionEnded
    except ProlificError as error:
        logger.warning("Entrance %s could not verify a participant. %s", entrance.pk, error)
        if error.timed_out:
            cache.set("prolific-silent", True, _SILENCE_SECONDS)
        raise
    with transaction.atomic():
        return start_visit(lock_entrance(entrance.pk), worker_for_participant(participant_id), submission_id, give_up)


def _verified_status(entrance: Entrance, participant_id: str, submission_id: str) -> str:
    try:
        found = client_for(entrance.batch.project_id, someone_waits=True).submission(submission_id)
    except ProlificError as error:
        if error.status in (400, 404):
            raise NotVerified from None
        raise
    if (found.participant_id, found.study_id) != (participant_id, entrance.study_id):
        raise NotVerified
    return found.status


def _check_token(token: str, ids: list[str], host: str) -> None:
    try:
        key = _signing_key(jwt.get_unverified_header(token).get("kid"))
        claims = jwt.decode(
            token,
            key.key,
            algorithms=["RS256"],
            leeway=_CLOCK_SKEW_SECONDS,
            options={"require": ["exp", "aud", "prolific"], "verify_aud": False},
        )
        audiences = claims["aud"] if isinstance(claims["aud"], list) else [claims["aud"]]
        is_for_us = any(_is_our_audience(str(audience), host) for audience in audiences)
    except (jwt.PyJWTError, ValueError, TypeError):
        raise NotVerified from None
    signed = claims["prolific"]
    if not is_for_us or not isinstance(signed, dict) or [signed.get(name) for name in PARAMETERS] != ids:
        raise NotVerified


def _is_our_audience(audience: str, host: str) -> bool:
    """Return whether a token's audience, which is the study's whole URL, has our host name."""
    return urlsplit(audience if "://" in audience else f"//{audience}").hostname == host


def _signing_key(key_id: object) -> jwt.PyJWK:
    keys = cache.get("prolific-keys")
    is_known = keys and any(key.key_id == key_id for key in jwt.PyJWKSet.from_dict(keys).keys)
    # An unknown id may be a new key, but made-up ones must not cost a call each.
    if not keys or (not is_known and cache.add("prolific-keys-fetched", True, _REFETCH_SECONDS)):
        keys = ProlificClient(None, someone_waits=True).signing_keys()
        try:
            jwt.PyJWKSet.from_dict(keys)
        except jwt.PyJWTError:
            raise ProlificError("Prolific's list of keys holds none that can be used.") from None
        cache.set("prolific-keys", keys, _KEYS_SECONDS)
    for key in jwt.PyJWKSet.from_dict(keys).keys:
        if key.key_id == key_id:
            return key
    raise NotVerified
