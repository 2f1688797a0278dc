from argparse import ArgumentParser
from typing import Any

from django.core.management import BaseCommand, CommandError

from deixis.launcher.database import migrate
from projects.credentials import revoke_credentials
from projects.models import Staff


class Command(BaseCommand):
    help = "End a staff account's tokens, sign-in link, password and sessions. `deixis link` lets it in again."
    requires_system_checks: list[str] = []

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("name")

    def handle(self, *args: Any, name: str, **options: Any) -> str:
        migrate()
        if (staff := Staff.objects.filter(name__iexact=name).first()) is None:
            raise CommandError(f"There is no account named {name}.")
        revoke_credentials(None, staff)
        return f"{staff.name} has no way in any more."
