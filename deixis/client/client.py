"""The calls that a script makes."""

import json
import math
import os
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from pathlib import Path, PurePosixPath
from typing import Any, Literal, Self, TypedDict
from urllib.parse import urlsplit

import requests
from tqdm import tqdm

from deixis.client import downloads
from deixis.client.connection import Connection
from deixis.client.errors import ApiError, JobError, error_of, printable
from deixis.client.uploads import MultipartBody, is_file

_PAGE_SIZE = 1000
_FIRST_POLL_SECONDS, _LONGEST_POLL_SECONDS = 0.1, 2.0
_JOB_BAR = "{desc}: {percentage:3.0f}%|{bar}| {elapsed}{postfix}"


class Job(TypedDict):
    """A job, as `GET jobs/{id}/` gives it."""

    id: int
    project: int
    type: str
    title: str
    state: Literal["queued", "running", "done", "failed", "cancelled"]
    progress: float
    message: str
    result: Any
    error: str | None
    attempt: int
    created_at: str
    started_at: str | None
    finished_at: str | None


class Client:
    """The REST API of the server at `url`, as the holder of a staff member's or a worker's token.

    Paths are relative to /api/v1/. `timeout` is how many seconds the server may stay silent, and `retry_seconds` how
    long a call goes on trying after its first failure. Progress bars show on a terminal, unless `progress` is false.
    """

    def __init__(
        self, url: str, token: str, *, timeout: float = 300, retry_seconds: float = 300, progress: bool = True
    ) -> None:
        self._connection = Connection(url, token, timeout, retry_seconds)
        self._shows_progress = progress

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self._connection.session.close()

    def get(self, path: str, /, **query: Any) -> Any:
        """Return a route's JSON."""
        return _json_of(self._get(path, query))

    def post(self, path: str, /, **fields: Any) -> Any:
        """Send the fields, and return the reply's JSON. A field that is a Path or an open file is uploaded."""
        return self._write("POST", path, fields)

    def put(self, path: str, /, **fields: Any) -> Any:
        return self._write("PUT", path, fields)

    def patch(self, path: str, /, **fields: Any) -> Any:
        return self._write("PATCH", path, fields)

    def delete(self, path: str, /, *, etag: str | None = None) -> Any:
        """Delete, and return the reply's JSON, which has a `job` if the work goes on, or else None."""
        # Most routes read the guard from the query, but those of exports and reports from the body.
        guard = None if etag is None else {"etag": etag}
        return _json_of(self._connection.send("DELETE", path, params=guard, json=guard))

    def list(self, path: str, /, **query: Any) -> Iterator[dict[str, Any]]:
        """Yield every row of a list once, fetching its pages as they are needed. The loop may change the rows."""
        query = {"page_size": _PAGE_SIZE} | query
        page, page_size, count = int(query.pop("page", 1)), 1, 0
        first_page, seen = page, set[str]()
        while True:
            try:
                reply = self.get(path, **query, page=page)
            except ApiError as error:
                if error.status != 404 or page == first_page:
                    raise
                # The list has become shorter than this page.
                page -= 1
                continue
            if isinstance(reply, list):
                yield from reply
                return
            if not {"count", "next", "results"} <= reply.keys():
                raise ValueError(f"{path} is not a list. Use get().")
            lost, count = count - reply["count"], reply["count"]
            if lost > 0 and page > first_page:
                # Rows have left the list, so unread ones may have moved up into pages that were read.
                page = max(page - math.ceil(lost / page_size), first_page)
                continue
            keys = [json.dumps(row.get("id", row)) for row in reply["results"]]
            yield from [row for key, row in zip(keys, reply["results"], strict=True) if key not in seen]
            seen.update(keys)
            # The link itself is not followed: behind a proxy, it can name another host.
            if not reply["next"]:
                return
            page, page_size = page + 1, len(keys)

    # Any, and not None, so that the usual caller need not check for a reply without a job.
    def wait(self, started: Mapping[str, Any] | int | None, /, *, timeout: float = math.inf) -> Job | Any:
        """Return the job of a reply, or with this id, once it is done. Raise JobError if it fails or is cancelled.

        Return None for a reply that needed no job, as a small review or deletion does.
        """
        if isinstance(started, Mapping):
            if "job" not in started:
                raise ValueError("This reply has no `job`. Give a job's id, or for a grid, each of its `runs`.")
            started = started["job"]
        if started is None:
            return None
        deadline, pause = time.monotonic() + timeout, _FIRST_POLL_SECONDS
        job: Job = self.get(f"jobs/{started}/")
        with self._bar(job["title"], total=1, bar_format=_JOB_BAR) as bar:
            while not job["finished_at"]:
                if (left := deadline - time.monotonic()) <= 0:
                    raise JobError(f"{_name_of(job)} is still {job['state']} after {timeout:g} s, and goes on.", job)
                bar.n = job["progress"]
                bar.set_postfix_str(printable(job["message"]) or job["state"])
                time.sleep(min(pause, left))
                pause = min(1.5 * pause, _LONGEST_POLL_SECONDS)
                job = self.get(f"jobs/{started}/")
            bar.n = 1 if job["state"] == "done" else job["progress"]
            bar.set_postfix_str(job["state"])
        if job["state"] != "done":
            ending = "was cancelled." if job["state"] == "cancelled" else f"failed: {job['error']}"
            raise JobError(f"{_name_of(job)} {ending}", job)
        return job

    def download(self, path: str, to: str | os.PathLike[str] = ".", /, **query: Any) -> Path:
        """Save a file as `to`, or in that folder under the last part of `path`, and return where it is.

        The file gets its name only when it is whole. A download that broke off resumes, if the route allows that.
        """
        target = Path(to).expanduser()
        if target.is_dir() or os.fspath(to).endswith(("/", os.sep)):
            target /= PurePosixPath(urlsplit(path).path).name
        target.parent.mkdir(parents=True, exist_ok=True)

        def fetch(headers: dict[str, str]) -> requests.Response:
            # Ranges and hashes are of the file's own bytes, not of a compressed copy.
            return self._get(path, query, stream=True, headers=headers | {"Accept-Encoding": "identity"})

        url = f"{self._connection.api_url}{path} {query}"
        with self._bar(target.name, unit="B", unit_scale=True) as bar:
            downloads.save(fetch, url, target, self._connection.retry_seconds, bar)
        return target

    def _get(self, path: str, query: Mapping[str, Any], **options: Any) -> requests.Response:
        params = {name: json.dumps(value) if isinstance(value, bool) else value for name, value in query.items()}
        # A batch's results reply with a job while they are being computed.
        while (response := self._connection.send("GET", path, params=params, **options)).status_code == 202:
            self.wait(_json_of(response))
        return response

    def _write(self, method: str, path: str, fields: Mapping[str, Any]) -> Any:
        if not any(map(is_file, fields.values())):
            body = json.dumps(fields, allow_nan=False)
            return _json_of(
                self._connection.send(method, path, data=body, headers={"Content-Type": "application/json"})
            )
        with ExitStack() as opened:
            bar = opened.enter_context(self._bar("Upload", unit="B", unit_scale=True))
            form = MultipartBody(fields, opened, bar)
            return _json_of(self._connection.send(method, path, data=form, headers={"Content-Type": form.content_type}))

    def _bar(self, title: str, **options: Any) -> tqdm:
        # With None, tqdm is silent unless standard error is a terminal.
        return tqdm(desc=printable(title), disable=None if self._shows_progress else True, **options)


def _json_of(response: requests.Response) -> Any:
    if response.status_code == 204:
        return None
    if "Content-Disposition" in response.headers and "/json" not in response.headers.get("Content-Type", ""):
        raise ValueError(f"{urlsplit(response.url).path} is a file. Use download().")
    try:
        return response.json()
    except ValueError:
        raise error_of(response) from None


def _name_of(job: Job) -> str:
    return f"Job {job['id']} ({printable(job['title'])})"
