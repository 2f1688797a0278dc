"""Name a file's kind from its first bytes, so that a refusal can say what was sent."""

import re

ZIP_SIGNATURE = b"PK\x03\x04"

_SIGNATURES = [
    (re.compile(pattern, re.DOTALL), kind)
    for pattern, kind in [
        (rb"\xff\xd8\xff|\x89PNG|GIF8[79]a|II\*\x00|MM\x00\*|RIFF....WEBP|BM....\x00{4}|....ftypavi", "an image"),
        (rb"....ftyp(hei|hev|mif1|msf1)", "an image"),
        (rb"....ftyp|RIFF....AVI |\x1a\x45\xdf\xa3", "a video"),
        (rb"PK\x03\x04|PK\x05\x06", "a zip archive"),
        (rb"\x1f\x8b|BZh\d1AY|\xfd7zXZ|7z\xbc\xaf|Rar!\x1a|.{257}ustar", "a tar, gzip, 7z or similar archive"),
        (rb"\xd0\xcf\x11\xe0", "an old (.xls) or password-protected Office file"),
        (rb"%PDF-", "a PDF"),
        (rb"PAR1\x15", "a Parquet file"),
        (rb"MATLAB \d", "a MATLAB file"),
        (rb"SQLite format", "a SQLite database"),
        (rb"(\xef\xbb\xbf)?\s*(\{\s*[\"}]|\[\s*[\[\]{\"]|\[[-\d\s.,]+\]\s*$)", "JSON"),
        (rb"(?i)(\xef\xbb\xbf)?\s*<(\?xml|!doctype|html|svg|table)", "HTML or XML"),
    ]
]


def file_kind(data: bytes) -> str | None:
    """Return a phrase such as "a PDF", or None for plain text and anything unknown."""
    head = data[:512]
    return next((kind for signature, kind in _SIGNATURES if signature.match(head)), None)
