"""Failures of a run, in words that a researcher can act on."""

import errno
from importlib.util import find_spec

from modeling.learn.settings import SettingsError

_TRAIN_EXTRA = ("torch", "transformers", "accelerate", "nltk", "sacrebleu")


class RunError(Exception):
    """The run cannot go on. The message names the cause."""


def has_train_extra() -> bool:
    return all(map(find_spec, _TRAIN_EXTRA))


def explain_error(error: Exception) -> str:
    if isinstance(error, RunError | SettingsError):
        return str(error)
    text = first_line(error)
    if is_out_of_memory(error):
        return "The run ran out of memory. Lower batch_size or max_tokens, or choose a smaller encoder."
    if getattr(error, "errno", None) == errno.ENOSPC or "no space left" in text.lower():
        return "The disk is full. Free some space, then resume the run."
    return f"Training failed with {type(error).__name__}: {text}"


def is_out_of_memory(error: Exception) -> bool:
    # On the CPU torch raises a bare RuntimeError, so the words are all there is to go by.
    phrases = ("out of memory", "can't allocate memory", "cannot allocate memory")
    return isinstance(error, MemoryError) or any(phrase in first_line(error).lower() for phrase in phrases)


def first_line(error: Exception) -> str:
    """Return the first line of a library's message. The log has the rest."""
    return str(error).strip().split("\n")[0][:300]
