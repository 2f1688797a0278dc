"""Detecting the legacy encoding of a few cells or file names, with chardet."""

import re
from collections.abc import Iterable

import chardet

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
_WORD = re.compile(rb"(?:[A-Za-z]|[\x80-\xff][\x40-\xff]?)++")


def encodings_of_cells(cells: list[bytes]) -> list[str]:
    """Return what `likely_encodings` finds for a table's cells that are not ASCII."""
    sample = b" ".join(cells)
    # No other alphabet has its letters only one at a time, but chardet takes the Italian è for a Russian word.
    candidates = _LEGACY if re.search(rb"[\x80-\xff]{2}", sample) else _LATIN
    # chardet scores “don’t” in Mac Roman no higher than “donÕt”.
    usual = ["mac-roman"] if re.search(rb"[a-zI]\xd5", sample) else ["cp1252", "cp932"]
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
