from crowd.models import Batch
from deixis.demo.judgments import ITEMS, JUDGES, ensure_judgments
from deixis.demo.study import ensure_study
from judgment.records import usable_judgments


def test_each_mode_is_judged_once_by_generated_workers_and_has_work_left(lab, owner):
    ensure_study(owner)
    ensure_judgments(owner)
    ensure_judgments(owner)
    batches = Batch.objects.filter(kind="judgment").order_by("id")
    assert [batch.judge["mode"] for batch in batches] == ["select", "rate", "compare"]
    for batch in batches:
        assert set(batch.answer_set.values_list("origin", flat=True)) == {"generated"}
        assert lab.worker().claim(batch.pk)["lease"]
    selected, rated, compared = (list(usable_judgments(batch)) for batch in batches)
    assert len(rated) == ITEMS * JUDGES and len(selected) > ITEMS
    assert {frozenset(one.systems) for one in compared} == {
        frozenset({"condition:gaze line", "condition:no gaze line"})
    }
    assert sum(one.choice == one.right for one in selected) > len(selected) / 2
