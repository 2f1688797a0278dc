"""Dialogs' files in storage, named by their content, so that a shop or a scene is kept once for all its dialogs."""

import json
from typing import Any

from paraphrase.models import PRODUCTS, Dialog
from projects.content_store import read_stored, store_by_hash


def store_file(project_id: int, data: bytes, suffix: str) -> str:
    return store_by_hash(f"dialogs/{project_id}", data, suffix)


def all_products(dialog: Dialog) -> dict[str, dict[str, Any]]:
    """Return the products of all of a dialog's objects, mentioned or not."""
    return dict(json.loads(read_stored(dialog.files[PRODUCTS]))) if PRODUCTS in dialog.files else {}
