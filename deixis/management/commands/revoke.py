from argparse import ArgumentParser
from typing import Any

from deixis.launcher.database import migrate
from deixis.management.base import OperatorCommand, staff_named
from projects.credentials import revoke_credentials


class Command(OperatorCommand):
    help = "End a staff account's tokens, sign-in link, password and sessions. `deixis link` lets it in again."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("name")

    def handle(self, *args: Any, name: str, **options: Any) -> str:
        migrate()
        staff = staff_named(name)
        revoke_credentials(None, staff)
        return f"{staff.name} has no way in any more."
