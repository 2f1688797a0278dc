"""The rows of a payout's file."""

from collections.abc import Callable, Collection, Iterator, Sequence

from crowd.identities import IDENTITY_SOURCES
from crowd.models import Payout
from crowd.pay.file_payouts import payments_of, require_file
from formats.money import to_major
from projects.errors import Conflict

# A payout file's last columns, by name. Each gives its cells by worker, for a project's id and these workers' ids.
# A column without any cell is left out.
EXTRA_COLUMNS: dict[str, Callable[[int, Collection[int]], dict[int, str]]] = {}


def file_rows(payout: Payout) -> Iterator[Sequence[object]]:
    """Yield the header, and a row for each worker."""
    require_file(payout)
    payments = payments_of(payout)
    if not payments:
        raise Conflict("void", "This payout is void, so it has no file. Its amounts are payable again.")
    worker_ids = [payment.worker.pk for payment in payments]
    known_as = {column: source.ids_of(worker_ids) for column, source in sorted(IDENTITY_SOURCES.items())}
    extra = {column: cells_of(payout.project_id, worker_ids) for column, cells_of in EXTRA_COLUMNS.items()}
    extra = {column: cells for column, cells in extra.items() if cells}
    yield ("worker", "name", *known_as, "amount", "amount_minor", "currency", "worker_state", "payout", *extra)
    for payment in payments:
        worker, money = payment.worker, (to_major(payment.amount, payout.currency), payment.amount, payout.currency)
        outside_ids = (ids.get(worker.pk, "") for ids in known_as.values())
        extra_cells = (cells.get(worker.pk, "") for cells in extra.values())
        yield (worker.pk, worker.name, *outside_ids, *money, worker.state, payout.pk, *extra_cells)
