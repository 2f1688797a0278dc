"""Asking chardet for the legacy encoding of a few cells or file names: what it is offered, and when it is believed."""

import re
from collections.abc import Iterable, Mapping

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
# The commonest first, each with the share of the best confidence at which it is taken.
_USUAL = {"cp1252": 0.9, "cp932": 0.55, "mac-roman": 0.9}
_LATIN = (*_USUAL, "cp1250", "cp1254", "cp1257")
_DOUBLE_BYTE = ("cp932", "euc_jis_2004", "gb18030", "big5hkscs", "cp949")
# Apostrophes and the like, which the other encodings would read as “WhatÅfs” or “donÕt”.
_PUNCTUATION = {"cp932": re.compile(rb"\x81[fgh~]"), "mac-roman": re.compile(rb"[a-zI]\xd5")}

_WORD = re.compile(rb"(?:[A-Za-z]|[\x80-\xff][\x40-\xff]?)++")
_PAIR = re.compile(rb"([\x80-\xff])[\x40-\xff]")
_OPENING = re.compile(rb"((?:[\0-\x7f]*+[\x80-\xff]){0,15}[\0-\x7f]*)")
# chardet gives a few cells of real text 0.01 or more, and the same text in a wrong script next to nothing.
LEAST_CONFIDENCE = 0.005
# An encoding with this share of the best confidence cannot be ruled out.
_CLOSE = 0.55


def encodings_of_cells(cells: list[bytes]) -> list[str]:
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
