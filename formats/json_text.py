"""The text of a user's JSON file, within limits that are checked before it is parsed."""

import io
import os
from functools import partial
from typing import BinaryIO

from formats.decoding import damage, encoding_of, open_text
from formats.problems import FormatError
from formats.signatures import kind_of

# SIMMC's train file has about two million values. Each may take a hundred bytes of memory, however short its text.
MAX_BYTES, MAX_VALUES = 256 * 1024**2, 10_000_000
_BLOCK = 1024**2


def open_json(source: bytes | BinaryIO, encoding: str, most_bytes: int) -> tuple[BinaryIO, str]:
    """Return the file and the encoding in which to read it."""
    file = io.BytesIO(source) if isinstance(source, bytes) else source
    if file.seek(0, os.SEEK_END) > most_bytes:
        raise FormatError(f"The file is larger than {most_bytes // 1024**2:,} MB. Split it.")
    if found := encoding_of(file, encoding):
        return file, found
    file.seek(0)
    raise FormatError(f"The file is {kind_of(file.read(512))}, not JSON.")


def json_text(source: bytes | BinaryIO, encoding: str = "") -> str:
    """Return a file that is to be parsed as a whole."""
    file, encoding = open_json(source, encoding, MAX_BYTES)
    blocks, values = [], 0
    for block in iter(partial(open_text(file, encoding).read, _BLOCK), ""):
        values += sum(map(block.count, ",[{"))
        if values > MAX_VALUES:
            raise FormatError(f"The file holds more than {MAX_VALUES:,} values. Split it.")
        blocks.append(block)
    text = "".join(blocks).strip("\ufeff\x1a")
    if damage(text):
        lines = enumerate(io.StringIO(text, newline=""), 1)
        raise FormatError(next(f"Line {number}: {cause}" for number, line in lines if (cause := damage(line))))
    if not text or text.isspace():
        raise FormatError("The file is empty.")
    return text
