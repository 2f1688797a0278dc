"""Keeping workers' names and marketplace ids out of a release."""

import json
from collections.abc import Collection, Iterator
from functools import partial

from django.db.models import Exists, OuterRef

from crowd.access import projects_of, workers_of
from crowd.kinds import KINDS, AnswerData
from crowd.models import Answer, Correction, ErasureKind, Seat, Worker
from crowd.privacy.erasure import make_scope, start_erasure
from crowd.privacy.text_columns import text_of, texts_in
from crowd.privacy.text_erasure import mask_answer, masked_data
from crowd.workers.names import names_of
from formats.text import mask_spans
from formats.words import is_known_word
from jobs.files import chunked
from projects.models import Project
from releases.frozen import FrozenRelease
from releases.models import ClearedAnswer, NamingAnswer
from releases.name_finder import Mention, NameFinder, folded_words
from releases.scrubbing import Scrubber, Unwanted

NAMES_A_WORKER = "names_a_worker"
_MASK = "[a worker]"


class WorkerNames:
    """The names and ids of the people who have worked in a project, or could have."""

    def __init__(self, project: Project) -> None:
        self._seated = set(Seat.objects.filter(batch__project=project).values_list("worker", flat=True))
        self._finder = NameFinder(_names_of(list(workers_of(project).values_list("pk", flat=True))))
        # After the names, so that a worker who is erased meanwhile is in one or the other.
        self._naming_the_erased = set(NamingAnswer.objects.filter(answer__project=project).values_list("pk", flat=True))
        self._cleared = _cleared_answers(project)

    def are_in(self, answer_id: int, writer_id: int | None, text: str, shown: str = "") -> bool:
        """Say whether an answer names a worker. A name in the text that its writer was `shown` is no worker's."""
        if answer_id in self._cleared:
            return False
        if answer_id in self._naming_the_erased:
            return True
        return self._finder.has_names and _names_someone(self._finder, self._seated, writer_id, text, shown)

    def masked(self, text: str) -> str:
        """Return text that an admin typed, with every name and id replaced."""
        mentions = [one for one in self._finder.mentions(text) if _counts(one, self._seated, None)]
        pieces, done = [], 0
        for mention in sorted(mentions, key=lambda one: (one.start, -one.end)):
            if mention.start >= done:
                pieces += [text[done : mention.start], _MASK]
            done = max(done, mention.end)
        return "".join(pieces) + text[done:]

    def split_at_names(self, text: str) -> list[tuple[str, bool]]:
        """Return a text in pieces, each with whether it could be a worker's name."""
        pieces, done = [], 0
        for mention in sorted(self._finder.mentions(text), key=lambda one: (one.start, -one.end)):
            if mention.start >= done:
                pieces += [(text[done : mention.start], False), (text[mention.start : mention.end], True)]
                done = mention.end
        return [*pieces, (text[done:], False)]


def erase_name_from_answers(worker_id: int) -> None:
    """Deal with the answers that name a worker who is about to be erased, since nothing could find them afterwards.

    No release takes them. Those that hold a whole name or an id lose it, and are erased from any release.
    """
    names = list(_names_of([worker_id]))
    finder, whole = NameFinder(names), {folded_words(name) for _, name in names}

    # A nickname such as Paris is more likely the city in someone else's answer, and blacking out cannot be undone.
    telling = {words for words in whole if not is_known_word(" ".join(words))}

    def mask(writer_id: int | None, text: str) -> str:
        names = whole if writer_id == worker_id else telling
        mentions = (one for one in finder.mentions(text) if one.form.is_full or one.form.words in names)
        return mask_spans(text, [(one.start, one.end) for one in mentions])

    for project in projects_of(worker_id):
        seated = set(Seat.objects.filter(worker=worker_id, batch__project=project).values_list("worker", flat=True))
        naming = _answers_naming(project, finder, seated)
        for some in chunked(naming, 500):
            NamingAnswer.objects.bulk_create(map(NamingAnswer, some), ignore_conflicts=True)
        masks = {answer_id: partial(mask, writer_id) for answer_id, (writer_id, _) in naming.items()}
        erased = [answer_id for answer_id, (_, data) in naming.items() if masked_data(data, masks[answer_id]) != data]
        originals = []
        earlier = Correction.objects.filter(answer__project=project).values_list("answer", "answer__worker", "before")
        for answer_id, writer_id, before in earlier.iterator():
            if _names_someone(finder, seated, writer_id, text_of(before)):
                masks[answer_id] = partial(mask, writer_id)
                if masked_data(before, masks[answer_id]) != before:
                    originals.append((answer_id, before))
        corrected = {answer_id for answer_id, _ in originals}
        # A release may be older than the name. Once that is gone, only these answers' ids can find its rows.
        texts = {text for answer_id, data in originals for text in texts_in(data) if masks[answer_id](text) != text}
        if _are_released(project, texts):
            erased = sorted({*erased, *corrected})
        if erased or corrected:
            start_erasure(None, project, partial(make_scope, project, ErasureKind.TEXT, answer_ids=erased))
        for answer_id in sorted({*erased, *corrected}):
            mask_answer(answer_id, masks[answer_id])


def _are_released(project: Project, texts: Collection[str]) -> bool:
    unwanted, releases = Unwanted(texts=frozenset(texts)), project.releases.filter(manifest__isnull=False)
    return bool(texts) and any(Scrubber(FrozenRelease(one), unwanted).finds_anything() for one in releases.iterator(1))


def _cleared_answers(project: Project) -> set[int]:
    corrected_since = Correction.objects.filter(answer=OuterRef("pk"), created_at__gt=OuterRef("cleared_at"))
    return set(
        ClearedAnswer.objects.filter(~Exists(corrected_since), answer__project=project).values_list("pk", flat=True)
    )


def _answers_naming(
    project: Project, finder: NameFinder, seated: Collection[int]
) -> dict[int, tuple[int | None, AnswerData]]:
    """Return the writer and the data of each answer that has one of the finder's names."""
    naming: dict[int, tuple[int | None, AnswerData]] = {}
    cleared = _cleared_answers(project)
    for answer_id, writer_id, data in project.answer_set.order_by("id").values_list("pk", "worker", "data").iterator():
        text = text_of(data)
        # Few answers need their item read.
        if answer_id not in cleared and _names_someone(finder, seated, writer_id, text):
            repeats_its_source = Answer.objects.values_list("item__source", flat=True).get(pk=answer_id) in naming
            if repeats_its_source or _names_someone(finder, seated, writer_id, text, _shown_for(answer_id)):
                naming[answer_id] = writer_id, data
    return naming


def _shown_for(answer_id: int) -> str:
    """Return all the text of the item, and of its batch's questions, as its page got them."""
    kind, item_id, questions = Answer.objects.values_list("kind", "item", "batch__questions").get(pk=answer_id)
    item = KINDS[kind].present([item_id], KINDS[kind].default_options())[item_id]
    return json.dumps([item, questions], ensure_ascii=False)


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
    for some in chunked(worker_ids, 5000):
        yield from names_of(list(Worker.objects.filter(pk__in=some, generated=False).values_list("pk", flat=True)))
