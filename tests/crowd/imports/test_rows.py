"""Finding the imported row of an item or an answer, and choosing items by their rows."""

import pytest

from crowd.imports.rows import items_matching, rows_of_answers, rows_of_items
from crowd.models import Answer, ImportedRow, Item
from crowd.work.screening import screen_new_answers


@pytest.fixture
def speakers(lab):
    lab.import_pictures(2)
    first, second = Item.objects.filter(project=lab.project).order_by("pk")
    metadata = {"2020": "a", 'a."b"': 3, "hard": True}
    ImportedRow.objects.create(project_id=lab.project, item=first, source_id="007", split="test", metadata=metadata)
    ImportedRow.objects.create(project_id=lab.project, item=second, metadata={"2020": "b", "hard": "false"})
    return first, second


@pytest.mark.parametrize(
    ("wanted", "found"),
    [
        ({}, [0, 1]),
        ({"split": "test"}, [0]),
        ({"metadata": {"2020": "b"}}, [1]),
        ({"metadata": {"2020": ["a", "b"]}}, [0, 1]),
        ({"metadata": {'a."b"': "3", "hard": True}}, [0]),
        ({"metadata": {"hard": False}}, [1]),
        ({"metadata": {"2020": "b"}, "split": "test"}, []),
    ],
)
def test_items_are_matched_by_the_text_of_their_rows(lab, speakers, wanted, found):
    items = Item.objects.filter(items_matching(lab.project, **wanted), project=lab.project).order_by("pk")
    assert list(items) == [speakers[index] for index in found]


def test_what_is_made_from_an_item_has_its_row(lab, speakers):
    batch, worker = lab.batch(), lab.worker()
    worker.submit(worker.claim(batch)["lease"], {"text": "Shall I carry that?"})
    screen_new_answers(lab.project)
    answer = Answer.objects.get(project=lab.project)
    derived = answer.derived_items.get()
    assert rows_of_answers([answer.pk])[answer.pk].source_id == "007"
    assert rows_of_items([derived.pk])[derived.pk].source_id == "007"
    assert derived in Item.objects.filter(items_matching(lab.project, split="test"))
