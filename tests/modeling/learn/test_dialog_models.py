import copy
import json
import random

import pytest
import torch
from safetensors.torch import load_file, save_file

from modeling.learn.dialogs.evaluation import dialog_metrics, prediction_rows
from modeling.learn.dialogs.examples import balanced_instructions, examples_in, parse_dialog, read_dialogs
from modeling.learn.dialogs.generation import parse_state, plain_reply, state_text
from modeling.learn.dialogs.run import load_model
from modeling.learn.dialogs.state_metrics import State
from modeling.learn.dialogs.video_model import best_threshold, sampled_clip, sliding_clips
from testkit.dialogs import lines
from tests.modeling.learn import small_models
from tests.modeling.learn.folders import TINY, train
from tests.modeling.toy_dialogs import toy_dialog, toy_rows

pytestmark = pytest.mark.torch

SMALL = {"encoder": TINY, "decoder": "writer", "image_encoder": "eyes", "learning_rate": 1e-3, "batch_size": 8}
RECIPES = {
    "guess": ("guess", {}),
    "last-mentioned": ("last-mentioned", {}),
    "mm-dst": ("mm-dst", {"learning_rate": 6e-3, "epochs": 16}),
    "mm-dst from pixels": ("mm-dst", {"descriptions": "pixels", "minutes": 1e-6}),
    "video": ("video", {"epochs": 3}),
    "fast": ("fast", {"epochs": 6}),
    "fast from pixels and poses": ("fast", {"epochs": 6, "descriptions": "pixels", "motion": "poses"}),
}
LEARNS = {
    "mm-dst": {"act_f1": 0.6, "bleu": 0.3},
    "video": {"act_f1": 0.9, "failure_f1": 0.9},
    "fast": {"act_f1": 0.9, "slot_f1": 0.9, "object_f1": 0.9, "object_f1_back": 0.9, "failure_f1": 0.9},
    "fast from pixels and poses": {"object_f1": 0.8, "failure_f1": 0.9},
}


def small_parts(models):
    small_models.dino(models / "eyes")
    turns = [turn for number in range(4) for turn in toy_dialog(number)[0]["turns"]]
    small_models.gpt2(
        models / "writer", [f"{turn['speaker'].capitalize()}: {turn['text']} {turn['act']}" for turn in turns]
    )


def trained(folder, recipe, settings):
    """The test dialogs name a brand that training never saw."""
    splits = {"train": toy_rows(folder, range(24)), "validation": toy_rows(folder, [24])}
    for name, rows in (splits | {"test": toy_rows(folder, range(30, 36), brand="Quill Street")}).items():
        (folder / f"{name}.jsonl").write_bytes(lines(*rows))
    (folder / "settings.json").write_text(json.dumps({"task": "dialogs", "recipe": recipe, **SMALL, **settings}))
    return train(folder)[-1]


@pytest.mark.parametrize("name", RECIPES)
def test_a_model_learns_reloads_and_sees_no_label_of_its_turn(tmp_path, models, name):
    torch.manual_seed(0)
    small_parts(models)
    done = trained(tmp_path, *RECIPES[name])
    assert done["event"] == "done" and "coreference" in done["details"]["used"], done
    assert all(done["metrics"][metric] >= least for metric, least in LEARNS.get(name, {}).items()), done["metrics"]
    model = load_model(tmp_path / "output")

    def answers(*rows):
        dialogs = [parse_dialog(row, tmp_path) for row in rows]
        model.prepare_pictures([dialog.scene for dialog in dialogs], lambda _: None)
        return dialogs, model.predict(dialogs)

    rows = list(map(json.loads, (tmp_path / "test.jsonl").read_bytes().splitlines()))
    assert dialog_metrics(*answers(*rows)) == pytest.approx(done["metrics"])

    # Whatever is done to a turn's own labels, to the user's earlier ones and to all that follows, its answer stands.
    for place, kept in ((2, ("act", "slots", "objects")), (4, ("failed",)), (5, ("act", "slots", "objects"))):
        changed = copy.deepcopy(rows[0])
        changed["turns"] = changed["turns"][: place + 1]
        for turn in (one for one in changed["turns"] if one["speaker"] == "user" or one is changed["turns"][-1]):
            turn |= {"act": "OTHER:ACT", "slots": {"turn": "around"}, "request_slots": ["size"], "objects": [99]}
            turn |= {"key_frame": 0, "mentions": [], "facts": [], "goal": "OTHER", "instruction": {"turn": 180}}
            turn |= {"followed": not turn["followed"]} if "followed" in turn else {}
        before, after = (next(prediction_rows(*answers(row)))["turns"][place] for row in (rows[0], changed))
        assert list(map(before.get, kept)) == list(map(after.get, kept))


@pytest.mark.parametrize("recipe", ["fast", "mm-dst", "video"])
def test_mixed_precision(tmp_path, models, recipe):
    small_parts(models)
    done = trained(tmp_path, recipe, {"precision": "bf16", "descriptions": "pixels", "minutes": 1e-6})
    assert done.get("details", {}).get("hardware", {}).get("precision") == "bf16", done


def test_a_barely_trained_video_model_names_objects_and_an_older_one_loads(tmp_path, models):
    small_parts(models)
    assert trained(tmp_path, "video", {"minutes": 1e-6})["metrics"]["object_f1"] > 0
    weights = load_file(path := tmp_path / "output/weights.safetensors")
    assert load_model(path.parent).threshold == weights.pop("threshold") < 0.2
    save_file({name: one.clone() for name, one in weights.items() if not name.startswith("odometer.")}, path)
    older = load_model(path.parent)
    assert older.threshold.item() == pytest.approx(0.2)
    assert older.odometer([torch.ones(5, 6)], [State("", {"turn": "left"}, [], [])]).tolist() == [0]


@pytest.mark.parametrize(
    ("scored", "true_count", "threshold"),
    [
        ([(0.1, True), (0.04, False), (0.06, True), (0.02, False)], 2, 0.05),
        # A tie cannot be cut, and taking all of it costs more than it gains.
        ([(0.9, True), (0.5, True), *[(0.5, False)] * 5], 2, 0.7),
        # Where most were never scored, a doubtful one is worth taking.
        ([(0.9, True), *[(0.7, False)] * 3, (0.5, True)], 20, 0.25),
        ([(0.3, False)], 1, None),
        ([], 0, None),
    ],
)
def test_the_threshold_is_where_f1_is_highest(scored, true_count, threshold):
    assert best_threshold(scored, true_count) == pytest.approx(threshold)


def test_failures_are_balanced_for_training_and_clips_end_with_their_turn(tmp_path):
    rows = toy_rows(tmp_path, range(9))
    rows[0]["turns"] = [turn | {"frames": [2 * at, 2 * at + 1]} for at, turn in enumerate(rows[0]["turns"] * 4)]
    (tmp_path / "rows.jsonl").write_bytes(lines(*rows))
    long, *others = read_dialogs(tmp_path / "rows.jsonl", tmp_path)
    assert [one.failed for one in balanced_instructions(examples_in(others), 0)] == [True, True, False, False]
    example = long.examples[26]
    assert [at for clip in sliding_clips(example.turn) for at in clip.moments] == list(
        range(example.turn.last_frame + 1)
    )
    for clip in (sampled_clip(example, random.Random(seed)) for seed in range(20)):
        assert 10 <= len(clip.moments) <= 15 and max(clip.moments) == example.turn.last_frame
        assert set(example.state.objects) <= set(clip.objects)


def test_a_model_that_needs_pictures_says_so(tmp_path, models):
    small_parts(models)
    for name in ("train", "validation", "test"):
        (tmp_path / f"{name}.jsonl").write_bytes(lines(toy_dialog(0)[0] | {"media": {}}))
    (tmp_path / "settings.json").write_text(json.dumps({"task": "dialogs", "recipe": "video", **SMALL}))
    assert "needs video or stills" in train(tmp_path)[-1]["message"]


def test_a_flattened_state_reads_back_and_anything_else_is_no_prediction():
    state = State(
        "INFORM:GET", {"color": "red, white", "price": 39.99, "sizes": ["S", "M"]}, ["price", "size"], [4, 17]
    )
    assert parse_state(state_text(state) + "\nAssistant: Yes.") == state
    assert {parse_state(text).act for text in ("", " ASK:GET [type] () <>", " ASK:GET [] () <4", " Hello there")} == {
        ""
    }


def test_a_reply_holds_no_ids_or_labels():
    assert (
        plain_reply(" INFORM:GET [type = hat] () <3, 4> The blue hat <3> costs $20.\nUser: Hi")
        == "The blue hat costs $20."
    )
