"""A multipart body that reads its files as it is sent. The one that requests builds holds them whole in memory."""

import io
import json
import os
import secrets
from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import IO, Any

from tqdm import tqdm
from urllib3.fields import RequestField

from deixis.client.errors import DeixisError

_BLOCK_BYTES = 1 << 18


def is_file(value: object) -> bool:
    return isinstance(value, os.PathLike) or hasattr(value, "read")


class MultipartBody:
    """Each iteration yields the whole body, so that it can be sent again. `opened` closes the files that it opens."""

    def __init__(self, fields: Mapping[str, Any], opened: ExitStack, bar: tqdm) -> None:
        boundary = secrets.token_hex(16)
        self.content_type = f"multipart/form-data; boundary={boundary}"
        self._end = f"--{boundary}--\r\n".encode()
        self._bar = bar
        self._parts: list[tuple[str, bytes, IO[bytes], int]] = []
        for name, value in fields.items():
            if value is None:
                continue
            file, file_name = _open(name, value, opened)
            field = RequestField(name, b"", file_name)
            field.make_multipart()
            head = f"--{boundary}\r\n{field.render_headers()}".encode(errors="replace")
            self._parts.append((name, head, file, file.seek(0, os.SEEK_END)))

    def __len__(self) -> int:
        return sum(len(head) + size + 2 for _, head, _, size in self._parts) + len(self._end)

    def __iter__(self) -> Iterator[bytes]:
        self._bar.reset(sum(size for *_, size in self._parts))
        for name, head, file, size in self._parts:
            yield head
            file.seek(0)
            while block := file.read(min(_BLOCK_BYTES, size - file.tell())):
                yield block
                self._bar.update(len(block))
            if file.tell() != size or file.read(1):
                raise DeixisError(f"The file in `{name}` changed its size while it was being uploaded.")
            yield b"\r\n"
        yield self._end


def _open(name: str, value: Any, opened: ExitStack) -> tuple[IO[bytes], str | None]:
    """Return a field's content, and its file's name if it is a file."""
    if not is_file(value):
        return io.BytesIO((value if isinstance(value, str) else json.dumps(value)).encode()), None
    file = opened.enter_context(Path(value).expanduser().open("rb")) if isinstance(value, os.PathLike) else value
    if isinstance(file, io.TextIOBase) or not file.seekable():
        raise ValueError(f'Give `{name}` as a Path, or as a file that was opened with "rb" and is no pipe.')
    path = getattr(file, "name", None)
    return file, Path(path).name if isinstance(path, str) and path else name
