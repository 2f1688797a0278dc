"""One zero-shot run from start to end: write the prompts, collect the replies, score them and write the output."""

import logging
import platform
import time
from collections.abc import Callable
from importlib.metadata import version

from jobs.child_process import EventWriter
from modeling.learn.run_files import RELEASE, REPLIES, SETTINGS, RunFiles, write_json, write_json_lines
from modeling.learn.run_result import finished_output
from modeling.learn.settings import DIALOGS
from modeling.learn.zero_shot.prompts import Responder
from modeling.learn.zero_shot.replies import ReplyStore, collect_replies
from modeling.learn.zero_shot.response_task import ResponseTask
from modeling.learn.zero_shot.settings import ZeroShotSettings, stored_settings
from modeling.learn.zero_shot.tasks import PromptedTask

logger = logging.getLogger(__name__)
# These decide the prompts, which are part of a reply's key in any case.
_PROMPT_SETTINGS = ("task", "mode", "inputs", "history", "prompt", "reply_prompt", "sample", "seed")


def answer_and_score(
    settings: ZeroShotSettings,
    files: RunFiles,
    events: EventWriter,
    new_responder: Callable[[ZeroShotSettings], Responder],
) -> None:
    task = _read_task(settings, files)
    settings, recorded = task.settings, stored_settings(task.settings)
    fingerprint = ascii({name: value for name, value in recorded.items() if name not in _PROMPT_SETTINGS})
    store, responder = ReplyStore(files.reply_store, fingerprint), new_responder(settings)
    logger.info("Asking %s, with %d prompts", settings.model, len(task.prompts))
    started = time.monotonic()
    resumed = collect_replies(task.prompts, responder, store, events)
    seconds, replies = time.monotonic() - started, [store[prompt] for prompt in task.prompts]
    scored, own = task.score(replies), responder.details()
    logger.info("Scored %d replies: %s", len(replies), scored.metrics)
    details = {
        **own,
        **scored.details,
        "warnings": [*scored.details["warnings"], *own.get("warnings", ())],
        "versions": {"python": platform.python_version(), "deixis": version("deixis"), **own.get("versions", {})},
        "prompts": len(replies),
        "resumed_replies": resumed,
        "answering_seconds": round(seconds, 1),
        "release": files.read(RELEASE),
        "seed": settings.seed,
    }
    with finished_output(files, scored.metrics, details) as (output, result):
        write_json(output / SETTINGS, recorded)
        scored.write(output)
        asked = zip(scored.readings, task.prompts, replies, strict=True)
        lines = (reading | {"prompt": prompt.text, "reply": reply} for reading, prompt, reply in asked)
        write_json_lines(output / REPLIES, lines)
    # Whoever named the checkpoint removes it, once the output is safe with them.
    if not files.checkpoint:
        store.path.unlink(missing_ok=True)
    events.send("done", **result, losses=[])


def _read_task(settings: ZeroShotSettings, files: RunFiles) -> PromptedTask:
    if settings.task != DIALOGS:
        return ResponseTask(settings, files)
    # Its metrics import nltk, which takes a second.
    from modeling.learn.zero_shot.dialog_task import DialogTask

    return DialogTask(settings, files)
