"""Sending stored files to a client."""

import io
import json
import zipfile
from collections.abc import Iterable, Iterator
from typing import Any

from django.core.files.storage import default_storage
from django.http import FileResponse, StreamingHttpResponse
from django.utils.http import content_disposition_header

from releases.models import MEDIA_INDEX, Release

_BLOCK = 1 << 18


def file_download(storage_name: str, file_name: str, content_type: str) -> FileResponse:
    response = FileResponse(
        default_storage.open(storage_name), as_attachment=True, filename=file_name, content_type=content_type
    )
    response.block_size = _BLOCK
    return response


def zip_download(files: Iterable[tuple[str, str]], file_name: str) -> StreamingHttpResponse:
    """A zip of (name, storage name) pairs, made as it is sent."""
    disposition = content_disposition_header(True, file_name) or ""
    return StreamingHttpResponse(
        _zipped(files), content_type="application/zip", headers={"Content-Disposition": disposition}
    )


def release_files(release: Release, with_media: bool) -> Iterator[tuple[str, str]]:
    yield from sorted(release.files.items())
    if with_media:
        with default_storage.open(release.files[MEDIA_INDEX]) as index:
            for entry in map(json.loads, index):
                yield entry["path"], entry["storage_name"]


class _Outbox(io.RawIOBase):
    def __init__(self) -> None:
        self._parts: list[bytes] = []

    def write(self, data: Any) -> int:
        self._parts.append(bytes(data))
        return len(data)

    def take(self) -> bytes:
        parts, self._parts = self._parts, []
        return b"".join(parts)


def _zipped(files: Iterable[tuple[str, str]]) -> Iterator[bytes]:
    outbox = _Outbox()
    with zipfile.ZipFile(outbox, "w") as archive:
        for name, storage_name in files:
            entry = zipfile.ZipInfo(name)
            entry.external_attr = 0o644 << 16
            # Deflate even for pictures: some unzippers cannot read a stored entry whose size comes after it.
            entry.compress_type = zipfile.ZIP_DEFLATED
            with default_storage.open(storage_name) as source:
                entry.file_size = source.size
                with archive.open(entry, "w") as target:
                    for block in source.chunks(_BLOCK):
                        target.write(block)
                        if sent := outbox.take():
                            yield sent
    yield outbox.take()
