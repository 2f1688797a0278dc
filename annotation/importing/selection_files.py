"""Telling which of the publisher's selection files is which, and what is wrong with them."""

import io
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from typing import BinaryIO

from formats.charsets import ENCODINGS
from formats.decoding import encoding_of
from formats.media import MediaSource
from formats.problems import FormatError, Problem
from formats.selection import Question, SelectionFile, read_selection
from formats.text import comparison_key
from releases.models import SPLITS

# By task and split.
Published = dict[tuple[str, str], list[Question]]

_TABLES = (".csv", ".tsv", ".xlsx")
_SPLIT_WORDS = {
    "train": "train",
    "val": "validation",
    "valid": "validation",
    "validation": "validation",
    "dev": "validation",
    "test": "test",
}

FLAWS = {
    "true_among_negatives": "have their true response among their negatives",
    "another_true_among_negatives": "have a negative that is true of their utterance, or only spelt otherwise",
    "repeated_negatives": "have the same negative twice",
    "negatives_from_other_splits": "have a negative that is a true response of another split only",
    "without_negatives": "have no negative",
    "image_in_another_split": "show an image that another split has too",
}


def read_published(
    name: str, file: BinaryIO, media: MediaSource | None, encoding: str
) -> tuple[Published, list[Problem], list[str]]:
    """Also returns the bad rows, and warnings."""
    files, warnings = {name: read_selection(file, encoding)}, []
    media = media or MediaSource([], lambda member: b"")
    for member in (one for one in media.names if one.lower().endswith(_TABLES)):
        try:
            table = io.BytesIO(media.read(member))
            found = read_selection(table, read_as := encoding_of(table, encoding))
        except FormatError as error:
            warnings.append(f"{member} was passed over. {error}")
        else:
            if read_as and not encoding and not read_as.startswith("utf"):
                warnings.append(f"{member} was read as {ENCODINGS[read_as]}.")
            # The zip may well hold the file that was uploaded beside it.
            files = {one: other for one, other in files.items() if one != name or other != found} | {member: found}
    published: Published = {}
    problems = []
    # Those whose names say what they are choose first.
    for one in sorted(files, key=lambda one: _split_named(one) is None):
        task = _task_of(one, files)
        unused = (split for split in SPLITS[:2] if (task, split) not in published)
        split = _split_named(one) or (next(unused, "train") if files[one].has_labels else "test")
        if (task, split) in published:
            raise FormatError(f"{one} is a second file for the {split} split of the {task} task. Give only one.")
        published[task, split] = files[one].questions
        problems += [Problem(problem.line, f"{one}: {problem.cause}") for problem in files[one].problems]
    return published, problems, warnings


def _words_of(name: str) -> list[str]:
    return re.findall("[a-z]+", name.rpartition("/")[2].lower())


def _split_named(name: str) -> str | None:
    return next((_SPLIT_WORDS[word] for word in _words_of(name) if word in _SPLIT_WORDS), None)


def _task_of(name: str, files: Mapping[str, SelectionFile]) -> str:
    joined = "".join(_words_of(name))
    others = {found.task for found in files.values()} - {None}
    named = "non_verbal" if "nonverbal" in joined else "verbal" if "verbal" in joined else None
    if task := files[name].task or named or (others.pop() if len(others) == 1 else None):
        return task
    raise FormatError(f"Nothing says which task {name} is for. Begin its name with verbal_ or non_verbal_.")


def flaws_of(published: Published) -> dict[str, dict[str, dict[str, int]]]:
    """By task and split, how many questions have each of FLAWS."""
    true_of, splits_of_response, splits_of_image = defaultdict(set), defaultdict(set), defaultdict(set)
    for (task, split), questions in published.items():
        for one in questions:
            true_of[task, comparison_key(one.utterance)].add(comparison_key(one.response))
            splits_of_response[task, one.response].add(split)
            splits_of_image[task, one.image].add(split)

    def flaws_in(task: str, split: str, one: Question) -> Iterator[bool]:
        others = {comparison_key(text) for text in one.negatives if text != one.response}
        yield one.response in one.negatives
        yield bool(others & true_of[task, comparison_key(one.utterance)])
        yield len(set(one.negatives)) < len(one.negatives)
        yield any(split not in splits_of_response.get((task, text), [split]) for text in one.negatives)
        yield not one.negatives
        yield bool(one.image) and len(splits_of_image[task, one.image]) > 1

    found: dict[str, dict[str, dict[str, int]]] = defaultdict(dict)
    for (task, split), questions in published.items():
        counts = Counter(
            name for one in questions for name, has in zip(FLAWS, flaws_in(task, split, one), strict=True) if has
        )
        found[task][split] = {"questions": len(questions), **{name: counts[name] for name in FLAWS}}
    return dict(found)
