from argparse import ArgumentParser
from typing import Any

from django.core.management import BaseCommand, CommandError

from deixis.launcher.database import migrate
from projects.errors import Conflict
from projects.models import Role, Staff
from projects.staff_members import change_role


class Command(BaseCommand):
    help = "Change a staff account's role."
    requires_system_checks: list[str] = []

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("name")
        parser.add_argument("role", choices=Role.values)

    def handle(self, *args: Any, name: str, role: str, **options: Any) -> str:
        migrate()
        if (staff := Staff.objects.filter(name__iexact=name).first()) is None:
            raise CommandError(f"There is no account named {name}.")
        try:
            change_role(None, staff, role)
        except Conflict as refusal:
            raise CommandError(refusal.message) from refusal
        return f"{staff.name} has the role {role}."
