"""A release's files, for sending to a client."""

import json
from collections.abc import Iterator, Mapping
from pathlib import PurePosixPath

from django.core.files.storage import default_storage
from django.http import Http404, HttpResponseBase

from projects.downloads import attachment, resumable_download
from releases.manifest import manifest_text, quotes_own_rules, with_rules_withheld
from releases.models import MANIFEST, MEDIA_INDEX, Release

# Types are never guessed, since a shop's models keep the names that a user gave them.
_TYPES = {
    ".csv": "text/csv; charset=utf-8",
    ".jpg": "image/jpeg",
    ".json": "application/json; charset=utf-8",
    ".jsonl": "application/x-ndjson; charset=utf-8",
    ".mp4": "video/mp4",
    ".vtt": "text/vtt; charset=utf-8",
    ".zip": "application/zip",
}


def content_type_of(path: str) -> str:
    return _TYPES.get(PurePosixPath(path).suffix, "application/octet-stream")


def _manifest_to_send(release: Release) -> bytes | None:
    """Return a manifest without the text of the project's own rules, if the stored one has that text."""
    manifest = release.manifest or {}
    if not quotes_own_rules(manifest):
        return None
    return manifest_text(with_rules_withheld(manifest, release.rule_set)).encode()


def release_files(release: Release, with_media: bool) -> Iterator[tuple[str, str | bytes]]:
    for path, storage_name in sorted(release.files.items()):
        yield path, (path == MANIFEST and _manifest_to_send(release)) or storage_name
    if with_media:
        yield from ((entry["path"], entry["storage_name"]) for entry in media_entries(release))


def release_download(headers: Mapping[str, str], release: Release, path: str, file_name: str = "") -> HttpResponseBase:
    """Send one of a release's files, given its path in the zip."""
    if path == MANIFEST and (manifest := _manifest_to_send(release)):
        return attachment(MANIFEST, manifest, content_type_of(path))
    if path in release.files:
        entry = {"storage_name": release.files[path], **(release.manifest or {})["files"].get(path, {})}
    else:
        entry = next((one for one in media_entries(release, path) if one["path"] == path), {})
    if not entry:
        raise Http404("This release has no such file. Its manifest and media.jsonl list them.")
    name = file_name or PurePosixPath(path).name
    return resumable_download(headers, entry["storage_name"], name, content_type_of(path), entry.get("sha256"))


def media_entries(release: Release, containing: str = "") -> Iterator[dict[str, str]]:
    """Yield the entries of a release's media.jsonl, or only those whose line has the text `containing`."""
    # Parsing every line would take a second for each picture of a large release.
    sought = json.dumps(containing, ensure_ascii=False)[1:-1].encode(errors="replace")
    with default_storage.open(release.files[MEDIA_INDEX]) as index:
        yield from (json.loads(line) for line in index if sought in line)
