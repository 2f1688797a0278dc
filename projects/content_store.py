"""Files that are named by the SHA-256 of their content, so that equal ones are stored once."""

import fcntl
import hashlib
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import PurePosixPath

from django.conf import settings
from django.core.files.base import ContentFile
from django.core.files.storage import default_storage
from django.db import connection

from projects.advisory_locks import Lock, advisory_lock

# The suffix of a file that is being written to disk, or whose writer was killed.
PARTIAL = ".partial"

_NAMES_AT_ONCE = 2000

FileUser = Callable[[Collection[str]], Iterable[str]]
_file_users: list[FileUser] = []


def register_file_user(used: FileUser) -> None:
    """Keep the files that an app's rows name. `used` is given storage names, and returns those that it needs."""
    _file_users.append(used)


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


def adding_files() -> AbstractContextManager[None]:
    """Keep files from being deleted between `store_by_hash` finding them and the commit of the rows that name them.

    Enter it outside any transaction, and do not nest it.
    """
    return _store_lock(shared=True)


def delete_unless_used(storage_names: Collection[str]) -> list[str]:
    """Delete the files that no row names, with their copies under longer names. Return the names now unused.

    Call it outside any transaction, once the caller's own rows are gone.
    """
    names, unused = sorted(set(storage_names)), list[str]()
    for start in range(0, len(names), _NAMES_AT_ONCE):
        some = names[start : start + _NAMES_AT_ONCE]
        with _store_lock(shared=False):
            # Nothing is being written now, so a partial file is what a killed writer left, and may be a copy.
            for name in _unused(_copies_of(some, with_partial=True)):
                default_storage.delete(name)
            unused += _unused(some)
    return unused


def unused_copies(storage_names: Collection[str]) -> list[str]:
    """Return the stored files with the content of these, that no row names."""
    return _unused(_copies_of(storage_names))


def files_in(folder: str) -> list[str]:
    """Return the storage names of the files that lie directly in a folder."""
    try:
        return [f"{folder}/{name}" for name in default_storage.listdir(folder)[1]]
    except FileNotFoundError:
        return []


def folders_in(folder: str) -> list[str]:
    try:
        return [f"{folder}/{name}" for name in default_storage.listdir(folder)[0]]
    except FileNotFoundError:
        return []


def _copies_of(storage_names: Collection[str], with_partial: bool = False) -> list[str]:
    hashes_by_folder = defaultdict(set)
    for name in storage_names:
        hashes_by_folder[str(PurePosixPath(name).parent)].add(sha256_of(name))
    return [
        name
        for folder, hashes in hashes_by_folder.items()
        for name in files_in(folder)
        if sha256_of(name) in hashes or (with_partial and name.endswith(PARTIAL))
    ]


def _unused(storage_names: Collection[str]) -> list[str]:
    if not storage_names:
        return []
    return sorted(set(storage_names).difference(*(used(storage_names) for used in _file_users)))


@contextmanager
def _store_lock(shared: bool) -> Iterator[None]:
    """Hold a lock that spans transactions, and that a killed process gives up."""
    if connection.vendor == "postgresql":
        with advisory_lock(Lock.FILE_STORE, shared):
            yield
        return
    with (settings.DATA_DIR / "files.lock").open("a") as lock:
        # Whoever is next holds this while waiting, or an import's next chunk could always get in first.
        with (settings.DATA_DIR / "files-turn").open("a") as turn:
            fcntl.flock(turn, fcntl.LOCK_EX)
            fcntl.flock(lock, fcntl.LOCK_SH if shared else fcntl.LOCK_EX)
        yield
