"""Working out a study's length, reward and places from a batch and its pilot."""

import math
import statistics
from dataclasses import dataclass

from django.conf import settings
from django.db.models import F, QuerySet

from crowd.models import Batch, BatchState, Seat, Slot, SlotState
from crowd.work.assignment import counterparts_of
from formats.money import format_money
from marketplaces.models import Entrance, EntranceKind, Outcome, Visit
from marketplaces.prolific.account import require_account
from marketplaces.visits import with_answer_counts
from projects.errors import invalid
from projects.etags import Facts

# Answers' own times leave out the consent form and the instructions, which Prolific counts.
READING_SECONDS = 120
MAX_MINUTES = 24 * 60
MAX_PLACES = 100_000


@dataclass(frozen=True)
class StudyPlan:
    batch: Batch
    answers_per_visit: int
    minutes: int
    # How the minutes were found, for people.
    timing: str
    reward: int
    places: int

    @property
    def facts(self) -> Facts:
        currency = self.batch.project.currency
        studies = Entrance.objects.filter(batch=self.batch, kind=EntranceKind.PROLIFIC)
        return {
            "Answers a visit": self.answers_per_visit,
            "Minutes a visit": self.minutes,
            "Reward": format_money(self.reward, currency),
            "An hour": format_money(self.reward * 60 // self.minutes, currency),
            "Places": self.places,
            "Rewards, before fees and tax": format_money(self.reward * self.places, currency),
            # This keeps a form that is sent twice from making two entrances.
            "Prolific studies that the batch already has": studies.count(),
        }


def pilots_for(batch: Batch) -> QuerySet[Batch]:
    """Return the batches whose workers' times can stand for this one's, the latest first."""
    timed = Seat.objects.filter(answered__gt=0, seconds__gt=0, batch__project=batch.project_id)
    return batch.project.batches.filter(kind=batch.kind, pk__in=timed.values("batch")).order_by("-id")


def answers_wanted(batch: Batch) -> int:
    """Return how many answers an entrance to the batch can still be given, in all of its conditions."""
    batches = [one for one in counterparts_of(batch) if one.state != BatchState.CLOSED]
    return Slot.objects.filter(batch__in=batches, state__in=[SlotState.OPEN, SlotState.SCHEDULED]).count()


def least_reward(minutes: int, currency: str) -> int:
    return math.ceil(minutes * settings.PROLIFIC_LEAST_HOURLY[currency] / 60)


def plan_study(
    batch: Batch,
    answers_per_visit: int,
    pilot: Batch | None = None,
    minutes: int | None = None,
    reward: int | None = None,
    places: int | None = None,
) -> StudyPlan:
    """Fill in what is left out. The reward pays Prolific's recommended wage, or the project's floor if that is more."""
    project = batch.project
    require_account(project)
    if batch.max_answers_per_worker and answers_per_visit > batch.max_answers_per_worker:
        raise invalid("answers_per_visit", f"The batch lets a worker give at most {batch.max_answers_per_worker:,}.")
    timing = "The minutes are as you gave them."
    if minutes is None:
        seconds, timing = _visit_seconds(_choose_pilot(batch, pilot), answers_per_visit)
        minutes = max(math.ceil(round(seconds / 60, 6)), 1)
    if minutes > MAX_MINUTES:
        raise invalid("answers_per_visit", f"A visit would take {minutes:,} minutes. Ask for fewer answers.")
    if reward is None:
        hourly = max(settings.PROLIFIC_RECOMMENDED_HOURLY[project.currency], project.wage_floor or 0)
        reward = math.ceil(minutes * hourly / 60)
    if reward < (least := least_reward(minutes, project.currency)):
        least_shown = format_money(least, project.currency)
        raise invalid("reward", f"Prolific asks for at least {least_shown} for {minutes:,} minutes.")
    return StudyPlan(batch, answers_per_visit, minutes, timing, reward, places or _places(batch, answers_per_visit))


def _choose_pilot(batch: Batch, chosen: Batch | None) -> Batch:
    pilots = pilots_for(batch)
    if chosen and not pilots.filter(pk=chosen.pk).exists():
        raise invalid("pilot", "Choose a batch of this project, and of the same kind, that workers have answered.")
    if pilot := chosen or pilots.filter(pk=batch.pk).first() or pilots.first():
        return pilot
    raise invalid("minutes", "No batch of this kind has been answered yet. Run a pilot, or give your own estimate.")


def _visit_seconds(pilot: Batch, answers: int) -> tuple[float, str]:
    """Return the median time of a visit with this many answers, and a sentence on how it was found."""
    seats = Seat.objects.filter(batch=pilot, answered__gt=0, seconds__gt=0)
    paces = [seconds / answered for seconds, answered in seats.values_list("seconds", "answered")]
    pace = statistics.median(paces)
    completed = with_answer_counts(Visit.objects.filter(batch=pilot, outcome=Outcome.COMPLETED))
    visits = completed.filter(answers__gte=F("wanted")).values_list("started_at", "ended_at", "answers")
    # A visit's reading is done once, so only the difference in answers is priced at the pace.
    times = [(end - start).total_seconds() + (answers - given) * pace for start, end, given in visits]
    if times:
        seconds = max(statistics.median(times), answers * pace)
        return seconds, f"The minutes come from the median of the completed visits to “{pilot.name}” ({len(times):,})."
    return answers * pace + READING_SECONDS, (
        f"The median worker of “{pilot.name}” took {pace:.1f} seconds an answer. "
        f"The minutes add {READING_SECONDS // 60} for reading the instructions."
    )


def _places(batch: Batch, answers_per_visit: int) -> int:
    if not (wanted := answers_wanted(batch)):
        raise invalid("places", "The batch wants no answers yet. Open it first, or give the number of places.")
    # Each of an item's answers comes from another person.
    return min(max(math.ceil(wanted / answers_per_visit), min(batch.answers_per_item, wanted)), MAX_PLACES)
