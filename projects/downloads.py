"""Sending files to a client."""

import base64
import io
import re
import zipfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from django.core.files.base import ContentFile
from django.core.files.storage import default_storage
from django.http import FileResponse, HttpResponse, HttpResponseBase, StreamingHttpResponse
from django.utils.http import content_disposition_header

from formats.csv_export import spreadsheet_csv

_BLOCK_BYTES = 1 << 18
_ONE_RANGE = re.compile(r"bytes=([0-9]{0,30})-([0-9]{0,30})", re.IGNORECASE)


def attachment(name: str, content: bytes, content_type: str) -> HttpResponse:
    return HttpResponse(content, content_type, headers={**_saved_as(name), "Cache-Control": "no-store"})


def _saved_as(name: str) -> dict[str, str]:
    return {"Content-Disposition": content_disposition_header(as_attachment=True, filename=name) or ""}


def csv_attachment(name: str, rows: Iterable[Sequence[object]]) -> HttpResponse:
    return attachment(name, spreadsheet_csv(rows), "text/csv; charset=utf-8")


def file_download(storage_name: str, file_name: str, content_type: str) -> FileResponse:
    response = FileResponse(
        default_storage.open(storage_name), as_attachment=True, filename=file_name, content_type=content_type
    )
    response.block_size = _BLOCK_BYTES
    return response


def seekable_download(storage_name: str, size: int, content_type: str, range_header: str) -> HttpResponseBase:
    """Send the bytes that a `Range` header asks for, which a browser needs in order to seek in a video."""
    asked = _asked_range(range_header, size)
    if asked is not None and not asked:
        return HttpResponse(status=416, headers={"Content-Range": f"bytes */{size}"})
    sent = asked or range(size)
    headers = {"Accept-Ranges": "bytes", "Content-Length": str(len(sent))}
    if asked:
        headers["Content-Range"] = f"bytes {sent[0]}-{sent[-1]}/{size}"
    return StreamingHttpResponse(_read_blocks(storage_name, sent), content_type, 206 if asked else 200, headers=headers)


def _asked_range(header: str, size: int) -> range | None:
    """Return the range that a header asks for, which is empty if it lies past the end.

    Return None for several ranges or nonsense, which a server may ignore.
    """
    if not (match := _ONE_RANGE.fullmatch(header.strip())) or not any(match.groups()):
        return None
    first, last = match.groups()
    if not first:
        return range(max(size - int(last), 0), size)
    if last and int(last) < int(first):
        return None
    return range(int(first), min(int(last) + 1, size) if last else size)


def _read_blocks(storage_name: str, wanted: range) -> Iterator[bytes]:
    if read_range := getattr(default_storage, "read_range", None):
        yield from read_range(storage_name, wanted, _BLOCK_BYTES)
        return
    with default_storage.open(storage_name) as file:
        file.seek(wanted.start)
        for start in wanted[::_BLOCK_BYTES]:
            yield file.read(min(_BLOCK_BYTES, wanted.stop - start))


def zip_download(files: Iterable[tuple[str, str | bytes]], file_name: str) -> StreamingHttpResponse:
    """Send a zip, which is made as it is sent. Each file is a name with its storage name or its bytes."""
    return StreamingHttpResponse(_zip_blocks(files), content_type="application/zip", headers=_saved_as(file_name))


class _ZipBuffer(io.RawIOBase):
    def __init__(self) -> None:
        self._parts: list[bytes] = []

    def write(self, data: Any) -> int:
        self._parts.append(bytes(data))
        return len(data)

    def take(self) -> bytes:
        parts, self._parts = self._parts, []
        return b"".join(parts)


def _zip_blocks(files: Iterable[tuple[str, str | bytes]]) -> Iterator[bytes]:
    buffer = _ZipBuffer()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in files:
            entry = zipfile.ZipInfo(name)
            entry.external_attr = 0o644 << 16
            # Deflate even for pictures: some unzippers cannot read a stored entry whose size comes after it.
            entry.compress_type = zipfile.ZIP_DEFLATED
            if name.endswith(".mp4"):
                # It would not shrink, and trying is far slower than the network. Python 3.13 makes this public.
                entry._compresslevel = 0  # type: ignore[attr-defined]
            with ContentFile(content) if isinstance(content, bytes) else default_storage.open(content) as source:
                entry.file_size = source.size
                with archive.open(entry, "w") as target:
                    for block in source.chunks(_BLOCK_BYTES):
                        target.write(block)
                        if sent := buffer.take():
                            yield sent
    yield buffer.take()


def resumable_download(
    headers: Mapping[str, str], storage_name: str, file_name: str, content_type: str, sha256: str | None
) -> HttpResponseBase:
    """Send a file that never changes, or part of it. `headers` are the request's; `sha256` is of the whole file."""
    tag = f'"{sha256}"'
    # A client that holds part of another file must be sent all of this one.
    asked = headers.get("Range", "") if headers.get("If-Range", tag) == tag else ""
    response = seekable_download(storage_name, default_storage.size(storage_name), content_type, asked)
    response["Content-Disposition"] = content_disposition_header(True, file_name) or ""
    if sha256:
        response["ETag"] = tag
        response["Repr-Digest"] = f"sha-256=:{base64.b64encode(bytes.fromhex(sha256)).decode()}:"
    return response
