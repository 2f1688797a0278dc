"""A zero-shot run in the trainer's process, which loads the model itself."""

from jobs.child_process import EventWriter
from modeling.learn.errors import RunError, has_train_extra
from modeling.learn.run_files import RunFiles
from modeling.learn.zero_shot.pipeline import answer_and_score
from modeling.learn.zero_shot.prompts import Responder
from modeling.learn.zero_shot.settings import EndpointSettings, ZeroShotSettings


def prompt_and_score(settings: ZeroShotSettings, files: RunFiles, events: EventWriter) -> None:
    if isinstance(settings, EndpointSettings):
        raise RunError("Only a Deixis server uses endpoints, since an admin must allow it. Start the run there.")
    answer_and_score(settings, files, events, lambda decided: _new_responder(decided, files, events))


def _new_responder(settings: ZeroShotSettings, files: RunFiles, events: EventWriter) -> Responder:
    if not has_train_extra():
        raise RunError("A local model needs the train extra. Install it with: pip install '/path/to/deixis[train]'")
    events.progress(0, "Loading the model")
    from modeling.learn.zero_shot.local_model import LocalModel

    return LocalModel(settings, events)
