"""Files that are stored in several chunks give what small ones do."""

import pytest

from annotation.importing import vfd
from crowd.models import Answer


@pytest.mark.deployment
def test_equal_rows_in_different_chunks_all_count_once_and_can_be_searched(lab, monkeypatch):
    monkeypatch.setattr(vfd, "ROWS_AT_ONCE", 3)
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


def test_import_keys_are_those_that_stored_answers_have(lab):
    lab.import_dialogue([("Hi", "a.jpg", "1", "Hello", "")])
    assert [str(key) for key in Answer.objects.order_by("id").values_list("import_key", flat=True)] == [
        "c3b40708-9083-117c-3803-02e0757202bb",
        "53e72635-c622-6a81-a803-d2fa3a14f2d4",
    ]
