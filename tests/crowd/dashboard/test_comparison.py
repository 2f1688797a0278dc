"""Comparing conditions, and how often the intervals hold the truth."""

import math

import numpy as np
import pytest
from scipy import stats

from crowd.dashboard.comparison import Finding, Measure, Unit, compare, estimate
from crowd.models import Answer
from crowd.tasks import sweep
from tests.support.console import Tab, signed_in
from tests.support.paraphrasing import GOOD, import_templates

QUESTIONS = [
    {"name": "verbal", "type": "text", "label": "Say"},
    {"name": "non_verbal", "type": "text", "label": "Do"},
    {"name": "mood", "type": "choice", "label": "<b>Mood</b>", "choices": ["calm", "cross"], "multiple": True},
    {"name": "sure", "type": "scale", "label": "Sure?", "min": 1, "max": 7, "required": False},
]
WORDS, SHARE = Measure("response", "length", Unit.WORDS), Measure("response", "choice", Unit.SHARE)


@pytest.fixture
def arms(lab):
    utterances, writer = lab.batch(pictures=3), lab.worker()
    writer.work_through(utterances)
    return [
        lab.batch("response", experiment="tone", condition=name, questions=QUESTIONS, answers_per_item=9)
        for name in ("plain", "polite")
    ]


def respond(worker, batch, words=2, **more):
    answer = {"verbal": " ".join(["yes", "please", "thank", "you"][:words]), "non_verbal": "Nod", "mood": ["calm"]}
    return worker.answer(batch, answer | more)


def results_by_measure(lab, batch):
    measures = lab.api.get(f"batches/{batch}/comparison/")["measures"]
    return {(one["name"], one["question"], one["choice"]): one["results"] for one in measures}


def page_of(lab, batch):
    return Tab(signed_in(), f"/console/projects/{lab.project}/batches/{batch}/comparison/")


def test_a_clear_difference_is_established_and_the_others_are_not(lab, arms):
    for number in range(5):
        respond(lab.worker(), arms[0], sure=1 + number % 2)
        respond(
            lab.worker(), arms[1], sure=7 - number % 2, non_verbal=None if number else "Nod", mood=["calm", "cross"]
        )
    Answer.objects.update(seconds=20)
    results = results_by_measure(lab, arms[0])
    plain, polite = results["scale", "sure", None]
    assert (plain["estimate"]["value"], plain["difference"], plain["finding"]) == (1.4, None, None)
    assert polite["difference"]["value"] == pytest.approx(5.2) and polite["finding"] == "higher"
    assert [key for key, (_plain, polite) in results.items() if polite["established"]] == [("scale", "sure", None)]
    assert results["no_response", "non_verbal", None][1]["estimate"]["value"] == 0.8
    assert results["length", "non_verbal", None][1]["finding"] == "too_few_workers"
    assert results["choice", "mood", "cross"][1]["finding"] == "may_be_chance"
    assert results["time", None, None][1]["estimate"]["value"] == pytest.approx(20)
    assert results_by_measure(lab, arms[1])["scale", "sure", None][1]["finding"] == "lower"

    page = page_of(lab, arms[0])
    assert "1 of 7 differences from “plain” is established" in page.text and "Higher than “plain”." in page.text
    assert "No difference is established." in page.text and "<b>Mood</b> “calm”" in page.text


def test_each_worker_counts_once_and_only_usable_answers_are_measured(lab, arms):
    busy, brief, careless, leaver = lab.workers(4)
    accepted = [respond(busy, arms[0], 4) for _ in range(3)]
    respond(brief, arms[0], 2)
    rejected = respond(careless, arms[0], 1)
    respond(leaver, arms[0], 1)
    lab.api.post(f"answers/{accepted[0]}/decision/", {"verdict": "accept"})
    lab.api.post(f"answers/{rejected}/decision/", {"verdict": "reject"})
    lab.api.post(f"workers/{leaver.id}/withdrawal/", {"confirm": True}, 200)
    sweep()

    shown = lab.api.get(f"batches/{arms[0]}/comparison/")
    assert shown["conditions"][0] == {"name": "plain", "batches": arms[:1], "assigned": 4, "workers": 2, "answers": 4}
    results = results_by_measure(lab, arms[0])
    (length,) = results["length", "verbal", None]
    assert (length["workers"], length["answers"], length["estimate"]) == (2, 4, {"value": 3, "low": None, "high": None})
    assert results["rejected", None, None][0]["estimate"]["value"] == 0.5
    assert results["filtered", None, None][0]["answers"] == 5 and ("scale", "sure", None) not in results
    assert "takes at least 3 workers" in page_of(lab, arms[1]).text

    lab.api.post(
        f"answers/{accepted[1]}/correction/", {"answer": {"verbal": "Yes", "non_verbal": "Nod", "mood": ["calm"]}}
    )
    assert results_by_measure(lab, arms[0])["length", "verbal", None][0]["estimate"]["value"] == 2.5


def test_a_batch_outside_any_experiment_is_measured_alone(lab):
    batch = lab.batch(pictures=1)
    lab.worker().answer(batch, {"text": "傘を持つよ"})
    assert results_by_measure(lab, batch)["length", "text", None][0]["estimate"]["value"] == 5
    assert lab.api.get(f"batches/{batch}/comparison/")["conditions"][0]["assigned"] == 1
    assert "nothing to compare with yet" in page_of(lab, batch).text


def test_a_question_that_one_condition_drops_is_not_compared(lab, arms):
    silent = lab.batch("response", experiment="tone", condition="silent", questions=QUESTIONS[1:])
    respond(lab.worker(), arms[0])
    lab.worker().answer(silent, {"non_verbal": "Nod", "mood": ["cross"]})
    results = results_by_measure(lab, silent)
    assert [(one["condition"], one["difference"]) for one in results["no_response", "verbal", None]] == [
        ("plain", None)
    ]
    assert results["choice", "mood", "cross"][1]["difference"]["value"] == -1
    page = page_of(lab, silent).text
    assert "No such answers in: silent, polite." in page and "100%" in page and "101%" not in page


@pytest.mark.parametrize(("kind", "lengths"), [("gaze", []), ("paraphrase", ["turns"])])
def test_conditions_of_gaze_and_paraphrase_batches_are_compared(lab, kind, lengths):
    if kind == "gaze":
        lab.import_photos(1)
        answer = {"eye": [0.2, 0.2], "gaze": [0.6, 0.6]}
    else:
        import_templates(lab)
        answer = {"turns": GOOD}
    questions = [*lab.draft_batch(kind)["questions"], QUESTIONS[3]]
    arms = [lab.batch(kind, experiment="e", condition=name, questions=questions) for name in ("plain", "brief")]
    for sure, arm in enumerate(arms, start=2):
        lab.worker().answer(arm, answer | {"sure": sure})
    results = results_by_measure(lab, arms[0])
    assert [question for name, question, _choice in results if name == "length"] == lengths
    assert results["scale", "sure", None][1]["difference"]["value"] == 1
    assert "Sure? (1 to 7)" in page_of(lab, arms[0]).text


def test_a_mean_has_the_t_interval_of_the_workers_means():
    means = [4.0, 6.5, 7.0, 9.5, 5.0]
    found = estimate(WORDS, [(mean * count, count) for mean, count in zip(means, [1, 2, 300, 4, 5], strict=True)])
    assert (found.low, found.high) == pytest.approx(stats.ttest_1samp(means, 0).confidence_interval())


def test_many_answers_from_few_workers_establish_nothing():
    assert compare(SHARE, [(500, 500)] * 3, [(0, 500)] * 3, tests=1)[1] == Finding.NOT_ESTABLISHED
    assert compare(SHARE, [(5, 5)] * 12, [(0, 5)] * 12, tests=10)[1] == Finding.HIGHER


def shares(random, counts, mean, correlation):
    spread = 1 / correlation - 1
    return random.binomial(counts, random.beta(mean * spread, (1 - mean) * spread, len(counts)))


# A measure, its true mean, and how to draw the sum of each worker's answers. Workers differ a lot in all of them.
POPULATIONS = {
    "common choice": (SHARE, 0.5, lambda random, counts: shares(random, counts, 0.5, 0.2)),
    "rare choice": (SHARE, 0.1, lambda random, counts: shares(random, counts, 0.1, 0.3)),
    "skewed length": (
        WORDS,
        7,
        lambda random, counts: counts + random.poisson(counts * 6 * random.lognormal(-0.08, 0.4, len(counts))),
    ),
    "time": (
        Measure("response", "time", Unit.SECONDS),
        math.exp(3),
        lambda random, counts: counts * random.normal(3, np.sqrt(0.25 + 0.36 / counts)),
    ),
    "scale": (
        Measure("response", "scale", Unit.POINTS, min=1, max=5),
        3.8,
        lambda random, counts: counts + shares(random, 4 * counts, 0.7, 0.15),
    ),
}


@pytest.mark.parametrize("size", [5, 15, 50])
@pytest.mark.parametrize("population", POPULATIONS)
def test_the_intervals_hold_the_truth_about_as_often_as_they_say(population, size):
    measure, truth, draw = POPULATIONS[population]
    random, runs = np.random.default_rng(size), 2000

    def sample():
        counts = np.ceil(random.lognormal(2.5, 1.1, size)).astype(int)
        return list(zip(draw(random, counts), counts, strict=True))

    covered = alike = 0
    for _ in range(runs):
        workers = sample()
        interval = estimate(measure, workers)
        covered += interval.low <= truth <= interval.high
        alike += compare(measure, workers, sample(), tests=1)[1] == Finding.NOT_ESTABLISHED
    print(f"{population}, {size} workers: means {covered / runs:.1%}, differences {alike / runs:.1%}")
    assert covered / runs >= 0.91 and alike / runs >= 0.93
    # Intervals that were merely huge would pass the test above.
    assert size < 50 or max(covered, alike) / runs <= 0.98
