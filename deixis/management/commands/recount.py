"""`deixis recount`, which mends the counters if `deixis doctor` finds them wrong."""

from typing import Any

from crowd.counters import recount
from crowd.review.text_index import rebuild_text_index
from deixis.management.base import OperatorCommand


class Command(OperatorCommand):
    help = "Rebuild the counters and the text index from the rows. The server may keep running."

    def handle(self, *args: Any, **options: Any) -> str:
        recount()
        rebuild_text_index()
        return "The counters and the text index are rebuilt."
