import pytest

from modeling.learn.saving import load_model
from modeling.learn.selection.questions import Question, Splits
from modeling.learn.selection.run import _fingerprint
from modeling.learn.settings import Settings
from tests.modeling.learn.folders import ACTIONS, OPENINGS, make_folder, recipe_folder, rows, train

pytestmark = pytest.mark.torch

LAST = "and now?"
# Only the first turn tells the answer.
DIALOGUES = {
    split: [row | {"history": [row["utterance"], "i see"], "utterance": LAST} for row in rows(split)]
    for split in OPENINGS
}


@pytest.mark.parametrize("recipe", ["fast", "paper"])
def test_a_model_finds_the_answer_in_the_history(tmp_path, recipe):
    settings = {"history": True, "epochs": 15, "learning_rate": 3e-4, "batch_size": 16, "stop_drop": 1.0}
    if recipe == "fast":
        recipe_folder(tmp_path, recipe, settings | {"freeze_layers": 0}, **DIALOGUES)
    else:
        make_folder(tmp_path, settings, **DIALOGUES)
    assert train(tmp_path)[-1]["metrics"]["r10_at_1"] >= 0.5
    model = load_model(tmp_path / "output")
    best = [model.rank(LAST, ACTIONS, history=row["history"])[0][0] for row in DIALOGUES["test"][:10]]
    assert sum(map(str.__eq__, best, ACTIONS)) >= 4


def test_without_the_setting_the_history_is_not_read(tmp_path):
    assert train(make_folder(tmp_path, **DIALOGUES))[-1]["metrics"]["r10_at_1"] == pytest.approx(0.1)
    model = load_model(tmp_path / "output")
    assert model.rank(LAST, ACTIONS, history=["a cup"]) == model.rank(LAST, ACTIONS)


def test_a_checkpoint_from_before_the_setting_still_matches_its_run():
    splits = Splits([Question("Hello", ("Hi", "Bye"))], [], [], [])
    assert _fingerprint(Settings(), splits) == "20c8c1b89e45b1afc1794108f1091a4e8e6c4dcf23851694cfb584ef855dac07"
    assert _fingerprint(Settings(history=True), splits) != _fingerprint(Settings(), splits)
