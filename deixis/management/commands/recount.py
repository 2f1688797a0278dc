"""`deixis recount`, which mends the counters if `deixis doctor` finds them wrong."""

from typing import Any

from crowd.counters import recount
from deixis.management.base import OperatorCommand


class Command(OperatorCommand):
    help = "Count answers, slots, items and pay again from their rows. The server may keep running."

    def handle(self, *args: Any, **options: Any) -> str:
        recount()
        return "The counters are rebuilt."
