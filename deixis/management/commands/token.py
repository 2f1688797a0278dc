from typing import Any

from deixis.management.staff_command import StaffCommand
from projects.models import Staff
from projects.staff import issue_token


class Command(StaffCommand):
    help = "Print a new API token for a staff account, creating the account if needed. Its other tokens stay valid."

    def credential(self, staff: Staff, options: dict[str, Any]) -> str:
        return issue_token(None, staff)
