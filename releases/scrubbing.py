"""Finding what must go from a release's rows, and giving the rows without it.

A row that must go becomes a stub, which keeps its id and its place, and says under `gone` why it went. A negative that
must go becomes an empty text. So the splits and the other negatives can still be read, to reissue the release.
"""

import json
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import re2
from django.core.files.storage import default_storage

from crowd.models import Answer, ErasureKind
from crowd.privacy.erasure import MEDIA_KINDS, Scope, scope_of
from formats.json_files import json_line
from formats.text import Passages
from jobs.context import Progress, no_progress
from releases.frozen import FrozenRelease, Row
from releases.holds import withdrawn_contributors
from releases.models import GONE, split_file
from releases.writers import writer_of, writers_in

ERASED, WITHDRAWN = "erased", "withdrawn"

_BLOCK_BYTES = 1 << 18
# Beyond these, searching the bytes is no quicker than parsing every line.
_MOST_CHOICES, _LONGEST_PATTERN = 500, 20_000
_EVERY_LINE = re.compile(b".")

Part = tuple[str, str]


@dataclass(frozen=True)
class Unwanted:
    erased_answers: frozenset[int] = frozenset()
    withdrawn_answers: frozenset[int] = frozenset()
    # Erased pictures, by their imported paths and their files' hashes.
    pictures: frozenset[str] = frozenset()
    # Erased passages, which go wherever they occur.
    texts: frozenset[str] = frozenset()

    @classmethod
    def of(cls, *scopes: Scope) -> "Unwanted":
        pictures = [scope for scope in scopes if scope.kind in MEDIA_KINDS]
        return cls(
            erased_answers=frozenset(pk for scope in scopes for pk in scope.answer_ids),
            pictures=frozenset(name for scope in pictures for name in (*scope.texts, *scope.sha256s) if name),
            texts=frozenset(text for scope in scopes if scope.kind == ErasureKind.TEXT for text in scope.texts),
        )

    @cached_property
    def _passages(self) -> Passages:
        return Passages(self.texts)

    def is_in(self, text: str) -> bool:
        return bool(self.texts) and self._passages.are_in(text)

    def masked(self, value: Any) -> Any:
        """Return a JSON value with the erased passages masked. Its keys stay as they are."""
        if isinstance(value, dict):
            return {key: self.masked(member) for key, member in value.items()}
        if isinstance(value, list):
            return list(map(self.masked, value))
        return self._passages.masked(value) if isinstance(value, str) and self.texts else value


class Scrubber:
    """Reads a release without what is unwanted. It parses only the lines whose bytes show that they might change."""

    def __init__(self, frozen: FrozenRelease, unwanted: Unwanted, progress: Progress = no_progress) -> None:
        # The rows of published splits are numbered from 1, and are no answers of the project.
        if "published" in frozen.manifest:
            unwanted = replace(unwanted, erased_answers=frozenset(), withdrawn_answers=frozenset())
        self.frozen, self._unwanted, self._progress = frozen, unwanted, progress

    def finds_anything(self) -> bool:
        return any(
            self._scrubbed(part[0], row, orphans=()) != row
            for part in self.frozen.parts()
            for row in self._rows_matching(part, self._pattern)
        )

    def rows(self, task: str, split: str) -> Iterator[Row]:
        return (self._scrubbed(task, row, self._orphans[0][task, split]) for row in self.frozen.rows(task, split))

    def lines(self, task: str, split: str) -> Iterator[bytes]:
        """Yield the bytes of a split file, in which the rows that do not change are as they were."""
        orphans = self._orphans[0][task, split]
        for data, matches in self._search((task, split), partial(self._pattern, orphans)):
            if not matches:
                yield data
            elif row := _parsed(data):
                scrubbed = self._scrubbed(task, row, orphans)
                yield data if scrubbed == row else json_line(scrubbed).encode()

    @property
    def unused_media(self) -> set[str]:
        """The paths of the media files to which only the rows that go pointed."""
        return self._orphans[1]

    @cached_property
    def _orphans(self) -> tuple[dict[Part, set[str]], set[str]]:
        """Return each split's quotable texts, and the release's media, that only the unwanted rows have."""
        quotable, media = defaultdict[Part, set[str]](set), set[str]()
        for part in self.frozen.parts():
            for row in self._rows_matching(part, self._pattern):
                if self._why_it_goes(part[0], row):
                    quotable[part].update(writer_of(part[0]).quotable_texts(row))
                    media.update(writer_of(part[0]).media_in(row))
        for part in (one for one in self.frozen.parts() if quotable[one] or media):
            # The pattern narrows as texts are found, or a common one would have every line parsed.
            for row in self._rows_matching(part, partial(_pattern_of, quotable[part], media)):
                left = self._scrubbed(part[0], row, orphans=())
                quotable[part].difference_update(writer_of(part[0]).quotable_texts(left))
                media.difference_update(writer_of(part[0]).media_in(left))
        return quotable, media

    def _scrubbed(self, task: str, row: Row, orphans: Collection[str]) -> Row:
        writer, unwanted = writer_of(task), self._unwanted
        if cause := self._why_it_goes(task, row):
            with_picture = unwanted.pictures.isdisjoint(writer.picture_names(row))
            return writer.stub(row, with_picture) | {GONE: row.get(GONE, cause)}
        return writer.without_quotes(row, lambda text: text in orphans or unwanted.is_in(text))

    def _why_it_goes(self, task: str, row: Row) -> str:
        writer, unwanted = writer_of(task), self._unwanted
        if (
            not unwanted.erased_answers.isdisjoint(writer.answers_in(row))
            or not unwanted.pictures.isdisjoint(writer.picture_names(row))
            or any(map(unwanted.is_in, writer.texts_in(row)))
        ):
            return ERASED
        return "" if unwanted.withdrawn_answers.isdisjoint(writer.answers_in(row)) else WITHDRAWN

    def _pattern(self, orphans: Collection[str] = ()) -> Any:
        unwanted = self._unwanted
        # A passage has too many spellings to be found by its bytes.
        if unwanted.texts:
            return _EVERY_LINE
        return _pattern_of(orphans, unwanted.pictures, unwanted.erased_answers | unwanted.withdrawn_answers)

    def _rows_matching(self, part: Part, get_pattern: Callable[[], Any]) -> Iterator[Row]:
        return filter(None, (_parsed(data) for data, matches in self._search(part, get_pattern) if matches))

    def _search(self, part: Part, get_pattern: Callable[[], Any]) -> Iterator[tuple[bytes, bool]]:
        """Yield a split file in pieces: the single lines that match, and the stretches between them."""
        for block in whole_lines(self.frozen.release.files[split_file(*part)]):
            self._progress(0, f"Reading “{self.frozen.release.name}”")
            pattern, done = get_pattern(), 0
            while done < len(block) and (match := pattern.search(block, done)):
                start = block.rfind(b"\n", 0, match.start()) + 1
                end = block.find(b"\n", match.start()) + 1 or len(block)
                yield block[done:start], False
                yield block[start:end], True
                done = end
            yield block[done:], False


def without_withdrawn(frozen: FrozenRelease, progress: Progress = no_progress) -> Scrubber:
    """Return a scrubber for the work of all who have withdrawn, and for what erasures have yet to remove."""
    answers = Answer.objects.filter(worker__in=withdrawn_contributors(frozen.release))
    answer_ids = set(answers.values_list("pk", flat=True))
    for writer in writers_in(frozen):
        answer_ids.update(writer.answers_resting_on(answers))
    erasing = Unwanted.of(*map(scope_of, frozen.release.project.erasures.filter(finished_at=None)))
    return Scrubber(frozen, replace(erasing, withdrawn_answers=frozenset(answer_ids)), progress)


def whole_lines(storage_name: str) -> Iterator[bytes]:
    """Yield a stored file in blocks of whole lines. A lost file is empty, so that it cannot hold up an erasure."""
    if not default_storage.exists(storage_name):
        return
    rest = b""
    with default_storage.open(storage_name) as file:
        for chunk in file.chunks(_BLOCK_BYTES):
            lines, newline, rest = (rest + chunk).rpartition(b"\n")
            yield lines + newline
    yield rest


def _pattern_of(texts: Collection[str], names: Collection[str], numbers: Collection[int] = ()) -> Any:
    """Return a pattern for the lines of JSON that have one of these values. A name may be part of a longer one."""
    if len(texts) + len(names) + len(numbers) > _MOST_CHOICES:
        return _EVERY_LINE
    spellings = {spelling for text in texts for spelling in _spellings(text)}
    spellings |= {spelling[1:-1] for name in names for spelling in _spellings(name)}
    choices = sorted(map(re2.escape, spellings))
    if numbers:
        choices.append(rf"[:,\[] ?(?:{'|'.join(map(str, numbers))})[,}}\]]")
    # JSON never holds a NUL. RE2 takes about as long for a thousand choices as for one.
    pattern = "|".join(choices) or r"\x00"
    return re2.compile(pattern.encode()) if len(pattern) <= _LONGEST_PATTERN else _EVERY_LINE


def _spellings(text: str) -> tuple[str, str]:
    return json_line(text)[:-1], json.dumps(text)


def _parsed(line: bytes) -> Row | None:
    try:
        return dict(json.loads(line))
    except ValueError:
        # A damaged line must not hold up an erasure either.
        return None
