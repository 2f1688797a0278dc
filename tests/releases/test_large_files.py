"""Files that are stored in several chunks give what small ones do."""

import csv
import errno
import io
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, nullcontext

import pytest
from django.db import connection

from annotation.importing import vfd, vfd_staging
from annotation.releasing import reissuing, split_files
from annotation.releasing import rows as release_rows
from crowd.filters.hits import current_rule_set, find_hits, matcher_for
from crowd.imports import bulk_insert
from crowd.integrity import find_violations
from crowd.models import Answer
from crowd.work.screening import search_text_of
from jobs.context import JobRevoked
from releases.long_queries import query_chunks, reading_ahead
from releases.models import Release
from testkit import files
from tests.support.imports import undo


@pytest.mark.parametrize("staged_at_once", [2, 5, 100])
def test_equal_rows_in_different_chunks_all_count_once_and_can_be_searched(lab, monkeypatch, staged_at_once):
    monkeypatch.setattr(vfd, "ROWS_AT_ONCE", 3)
    monkeypatch.setattr(vfd_staging, "_STAGED_AT_ONCE", staged_at_once)
    rows = [
        ("Hi", "a.jpg", "1", "Back\\slash", ""),
        ("Ho", "b.jpg", "2", "", ""),
        ("asdfghjkl", "c.jpg", "3", "Eh", ""),
    ] * 4
    first, second = lab.import_dialogue(rows), lab.import_dialogue([*rows, rows[0]])
    counts = [
        [one[name] for name in ("utterances_added", "responses_added", "already_imported")] for one in (first, second)
    ]
    assert counts == [[3, 8, 0], [0, 1, 12]]
    assert [one["answer"]["verbal"] for one in lab.answers("text=BACK")] == ["Back\\slash"] * 5
    assert [one["item"]["utterance"] for one in lab.items("response")] == ["Hi", "Ho"]


@pytest.mark.parametrize("failing", [0, 3, 5])
def test_an_import_that_fails_at_one_chunk_can_be_undone_or_completed(transactional_db, lab, monkeypatch, failing):
    monkeypatch.setattr(vfd, "ROWS_AT_ONCE", 4)
    rows = [(f"Which is number {n // 2}?", "a.jpg", "1", f"That is answer {n}.", "") for n in range(24)]
    insert = bulk_insert._insert_answers

    def insert_until_full(rule_set, kind, answers, ids):
        insert(rule_set, kind, answers, ids)
        if any(f"answer {4 * failing}." in data for _, (data, _, _) in answers.values()):
            raise OSError(errno.ENOSPC, "No space left on device")

    def fail():
        with monkeypatch.context() as patched:
            patched.setattr(bulk_insert, "_insert_answers", insert_until_full)
            lab.import_file("vfd", files.vfd_table(rows), state="failed")

    fail()
    undo(lab)
    assert not Answer.objects.exists()
    fail()
    lab.import_dialogue(rows)
    stored = Answer.objects.filter(kind="response").values_list("item__source__data__text", "data__verbal")
    assert sorted(stored) == sorted((row[0], row[3]) for row in rows)
    assert find_violations() == []


def test_import_keys_are_those_that_stored_answers_have(lab):
    lab.import_dialogue([("Hi", "a.jpg", "1", "Hello", "")])
    assert [str(key) for key in Answer.objects.order_by("id").values_list("import_key", flat=True)] == [
        "c3b40708-9083-117c-3803-02e0757202bb",
        "53e72635-c622-6a81-a803-d2fa3a14f2d4",
    ]


def test_an_imported_answer_is_stored_as_screening_would_leave_it(lab):
    texts = ["Back\\slash \\N", 'A "tab"\there', "Two\r\nlines\n", "\\.", "ＷＩＤＥ 😀\u2028", "asdfghjkl", "x", ""]
    rows = [(f"{text} {n}", "😀.jpg", "1", text, texts[n - 1]) for n, text in enumerate(texts)]
    table = io.StringIO()
    csv.writer(table).writerows([("utterance", "image_path", "gf_id", "verbal", "non_verbal"), *rows])
    lab.import_file("vfd", table.getvalue().encode())
    answers = list(Answer.objects.order_by("id"))
    assert [one.data for one in answers] == [
        *({"text": row[0]} for row in rows),
        *({"verbal": row[3] or None, "non_verbal": row[4] or None} for row in rows),
    ]
    matcher = matcher_for(current_rule_set(answers[0].project))
    assert any(find_hits(matcher, one) for one in answers)
    for answer in answers:
        assert answer.search_text == search_text_of(answer.kind, answer.data)
        assert {(hit.field, hit.rule): hit.turns for hit in answer.hits.all()} == find_hits(matcher, answer)


def test_a_release_does_not_depend_on_the_size_of_its_chunks(lab, monkeypatch):
    lab.import_dialogue(files.dialogue(20, responses=3))

    def frozen(name):
        manifest = Release.objects.get(pk=lab.release(name=name)).manifest
        return manifest["files"], manifest["tasks"]

    whole = frozen("whole")
    monkeypatch.setattr(split_files, "_AT_ONCE", 7)
    monkeypatch.setattr(release_rows, "_AT_ONCE", 4)
    monkeypatch.setattr("annotation.releasing.negatives._MOST_BYTES_HELD", 0)
    assert frozen("in chunks") == whole
    assert all(split["rows"] for split in whole[1]["verbal"]["splits"].values())


@pytest.mark.parametrize("block", [reading_ahead, nullcontext])
def test_a_long_query_sees_one_moment_while_another_connection_writes(transactional_db, lab, block):
    lab.import_dialogue(files.dialogue(5, responses=1))

    def hold_all():
        with closing(connection):
            Answer.objects.update(hold="late")

    seen = []
    with block(), ThreadPoolExecutor(1) as other:
        for chunk in query_chunks(Answer.objects.order_by("id").values_list("hold"), 3):
            other.submit(hold_all).result()
            assert Answer.objects.count() == 10
            seen += chunk
    assert seen == [("",)] * 10 and not Answer.objects.filter(hold="").exists()


def test_a_long_query_can_be_given_up(lab):
    lab.import_dialogue(files.dialogue(5, responses=1))
    with (
        pytest.raises(JobRevoked),
        reading_ahead(),
        closing(query_chunks(Answer.objects.values_list("pk"), 2)) as chunks,
    ):
        next(chunks)
        raise JobRevoked
    assert Answer.objects.count() == 10


@pytest.mark.parametrize("step", [split_files, reissuing])
def test_a_job_whose_disk_fills_in_the_middle_of_a_long_query_says_so(transactional_db, lab, monkeypatch, step):
    lab.import_dialogue(files.dialogue(10, responses=1))
    leaver = lab.worker()
    leaver.answer(lab.batch("response", answers_per_item=2))
    release = lab.release()
    lab.api.post(f"workers/{leaver.id}/withdrawal/", {"confirm": True})
    monkeypatch.setattr(release_rows, "_AT_ONCE", 2)
    monkeypatch.setattr(step, "_AT_ONCE", 2)

    def write_elsewhere():
        with closing(connection):
            Release.objects.update(licence="CC0")

    def fill_the_disk(*arguments):
        # As the heartbeat does. On SQLite, a connection whose query began before that can no longer write.
        with ThreadPoolExecutor(1) as other:
            other.submit(write_elsewhere).result()
        raise OSError(errno.ENOSPC, "No space left on device")

    if step is reissuing:
        monkeypatch.setattr(reissuing.ReissuedSplits, "_stage_rows", lambda *arguments: None)
        started = lab.api.post(f"releases/{release}/reissue/", {}, 202)
    else:
        started = lab.api.post("releases/", {"project": lab.project, "name": "v2"}, 202)
    monkeypatch.setattr(step.TrueResponses, "add", fill_the_disk)
    assert "disk is full" in lab.wait(started, "failed")["error"]
