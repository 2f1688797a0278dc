"""`python -m modeling.learn.train FOLDER`: train on a run folder and report on standard output."""

import argparse
import gc
import json
import logging
import os
import sys
import traceback
from pathlib import Path

from jobs.child_process import EventWriter, exit_with_stdin, reserve_stdout
from modeling.learn.errors import RunError, explain_error, has_train_extra
from modeling.learn.run_files import SETTINGS, RunFiles
from modeling.learn.selection.questions import read_splits
from modeling.learn.settings import (
    DEFAULT_RECIPE,
    DIALOGS,
    DialogSettings,
    Settings,
    dialog_settings,
    selection_settings,
    validate_settings,
    with_inputs_decided,
)
from modeling.learn.zero_shot.settings import ZERO_SHOT, ZeroShotSettings, zero_shot_settings


def parse_arguments(argv: list[str]) -> tuple[RunFiles, bool]:
    """Parse the run's files and the --exit-with-stdin flag."""
    parser = argparse.ArgumentParser(prog="python -m modeling.learn.train", description="Train and test one model.")
    parser.add_argument("folder", type=Path, help="holds settings.json and the three splits; receives output/")
    parser.add_argument("--exit-with-stdin", action="store_true", help="exit as soon as standard input ends")
    parser.add_argument("--splits", type=Path, help="the folder of the three splits, if it is another")
    parser.add_argument("--media", type=Path, help="where the rows' paths of pictures start, if not at the splits")
    parser.add_argument("--checkpoint", type=Path, help="the checkpoint's file, if it is not in the folder")
    parser.add_argument("--model", type=Path, help="test this trained model instead of training one")
    options = vars(parser.parse_args(argv))
    follows_stdin = options.pop("exit_with_stdin")
    return RunFiles(**options), follows_stdin


def main(argv: list[str]) -> int:
    files, follows_stdin = parse_arguments(argv)
    if follows_stdin:
        exit_with_stdin()
    prepare_process()
    status = train_files(files, EventWriter(reserve_stdout()))
    # The job lasts until this process ends, and Python would look through all that torch made on its way out.
    gc.freeze()
    return status


def train_files(files: RunFiles, events: EventWriter) -> int:
    """Train and test, and return the exit status. The last event is always `done` or `error`."""
    try:
        _train(files, events)
    except Exception as error:
        traceback.print_exc()
        events.send("error", message=explain_error(error))
        return 1
    return 0


def _train(files: RunFiles, events: EventWriter) -> None:
    # Importing torch takes seconds, so each kind of run is imported only after the checks.
    settings = _read_settings(files)
    if isinstance(settings, ZeroShotSettings):
        from modeling.learn.zero_shot import run as zero_shot

        return zero_shot.prompt_and_score(settings, files, events)
    if isinstance(settings, DialogSettings):
        _announce_loading(events)
        from modeling.learn.dialogs import run as dialogs

        return dialogs.train_and_test(settings, files, events)
    splits = read_splits(files.splits or files.folder, files.media, only_test=bool(files.model))
    if not files.model:
        settings = with_inputs_decided(settings, any(question.view for question in splits.train))
    _announce_loading(events)
    from modeling.learn.selection import run as selection

    selection.train_and_test(settings, splits, files, events)


def _announce_loading(events: EventWriter) -> None:
    if not has_train_extra():
        raise RunError("Training needs the train extra. Install it with: pip install '/path/to/deixis[train]'")
    events.progress(0, "Loading the model")


def _read_settings(files: RunFiles) -> Settings | DialogSettings | ZeroShotSettings:
    try:
        given = json.loads((files.folder / SETTINGS).read_bytes())
        if not isinstance(given, dict):
            raise ValueError("It must hold a JSON object.")
        recipe = str(given.get("recipe", DEFAULT_RECIPE))
        if recipe == ZERO_SHOT:
            # The other recipes take their default encoder from the language.
            given.pop("language", None)
            return zero_shot_settings(str(given.get("task", "verbal")), given)
        if given.get("task") == DIALOGS:
            return dialog_settings(recipe, given)
        if files.model:
            # These are a saved model's own settings, to which no recipe's defaults apply.
            return validate_settings(Settings, given)
        return selection_settings(recipe, given, str(given.get("language", "")))
    except (OSError, ValueError) as error:
        raise RunError(f"{SETTINGS} cannot be used. {error}") from error


def prepare_process() -> None:
    # Importing torch and transformers makes millions of objects, and little garbage.
    gc.set_threshold(50_000)
    os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
    # Their notices of each download and each unused weight would fill the run's log.
    os.environ.setdefault("HF_HUB_VERBOSITY", "error")
    os.environ.setdefault("TRANSFORMERS_VERBOSITY", "error")
    # The tokenizer's thread pool does not survive the fork that starts loader workers.
    os.environ.setdefault("TOKENIZERS_PARALLELISM", "false")
    # Threads that spin while they wait slow everything severalfold once the web server wants a core.
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
    logging.basicConfig(format="%(asctime)s %(message)s", datefmt="%H:%M:%S")
    logging.getLogger("modeling").setLevel(logging.INFO)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
