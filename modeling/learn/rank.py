"""`python -m modeling.learn.rank FOLDER`: rank one question's candidates with a trained model, for a job.

The folder holds the model in `model/`, and the arguments of the model's `rank` in `question.json`.
"""

import gc
import json
import math
import sys
import traceback
from pathlib import Path

from jobs.child_process import EventWriter, exit_with_stdin, reserve_stdout
from modeling.learn.errors import RunError, first_line
from modeling.learn.run_files import MODEL, QUESTION
from modeling.learn.train import prepare_process


def rank_folder(folder: Path, events: EventWriter) -> int:
    """Rank the folder's question, and return the exit status. The last event is always `done` or `error`."""
    try:
        events.send("done", ranking=_rank(folder, events))
    except Exception as error:
        traceback.print_exc()
        unexpected = f"The model failed with {type(error).__name__}: {first_line(error)}"
        events.send("error", message=str(error) if isinstance(error, RunError) else unexpected)
        return 1
    return 0


def _rank(folder: Path, events: EventWriter) -> list[dict[str, object]]:
    events.progress(0.1, "Loading the model")
    from modeling.learn.saving import load_model

    model = load_model(folder / MODEL)
    events.progress(0.8, "Ranking the candidates")
    ranked = model.rank(**json.loads((folder / QUESTION).read_bytes()))
    if not all(math.isfinite(score) for _, score in ranked):
        raise RunError("The model gave scores that are not numbers, so it cannot rank these candidates.")
    return [{"response": response, "score": score} for response, score in ranked]


def main(folder: str) -> int:
    exit_with_stdin()
    prepare_process()
    status = rank_folder(Path(folder), EventWriter(reserve_stdout()))
    # The job lasts until this process ends, and Python would look through all that torch made on its way out.
    gc.freeze()
    return status


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
