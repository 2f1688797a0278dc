"""Dialogs' files in storage, named by their content, so that a shop or a scene is kept once for all its dialogs."""

import hashlib
import json
from pathlib import PurePosixPath
from typing import Any

from django.core.files.base import ContentFile
from django.core.files.storage import default_storage

from paraphrase.models import PRODUCTS, Dialog


def store_file(project_id: int, data: bytes, suffix: str) -> str:
    """Store a file unless it is there, and return its storage name."""
    digest = hashlib.sha256(data).hexdigest()
    name = f"dialogs/{project_id}/{digest[:2]}/{digest}{suffix}"
    # One of another size is being written, or was cut short. Storage then picks a longer name.
    is_there = default_storage.exists(name) and default_storage.size(name) == len(data)
    return name if is_there else default_storage.save(name, ContentFile(data))


def digest_of(storage_name: str) -> str:
    return PurePosixPath(storage_name).name[:64]


def read_stored(storage_name: str) -> bytes:
    with default_storage.open(storage_name) as file:
        return bytes(file.read())


def all_products(dialog: Dialog) -> dict[str, dict[str, Any]]:
    """Return the products of all of a dialog's objects, mentioned or not."""
    return dict(json.loads(read_stored(dialog.files[PRODUCTS]))) if PRODUCTS in dialog.files else {}
