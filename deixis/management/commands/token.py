from argparse import ArgumentParser
from typing import Any

from deixis.management.staff_command import StaffCommand
from projects.models import Staff
from projects.staff import issue_token


class Command(StaffCommand):
    help = "Print a new API token for a staff account, creating the account if needed. Its other tokens stay valid."

    def add_arguments(self, parser: ArgumentParser) -> None:
        super().add_arguments(parser)
        parser.add_argument("--days", type=float, help="how long it works; default: until it is revoked")

    def credential(self, staff: Staff, options: dict[str, Any]) -> str:
        return issue_token(None, staff, options["days"])
