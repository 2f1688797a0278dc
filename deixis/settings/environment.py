"""Reading and checking the environment variables that an operator sets."""

import os
import re
import secrets
import tempfile
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import dj_database_url
from django.core.exceptions import ImproperlyConfigured

from modeling.endpoints.config import Endpoint, EndpointConfigError, read_endpoints
from webhooks.origins import Origin, read_origins

LOOPBACK_HOSTS = ["127.0.0.1", "localhost", "[::1]"]
OPEN_TO_OTHERS = 0o077


def data_dir() -> Path:
    folder = Path(os.environ.get("DEIXIS_DATA_DIR") or "deixis-data").expanduser().resolve()
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise ImproperlyConfigured(f"The data folder {folder} cannot be made: {error.strerror}.") from error
    return folder


def keep_private(path: Path) -> None:
    """Close a file or folder, if it exists, to other users. `deixis doctor` reports one that could not be closed."""
    with suppress(OSError):
        if (mode := path.stat().st_mode) & OPEN_TO_OTHERS:
            path.chmod(mode & ~OPEN_TO_OTHERS)


def private_folder(path: Path) -> Path:
    """Make a folder that only this user can enter, since the data folder itself may be one that others can."""
    path.mkdir(mode=0o700, exist_ok=True)
    keep_private(path)
    return path


def private_database(path: Path) -> Path:
    """Make an SQLite file private. SQLite gives the journals that it makes the file's mode."""
    if not path.exists():
        with suppress(OSError):
            path.touch(mode=0o600)
    for ending in ("", "-wal", "-shm"):
        keep_private(Path(f"{path}{ending}"))
    return path


def secret_key(folder: Path) -> str:
    if given := os.environ.get("DEIXIS_SECRET_KEY"):
        return given
    path = folder / "secret_key"
    if not path.exists():
        # The key is linked into place whole, so that processes starting together agree on one key.
        with tempfile.NamedTemporaryFile("w", dir=folder) as draft, suppress(FileExistsError):
            draft.write(secrets.token_urlsafe(50))
            draft.flush()
            os.fsync(draft.fileno())
            os.link(draft.name, path)
    keep_private(path)
    return path.read_text().strip()


def public_url() -> str:
    url = os.environ.get("DEIXIS_PUBLIC_URL", "").strip().rstrip("/")
    if url:
        _require_origin("DEIXIS_PUBLIC_URL", url, example="https://deixis.example.org")
    return url


def address(name: str, default: str) -> str:
    url = (os.environ.get(name) or default).strip().rstrip("/")
    _require_origin(name, url, example=default)
    return url


def _require_origin(name: str, url: str, example: str) -> None:
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.path or parts.query:
        raise ImproperlyConfigured(f"{name} is {url!r}; it should look like {example}.")


def count(name: str, default: int, least: int = 1) -> int:
    text = os.environ.get(name, "").strip() or str(default)
    if not text.isdecimal() or int(text) < least:
        raise ImproperlyConfigured(f"{name} is {text!r}; it should be a whole number, {least} or more.")
    return int(text)


def choice(name: str, default: str, *others: str) -> str:
    text = os.environ.get(name, "").strip().lower() or default
    if text not in (default, *others):
        raise ImproperlyConfigured(f"{name} is {text!r}; it should be {' or '.join((default, *others))}.")
    return text


def gpus() -> list[str]:
    named = os.environ.get("DEIXIS_GPUS", "").replace(",", " ").split()
    if not all(re.fullmatch(r"[0-9]+|(GPU|MIG)-[0-9a-f-]+", name) for name in named):
        raise ImproperlyConfigured(f"DEIXIS_GPUS is {' '.join(named)!r}; it should list GPUs' numbers, such as 0,1.")
    return list(dict.fromkeys(named))


def endpoints() -> dict[str, Endpoint]:
    try:
        return read_endpoints(os.environ)
    except EndpointConfigError as error:
        raise ImproperlyConfigured(str(error)) from error


def webhook_origins() -> list[Origin]:
    try:
        return read_origins(os.environ.get("DEIXIS_WEBHOOK_HOSTS", ""))
    except ValueError as error:
        raise ImproperlyConfigured(
            f"In DEIXIS_WEBHOOK_HOSTS, {error}; it should look like hooks.example.org,http://127.0.0.1:9000."
        ) from error


def allowed_hosts(url: str) -> list[str]:
    if hostname := urlsplit(url).hostname:
        return [f"[{hostname}]" if ":" in hostname else hostname, *LOOPBACK_HOSTS]
    if os.environ.get("DEIXIS_HOST", "127.0.0.1") in ("127.0.0.1", "localhost", "::1"):
        return LOOPBACK_HOSTS
    # It listens beyond this machine with no public address, so the names by which it is reached are unknown.
    return ["*"]


def import_dirs(folder: Path) -> list[Path]:
    listed = [name for name in os.environ.get("DEIXIS_IMPORT_DIRS", "").split(os.pathsep) if name]
    return [Path(name).expanduser().resolve() for name in listed] or [folder / "imports"]


def database(folder: Path) -> dict[str, Any]:
    url = os.environ.get("DATABASE_URL") or "sqlite:///deixis.sqlite3"
    scheme = url.partition(":")[0]
    if scheme not in ("sqlite", "postgres", "postgresql"):
        raise ImproperlyConfigured("DATABASE_URL must start with postgresql:// or sqlite://.")
    try:
        config: dict[str, Any] = dict(dj_database_url.parse(url))
    except ValueError as error:
        raise ImproperlyConfigured(f"DATABASE_URL cannot be read: {error}") from error
    if scheme != "sqlite":
        pool = {"min_size": 1, "max_size": 12, "timeout": 20}
        # Django's cursors prepare nothing. `crowd.pipeline` does, unless the threshold is None.
        is_prepared = choice("DEIXIS_PREPARED_STATEMENTS", "on", "off") == "on"
        options = {"pool": pool, "prepare_threshold": 1 if is_prepared else None, **config.get("OPTIONS", {})}
        # A pooler that loses prepared statements between transactions loses the cursor of an `iterator()` too.
        config["DISABLE_SERVER_SIDE_CURSORS"] = not is_prepared
        return {**config, "CONN_HEALTH_CHECKS": True, "OPTIONS": options}
    return {
        "ENGINE": "deixis.sqlite",
        "NAME": str(private_database(folder / config["NAME"])),
        "CONN_MAX_AGE": None,
        "OPTIONS": {
            "transaction_mode": "IMMEDIATE",
            "timeout": 60,
            # FULL, because an acknowledged answer should outlive a power cut too.
            "init_command": "PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL",
        },
    }


def storage() -> dict[str, Any]:
    if not (bucket := os.environ.get("DEIXIS_S3_BUCKET", "").strip()):
        return {"BACKEND": "deixis.storage.disk.DiskStorage"}
    if not (find_spec("storages") and find_spec("boto3")):
        raise ImproperlyConfigured("DEIXIS_S3_BUCKET is set, but Deixis was installed without its `s3` extra.")
    if not os.environ.get("DEIXIS_SECRET_KEY"):
        raise ImproperlyConfigured("With DEIXIS_S3_BUCKET, give every machine the same DEIXIS_SECRET_KEY.")
    options = {"bucket_name": bucket, "location": os.environ.get("DEIXIS_S3_PREFIX", "").strip("/")}
    if os.environ.get("DEIXIS_S3_ENDPOINT"):
        options["endpoint_url"] = address("DEIXIS_S3_ENDPOINT", "https://s3.example.org")
    return {"BACKEND": "deixis.storage.bucket.BucketStorage", "OPTIONS": options}


def broker(folder: Path) -> tuple[str, str | None, dict[str, Any]]:
    """Return Celery's broker URL, transport and transport options."""
    if url := os.environ.get("REDIS_URL"):
        if not url.startswith(("redis://", "rediss://")):
            raise ImproperlyConfigured("REDIS_URL must start with redis:// or rediss://.")
        # Give up quickly: the sweep publishes the job later, and an admin's request should not hang meanwhile.
        return url, None, {"socket_connect_timeout": 2, "socket_timeout": 10, "max_retries": 1}
    queue = private_folder(folder / "queue")
    options = {"data_folder_in": str(queue), "data_folder_out": str(queue), "polling_interval": 0.1}
    return "filesystem://localhost/", "deixis.celery:FolderTransport", options
