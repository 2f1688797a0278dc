"""How each worker's answers have fared in review."""

from collections import Counter, defaultdict
from dataclasses import dataclass

from django.db.models import Count, Sum

from crowd.models import Seat, Verdict, Worker
from projects.models import Project


@dataclass(frozen=True)
class Tally:
    worker: Worker
    answers: int
    accepted: int
    excluded: int
    rejected: int
    suspicion: float

    @property
    def reviewed(self) -> int:
        return self.accepted + self.excluded + self.rejected

    @property
    def unreviewed(self) -> int:
        return self.answers - self.reviewed

    @property
    def acceptance(self) -> float | None:
        """Of the reviewed answers alone: one that nobody has read says nothing about its writer."""
        return self.accepted / self.reviewed if self.reviewed else None


def tallies(project: Project, batch_id: int | None = None) -> list[Tally]:
    """For everyone who has answered, the most suspect first."""
    batch_ids = [pk for pk in project.batches.values_list("pk", flat=True) if batch_id in (None, pk)]
    verdicts: dict[int, Counter[str]] = defaultdict(Counter)
    decided = project.answer_set.filter(decided_as__in=Verdict.values, batch__in=batch_ids)
    # Grouped in the order of the index, which spares a sort.
    counted = decided.values_list("decided_as", "project", "kind", "batch", "worker").annotate(count=Count("*"))
    for verdict, *_, worker_id, count in counted:
        verdicts[worker_id][verdict] += count
    seats = Seat.objects.filter(batch__in=batch_ids, answered__gt=0)
    answered = dict(seats.values_list("worker").annotate(Sum("answered")))
    suspicion = dict(project.participants.values_list("worker", "suspicion"))
    found = [
        Tally(
            worker,
            answered[worker.pk],
            verdicts[worker.pk][Verdict.ACCEPT],
            verdicts[worker.pk][Verdict.EXCLUDE],
            verdicts[worker.pk][Verdict.REJECT],
            suspicion.get(worker.pk, 0),
        )
        for worker in Worker.objects.filter(pk__in=seats.values("worker"))
        if worker.pk in answered
    ]
    return sorted(found, key=lambda tally: (-round(tally.suspicion, 2), tally.worker.pk))
