import pytest

from crowd.models import Answer, Batch
from crowd.tasks import sweep


def test_a_fault_in_one_project_stops_neither_the_others_nor_later_steps(lab):
    lab.worker().answer(lab.batch(pictures=1))
    Answer.objects.update(data=["not what its kind stores"])
    sound = lab.another_project()
    batch = sound.batch(pictures=2, instalment_items=1)
    answer = sound.worker().answer(batch)
    Batch.objects.update(next_instalment_at=None)
    with pytest.raises(ExceptionGroup):
        sweep()
    assert (Answer.objects.get(pk=answer).screened, sound.slots(batch)["open"]) == (True, 1)
