"""Reading a user's file as text, in the encoding that they name or that chardet finds."""

import codecs
import io
import re
from collections.abc import Iterator
from functools import partial
from itertools import filterfalse
from typing import BinaryIO

import chardet

from formats.charsets import ENCODINGS, can_decode, describe_readings, encodings_of_cells
from formats.problems import FormatError
from formats.signatures import kind_of

ENCODING_CHOICES = [("", "Detect it"), *ENCODINGS.items()]

_SAMPLE_BYTES, _SAMPLE_CELLS = 1024**2, 2000
_BETWEEN_CELLS = re.compile(rb'[\t\r\n,;"]+')
_CUT_UTF8 = re.compile(rb"[\xe2\xe3][\x80-\x83]\Z")
# What cannot be decoded becomes a lone surrogate. No real text holds one, so `damage` finds it in its row.
_MARK = "\udcfd"
codecs.register_error("deixis-mark", lambda error: (_MARK, error.end))
_DAMAGE = re.compile("[\x00\ud800-\udfff]")


class _Text(io.TextIOWrapper):
    def close(self) -> None:
        """Leave the file open, since it is the caller's."""


def check_encoding(name: str) -> str:
    """Return Python's name for an encoding that a user typed."""
    try:
        # Decoding turns away the codecs that are not for text, such as base64.
        b"\0\0\0\0".decode(name, "deixis-mark")
        return codecs.lookup(name).name
    except (LookupError, ValueError):
        raise FormatError(f"There is no such encoding. Give one such as {', '.join(ENCODINGS)}.") from None


def encoding_of(file: BinaryIO, named: str = "") -> str:
    """Return the encoding in which to read a file, or "" if it is no text file, as a workbook is not."""
    file.seek(0)
    if kind_of(file.read(512)) not in (None, "JSON"):
        return ""
    if named:
        return check_encoding(named)
    file.seek(0)
    if b"\0" in (head := file.read(4096)):  # UTF-16 and UTF-32 cannot be split into cells as bytes.
        wide = chardet.detect(head, compat_names=False)["encoding"]
        return wide if wide in ENCODINGS and wide.startswith("utf") else "utf-8"
    cells = _cells(file)
    sound = [cell for cell in cells if can_decode(_CUT_UTF8.sub(b"", cell), "utf-8")]
    if len(sound) == len(cells):
        return "utf-8"
    # One bad byte makes chardet rule out UTF-8, and offer another encoding in which every row is nonsense.
    likely = [] if 4 * len(sound) >= len(cells) else encodings_of_cells(cells)
    if len(likely) == 1:
        return likely[0]
    line = next((number for number, text in enumerate(read_lines(file, "utf-8", _SAMPLE_BYTES), 1) if damage(text)), 1)
    raise FormatError(
        f"Line {line} is not UTF-8, and the file's encoding cannot be told: "
        f"{describe_readings(cells, likely) or 'too little of it is outside ASCII, or it is damaged'}. "
        "Name its encoding, or save it as UTF-8."
    )


def _cells(file: BinaryIO) -> list[bytes]:
    """Return the first distinct cells that are not ASCII, however far in. Paths and numbers would only dilute them."""
    file.seek(0)
    blocks = iter(partial(file.read, _SAMPLE_BYTES), b"")
    *cells, last = _BETWEEN_CELLS.split(next(filterfalse(bytes.isascii, blocks), b"") + next(blocks, b""))
    # The last cell may end in half a character, so it is left out unless there is no other.
    return list(dict.fromkeys(filterfalse(bytes.isascii, cells)))[:_SAMPLE_CELLS] or [last]


def open_text(file: BinaryIO, encoding: str) -> io.TextIOWrapper:
    """Return the file's text from its start, with its line ends as they are."""
    file.seek(0)
    if encoding in ("utf-16", "utf-32") and not file.read(4).lstrip(b"\0").startswith((b"\xff\xfe", b"\xfe\xff")):
        raise FormatError(f"The file does not start as {encoding} does. Name another encoding, such as {encoding}-le.")
    file.seek(0)
    return _Text(file, encoding, "deixis-mark", newline="")


def read_lines(file: BinaryIO, encoding: str, longest: int) -> Iterator[str]:
    """Yield each line with its end. Of one that is longer than `longest`, only enough is kept to show that."""
    text = open_text(file, encoding)
    read_line = partial(text.readline, longest + 3)
    for line in iter(read_line, ""):
        rest = line
        while len(rest) > longest and not rest.endswith(("\n", "\r")):
            rest = read_line()
        # Files joined with cat keep a byte-order mark at each seam, and DOS tools end a file with Ctrl-Z.
        yield line.strip("\ufeff\x1a")


def damage(text: str) -> str | None:
    """Why this text cannot be stored, if it cannot."""
    found = _DAMAGE.search(text)
    if not found:
        return None
    if found[0] == "\x00":
        return "The text holds a NUL character, which cannot be stored. Remove it."
    return "The text is damaged, or not in the encoding that was read. Name the file's encoding, or save it as UTF-8."
