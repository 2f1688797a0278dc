"""PostgreSQL's statistics after an import. With those of empty tables, a freeze takes many minutes."""

import pytest

from annotation.models import Picture
from crowd import sql
from crowd.models import Answer, Item
from testkit import files

ROWS = 50
TABLE = "\n".join(["image,utterance,verbal", *(f"p/{n}.png,Look at {n},I see {n}" for n in range(ROWS))]).encode()
VFD = files.vfd_table(files.dialogue(ROWS, responses=1))


@pytest.mark.parametrize(("format", "table"), [("vfd", VFD), ("table", TABLE)], ids=["vfd", "table"])
def test_an_import_of_fifty_rows_refreshes_them(on_postgresql, lab, format, table):
    def known_rows():
        query = "SELECT reltuples FROM pg_class WHERE relname IN ('crowd_answer', 'crowd_item') ORDER BY relname"
        return [count for (count,) in sql.fetch_all(query)]

    sql.execute("ANALYZE crowd_answer, crowd_item")
    assert known_rows() == [0, 0]
    lab.import_file(format, table)
    assert known_rows() == [Answer.objects.count(), Item.objects.count()] == [2 * ROWS] * 2
    pictures = sql.fetch_one("SELECT reltuples FROM pg_class WHERE relname = 'annotation_picture'")
    assert pictures == (Picture.objects.count(),)
