"""How far each writer goes from the templates, and how varied their wording is."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

from django.db.models import Avg, Count, Sum

from paraphrase.checking.checker import MIN_DISTANCE
from paraphrase.checking.distance import distance, word_pairs
from paraphrase.models import Paraphrase
from projects.models import Project

# A share of distinct pairs falls as a text grows, so everyone is measured on this many.
PAIRS_MEASURED = 1000
_DIALOGS_READ = 12


@dataclass(frozen=True)
class AuthorStats:
    worker: int
    name: str
    dialogs: int
    distance: float
    # The share of their turns that are barely changed.
    barely_changed: float
    # The share of their latest pairs of words that differ from one another, and how many pairs that is of.
    variety: float | None
    pairs: int


def measure_paraphrase(templates: Sequence[str], texts: Sequence[str]) -> Paraphrase:
    """Return an unsaved row that lacks its answer, so that the measuring can precede the answer's transaction."""
    distances = [distance(template, text) for template, text in zip(templates, texts, strict=True)]
    return Paraphrase(distance=fmean(distances), barely_changed=sum(one < MIN_DISTANCE for one in distances))


def author_stats(project: Project, worker_id: int | None = None) -> list[AuthorStats]:
    """Return each writer's figures, the closest to the templates first. A revised answer counts as its revision."""
    written = Paraphrase.objects.filter(answer__project=project, answer__worker__isnull=False, answer__revision=None)
    written = written if worker_id is None else written.filter(answer__worker=worker_id)
    sums = written.values_list("answer__worker", "answer__worker__name").annotate(
        Count("pk"), Avg("distance"), Sum("barely_changed"), Sum("answer__item__dialog__turn_count")
    )
    found = []
    for worker, name, dialogs, mean, barely_changed, turns in sums:
        latest = written.filter(answer__worker=worker).order_by("-pk").values_list("answer__data", flat=True)
        pairs = word_pairs(text for data in latest[:_DIALOGS_READ] for text in data["turns"])[:PAIRS_MEASURED]
        variety = len(set(pairs)) / len(pairs) if pairs else None
        found.append(AuthorStats(worker, name, dialogs, mean, barely_changed / turns, variety, len(pairs)))
    return sorted(found, key=lambda writer: (writer.distance, writer.worker))
