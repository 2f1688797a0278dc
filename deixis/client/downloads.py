"""Saving a download, which goes on from where an earlier attempt broke off.

The bytes go to NAME.VERSION.WRITER.part. VERSION stands for the address and the file's ETag, so only parts of the same
file are ever continued. WRITER is random, and changes when a part is taken over, so whoever gives a part its final name
has written it to the end.
"""

import base64
import glob
import hashlib
import os
import re
import secrets
import zipfile
from collections.abc import Callable
from pathlib import Path

import requests
from tqdm import tqdm

from deixis.client.connection import Retries, first_cause
from deixis.client.errors import DeixisError, error_of

# Sends the download's GET with these headers.
Fetch = Callable[[dict[str, str]], requests.Response]

# What has arrived of a block is lost when the connection breaks.
_BLOCK_BYTES = 1 << 16
_ANY_MARK = "[0-9a-f]" * 16
_SHA256 = re.compile(r"sha-256=:([A-Za-z0-9+/]{43}=):")


def save(fetch: Fetch, url: str, target: Path, retry_seconds: float, bar: tqdm) -> None:
    retries, furthest = Retries(retry_seconds), 0
    while True:
        try:
            return _attempt(fetch, url, target, bar)
        except requests.RequestException as failure:
            size = max((part.stat().st_size for part in _parts(target)), default=0)
            if size > furthest:
                retries, furthest = Retries(retry_seconds), size
            retries.pause_or_raise(DeixisError(f"The download of {target.name} broke off: {first_cause(failure)}."))


def _attempt(fetch: Fetch, url: str, target: Path, bar: tqdm) -> None:
    with fetch({}) as whole:
        # The API serves no file as HTML, but a proxy's sign-in page has the status 200.
        if whole.status_code != 200 or whole.headers.get("Content-Type", "").startswith("text/html"):
            raise error_of(whole)
        etag, length = whole.headers.get("ETag", ""), whole.headers.get("Content-Length", "")
        size = int(length) if length.isdecimal() and "Content-Encoding" not in whole.headers else None
        # A weak ETag, which starts with W/, does not promise the same bytes.
        can_resume = bool(size) and etag.startswith('"')
        version = hashlib.sha256(ascii([url, etag, size]).encode()).hexdigest()[:16]
        part = target.with_name(f"{target.name}.{version}.{secrets.token_hex(8)}.part")
        # A range cannot be empty, so the last byte of a complete part is fetched again.
        start = min(_take_over(target, version, part), size - 1) if size and can_resume else 0
        bar.reset(size)
        try:
            if not start:
                _write(whole, part, 0, bar)
            else:
                whole.close()
                with fetch({"Range": f"bytes={start}-", "If-Range": etag}) as rest:
                    if not _continue(rest, whole, part, start, bar):
                        part.unlink()
                        raise requests.ConnectionError("the file has changed on the server")
            if fault := _find_fault(part, whole, size):
                part.unlink()
                raise DeixisError(f"The download of {target.name} {fault}, and was thrown away.")
            part.replace(target)
        except FileNotFoundError as error:
            raise DeixisError(f"{part.name} is gone. Is another program downloading to {target}?") from error
        finally:
            if not can_resume:
                part.unlink(missing_ok=True)
    for outdated in _parts(target):
        outdated.unlink(missing_ok=True)


def _parts(target: Path, version: str = _ANY_MARK) -> list[Path]:
    return list(target.parent.glob(f"{glob.escape(target.name)}.{version}.{_ANY_MARK}.part"))


def _take_over(target: Path, version: str, part: Path) -> int:
    """Rename an earlier part of this version to `part`, and return its size, or 0 if there is none."""
    for earlier in _parts(target, version):
        try:
            return earlier.rename(part).stat().st_size
        except FileNotFoundError:
            continue
    return 0


def _continue(rest: requests.Response, whole: requests.Response, part: Path, start: int, bar: tqdm) -> bool:
    """Write the reply to a request for a range, and return True, unless it is not of the same file as `whole`."""
    size = int(whole.headers["Content-Length"])
    is_range = rest.status_code == 206 and rest.headers.get("Content-Range") == f"bytes {start}-{size - 1}/{size}"
    if rest.headers.get("ETag") != whole.headers["ETag"] or not (is_range or rest.status_code == 200):
        return False
    _write(rest, part, start if is_range else 0, bar)
    return True


def _write(response: requests.Response, part: Path, start: int, bar: tqdm) -> None:
    # Not appending: the part's former writer may be alive, and then both put the same bytes in the same places.
    with part.open("r+b" if start or part.exists() else "wb") as file:
        bar.update(file.seek(start))
        for block in response.iter_content(_BLOCK_BYTES):
            bar.update(file.write(block))
        file.flush()
        os.fsync(file.fileno())


def _find_fault(part: Path, whole: requests.Response, size: int | None) -> str | None:
    with part.open("rb") as file:
        if digest := _SHA256.search(whole.headers.get("Repr-Digest", "")):
            is_same = hashlib.file_digest(file, "sha256").digest() == base64.b64decode(digest[1])
            return None if is_same else "does not have the SHA-256 that the server gave"
        if size is not None and part.stat().st_size != size:
            return "does not have the size that the server gave"
        # A zip that is made as it is sent has neither, but its index comes last.
        if whole.headers.get("Content-Type") == "application/zip" and not zipfile.is_zipfile(file):
            return "is cut short"
    return None
