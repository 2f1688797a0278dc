import sqlite3
from contextlib import closing

import pytest

from annotation.releasing.negatives import NegativePool


def one_utterance(rows):
    return [(0, key) for key in range(rows)]


def nearly_one_utterance(rows):
    return [(key if key < 12 else -1, key) for key in range(rows)]


def nearly_one_response(rows):
    return [(number, 0 if number % 40 else number) for number in range(rows)]


def work_of_drawing(rows):
    """Draw nine negatives for each pair of a prompt and a response. Return SQLite's instructions, in hundreds."""
    with closing(sqlite3.connect(":memory:")) as database:
        database.executescript(
            "CREATE TABLE pool (key, response, worker); CREATE TABLE truths (prompt, key, PRIMARY KEY (prompt, key))"
        )
        database.executemany("INSERT INTO pool VALUES (?2, ?2, NULL)", rows)
        database.executemany("INSERT OR IGNORE INTO truths VALUES (?, ?)", rows)
        eligible = {key for _, key in rows}
        true_of = {}
        for prompt, key in rows:
            true_of.setdefault(prompt, set()).add(key)
        ticks = []
        database.set_progress_handler(lambda: ticks.append(1), 100)
        pool = NegativePool(database, "pool", "seed")
        for prompt, _ in rows:
            drawn = pool.draw(9, prompt)
            assert len(set(drawn)) == len(drawn) == min(9, len(eligible) - len(true_of[prompt]))
            assert true_of[prompt].isdisjoint(drawn)
        return len(ticks)


@pytest.mark.parametrize("rows_of", [one_utterance, nearly_one_utterance, nearly_one_response])
def test_ten_times_the_rows_take_about_ten_times_the_work(rows_of):
    assert work_of_drawing(rows_of(1500)) < 13 * work_of_drawing(rows_of(150))
