from collections.abc import Iterable
from dataclasses import dataclass

from django.db.models import Count

from crowd.models import Batch, Slot


@dataclass(frozen=True)
class BatchProgress:
    """A batch's slots, by state."""

    open: int = 0
    leased: int = 0
    answered: int = 0
    cancelled: int = 0

    @property
    def wanted(self) -> int:
        return self.open + self.leased + self.answered

    @property
    def complete(self) -> bool:
        return self.answered > 0 and self.answered == self.wanted


def progress_of(batches: Iterable[Batch]) -> dict[int, BatchProgress]:
    counts: dict[int, dict[str, int]] = {batch.pk: {} for batch in batches}
    for batch_id, state, count in (
        Slot.objects.filter(batch__in=counts).values_list("batch", "state").annotate(slots=Count("*"))
    ):
        counts[batch_id][state] = count
    return {batch_id: BatchProgress(**by_state) for batch_id, by_state in counts.items()}


def with_progress(batches: Iterable[Batch]) -> list[tuple[Batch, BatchProgress]]:
    listed = list(batches)
    return list(zip(listed, progress_of(listed).values(), strict=True))
