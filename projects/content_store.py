"""Files that are named by the SHA-256 of their content, so that equal ones are stored once."""

import hashlib
from pathlib import PurePosixPath

from django.core.files.base import ContentFile
from django.core.files.storage import default_storage


def store_by_hash(folder: str, data: bytes, suffix: str) -> str:
    """Store the data under the folder, unless it is there already, and return its storage name."""
    sha256 = hashlib.sha256(data).hexdigest()
    name = f"{folder}/{sha256[:2]}/{sha256}{suffix}"
    # A file of another size is being written, or was cut short. The storage may then pick a longer name.
    if default_storage.exists(name) and default_storage.size(name) == len(data):
        return name
    return default_storage.save(name, ContentFile(data))


def sha256_of(storage_name: str) -> str:
    """Return the SHA-256 of a file that `store_by_hash` stored, without reading it."""
    return PurePosixPath(storage_name).name[:64]


def read_stored(storage_name: str) -> bytes:
    with default_storage.open(storage_name) as file:
        return bytes(file.read())
