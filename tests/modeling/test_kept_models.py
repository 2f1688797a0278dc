"""Models that released versions saved still load, and predict what they did then."""

import json
import shutil
import zipfile
from pathlib import Path

import pytest

from modeling.learn.saving import load_model
from tests.modeling.learn.folders import saved_scores, train
from tests.upgrades.keep_models import KEPT_MODELS

pytestmark = pytest.mark.torch


def each_model(splits):
    models = [
        pytest.param(archive, folder.name, id=f"{archive.stem}-{folder.name}")
        for archive in sorted(KEPT_MODELS.iterdir())
        for folder in zipfile.Path(archive).iterdir()
        if folder.name.startswith(f"{splits}-")
    ]
    assert models
    return pytest.mark.parametrize(("archive", "name"), models)


def read_rows(path: Path):
    return list(map(json.loads, path.read_bytes().splitlines()))


def evaluate_again(folder, archive, name):
    """Test a kept model as an evaluation does, and return the model's folder."""
    shutil.unpack_archive(archive, folder)
    shutil.copy(folder / name / "settings.json", folder)
    done = train(folder, splits=folder / name.partition("-")[0], model=folder / name)[-1]
    assert done["event"] == "done", done
    return folder / name


@each_model("questions")
def test_a_kept_selector_ranks_as_it_did(tmp_path, archive, name):
    kept = evaluate_again(tmp_path, archive, name)
    then = [row["scores"] for row in read_rows(kept / "test_scores.jsonl")]
    for now, scores in zip(saved_scores(tmp_path), then, strict=True):
        # Image features are kept in half precision, which another processor may round the other way.
        assert now == pytest.approx(scores, abs=(max(scores) - min(scores)) / 500)

    row = read_rows(tmp_path / "questions/test.jsonl")[1]
    candidates, picture = [row["response"], *row["negatives"]], tmp_path / "questions" / row["media"]
    model = load_model(kept)
    ranked = model.rank(row["utterance"], candidates, picture, row["eye"], row["gaze"])
    assert [text for text, _ in ranked] == [text for _, text in sorted(zip(then[1], candidates, strict=True))][::-1]
    if model.settings.sees_picture:
        # The comparison above proves something about pictures only if they matter to this model.
        other = dict(model.rank(row["utterance"], candidates, picture.with_name("2.png"), row["eye"], row["gaze"]))
        assert other != pytest.approx(dict(ranked), abs=(max(then[1]) - min(then[1])) / 100)


@each_model("dialogs")
def test_a_kept_model_of_dialogs_predicts_what_it_did(tmp_path, archive, name):
    kept = evaluate_again(tmp_path, archive, name)
    now, then = (read_rows(folder / "test_turns.jsonl") for folder in (tmp_path / "output", kept))
    assert [row["turns"] for row in now] == [row["turns"] for row in then]
