"""The generated answers of the demo's workers. Their wording is in lines_en.toml and lines_ja.toml."""

import random
import tomllib
from collections.abc import Callable
from contextlib import suppress
from datetime import timedelta
from functools import cache
from importlib.resources import files
from typing import Any

from django.core.exceptions import ValidationError
from django.db.models import F
from django.utils import timezone

from crowd.models import Answer, Batch, Lease, Worker
from crowd.work.claim import claim
from crowd.work.eligibility import Grant
from crowd.work.skipping import skip
from crowd.work.submit import submit
from deixis.demo.pictures import DemoPicture

LANGUAGES = ("en", "ja")
TRIES = 10
HOURS_OF_WORK = 20


def generate_utterance(picture: DemoPicture, language: str, rng: random.Random) -> str:
    # Real speakers sometimes say only "that one", and then only the picture can tell what they mean.
    return _line(picture, language, "vague" if rng.random() < 0.08 else "says", rng)


def generate_response(picture: DemoPicture, language: str, rng: random.Random) -> tuple[str, str | None]:
    """Return what a listener might say, and what they do, if anything."""
    verbal = _line(picture, language, "replies", rng)
    if rng.random() < 0.2:
        return verbal, None
    action = _line(picture, language, "actions", rng)
    if rng.random() < 0.4:
        action = rng.choice(_templates(language)["any"]["lead_ins"]) + action[0].lower() + action[1:]
    return verbal, action


@cache
def _templates(language: str) -> dict[str, Any]:
    base = language.lower().replace("_", "-").split("-")[0]
    if base not in LANGUAGES:
        raise ValueError(f"The demo has lines in {' and '.join(LANGUAGES)}, not in {language!r}.")
    return tomllib.loads(files(__package__).joinpath(f"lines_{base}.toml").read_text(encoding="utf-8"))


def _line(picture: DemoPicture, language: str, kind: str, rng: random.Random) -> str:
    templates = _templates(language)
    thing = templates["things"][picture.thing]
    template: str = rng.choice(templates["any"][kind] + thing.get(kind, []))
    line = template.format(thing=thing["name"], colour=templates["colours"][picture.colour])
    return line[0].upper() + line[1:]


def answer_items(
    worker: Worker, batch: Batch, count: int, write: Callable[[str], dict[str, Any]], usual_seconds: float = 22
) -> None:
    """Have a worker answer `count` items with what `write` returns for each one's image path."""
    answer_grants(worker, batch, count, lambda grant: write(grant.item["image"]), usual_seconds)


def answer_grants(
    worker: Worker, batch: Batch, count: int, write: Callable[[Grant], dict[str, Any]], usual_seconds: float
) -> None:
    """Have a worker answer `count` items with what `write` returns for each claim.

    The times are generated too, so that the dashboards have something to show.
    """
    rng = random.Random(f"{worker.name} {batch.name}")
    moment = timezone.now() - timedelta(hours=rng.uniform(1, HOURS_OF_WORK))
    while count and isinstance(grant := claim(worker, batch.pk), Grant):
        taken = timedelta(seconds=usual_seconds * rng.lognormvariate(0, 0.35))
        Lease.objects.filter(pk=grant.lease_id).update(started_at=F("started_at") - taken)
        for _ in range(TRIES):
            # The templates may give a line that this worker has already used.
            with suppress(ValidationError):
                receipt = submit(worker, grant.lease_id, write(grant))
                moment += taken
                Answer.objects.filter(pk=receipt.answer_id).update(created_at=moment)
                count -= 1
                break
        else:
            skip(worker, grant.lease_id)
