"""Ledger entries that someone else is about to pay, and that no payout may take meanwhile."""

from collections.abc import Callable

from django.db.models import Q

from projects.models import Project

# Each selects the entries that it reserves in a project. An empty Q reserves none.
RESERVERS: list[Callable[[Project], Q]] = []


def register_reserver(reserve: Callable[[Project], Q]) -> None:
    RESERVERS.append(reserve)


def unreserved(project: Project) -> Q:
    return Q(*(~reserved for reserve in RESERVERS if (reserved := reserve(project))))
