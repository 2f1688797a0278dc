"""What a usable row has cost."""

import pytest

from modeling.learning_curves.price import price_forecasts, price_rows
from releases.models import Release
from testkit import files


def price_of(release, task="verbal"):
    return price_rows(Release.objects.get(pk=release), task, lambda: None)


def decide(lab, answer, verdict):
    lab.api.post(f"answers/{answer}/decision/", {"verdict": verdict})


def stages(price):
    return {stage["kind"]: (stage["paid"], stage["counted"]) for stage in price["stages"]}


def test_a_row_bears_the_work_before_it_and_the_work_that_was_lost(lab):
    marker, writer, responder = lab.workers(3)
    lab.import_photos(12)
    marker.work_through(lab.batch("gaze", rate=3, answers_per_item=1))
    utterances = lab.batch(rate=10, answers_per_item=1)
    # Two speakers get no utterance yet, one utterance is paid but excluded, and one is rejected.
    written = [writer.answer(utterances) for _ in range(10)]
    decide(lab, written[0], "exclude")
    decide(lab, written[1], "reject")
    responses = lab.batch("response", rate=20, answers_per_item=1)
    # Six of the eight usable utterances get a response. One of those says nothing, and one is excluded.
    responder.answer(responses, {"verbal": "x", "non_verbal": "Wave at them"})
    decide(lab, responder.answer(responses), "exclude")
    for _ in range(4):
        responder.answer(responses)
    release = lab.release(ratios=[0.5, 0, 0.5])

    price = price_of(release)
    assert stages(price) == {"gaze": (36, round(36 * 10 / 12 * 6 / 8)), "utterance": (90, 68), "response": (120, 120)}
    assert (price["usable_rows"], price["unusable_rows"]) == (4, 2)
    assert price["notes"] == ["The price rests on only 4 usable rows by workers, so it is rough."]
    assert price["per_row"] == pytest.approx(210 / 4, abs=0.3) and price["per_training_row"] == 2 * price["per_row"]
    assert price_of(release, "non_verbal")["usable_rows"] == 5

    lab.api.post(f"projects/{lab.project}/bonuses/", {"workers": [writer.id], "amount": 246, "key": "thanks"})
    assert price_of(release)["per_row"] == pytest.approx(2 * price["per_row"], abs=0.3)


def test_imported_rows_and_answers_that_await_review_do_not_move_the_price(lab):
    lab.import_dialogue(files.dialogue(12))
    release = lab.release()
    price = price_of(release)
    assert price["per_row"] is None and "no payments" in price["notes"][0]
    assert price_forecasts(price, [{"times": 2}]) == []

    worker, batch = lab.worker(), lab.batch("response", rate=20, hold_for_review=True)
    answers = [worker.answer(batch) for _ in range(3)]
    decide(lab, answers[0], "exclude")
    assert "usable row" in price_of(release)["notes"][0]
    decide(lab, answers[1], "accept")
    price = price_of(release)
    assert (price["per_row"], price["usable_rows"], price["unusable_rows"]) == (40, 1, 1)
    assert any("Nothing was paid for utterance work" in note for note in price["notes"])


def test_a_point_has_no_highest_price_if_there_may_be_no_gain():
    forecast = {"times": 2, "more_rows": 1000, "gain": 0.02, "gain_interval": [-0.01, 0.05]}
    [priced] = price_forecasts({"per_training_row": 12.5}, [forecast])
    assert priced == {"times": 2, "cost": 12_500, "per_point": 6250, "per_point_interval": [2500, None]}
