"""What the operator's commands share."""

from typing import Any

from django.core.exceptions import ValidationError
from django.core.management import BaseCommand, CommandError

from projects.errors import Conflict, refusal_message
from projects.models import Staff


class OperatorCommand(BaseCommand):
    """A command that reports a refused write as an error message, not as a traceback."""

    # Django's checks would load every view, and most commands serve none.
    requires_system_checks: Any = []

    def execute(self, *args: Any, **options: Any) -> str | None:
        try:
            return super().execute(*args, **options)
        except (Conflict, ValidationError) as refusal:
            raise CommandError(refusal_message(refusal)) from refusal


def staff_named(name: str) -> Staff:
    if (staff := Staff.objects.filter(name__iexact=name).first()) is None:
        raise CommandError(f"There is no account named {name}.")
    return staff
