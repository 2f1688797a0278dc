"""The replies that a run has had so far, from which it resumes, and the asking for the rest."""

import hashlib
import json
import os
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from jobs.child_process import EventWriter
from modeling.learn.zero_shot.prompts import Prompt, Responder


def storable_reply(text: str) -> str:
    """Return a model's text less what UTF-8 or PostgreSQL cannot hold."""
    return text.encode(errors="replace").decode().replace("\0", "")


class ReplyStore:
    """A file that grows by a line for each reply. A line that a kill cut short is ignored."""

    def __init__(self, path: Path, fingerprint: str) -> None:
        """`fingerprint` stands for all but the prompt that decides a reply, so that no other model's is taken."""
        self.path, self._fingerprint, self._replies = path, fingerprint, dict[str, str | None]()
        for line in path.read_bytes().splitlines() if path.exists() else ():
            with suppress(ValueError):
                key, reply = json.loads(line)
                self._replies[key] = reply

    def __contains__(self, prompt: Prompt) -> bool:
        return self._key(prompt) in self._replies

    def __getitem__(self, prompt: Prompt) -> str | None:
        return self._replies[self._key(prompt)]

    def add(self, prompt: Prompt, reply: str | None) -> None:
        reply = reply and storable_reply(reply)
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with self.path.open("a", encoding="ascii") as file:
            # The line break comes first, to end a line that was cut short.
            file.write("\n" + json.dumps([self._key(prompt), reply]))
            file.flush()
            os.fsync(file.fileno())
        self._replies[self._key(prompt)] = reply

    def _key(self, prompt: Prompt) -> str:
        return hashlib.sha256(f"{self._fingerprint} {prompt.digest}".encode()).hexdigest()


def collect_replies(prompts: Sequence[Prompt], responder: Responder, store: ReplyStore, events: EventWriter) -> int:
    """Have every prompt answered into the store, and return how many replies were there already."""
    distinct = {prompt.digest: prompt for prompt in prompts}
    waiting = [prompt for prompt in distinct.values() if prompt not in store]
    resumed, started = len(distinct) - len(waiting), time.monotonic()
    for count, (prompt, reply) in enumerate(responder.answer(waiting), 1):
        store.add(prompt, reply)
        seconds_left = (time.monotonic() - started) / count * (len(waiting) - count)
        message = f"Answered {resumed + count:,} of {len(distinct):,} prompts"
        events.progress((resumed + count) / len(distinct), message, seconds_left=round(seconds_left))
    return resumed
