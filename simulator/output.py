"""The files of a simulation's folder. Each appears under its name only once it is whole."""

import json
import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from typing import Any

from simulator.statistics import summarise

FORMAT = 1
DIALOGS, MANIFEST, SHOPS, MEDIA = "dialogs.jsonl", "manifest.json", "shops", "media"


@contextmanager
def atomic_write(path: Path) -> Iterator[Path]:
    """Yield a hidden path to write to, which replaces `path` if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        yield draft
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def remove_partial_files(folder: Path, process: int | None = None) -> None:
    """Remove what one process, or any, left half written."""
    patterns = [f"{place}/.*.{process or '*'}.partial" for place in (MEDIA, f"{SHOPS}/**")]
    for pattern in [*patterns, *(f".{name}.{process or '*'}.partial" for name in (DIALOGS, MANIFEST))]:
        for draft in folder.glob(pattern):
            draft.unlink(missing_ok=True)


def write_file(path: Path, content: bytes) -> None:
    with atomic_write(path) as draft:
        draft.write_bytes(content)


def dialog_line(dialog: Mapping[str, Any]) -> bytes:
    text = json.dumps(dialog, ensure_ascii=False, separators=(",", ":"))
    # Valid in JSON, but str.splitlines and some editors would end the line at these.
    return text.translate({0x85: "\\u0085", 0x2028: "\\u2028", 0x2029: "\\u2029"}).encode() + b"\n"


def write_dialogs(folder: Path, lines: Iterable[bytes]) -> None:
    with atomic_write(folder / DIALOGS) as draft, draft.open("wb") as file:
        file.writelines(lines)


def write_manifest(folder: Path, settings: Mapping[str, Any], renderers: Iterable[str]) -> dict[str, Any]:
    """Write the last file. It holds no time and no path, so that equal settings give equal folders."""
    manifest = {
        "format": FORMAT,
        "deixis": version("deixis"),
        "settings": settings,
        "renderer": ", ".join(sorted(set(renderers))) or None,
        "statistics": summarise(folder),
    }
    write_file(folder / MANIFEST, json.dumps(manifest, ensure_ascii=False, indent=2).encode() + b"\n")
    return manifest
