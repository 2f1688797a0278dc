import os
from argparse import ArgumentParser
from typing import Any

from django.core.management import BaseCommand

from deixis.launcher.database import migrate
from deixis.launcher.services import SERVICES, Address, command_for, environment_for, working_folder
from deixis.management.commands.serve import add_address_arguments


class Command(BaseCommand):
    help = "Run one service, for a container or a process manager. `web` migrates first."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("service", choices=SERVICES)
        add_address_arguments(parser)

    def handle(self, *args: Any, service: str, host: str, port: int, **options: Any) -> None:
        if service == "web":
            migrate()
        address = Address(host, port)
        command, environment = command_for(service, address), environment_for(address)
        os.chdir(working_folder())
        os.execve(command[0], command, environment)
