import os
import sqlite3
from contextlib import closing
from tempfile import TemporaryFile
from unittest.mock import patch

import pytest

from annotation.releasing import negatives
from annotation.releasing.negatives import NegativePool, TrueResponses


def one_utterance(rows):
    return [(0, key) for key in range(rows)]


def nearly_one_utterance(rows):
    return [(key if key < 12 else -1, key) for key in range(rows)]


def nearly_one_response(rows):
    return [(number, 0 if number % 40 else number) for number in range(rows)]


def work_of_drawing(rows):
    """Draw nine negatives for each pair of a prompt and a response. Count the queries' work and the reads."""
    with closing(sqlite3.connect(":memory:")) as database, TemporaryFile() as pairs, TemporaryFile() as responses:
        truths = TrueResponses(database, pairs)
        # Keys are hashes, whose bits do not cancel out as those of small numbers do.
        truths.add({(prompt << 32, key) for prompt, key in rows})
        eligible = {key for _, key in rows}
        true_of = {}
        for prompt, key in rows:
            true_of.setdefault(prompt, set()).add(key)
        ticks = []
        database.set_progress_handler(lambda: ticks.append(1), 100)
        pool = NegativePool(truths, "pool", responses, "seed")
        pool.add((key, b"%d" % key, None) for _, key in rows)
        with patch("os.pread", wraps=os.pread) as read:
            draws = [pool.draw(9, prompt << 32) for prompt, _ in rows]
        for (prompt, _), responses in zip(rows, draws, strict=True):
            drawn = [int(text) for text, _, _ in responses]
            assert len(set(drawn)) == len(drawn) == min(9, len(eligible) - len(true_of[prompt]))
            assert true_of[prompt].isdisjoint(drawn)
        return read.call_count + len(ticks)


@pytest.mark.parametrize("rows_of", [one_utterance, nearly_one_utterance, nearly_one_response])
def test_ten_times_the_rows_take_about_ten_times_the_work(rows_of, monkeypatch):
    # Otherwise these small pools would be read whole, and their draws not counted.
    monkeypatch.setattr(negatives, "_MOST_BYTES_HELD", 0)
    assert work_of_drawing(rows_of(1500)) < 13 * work_of_drawing(rows_of(150))
