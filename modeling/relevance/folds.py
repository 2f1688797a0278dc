"""A project's answers in two halves by picture, so that each half is scored by a model of the other."""

import json
import random
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from crowd.filters.hits import current_rule_set, matcher_for
from crowd.kinds import KINDS, RuleAgainst
from formats.text import comparison_key
from projects.models import Project
from releases.draft import media_path

FOLDS, NEGATIVES = 2, 19
# More would cost hours on a CPU, and add little.
MAX_TRAINING_ROWS = 20_000
# Negatives come from this many rows around a row, so that scoring encodes each response about once.
_NEGATIVES_POOL = 256


class Picture(NamedTuple):
    # Its path is the one in the run's folder.
    path: str
    storage_name: str


@dataclass(frozen=True, slots=True)
class ResponsePair:
    answer: int
    utterance_id: int
    task: str
    group: str
    utterance: str
    response: str
    picture: Picture | None
    eye: list[float] | None
    gaze: list[float] | None
    # An answer that awaits review is scored, but teaches nothing.
    is_usable: bool


def response_pairs(project: Project) -> Iterator[ResponsePair]:
    matcher = matcher_for(current_rule_set(project))
    for kind in KINDS.values():
        for row in kind.release_rows(project, RuleAgainst(matcher)):
            if row.task in kind.release_tasks and row.left_out in (None, "awaiting_review"):
                media = row.context.media
                yield ResponsePair(
                    answer=row.id,
                    utterance_id=row.context.values["utterance_id"],
                    task=row.task,
                    group=row.context.group,
                    utterance=row.context.prompt,
                    response=row.response,
                    picture=Picture(media_path(media), media.storage_name) if media else None,
                    eye=row.context.values["eye"],
                    gaze=row.context.values["gaze"],
                    is_usable=not row.left_out,
                )


def split_into_folds(
    pairs: Sequence[ResponsePair], seed: int
) -> Iterator[tuple[list[ResponsePair], list[ResponsePair]]]:
    """Yield the pairs to train on and the pairs to score, for each fold."""
    rng, groups = random.Random(seed), sorted({pair.group for pair in pairs})
    fold_of = {group: place % FOLDS for place, group in enumerate(rng.sample(groups, len(groups)))}
    shuffled = rng.sample(pairs, len(pairs))
    for fold in range(FOLDS):
        train = [pair for pair in shuffled if fold_of[pair.group] != fold and pair.is_usable]
        yield train[:MAX_TRAINING_ROWS], [pair for pair in shuffled if fold_of[pair.group] == fold]


def write_splits(
    folder: Path,
    train: Sequence[ResponsePair],
    test: Sequence[ResponsePair],
    seed: int,
    stop_if_cancelled: Callable[[], None],
) -> None:
    (folder / "validation.jsonl").write_bytes(b"")
    with (folder / "train.jsonl").open("w") as file:
        file.writelines(_json_line(pair, []) for pair in train)
    with (folder / "test.jsonl").open("w") as file:
        for line in map(_json_line, test, _negatives(test, random.Random(seed))):
            stop_if_cancelled()
            file.write(line)


def _negatives(pairs: Sequence[ResponsePair], rng: random.Random) -> Iterator[list[str]]:
    utterance_keys = [comparison_key(pair.utterance) for pair in pairs]
    response_keys = [comparison_key(pair.response) for pair in pairs]
    for place, pair in enumerate(pairs):
        start = max(min(place - place % _NEGATIVES_POOL, len(pairs) - _NEGATIVES_POOL), 0)
        others = {
            response_keys[other]: pairs[other].response
            for other in range(start, min(start + _NEGATIVES_POOL, len(pairs)))
            if pairs[other].group != pair.group and utterance_keys[other] != utterance_keys[place]
        }
        others.pop(response_keys[place], None)
        yield rng.sample(list(others.values()), NEGATIVES) if len(others) >= NEGATIVES else []


def _json_line(pair: ResponsePair, negatives: list[str]) -> str:
    texts = {"utterance": pair.utterance, "response": pair.response, "negatives": negatives}
    view = {"image": pair.group, "media": pair.picture and pair.picture.path, "eye": pair.eye, "gaze": pair.gaze}
    return json.dumps({"id": pair.answer, **texts, **view}) + "\n"
