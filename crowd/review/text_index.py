"""The upkeep of the text index. The sweep indexes whole blocks of ids, so submits and imports do nothing for it.

A block is used only while its count and its sum of ids are the counter's, which covers added and deleted answers.
Whatever changes the `search_text` or the `data` of a screened answer must call `forget_texts`.
"""

import time
from collections.abc import Collection, Sequence

from django.db import transaction
from django.db.models import QuerySet, Sum

from crowd.bulk_writes import insert_many
from crowd.kinds import AnswerData
from crowd.models import Answer, AnswerBlockCount, TextBitmap, TextBlock
from crowd.models.counters import IDS_PER_BLOCK
from crowd.paging import in_blocks
from jobs.models import Job, JobState
from projects.actions import lock_project
from projects.models import Project

# The bitmaps of a block take thousands of rows, however few of its answers are the project's.
_FEWEST_INDEXED = IDS_PER_BLOCK // 8
_SECONDS_PER_SWEEP = 1.0
_INDEXED = ("pk", "search_text", "data")

# A count and a sum of ids, by project and block.
_Totals = dict[tuple[int, int], tuple[int, int]]


def block_totals(**conditions: int) -> _Totals:
    counts = AnswerBlockCount.objects.filter(**conditions)
    rows = counts.values_list("project", "block").annotate(Sum("count"), Sum("id_sum"))
    return {(project, block): (int(count), int(id_sum)) for project, block, count, id_sum in rows if count}


def forget_texts(project_id: int, answer_ids: Collection[int]) -> None:
    """Drop the blocks of these answers, and with them all trace of their old texts. Needs the project's lock."""
    TextBlock.objects.filter(project=project_id, number__in={pk // IDS_PER_BLOCK for pk in answer_ids}).delete()


def update_text_index(seconds: float = float("inf")) -> None:
    """Drop the blocks that are out of date, and index those that lack it until the time is up."""
    deadline, totals = time.monotonic() + seconds, block_totals()
    stored = TextBlock.objects.filter(count__gt=0).values_list("project", "number", "count", "id_sum")
    indexed = {(project_id, number): (count, id_sum) for project_id, number, count, id_sum in stored}
    outdated = [key for key, own in indexed.items() if totals.get(key) != own]
    _drop_blocks(outdated)
    # The last block is still filling.
    last = max((number for _, number in totals), default=0)
    # An import is left all of the machine. This is read only if there is a block to index.
    importing = Job.objects.filter(type="import", state=JobState.RUNNING).values_list("project", flat=True)
    for project_id, number in sorted(totals.keys() - (indexed.keys() - outdated)):
        if number < last and totals[project_id, number][0] >= _FEWEST_INDEXED and project_id not in importing:
            _index_block(project_id, number)
            if time.monotonic() > deadline:
                return


def update_text_index_in_sweep() -> None:
    update_text_index(_SECONDS_PER_SWEEP)


def rebuild_text_index() -> None:
    _drop_blocks(list(TextBlock.objects.values_list("project", "number")))
    update_text_index()


def _drop_blocks(keys: Sequence[tuple[int, int]]) -> None:
    for project_id, number in keys:
        with transaction.atomic():
            if _lock_unless_deleting(project_id):
                forget_texts(project_id, [number * IDS_PER_BLOCK])


def _lock_unless_deleting(project_id: int) -> bool:
    try:
        return not lock_project(project_id).deleting
    except Project.DoesNotExist:
        return False


def _answers_in(project_id: int, number: int) -> QuerySet[Answer]:
    return Answer.objects.filter(in_blocks(number, number), project=project_id)


def _index_block(project_id: int, number: int) -> None:
    """Index a block without holding a lock meanwhile. Its row is stored first, so a change of text can delete it."""
    answers = _answers_in(project_id, number)
    if answers.filter(screened=False).exists():
        return
    with transaction.atomic():
        if not _lock_unless_deleting(project_id):
            return
        block, _ = TextBlock.objects.get_or_create(project_id=project_id, number=number)
    texts = list(answers.filter(screened=True).values_list(*_INDEXED))
    words, bitmaps = _index_of(texts)
    described = {"count": len(texts), "id_sum": sum(pk for pk, *_ in texts), "words": words}
    unfinished = TextBlock.objects.filter(pk=block.pk, count=0)
    with transaction.atomic():
        if texts and _lock_unless_deleting(project_id) and unfinished.update(**described):
            insert_many(TextBitmap._meta.db_table, None, {"block_id": block.pk}, ["key", "bits"], list(bitmaps.items()))


def _index_of(answers: Sequence[tuple[int, str, AnswerData]]) -> tuple[bytes, dict[bytes, bytes]]:
    # Every process loads this module, and few of them need numpy.
    from crowd.review.text_bitmaps import index_of

    return index_of(answers)


def count_wrong_blocks() -> int:
    """Return how many of the blocks in use differ from their answers' texts."""
    wrong = 0
    for block in TextBlock.objects.filter(count__gt=0):
        texts = list(_answers_in(block.project_id, block.number).values_list(*_INDEXED))
        if (len(texts), sum(pk for pk, *_ in texts)) == (block.count, block.id_sum):
            needed = _index_of(texts)
            # These are read last, as they are gone if a text has changed meanwhile.
            rows = TextBitmap.objects.filter(block=block).values_list("key", "bits")
            stored = {bytes(key): bytes(bits) for key, bits in rows}
            wrong += bool(stored) and (bytes(block.words), stored) != needed
    return wrong
