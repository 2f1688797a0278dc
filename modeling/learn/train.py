"""`python -m modeling.learn.train FOLDER`: train on a run folder and report on standard output."""

import argparse
import gc
import json
import sys
import traceback
from importlib.util import find_spec
from pathlib import Path

from modeling.learn.dialogs.settings import DIALOGS, DialogSettings, dialog_settings
from modeling.learn.errors import RunError, plain_cause
from modeling.learn.events import Events, take_stdout
from modeling.learn.lifeline import exit_with_stdin
from modeling.learn.process import TRAIN_EXTRA, prepare_process
from modeling.learn.run_files import SETTINGS, RunFiles
from modeling.learn.settings import Settings, parse_settings, with_inputs_decided
from modeling.learn.splits import read_splits


def files_named(argv: list[str]) -> tuple[RunFiles, bool]:
    """And whether to exit with standard input."""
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
    files, follows_stdin = files_named(argv)
    if follows_stdin:
        exit_with_stdin()
    prepare_process()
    status = train_files(files, Events(take_stdout()))
    # The job lasts until this process ends, and Python would look through all that torch made on its way out.
    gc.freeze()
    return status


def train_folder(folder: Path, events: Events) -> int:
    return train_files(RunFiles(folder), events)


def train_files(files: RunFiles, events: Events) -> int:
    """Returns the exit status. The last event is always `done` or `error`."""
    try:
        settings = _read_settings(files.folder / SETTINGS)
        if isinstance(settings, DialogSettings):
            _train_on_dialogs(settings, files, events)
        else:
            _train_selector(settings, files, events)
    except Exception as error:
        traceback.print_exc()
        events.send("error", message=plain_cause(error))
        return 1
    return 0


def _train_selector(settings: Settings, files: RunFiles, events: Events) -> None:
    splits = read_splits(files.splits or files.folder, files.media, only_test=bool(files.model))
    if not files.model:
        settings = with_inputs_decided(settings, any(question.view for question in splits.train))
    _begin(events)
    # Importing torch takes seconds, so the lifeline and the checks come first.
    from modeling.learn.run import run

    run(settings, splits, files.output, events, files)


def _train_on_dialogs(settings: DialogSettings, files: RunFiles, events: Events) -> None:
    _begin(events)
    from modeling.learn.dialogs.run import run

    run(settings, files, events)


def _begin(events: Events) -> None:
    if not all(map(find_spec, TRAIN_EXTRA)):
        raise RunError("Training needs the train extra. Install it with: pip install '/path/to/deixis[train]'")
    events.progress(0, "Loading the model")


def _read_settings(path: Path) -> Settings | DialogSettings:
    try:
        given = json.loads(path.read_bytes())
        if not isinstance(given, dict):
            raise ValueError("It must hold a JSON object.")
        if given.get("task") == DIALOGS:
            return dialog_settings(str(given.get("recipe", "fast")), given)
        # The folder names no language, so a file that names no encoder gets the multilingual one.
        return parse_settings(given, language="")
    except (OSError, ValueError) as error:
        raise RunError(f"{path.name} cannot be used. {error}") from error


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
