import sys
from argparse import ArgumentParser
from typing import Any

from django.conf import settings
from django.core.management import CommandError
from django.db import transaction

from deixis.launcher.database import migrate
from deixis.management.base import OperatorCommand
from projects.credentials import issue_token
from projects.models import Project, Role, Staff
from projects.staff_members import add_member, ensure_staff, reopen_account


class CredentialCommand(OperatorCommand):
    """Finds or creates a staff account, and prints one credential for it."""

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("name")
        parser.add_argument("--role", choices=Role.values, help="needed for a new account")
        parser.add_argument(
            "--project", type=int, action="append", default=[], metavar="ID", help="also make it a member; may repeat"
        )

    def credential(self, staff: Staff, options: dict[str, Any]) -> str:
        raise NotImplementedError

    def handle(self, *args: Any, name: str, role: str | None, project: list[int], **options: Any) -> str:
        migrate()
        if sys.stderr.isatty() and not Staff.objects.exists():
            # The usual slip is to run this from another folder than the server's.
            self.stderr.write(f"This is the first account of the server whose data folder is {settings.DATA_DIR}.")
        role = role or Staff.objects.filter(name__iexact=name).values_list("role", flat=True).first()
        if role is None:
            raise CommandError(f"There is no account named {name}. Add --role admin or --role researcher to create it.")
        with transaction.atomic():
            staff, _ = ensure_staff(None, name, role)
            reopen_account(staff)
            for project_id in project:
                if (joined := Project.objects.filter(pk=project_id).first()) is None:
                    raise CommandError(f"No project has the id {project_id}.")
                add_member(None, joined, staff)
            return self.credential(staff, options)


class Command(CredentialCommand):
    help = "Print a new API token for a staff account, creating the account if needed. Its other tokens stay valid."

    def add_arguments(self, parser: ArgumentParser) -> None:
        super().add_arguments(parser)
        parser.add_argument("--days", type=float, help="how long it works; default: until it is revoked")

    def credential(self, staff: Staff, options: dict[str, Any]) -> str:
        return issue_token(None, staff, options["days"])
