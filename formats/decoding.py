"""Reading a user's file as text, in the encoding that they name or that chardet detects."""

import codecs
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import filterfalse
from typing import BinaryIO

import chardet

from formats.errors import FormatError
from formats.file_kinds import file_kind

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
_LEGACY = [encoding for encoding in ENCODINGS if not encoding.startswith("utf")]
_LATIN = ["cp1252", "mac-roman", "cp1250", "cp1254", "cp1257", "cp932"]
# Confidences: below the first chardet is not believed, and below the second it may have overlooked Japanese.
_LEAST_CONFIDENCE, _UNSURE = 0.02, 0.05
# Shares of the best confidence: a rival that cannot be ruled out, and a tie, which a usual encoding wins.
_RIVAL, _TIE = 0.55, 0.85
# A word of kana or common kanji. chardet rules out CP932 for kana alone, and for a word among English.
_JAPANESE = re.compile(rb"(?:[\x81-\x98][\x40-\xfc]){2}| [\x81-\x98][\x40-\xfc] ")
# chardet scores “don’t” and “30°” in Mac Roman no higher than “donÕt” and “30¡”.
_MAC_PUNCTUATION = re.compile(rb"[a-z0-9][\xa1\xa8\xc9\xca\xd0-\xd5]|I\xd5")
_WORD = re.compile(rb"(?:[A-Za-z]|[\x80-\xff][\x40-\xff]?)++")


def encodings_of_cells(cells: list[bytes]) -> list[str]:
    """Return what `likely_encodings` finds for a table's cells that are not ASCII."""
    sample = b" ".join(cells)
    # No other alphabet has its letters only one at a time, but chardet takes the Italian è for a Russian word.
    candidates = _LEGACY if re.search(rb"[\x80-\xff]{2}", sample) else _LATIN
    usual = ["mac-roman"] if _MAC_PUNCTUATION.search(sample) else ["cp1252", "cp932"]
    return likely_encodings(cells, candidates, usual)


def likely_encodings(texts: list[bytes], candidates: list[str], usual: list[str]) -> list[str]:
    """Return the texts' encoding alone, or else those among which the user must choose."""
    sample = b" ".join([b"", *texts, b""])
    found = chardet.detect_all(sample, ignore_threshold=True, include_encodings=candidates, compat_names=False)
    best = found[0]["confidence"]
    if best < _UNSURE and _JAPANESE.search(sample) and can_decode(sample, "cp932"):
        return ["cp932"]
    texts_read = {encoding: sample.decode(encoding) for encoding in candidates if can_decode(sample, encoding)}
    # Encodings that give the same text are one reading, named by the likeliest of them.
    readings: dict[str, tuple[str, float]] = {}
    for one in found:
        if (encoding := one["encoding"]) in texts_read and one["confidence"] > _RIVAL * best:
            readings.setdefault(texts_read[encoding], (encoding, one["confidence"]))
    tied = {text for text, (_, confidence) in readings.items() if confidence > _TIE * best}
    if preferred := [encoding for encoding in usual if texts_read.get(encoding) in tied]:
        return preferred[:1]
    return [encoding for encoding, _ in readings.values()] if best >= _LEAST_CONFIDENCE else []


def non_ascii_words(texts: Iterable[bytes]) -> list[bytes]:
    return list(dict.fromkeys(word for text in texts for word in _WORD.findall(text) if not word.isascii()))


def describe_readings(texts: list[bytes], encodings: list[str]) -> str:
    """Return how the first word that the encodings read differently looks in each, for a user to choose."""
    for word in non_ascii_words(texts):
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


MAX_ENCODING_LENGTH = 40
ENCODING_CHOICES = [("", "Detect it"), *ENCODINGS.items()]

_SAMPLE_BYTES, _SAMPLE_CELLS = 1024**2, 2000
_BETWEEN_CELLS = re.compile(rb'[\t\r\n,;"]+')
_CUT_UTF8 = re.compile(rb"[\xe2\xe3][\x80-\x83]\Z")
# What cannot be decoded becomes a lone surrogate. No real text holds one, so `why_unstorable` finds it in its row.
_UNDECODABLE = "\udcfd"
codecs.register_error("deixis-mark", lambda error: (_UNDECODABLE, error.end))
_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")


class _BorrowedText(io.TextIOWrapper):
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


def detect_encoding(file: BinaryIO, named: str = "") -> str:
    """Return the encoding in which to read a file, or "" if it is no text file, as a workbook is not."""
    file.seek(0)
    if file_kind(file.read(512)) not in (None, "JSON"):
        return ""
    if named:
        return check_encoding(named)
    file.seek(0)
    if b"\0" in (head := file.read(4096)):  # UTF-16 and UTF-32 cannot be split into cells as bytes.
        wide = chardet.detect(head, compat_names=False)["encoding"]
        return wide if wide in ENCODINGS and wide.startswith("utf") else "utf-8"
    cells = _non_ascii_cells(file)
    sound = [cell for cell in cells if can_decode(_CUT_UTF8.sub(b"", cell), "utf-8")]
    if len(sound) == len(cells):
        return "utf-8"
    # One bad byte makes chardet rule out UTF-8, and offer another encoding in which every row is nonsense.
    likely = [] if 4 * len(sound) >= len(cells) else encodings_of_cells(cells)
    if len(likely) == 1:
        return likely[0]
    line = next(
        (number for number, text in enumerate(read_lines(file, "utf-8", _SAMPLE_BYTES), 1) if why_unstorable(text)), 1
    )
    raise FormatError(
        f"Line {line} is not UTF-8, and the file's encoding cannot be told: "
        f"{describe_readings(cells, likely) or 'too little of it is outside ASCII, or it is damaged'}. "
        "Name its encoding, or save it as UTF-8."
    )


def characters_as_read(file: BinaryIO, encoding: str) -> list[str]:
    """Return the commonest characters that depend on a legacy encoding, by which a person can see if it is right."""
    if not encoding or encoding.startswith("utf"):
        return []
    # Words would be clearer, but an erasure could not find a lone word of its passage.
    text = b" ".join(_non_ascii_cells(file)).decode(encoding, "replace")
    file.seek(0)
    return sorted(character for character, _ in Counter(filterfalse(str.isascii, text)).most_common(10))


def _non_ascii_cells(file: BinaryIO) -> list[bytes]:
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
    return _BorrowedText(file, encoding, "deixis-mark", newline="")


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


def why_unstorable(text: str) -> str | None:
    """Return the reason why a text cannot be stored, or None."""
    found = _UNSTORABLE.search(text)
    if not found:
        return None
    if found[0] == "\x00":
        return "The text holds a NUL character, which cannot be stored. Remove it."
    return "The text is damaged, or not in the encoding that was read. Name the file's encoding, or save it as UTF-8."
