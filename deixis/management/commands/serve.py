from argparse import ArgumentParser
from typing import Any

from django.conf import settings
from django.db import connection

from deixis.demo.seed import holds_demo
from deixis.launcher.database import migrate
from deixis.launcher.services import Address, Supervisor, require_free_port
from deixis.management.base import OperatorCommand
from projects.models import Staff


def add_address_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--port", type=int, default=8000, help="default: 8000")
    parser.add_argument("--host", default="127.0.0.1", help="default: 127.0.0.1; 0.0.0.0 lets other machines in")


class Command(OperatorCommand):
    help = "Migrate, then run the web server, the job workers and the scheduler until Ctrl-C."
    requires_system_checks = "__all__"

    def add_arguments(self, parser: ArgumentParser) -> None:
        add_address_arguments(parser)

    def prepare(self, address: Address) -> dict[str, str]:
        """Do what is due after migrating, and return the lines to print once the server is up, by label."""
        if holds_demo():
            self.stderr.write(
                "This database holds the demo: its token and links work, and every worker will see its open batches.\n"
                "For real work, set DEIXIS_DATA_DIR to a new folder."
            )
        if Staff.objects.exists():
            return {"Console": f"{address.public_url}/console/"}
        return {"First admin": f"run `deixis link NAME --role admin --port {address.port}` and open its link"}

    def handle(self, *args: Any, host: str, port: int, **options: Any) -> None:
        address = Address(host, port)
        require_free_port(address)
        migrate()
        lines = {**self.prepare(address), "API docs": f"{address.public_url}/api/v1/docs/", "Data": settings.DATA_DIR}
        connection.close()

        def announce() -> None:
            listing = "".join(f"  {label + ':':<13}{value}\n" for label, value in lines.items())
            self.stdout.write(f"\nDeixis is running. Ctrl-C stops it.\n\n{listing}\n")
            self.stdout.flush()

        Supervisor(address).run(announce)
        self.stdout.write("Stopped.")
