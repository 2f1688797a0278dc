import json
import subprocess
import sys
from dataclasses import asdict

import pytest

from modeling.learn.settings import ENGLISH_ENCODER, MULTILINGUAL_ENCODER, SettingsError, parse_settings


@pytest.mark.parametrize("language", ["en", "en-gb", "EN_US"])
def test_english_gets_the_english_encoder(language):
    assert parse_settings({}, language).encoder == ENGLISH_ENCODER


@pytest.mark.parametrize("language", ["ja", "pt-br", "enm", ""])
def test_other_languages_get_the_multilingual_encoder(language):
    assert parse_settings({}, language).encoder == MULTILINGUAL_ENCODER


def test_settings_survive_json():
    settings = parse_settings({"encoder": "bert-base-cased", "stop_drop": 1, "freeze_embeddings": False}, "ja")
    assert (settings.encoder, settings.stop_drop, settings.freeze_embeddings) == ("bert-base-cased", 1.0, False)
    assert parse_settings(json.loads(json.dumps(asdict(settings))), "en") == settings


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
    ],
    ids=lambda value: repr(value)[:20],
)
def test_a_bad_setting_is_refused_by_name(name, value):
    with pytest.raises(SettingsError) as refusal:
        parse_settings({name: value, "batch_size": 8}, "en")
    assert list(refusal.value.reasons) == [name]


def test_every_reason_is_given_at_once():
    with pytest.raises(SettingsError) as refusal:
        parse_settings({"epochs": 0, "pooling": "max"}, "en")
    assert refusal.value.reasons == {
        "epochs": "Must be a whole number from 1 to 1000.",
        "pooling": "Must be mean or cls.",
    }


def test_what_the_web_process_imports_loads_no_torch():
    code = (
        "import sys, modeling.learn.settings, modeling.learn.selection.metrics, deixis.standalone_commands.score;"
        "print([name for name in ('torch', 'transformers', 'django') if name in sys.modules])"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"
