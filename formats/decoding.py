"""Reading a user's file as text, in the encoding that they name or that chardet finds."""

import codecs
import io
import re
from collections.abc import Iterator
from functools import partial
from itertools import filterfalse
from typing import BinaryIO

import chardet

from formats.problems import FormatError
from formats.signatures import kind_of

# What spreadsheets and editors save. Offered all that it knows, chardet often misses Windows-1252.
ENCODINGS = {
    "utf-8": "UTF-8",
    "utf-16": "UTF-16",
    "utf-16-le": "UTF-16LE",
    "utf-16-be": "UTF-16BE",
    "utf-32": "UTF-32",
    "cp1252": "Western (Windows-1252)",
    "mac-roman": "Western (Mac Roman)",
    "cp932": "Japanese (Shift_JIS, CP932)",
    "euc_jis_2004": "Japanese (EUC-JP)",
    "gb18030": "Simplified Chinese (GBK, GB18030)",
    "big5hkscs": "Traditional Chinese (Big5)",
    "cp949": "Korean (CP949)",
    "cp1250": "Central European (Windows-1250)",
    "cp1251": "Cyrillic (Windows-1251)",
    "cp1253": "Greek (Windows-1253)",
    "cp1254": "Turkish (Windows-1254)",
    "cp1255": "Hebrew (Windows-1255)",
    "cp1256": "Arabic (Windows-1256)",
    "cp874": "Thai (Windows-874)",
}
ENCODING_CHOICES = [("", "Detect it"), *ENCODINGS.items()]

_SAMPLE_BYTES = 1024**2
_BETWEEN_CELLS = re.compile(rb'[\t\r\n,;"]+')
# chardet gives a few cells of real text 0.01 or more, and the same text in a wrong script next to nothing.
_LEAST_CONFIDENCE = 0.005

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
    sample = _sample(file)
    found = chardet.detect(sample, include_encodings=[*ENCODINGS, "utf-8-sig", "ascii"], compat_names=False)
    encoding = found["encoding"] if found["encoding"] in ENCODINGS else "utf-8"
    # One bad byte makes chardet rule out the true encoding, and offer another in which every row is nonsense.
    if not encoding.startswith("utf") and (found["confidence"] < _LEAST_CONFIDENCE or _holds_utf8(sample)):
        lines = enumerate(read_lines(file, "utf-8", _SAMPLE_BYTES), 1)
        raise FormatError(
            f"Line {next((number for number, line in lines if damage(line)), 1)} is not UTF-8, and the file's "
            "encoding cannot be told: it may be damaged, or mix two. Name its encoding, or save it as UTF-8."
        )
    return encoding


def _sample(file: BinaryIO) -> bytes:
    """Return the first cells that are not ASCII, however far in. Paths and numbers would only dilute them."""
    file.seek(0)
    if b"\0" in (head := file.read(4096)):
        return head  # UTF-16 and UTF-32 cannot be split into cells as bytes.
    file.seek(0)
    blocks = iter(partial(file.read, _SAMPLE_BYTES), b"")
    *cells, last = _BETWEEN_CELLS.split(next(filterfalse(bytes.isascii, blocks), b"") + next(blocks, b""))
    # The last cell may end in half a character, which chardet allows only at the sample's end.
    return b"\n".join([*filterfalse(bytes.isascii, cells), b"" if last.isascii() else last])


def _holds_utf8(sample: bytes) -> bool:
    """Whether a quarter of the cells are sound UTF-8, which text in another encoding is only by rare chance."""
    cells = sample.decode("utf-8", "deixis-mark").splitlines()
    return 4 * sum(_MARK not in cell for cell in cells) >= len(cells)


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
