import pytest

from crowd.quality.ranking import reasons_for
from crowd.quality.signal_parameters import CHECKS, FLAGGED_SUSPICION, HIGH_SUSPICION
from crowd.quality.suspicion import AnswerSample, assess, habits_of, norms_of
from testkit.crowd_scoring import score_crowd
from testkit.simulated_crowd import TEXT_HABITS, Crowd, load_items
from tests.support.samples import sample

CLEAN = dict.fromkeys(["repeated", "echoed", "copied", "empty", "filtered", "foreign", "pasted", "untyped"], False)
NORMS = {"response": {"seconds": 12}}


def answers(count, *met, seconds=12.0, kind="response"):
    return [AnswerSample(kind, CLEAN | dict.fromkeys(met, True), seconds, 7 if "copied" in met else None)] * count


def suspicion(samples, norms=NORMS):
    return assess(samples, norms).suspicion


@pytest.mark.parametrize("mark", CLEAN)
def test_each_signal_alone_raises_an_alarm_and_is_the_one_reason(mark):
    samples = answers(20, mark)
    assessment = assess(samples, NORMS)
    assert assessment.suspicion > HIGH_SUSPICION
    (reason,) = reasons_for(assessment, samples, NORMS)
    assert reason.startswith(f"20 of 20 answers {CHECKS[mark].finding.format(field='')}")


def test_speed_is_judged_against_the_crowd_of_the_same_kind():
    quick = answers(20, seconds=2)
    crowd = [answers(9, seconds=seconds) + answers(9, seconds=2, kind="gaze") for seconds in (10, 12, 14)]
    norms = norms_of(map(habits_of, crowd))
    assert reasons_for(assess(quick, norms), quick, norms) == [
        "20 of 20 answers took less than a third of the usual time (their median is 2.0\xa0s, the crowd's 12.0\xa0s)."
    ]
    assert suspicion(quick, norms) > HIGH_SUSPICION
    assert suspicion(answers(20, seconds=2, kind="gaze"), norms) < 0.1
    assert suspicion(quick, norms_of(map(habits_of, crowd[:2]))) < 0.1


def test_programs_do_not_set_the_pace():
    crowd = [answers(9, seconds=seconds) for seconds in (0.1, 0.1, 0.1, 0.1, 10, 12, 14)]
    assert suspicion(answers(20, seconds=0.1), norms_of(map(habits_of, crowd))) > HIGH_SUSPICION


def test_few_answers_give_no_alarm_however_bad():
    worst = answers(10, "filtered", "repeated", "untyped", seconds=0.1)
    assert suspicion([]) == 0
    assert suspicion(worst[:3]) < 0.1
    assert suspicion(worst[:7]) < FLAGGED_SUSPICION < HIGH_SUSPICION < suspicion(worst)
    assert reasons_for(assess(worst[:3], NORMS), worst[:3], NORMS)[-1].startswith("Only 3 answers")


def test_a_quirk_does_not_add_up_to_an_alarm():
    stretch = answers(2, "pasted") + answers(2, "empty") + answers(2, "repeated") + answers(4)
    assert suspicion(stretch * 10) < FLAGGED_SUSPICION


def test_declining_a_field_that_the_whole_crowd_declines_is_no_fault():
    crowd = [answers(15, "declined:non_verbal") + [AnswerSample("response", {"declined:non_verbal": False})] * 5] * 3
    assert suspicion(answers(40, "declined:non_verbal"), norms_of(map(habits_of, crowd))) < 0.2


def test_a_crowd_full_of_junk_does_not_make_junk_normal():
    junk = answers(20, "filtered")
    assert suspicion(junk, norms_of([habits_of(junk)] * 5)) > FLAGGED_SUSPICION


def test_a_worker_who_turns_bad_is_noticed_despite_a_long_clean_record():
    samples = answers(300) + answers(8, "copied")
    assessment = assess(samples, NORMS)
    assert assessment.suspicion > HIGH_SUSPICION
    assert reasons_for(assessment, samples, NORMS) == [
        "Lately, 8 of 10 answers match an uncommon text that another worker wrote earlier (8 match worker #7)."
    ]


def test_plain_bad_workers_stand_out_among_real_answers():
    outcomes = score_crowd(
        Crowd(load_items(sample("vfd").parent, "tuning"), 0, TEXT_HABITS), text_only=True, threshold=FLAGGED_SUSPICION
    )
    assert [one.kind for one in outcomes if one.alarm_at] == list(TEXT_HABITS)
