import os
from argparse import ArgumentParser
from typing import Any

from django.conf import settings
from django.core.management import BaseCommand, CommandError

from deixis.launcher.database import migrate
from deixis.launcher.services import SERVICES, WORKER_QUEUES, Address, command_for, environment_for
from deixis.management.commands.serve import add_address_arguments


class Command(BaseCommand):
    help = "Run one service, for a container or a process manager. `web` migrates first."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("service", choices=SERVICES)
        parser.add_argument("--queue", choices=WORKER_QUEUES, help="for `worker`: serve only this one")
        add_address_arguments(parser)

    def handle(self, *args: Any, service: str, host: str, port: int, queue: str | None = None, **options: Any) -> None:
        if queue and service != "worker":
            raise CommandError("Only `worker` takes --queue.")
        if service == "web":
            migrate()
        address = Address(host, port)
        command = command_for(service, address, [queue] if queue else WORKER_QUEUES)
        environment = environment_for(address, service)
        # Celery and granian import from their working folder.
        os.chdir(settings.DATA_DIR)
        os.execve(command[0], command, environment)
