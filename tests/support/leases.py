"""Moves every lease past its deadline."""

from datetime import timedelta

from django.utils import timezone

from crowd.models import Lease


def let_leases_run_out():
    Lease.objects.update(expires_at=timezone.now() - timedelta(seconds=1))
