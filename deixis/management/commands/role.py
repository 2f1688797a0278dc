from argparse import ArgumentParser
from typing import Any

from deixis.launcher.database import migrate
from deixis.management.base import OperatorCommand, staff_named
from projects.models import Role
from projects.staff_members import change_role


class Command(OperatorCommand):
    help = "Change a staff account's role."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("name")
        parser.add_argument("role", choices=Role.values)

    def handle(self, *args: Any, name: str, role: str, **options: Any) -> str:
        migrate()
        staff = staff_named(name)
        change_role(None, staff, role)
        return f"{staff.name} has the role {role}."
