"""`deixis train`: a run on a downloaded release."""

import argparse
import json
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from modeling.learn import release_checks
from modeling.learn.errors import RunError
from modeling.learn.release_checks import PlanError, folder_containing, read_release, unpacked_release
from modeling.learn.run_files import CHECKPOINT, RELEASE, RESULT, SETTINGS, RunFiles
from modeling.learn.settings import SettingsError, parse_assignment


def train_command(argv: list[str]) -> int:
    parser = argparse.ArgumentParser(
        prog="deixis train",
        description="Train on a release, test once and print the result as JSON.",
        epilog="If it is interrupted, the same command resumes it.",
    )
    parser.add_argument("release", type=Path, metavar="RELEASE", help="a release.zip, or the folder it unpacks to")
    parser.add_argument("--task", required=True, help="verbal, non_verbal or dialogs")
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="the model goes into DIR/output")
    parser.add_argument("--recipe", help="default: fast")
    parser.add_argument(
        "--set", type=_parse_setting, action="append", default=[], metavar="NAME=VALUE", help="a setting"
    )
    parser.add_argument("--model", type=Path, help="only test this trained model: a model.zip or an output folder")
    args = parser.parse_args(argv)
    if args.model and (args.set or args.recipe):
        parser.error("--model: A trained model brings its own recipe and settings.")
    try:
        with ExitStack() as stack:
            files = _prepare_run_folder(args, stack)
            if not (files.output / RESULT).is_file():
                _run_trainer(files)
    except (RunError, PlanError, SettingsError, OSError) as error:
        print(f"deixis train: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    result = files.read(f"output/{RESULT}")
    for warning in result["details"]["warnings"]:
        print(f"Warning: {warning}", file=sys.stderr)
    print(json.dumps(result))
    return 0


def _parse_setting(text: str) -> tuple[str, object]:
    try:
        return parse_assignment(text)
    except ValueError as error:
        raise argparse.ArgumentTypeError(str(error)) from error


def _prepare_run_folder(args: argparse.Namespace, stack: ExitStack) -> RunFiles:
    root, manifest = read_release(stack.enter_context(unpacked_release(args.release, args.out)), args.release)
    model, identity = None, release_checks.release_identity(manifest) | {"task": args.task}
    if args.model:
        model = folder_containing(SETTINGS, stack.enter_context(unpacked_release(args.model, args.out)))
        if not model:
            raise RunError(f"{args.model} is not a trained model: it has no {SETTINGS}.")
        # A run's own folder has settings too, and the model within it.
        model = model / "output" if (model / "output").is_dir() else model
        settings = RunFiles(model).read(SETTINGS)
        release_checks.check_evaluation(manifest, args.task, settings)
        identity["model"] = str(args.model.resolve())
    else:
        settings = release_checks.plan_run(manifest, args.task, args.recipe, dict(args.set))
    release_checks.verify_split_checksums(root, manifest, args.task)
    files = RunFiles(args.out, splits=root / args.task, media=root, model=model)
    _refuse_another_run(files, settings, identity)
    files.write_settings(settings, identity)
    return files


def _refuse_another_run(files: RunFiles, settings: dict[str, Any], identity: dict[str, str]) -> None:
    has_work = files.output.exists() or (files.folder / CHECKPOINT).exists()
    if has_work and (files.read(SETTINGS), files.read(RELEASE)) != (settings, identity):
        raise RunError(f"{files.folder} holds a run with other settings or another release. Choose another --out.")


def _run_trainer(files: RunFiles) -> None:
    """Run the trainer and print its progress. Its own log goes straight to standard error."""
    command = [sys.executable, "-P", "-m", *files.command()]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as trainer:
        tenths = 0
        for event in map(json.loads, trainer.stdout or ()):
            if event["event"] == "error":
                raise RunError(event["message"])
            if "seconds_left" in event and int(event["fraction"] * 10) > tenths:
                tenths = int(event["fraction"] * 10)
                print(f"{event['message']}; at most {event['seconds_left'] / 60:.1f} minutes left", file=sys.stderr)
        if trainer.wait():
            raise RunError("The trainer was killed, perhaps for its memory use. Run the same command to resume.")
