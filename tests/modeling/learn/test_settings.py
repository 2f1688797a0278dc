import json
import subprocess
import sys
from dataclasses import asdict

import pytest

from modeling.learn.dialogs.state_metrics import State
from modeling.learn.settings import SettingsError, dialog_settings, selection_settings


@pytest.mark.parametrize("language", ["en", "en-gb", "EN_US"])
def test_english_gets_the_english_encoder(language):
    assert selection_settings("fast", {}, language).encoder == "sentence-transformers/all-mpnet-base-v2"
    assert selection_settings("paper", {}, language).encoder == "google-bert/bert-base-uncased"


@pytest.mark.parametrize("language", ["ja", "pt-br", "enm", ""])
@pytest.mark.parametrize("recipe", ["fast", "paper"])
def test_other_languages_get_the_multilingual_encoder(recipe, language):
    assert "multilingual" in selection_settings(recipe, {}, language).encoder


@pytest.mark.parametrize("recipe", ["fast", "paper"])
def test_settings_survive_json(recipe):
    given = {"encoder": "bert-base-cased", "stop_drop": 1, "freeze_embeddings": False}
    settings = selection_settings(recipe, given, "ja")
    assert (settings.encoder, repr(settings.stop_drop), settings.freeze_embeddings) == ("bert-base-cased", "1.0", False)
    assert selection_settings(recipe, json.loads(json.dumps(asdict(settings))), "en") == settings


def test_the_text_that_matches_a_stored_checkpoint_to_its_run_is_unchanged():
    shared = "device='auto', precision='auto', processes=1, checkpoint_seconds=300, minutes=0.0"
    assert repr(selection_settings("paper", {}, "en")) == (
        f"Settings({shared}, encoder='google-bert/bert-base-uncased', epochs=30, batch_size=64, learning_rate=0.0001, "
        "max_tokens=64, seed=0, loader_workers=0, stop_drop=0.015, pooling='cls', bilinear='plain', cosine_scale=10.0, "
        "freeze_embeddings=False, recipe='paper', language='en', inputs='auto', text_model='bert', "
        "word_vectors='facebook/fasttext-en-vectors', image_model='vgg16', image_encoder='timm/vgg16.tv_in1k', "
        "freeze_image=True, freeze_layers=0, shuffle_gaze=False, keep='best')"
    )
    assert repr(dialog_settings("fast", {})) == (
        f"DialogSettings({shared}, task='dialogs', recipe='fast', encoder='sentence-transformers/all-MiniLM-L6-v2', "
        "decoder='openai-community/gpt2', image_encoder='facebook/dinov2-small', epochs=10, batch_size=16, "
        "learning_rate=0.0001, max_tokens=96, seed=0, descriptions='catalogue', most_objects=30, crop_side=56, "
        "motion='pixels')"
    )
    assert repr(State()) == "State(act='', slots={}, request_slots=(), objects=())"


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("epoch", 3),
        *[("epochs", value) for value in (0, 1.5, "3", True, None, 10**400)],
        *[("learning_rate", value) for value in (0, 2, float("nan"), float("inf"))],
        ("seed", -1),
        ("pooling", "max"),
        ("pooling", ["mean"]),
        ("freeze_embeddings", 1),
        *[("encoder", value) for value in ("", 7, "/models/a", "./a", "../a", "a/..", "~/a", "a/b/c", "C:\\a", "a\n")],
        ("encoder", "\ud800"),
    ],
    ids=lambda value: ascii(value)[:20],
)
def test_a_bad_setting_is_refused_by_name(name, value):
    with pytest.raises(SettingsError) as refusal:
        selection_settings("fast", {name: value, "batch_size": 8}, "en")
    assert list(refusal.value.reasons) == [name]


def test_every_reason_is_given_at_once():
    with pytest.raises(SettingsError) as refusal:
        selection_settings("fast", {"epochs": 0, "pooling": "max", "minutes": "2", "shuffle_gaze": 0, "x": 1}, "en")
    assert refusal.value.reasons.pop("x").startswith("There is no such setting. Choose from device, precision")
    assert refusal.value.reasons == {
        "epochs": "Must be a whole number from 1 to 1000.",
        "pooling": "Must be mean or cls.",
        "minutes": "Must be a number from 0 to 100000.",
        "shuffle_gaze": "Must be true or false.",
    }


def test_what_the_web_process_imports_loads_no_torch():
    code = (
        "import sys, modeling.learn.settings, modeling.learn.selection.metrics, deixis.standalone_commands.score;"
        "print([name for name in ('torch', 'transformers', 'django') if name in sys.modules])"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"
