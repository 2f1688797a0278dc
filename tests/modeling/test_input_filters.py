"""Which two runs a filter such as "Picture helped" sets against each other."""

import re
from dataclasses import asdict

import pytest

from modeling.comparison import question_filters
from modeling.grids import selection_variants
from modeling.learn.settings import selection_settings
from modeling.learn.zero_shot.settings import ZERO_SHOT, stored_settings, zero_shot_settings
from modeling.models import Run


def run(inputs, recipe="fast", source=None, **given):
    given["inputs"] = inputs
    if recipe == ZERO_SHOT:
        settings = stored_settings(zero_shot_settings("verbal", given))
    else:
        settings = asdict(selection_settings(recipe, given, "en"))
    return Run(release_id=1, task="verbal", recipe=recipe, settings=settings, source=source)


def pairs(*runs):
    """Return, by label, the numbers of the run that reads an input and of the one that lacks it."""
    for number, one in enumerate(runs, 1):
        one.pk = number
    helped = [one for name, one in question_filters(runs).items() if name.endswith("_helped")]
    return {one.label.removesuffix(" helped"): tuple(map(int, re.findall(r"\d+", one.note))) for one in helped}


@pytest.mark.parametrize(
    ("seeing", "blind"),
    [
        (run("U+I"), run("U", "paper")),
        (run("U+I", "paper"), run("U", "paper", text_model="lstm")),
        (run("U+I", encoder="larger"), run("U")),
        (run("U+I", epochs=9), run("U")),
        (run("U+I", source=Run(pk=9, release_id=2, task="verbal")), run("U")),
        (run("U+I", ZERO_SHOT, prompt="Think. {utterance} {candidates}"), run("U", ZERO_SHOT)),
        (run("U+I", ZERO_SHOT, model="chat", endpoint="lab"), run("U", ZERO_SHOT, model="chat")),
    ],
)
def test_the_picture_gets_no_credit_for_another_model(seeing, blind):
    assert pairs(seeing, blind) == {}


def test_what_comes_with_an_input_or_changes_no_model_may_differ():
    assert pairs(run("U"), run("U+I", image_encoder="other", seed=1, device="cpu")) == {"Picture": (2, 1)}
    assert pairs(run("U", ZERO_SHOT), run("U+I", ZERO_SHOT, split_image=True, sample=9)) == {"Picture": (2, 1)}
    assert pairs(run("U", history=True), run("U")) == {"History": (1, 2)}
    assert pairs(run("U+I+G", shuffle_gaze=True), run("U+I+G")) == {"Gaze": (2, 1)}


def test_each_input_is_judged_between_the_runs_that_are_alike():
    assert pairs(run("U", "paper"), run("U"), run("U+I+G"), run("U+I")) == {"Gaze": (3, 4), "Picture": (4, 2)}
    assert pairs(run("U"), run("U+I+G")) == {"Picture and gaze": (2, 1)}
    assert pairs(run("U+I", "paper"), run("U+I+G", "paper", image_model="resnet50")) == {}
    grid = [run(recipe="paper", **variant) for variant in selection_variants("paper", with_pictures=True)]
    assert pairs(*grid) == {"Gaze": (7, 3), "Picture": (3, 1)}
