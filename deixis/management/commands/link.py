from argparse import ArgumentParser
from typing import Any

from deixis.launcher.services import Address
from deixis.management.commands.serve import add_address_arguments
from deixis.management.commands.token import CredentialCommand
from projects.credentials import issue_sign_in_path
from projects.models import Staff


class Command(CredentialCommand):
    help = "Print a link that signs a staff account in to the console for a day, creating the account if needed."

    def add_arguments(self, parser: ArgumentParser) -> None:
        super().add_arguments(parser)
        add_address_arguments(parser)

    def credential(self, staff: Staff, options: dict[str, Any]) -> str:
        return Address(options["host"], options["port"]).public_url + issue_sign_in_path(None, staff)
