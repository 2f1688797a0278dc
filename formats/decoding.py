"""Reading a user's file as text, in the encoding that they name or that chardet finds."""

import codecs
import io
import re
from collections.abc import Iterable, Iterator, Mapping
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
    "cp1257": "Baltic (Windows-1257)",
    "cp874": "Thai (Windows-874)",
}
ENCODING_CHOICES = [("", "Detect it"), *ENCODINGS.items()]

_LEGACY = [encoding for encoding in ENCODINGS if not encoding.startswith("utf")]
# The commonest first, each with the share of the best confidence at which it is taken.
_USUAL = {"cp1252": 0.9, "cp932": 0.55, "mac-roman": 0.9}
_LATIN = (*_USUAL, "cp1250", "cp1254", "cp1257")
_DOUBLE_BYTE = ("cp932", "euc_jis_2004", "gb18030", "big5hkscs", "cp949")
# Apostrophes and the like, which the other encodings would read as “WhatÅfs” or “donÕt”.
_PUNCTUATION = {"cp932": re.compile(rb"\x81[fgh~]"), "mac-roman": re.compile(rb"[a-zI]\xd5")}

_SAMPLE_BYTES, _SAMPLE_CELLS = 1024**2, 2000
_BETWEEN_CELLS = re.compile(rb'[\t\r\n,;"]+')
_WORD = re.compile(rb"(?:[A-Za-z]|[\x80-\xff][\x40-\xff]?)++")
_CUT_UTF8 = re.compile(rb"[\xe2\xe3][\x80-\x83]\Z")
_PAIR = re.compile(rb"([\x80-\xff])[\x40-\xff]")
_OPENING = re.compile(rb"((?:[\0-\x7f]*+[\x80-\xff]){0,15}[\0-\x7f]*)")
# chardet gives a few cells of real text 0.01 or more, and the same text in a wrong script next to nothing.
LEAST_CONFIDENCE = 0.005
# An encoding with this share of the best confidence cannot be ruled out.
_CLOSE = 0.55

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
    likely = [] if 4 * len(sound) >= len(cells) else _encodings_of_cells(cells)
    if len(likely) == 1:
        return likely[0]
    line = next((number for number, text in enumerate(read_lines(file, "utf-8", _SAMPLE_BYTES), 1) if damage(text)), 1)
    raise FormatError(
        f"Line {line} is not UTF-8, and the file's encoding cannot be told: "
        f"{readings(cells, likely) or 'it may be damaged, or mix two'}. Name its encoding, or save it as UTF-8."
    )


def _cells(file: BinaryIO) -> list[bytes]:
    """Return the first distinct cells that are not ASCII, however far in. Paths and numbers would only dilute them."""
    file.seek(0)
    blocks = iter(partial(file.read, _SAMPLE_BYTES), b"")
    *cells, last = _BETWEEN_CELLS.split(next(filterfalse(bytes.isascii, blocks), b"") + next(blocks, b""))
    # The last cell may end in half a character, so it is left out unless there is no other.
    return list(dict.fromkeys(filterfalse(bytes.isascii, cells)))[:_SAMPLE_CELLS] or [last]


def _encodings_of_cells(cells: list[bytes]) -> list[str]:
    words, sample = words_of(cells), b" ".join(cells)
    # No other alphabet has its letters only one at a time.
    may_be_other = re.search(rb"[\x80-\xff]{2}", sample)
    marked = [encoding for encoding, mark in _PUNCTUATION.items() if mark.search(sample)]
    candidates = _LEGACY if may_be_other else marked or _LATIN
    # Chinese, Japanese and Korean are told best without the English around them, and accents within their sentences.
    likely, confidence = likely_encodings(words, candidates, _USUAL)
    if confidence >= LEAST_CONFIDENCE and likely[0] in _DOUBLE_BYTE:
        return likely
    likely, confidence = likely_encodings(cells, candidates, _USUAL)
    if may_be_other:
        return likely if confidence >= LEAST_CONFIDENCE or likely == ["cp932"] else []
    possible = [encoding for encoding in candidates if can_decode(sample, encoding)]
    # One word cannot rule out the commonest encoding.
    if likely and len(words) == 1 and "cp1252" in possible and {"cp1252", "cp932"}.isdisjoint(likely):
        return [*likely, "cp1252"]
    return likely or possible[:1]


def words_of(texts: Iterable[bytes]) -> list[bytes]:
    """Return the distinct words that are not ASCII."""
    return list(dict.fromkeys(word for text in texts for word in _WORD.findall(text) if not word.isascii()))


def likely_encodings(
    texts: list[bytes], candidates: Iterable[str], usual: Mapping[str, float]
) -> tuple[list[str], float]:
    """Return a usual encoding that chardet finds likely, or else one for each likely reading; and its confidence."""
    sample = whole = b" ".join([b"", *texts, b""])
    # From 16 such bytes on, chardet wants four different first bytes of CJK. Kana, or one word repeated, have fewer.
    if len(set(_PAIR.findall(sample))) < 4:
        sample = _OPENING.split(sample, 1)[1]
    possible = [encoding for encoding in candidates if can_decode(whole, encoding)]
    if not possible:
        return [], 0
    found = chardet.detect_all(
        sample, ignore_threshold=True, include_encodings=possible, compat_names=False, no_match_encoding=None
    )
    by_reading: dict[str, tuple[str, float]] = {}
    for one in found:
        if one["encoding"]:
            by_reading.setdefault(whole.decode(one["encoding"]), (one["encoding"], one["confidence"]))
    best = found[0]["confidence"]
    for encoding, share in usual.items():
        if encoding in possible and by_reading.get(whole.decode(encoding), ("", 0))[1] > share * best:
            return [encoding], best
    return [encoding for encoding, confidence in by_reading.values() if confidence > _CLOSE * best], best


def readings(texts: list[bytes], encodings: list[str]) -> str:
    """Return how the first word that some encodings read differently looks in each, for a user to choose."""
    for word in words_of(texts):
        read = {word.decode(encoding, "replace")[:30]: encoding for encoding in encodings}
        if len(read) > 1:
            return "it has " + " or ".join(f"“{text}” in {encoding}" for text, encoding in read.items())
    return ""


def can_decode(data: bytes, encoding: str) -> bool:
    try:
        data.decode(encoding)
    except UnicodeError:
        return False
    return True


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
