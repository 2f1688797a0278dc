"""Reading users' JSON and JSON Lines files, within limits that are checked before they are parsed."""

import io
import json
import os
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from itertools import islice
from json.encoder import encode_basestring
from typing import Any, BinaryIO

from formats.decoding import detect_encoding, open_text, read_lines, why_unstorable
from formats.errors import FormatError, Problem
from formats.file_kinds import file_kind

# SIMMC's train file has about two million values. Each may take a hundred bytes of memory, however short its text.
MAX_DOCUMENT_BYTES, MAX_VALUES = 256 * 1024**2, 10_000_000
_BLOCK = 1024**2


def open_json(source: bytes | BinaryIO, encoding: str, most_bytes: int) -> tuple[BinaryIO, str]:
    """Return the file and the encoding in which to read it."""
    file = io.BytesIO(source) if isinstance(source, bytes) else source
    if file.seek(0, os.SEEK_END) > most_bytes:
        raise FormatError(f"The file is larger than {most_bytes // 1024**2:,} MB. Split it.")
    if found := detect_encoding(file, encoding):
        return file, found
    file.seek(0)
    raise FormatError(f"The file is {file_kind(file.read(512))}, not JSON.")


def read_json_text(source: bytes | BinaryIO, encoding: str = "") -> str:
    """Return the text of a file that is to be parsed as a whole."""
    file, encoding = open_json(source, encoding, MAX_DOCUMENT_BYTES)
    blocks, values = [], 0
    for block in iter(partial(open_text(file, encoding).read, _BLOCK), ""):
        values += sum(map(block.count, ",[{"))
        if values > MAX_VALUES:
            raise FormatError(f"The file holds more than {MAX_VALUES:,} values. Split it.")
        blocks.append(block)
    text = "".join(blocks).strip("\ufeff\x1a")
    if why_unstorable(text):
        lines = enumerate(io.StringIO(text, newline=""), 1)
        raise FormatError(next(f"Line {number}: {cause}" for number, line in lines if (cause := why_unstorable(line))))
    if not text or text.isspace():
        raise FormatError("The file is empty.")
    return text


MAX_LINES_BYTES, MAX_LINE_LENGTH, MAX_ENTRIES = 16 * 1024**3, 4_000_000, 1_000_000

_encode = json.JSONEncoder(ensure_ascii=False, check_circular=False).encode


class JsonLines:
    """The values of a JSON Lines file, or of a file that is one JSON list or object.

    Lines are held one at a time, so the file must stay open while this is in use.
    """

    def __init__(self, source: bytes | BinaryIO, encoding: str = "", most: int = MAX_ENTRIES) -> None:
        self._file, self._encoding = open_json(source, encoding, MAX_LINES_BYTES)
        first = next((line for _, line in self._lines()), "").strip()
        if not first:
            raise FormatError("The file is empty.")
        self._values: list[tuple[int, Any]] | None = None
        if first.startswith("[") or first == "{":
            self._values = list(islice(_values_of_document(read_json_text(self._file, self._encoding)), most + 1))
        self._count = sum(1 for _ in islice(self._lines(), most + 1)) if self._values is None else len(self._values)
        if not self._count:
            raise FormatError("The file's list is empty.")
        if self._count > most:
            raise FormatError(f"The file has more than {most:,} entries. Split it.")

    def __len__(self) -> int:
        return self._count

    def __iter__(self) -> Iterator[tuple[int, Any] | Problem]:
        """Yield each value with the line on which it starts, or the problem with that line."""
        if self._values is not None:
            yield from self._values
            return
        for number, line in self._lines():
            try:
                if len(line) > MAX_LINE_LENGTH:
                    yield Problem(number, f"The line is longer than {MAX_LINE_LENGTH:,} characters.")
                elif cause := why_unstorable(line):
                    yield Problem(number, cause)
                else:
                    yield number, json.loads(line.strip())
            except (ValueError, RecursionError) as error:
                yield Problem(number, f"The line is not valid JSON: {_describe_error(error)}")

    def _lines(self) -> Iterator[tuple[int, str]]:
        lines = enumerate(read_lines(self._file, self._encoding, MAX_LINE_LENGTH), 1)
        return ((number, line) for number, line in lines if line.strip())


def _values_of_document(text: str) -> Iterator[tuple[int, Any]]:
    decoder, line, counted = json.JSONDecoder(), 1, 0
    is_list = text.lstrip().startswith("[")
    at = text.index("[") + 1 if is_list else 0
    text = text.rstrip()
    end = len(text) - (is_list and text.endswith("]"))
    while True:
        with suppress(IndexError):
            while text[at].isspace() or text[at] == ",":
                at += 1
        if at >= end:
            break
        line, counted = line + text.count("\n", counted, at), at
        try:
            value, at = decoder.raw_decode(text, at)
        except (ValueError, RecursionError) as error:
            raise FormatError(
                f"The file is not valid JSON at line {getattr(error, 'lineno', line)}: {_describe_error(error)}"
            ) from error
        yield line, value
    if is_list and (end == len(text) or at > end):
        raise FormatError("The file is not valid JSON: its list has no end. It seems to be cut short.")


def _describe_error(error: Exception) -> str:
    if not isinstance(error, json.JSONDecodeError):
        return "it is nested too deeply, or holds a number that is too long."
    is_cut = error.pos >= len(error.doc) or error.msg.startswith("Unterminated")
    cause = f"{error.msg.removesuffix(' at')} at column {error.colno}."
    return f"{cause} It seems to be cut short." if is_cut else cause


def json_line(value: object) -> str:
    return json_text(value) + "\n"


def json_text(value: object) -> str:
    """Return a value as a line of JSON has it."""
    text = encode_basestring(value) if isinstance(value, str) else _encode(value)
    # Some readers break lines at these too. Escaped, they parse to the same text.
    return text.replace("\u2028", "\\u2028").replace("\u2029", "\\u2029").replace("\x85", "\\u0085")
