"""Keeping workers' names and marketplace ids out of a release."""

from collections.abc import Collection, Iterator

from crowd.access import workers_of
from crowd.identities import IDENTITY_SOURCES
from crowd.kinds import KINDS
from crowd.models import Answer, Seat, Worker
from jobs.scratch_database import batches
from projects.models import Project
from releases.models import NamingAnswer
from releases.names import Mention, NameFinder

NAMES_A_WORKER = "names_a_worker"
_MASK = "[a worker]"


class WorkerNames:
    """The names and ids of the people who have worked in a project, or could have."""

    def __init__(self, project: Project) -> None:
        self._seated = set(Seat.objects.filter(batch__project=project).values_list("worker", flat=True))
        self._finder = NameFinder(_names_of(list(workers_of(project).values_list("pk", flat=True))))
        # After the names, so that a worker who is erased meanwhile is in one or the other.
        self._naming_the_erased = set(NamingAnswer.objects.filter(answer__project=project).values_list("pk", flat=True))

    def are_in(self, answer_id: int, writer_id: int | None, text: str, shown: str = "") -> bool:
        """Say whether an answer names a worker. A name in the text that its writer was `shown` is no worker's."""
        if answer_id in self._naming_the_erased:
            return True
        return _names_someone(self._finder, self._seated, writer_id, text, shown)

    def masked(self, text: str) -> str:
        """Return text that an admin typed, with every name and id replaced."""
        mentions = [one for one in self._finder.mentions(text) if _counts(one, self._seated, None)]
        pieces, done = [], 0
        for mention in sorted(mentions, key=lambda one: (one.start, -one.end)):
            if mention.start >= done:
                pieces += [text[done : mention.start], _MASK]
            done = max(done, mention.end)
        return "".join(pieces) + text[done:]


def record_answers_naming(worker_id: int) -> None:
    """Note the answers that name a worker who is about to be erased, since nothing could find them afterwards."""
    finder = NameFinder(_names_of([worker_id]))
    projects = Seat.objects.filter(worker=worker_id).values("batch__project")
    answers = Answer.objects.filter(project__in=projects).exclude(worker=worker_id)
    naming = [
        NamingAnswer(answer_id)
        for answer_id, writer_id, kind, data in answers.values_list("pk", "worker", "kind", "data").iterator(2000)
        if any(_names_someone(finder, [worker_id], writer_id, text) for text in KINDS[kind].texts(data).values())
    ]
    for some in batches(naming, 500):
        NamingAnswer.objects.bulk_create(some, ignore_conflicts=True)


def _names_someone(
    finder: NameFinder, seated: Collection[int], writer_id: int | None, text: str, shown: str = ""
) -> bool:
    # Imported text comes from outside, where a lone first name is somebody else's.
    fellows = () if writer_id is None else seated
    written = {one.form.words for one in finder.mentions(text) if _counts(one, fellows, writer_id)}
    return bool(written and written - {one.form.words for one in finder.mentions(shown)})


def _counts(mention: Mention, fellows: Collection[int], writer_id: int | None) -> bool:
    if mention.form.only_in_own_text:
        return mention.owner == writer_id
    return mention.form.is_full or mention.owner in fellows


def _names_of(worker_ids: Collection[int]) -> Iterator[tuple[int, str]]:
    for some in batches(worker_ids, 5000):
        yield from Worker.objects.filter(pk__in=some, generated=False, erased_at=None).values_list("pk", "name")
        for source in IDENTITY_SOURCES.values():
            yield from source.ids_of(some).items()
