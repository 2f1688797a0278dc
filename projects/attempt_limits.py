"""Limits on signing in, signing up and guessing. They are counted in the database, so all web servers share them."""

import ipaddress
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta

from django.conf import settings
from django.db import transaction
from django.db.models import F, QuerySet
from django.http import HttpRequest
from django.utils import timezone
from django.utils.crypto import salted_hmac

from projects.errors import RateLimited
from projects.models import Attempts


@dataclass(frozen=True)
class AttemptLimit:
    name: str
    most: int
    minutes: int

    def spend(self, *who: str, on: str = "") -> None:
        """Count an attempt, or raise RateLimited. Trying what they tried `on` last time is no new attempt."""
        now = timezone.now()
        latest = _hashed(on) if on else ""
        # Read first, so that a flood of refusals takes no lock.
        if (known := self._rows(who).filter(resets_at__gt=now).first()) and self._check_attempt(known, latest):
            return
        with transaction.atomic():
            row, _ = Attempts.objects.select_for_update().get_or_create(key=self._key(who), defaults={"resets_at": now})
            if row.resets_at <= now:
                row.count, row.resets_at = 0, now + timedelta(minutes=self.minutes)
            elif self._check_attempt(row, latest):
                return
            row.count, row.latest = row.count + 1, latest
            row.save()

    def refund(self, *who: str) -> None:
        self._rows(who).filter(count__gt=0).update(count=F("count") - 1)

    def _check_attempt(self, row: Attempts, latest: str) -> bool:
        """Return whether the attempt repeats the last one. Raise RateLimited if it is a new one over the limit."""
        is_repeat = bool(latest) and latest == row.latest
        if row.count >= self.most and not is_repeat:
            raise RateLimited((row.resets_at - timezone.now()).total_seconds())
        return is_repeat

    def _key(self, who: tuple[str, ...]) -> str:
        return _hashed(repr((self.name, *who)))

    def _rows(self, who: tuple[str, ...]) -> QuerySet[Attempts]:
        return Attempts.objects.filter(key=self._key(who))


# The strict limit is for one address, or anyone could lock an admin out by guessing at their name.
SIGN_INS_TO_AN_ACCOUNT_FROM_AN_ADDRESS = AttemptLimit("sign-in", most=10, minutes=15)
SIGN_INS_FROM_AN_ADDRESS = AttemptLimit("sign-in from", most=50, minutes=15)
SIGN_INS_TO_AN_ACCOUNT = AttemptLimit("sign-in to", most=100, minutes=15)
# A whole class may sign up from behind one address.
SIGN_UPS = AttemptLimit("sign-up", most=settings.SIGN_UPS_PER_ADDRESS, minutes=10)
GUESSES = AttemptLimit("guess", most=30, minutes=10)


@contextmanager
def limit_sign_in(request: HttpRequest, name: str) -> Iterator[None]:
    """Count a sign-in, and refund it if the block succeeds.

    It is counted before the password is tried, or guesses that were sent together would all get through.
    """
    address, name = client_address(request), name.casefold()
    limits = {
        SIGN_INS_TO_AN_ACCOUNT_FROM_AN_ADDRESS: (name, address),
        SIGN_INS_FROM_AN_ADDRESS: (address,),
        SIGN_INS_TO_AN_ACCOUNT: (name,),
    }
    for limit, who in limits.items():
        limit.spend(*who)
    yield
    for limit, who in limits.items():
        limit.refund(*who)


def count_wrong_secret(request: HttpRequest, secret: str) -> None:
    """Count a token or link that opened nothing. Good ones are never held up, so a neighbour cannot stop paid work."""
    GUESSES.spend(client_address(request), on=secret)


def client_address(request: HttpRequest) -> str:
    """Return the caller's address, believing only what our own proxies appended.

    An IPv6 customer has a whole /64, which counts as one address.
    """
    hops = [*request.META.get("HTTP_X_FORWARDED_FOR", "").split(","), request.META.get("REMOTE_ADDR", "")]
    hops = [hop.strip() for hop in hops if hop.strip()] or [""]
    named = hops[max(len(hops) - 1 - settings.PROXIES, 0)]
    if ":" not in named:
        return str(named)
    try:
        address = ipaddress.IPv6Address(named)
    except ValueError:
        # Some proxies add the port.
        return str(named.rpartition(":")[0])
    return str(address.ipv4_mapped or ipaddress.IPv6Network((int(address), 64), strict=False))


def forget_old_attempts() -> None:
    if (old := Attempts.objects.filter(resets_at__lt=timezone.now())).exists():
        old.delete()


def _hashed(text: str) -> str:
    # The hash is keyed, since an address is easily found again from a plain hash. Stored rows depend on this salt.
    return salted_hmac("projects.attempts", text.encode(errors="replace"), algorithm="sha256").hexdigest()
