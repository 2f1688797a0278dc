from pathlib import Path

import pytest

from modeling.learn.pretrained import load_text_encoder
from modeling.learn.selection.fast_model import FastSelector
from modeling.learn.selection.questions import Question, Splits, VisualContext
from modeling.learn.selection.run import _splits_for_settings
from modeling.learn.settings import SettingsError, selection_settings
from testkit.gaze_scenes import TASK, write_release
from tests.modeling.learn.folders import TINY, recipe_folder, train

pytestmark = pytest.mark.torch


def test_a_response_given_to_the_same_utterance_is_never_a_negative():
    model = FastSelector(*load_text_encoder(TINY), selection_settings("fast", {"inputs": "U"}, "en"))
    pairs = [("Nice view", "Smile"), ("Cold, no?", "smile"), ("Hungry?", "Nod"), ("Late?", "Run"), ("nice view", "Nod")]
    questions = [Question(utterance, (response, "a fixed negative")) for utterance, response in pairs]
    model.initialise(questions)
    view, cold, *_ = model.with_training_negatives(questions[:4])
    assert (view.candidates, cold.candidates) == (("Smile", "Run"), ("smile", "Nod", "Run"))


def test_a_run_warns_of_rows_that_lack_what_it_reads():
    views = [None, VisualContext(Path("a.jpg"), None, None), VisualContext(Path("a.jpg"), (0, 0), (1, 1))]
    rows = [Question("Look", ("Yes", "No"), view) for view in views]

    def warnings(inputs):
        settings = selection_settings("fast", {"inputs": inputs}, "en")
        return _splits_for_settings(settings, Splits(rows, [], rows, [])).warnings

    no_picture, no_gaze = warnings("U+I+G")
    assert "no picture" in no_picture and no_gaze.endswith("no gaze point: 2 of 6.")
    assert warnings("U+I") == [no_picture] and warnings("U") == []


def test_the_gaze_tells_which_thing_is_meant(tmp_path):
    """A small benchmarks/gaze.py, with a small real image encoder."""
    root = write_release(tmp_path, {"train": 30, "validation": 0, "test": 15})
    (root / TASK / "media").symlink_to(root / "media")
    splits = {path: path.read_bytes() for path in (root / TASK).glob("*.jsonl")}
    recipe_folder(root / TASK, "fast", {"epochs": 12, "learning_rate": 3e-4, "image_encoder": "facebook/dinov2-small"})
    for path, content in splits.items():
        path.write_bytes(content)
    # Five things are in view, so the whole picture alone is worth 0.2.
    assert train(root / TASK)[-1]["metrics"]["r10_at_1"] > 0.5


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"text_model": "lstm"}, "Only the recipe paper"),
        ({"batch_size": 1}, "2 or more"),
        ({"inputs": "U", "shuffle_gaze": True}, "no gaze"),
        ({"device": "cpu", "precision": "fp16"}, "needs a GPU"),
    ],
)
def test_settings_that_cannot_work_together_are_refused(given, cause):
    with pytest.raises(SettingsError, match=cause):
        selection_settings("fast", given, "en")
