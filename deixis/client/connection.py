"""Sending a request: where the token may go, which redirects are followed, and what is tried again."""

import logging
import re
import ssl
import time
from contextlib import suppress
from typing import Any
from urllib.parse import urljoin, urlsplit

import requests
from urllib3 import Retry
from urllib3.exceptions import ConnectTimeoutError, InvalidHeader

from deixis.client.errors import DeixisError, error_of, without_query

logger = logging.getLogger("deixis.client")

_CONNECT_SECONDS = 10
_LONGEST_PAUSE_SECONDS = 15
_MAX_REDIRECTS = 5
# The server gives the same reply to these writes, however often they come.
_HARMLESS_TO_REPEAT = re.compile(r"/api/v1/(batches/\d+/claim|leases/\d+/submit)/$")


class Retries:
    """The pauses between one call's attempts, which grow, and end some seconds after its first failure."""

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._deadline: float | None = None
        self._pause = 0.5

    def pause_or_raise(self, error: DeixisError, retry_after: str = "") -> None:
        pause = self._pause
        with suppress(InvalidHeader):
            pause = max(pause, Retry().parse_retry_after(retry_after))
        if self._deadline is None:
            self._deadline = time.monotonic() + self._seconds
        if time.monotonic() + pause > self._deadline:
            raise error
        logger.warning("%s Trying again in %.1f s.", error, pause)
        time.sleep(pause)
        self._pause = min(2 * self._pause, _LONGEST_PAUSE_SECONDS)


class Connection:
    """The requests to one server, with one token."""

    def __init__(self, url: str, token: str, timeout: float, retry_seconds: float) -> None:
        address = urlsplit(url.strip())
        if address.scheme not in ("http", "https") or not address.hostname or "@" in address.netloc:
            raise ValueError("Give the server's address as in https://deixis.example.org or http://127.0.0.1:8000.")
        if not isinstance(token, str) or not re.fullmatch(r"[!-~]+", token.strip()):
            raise ValueError("The token must be one word, as the Account page or `deixis token` gives it.")
        prefix = address.path.rstrip("/").removesuffix("/api/v1")
        # In the spelling that requests gives to every address, so that the two can be compared.
        self.api_url = str(
            requests.Request("GET", f"{address.scheme}://{address.netloc}{prefix}/api/v1/").prepare().url
        )
        self.retry_seconds = retry_seconds
        self._token, self._timeout = token.strip(), timeout
        self._has_answered = False
        self.session = requests.Session()
        # As a mere header, the token would be replaced by whatever ~/.netrc holds.
        self.session.auth = self._add_token

    def _add_token(self, request: requests.PreparedRequest) -> requests.PreparedRequest:
        if str(request.url).startswith(self.api_url):
            request.headers["Authorization"] = f"Token {self._token}"
        return request

    def send(self, method: str, path: str, *, stream: bool = False, **options: Any) -> requests.Response:
        """Return a successful reply, or raise. With `stream`, its body is unread, and may come from another host."""
        url = urljoin(self.api_url, path)
        if not url.startswith(self.api_url):
            raise ValueError(f"{path} is not under {self.api_url}. Give a path such as projects/.")
        for _ in range(_MAX_REDIRECTS):
            response = self._send_with_retries(method, url, stream, options)
            if 200 <= response.status_code < 300:
                return response
            if not response.is_redirect or method != "GET":
                break
            url, options = urljoin(response.url, response.headers["Location"]), options | {"params": None}
            if not stream and not url.startswith(self.api_url):
                break
        raise error_of(response)

    def _send_with_retries(self, method: str, url: str, stream: bool, options: dict[str, Any]) -> requests.Response:
        may_repeat = method == "GET" or bool(_HARMLESS_TO_REPEAT.search(url))
        retries = Retries(self.retry_seconds)
        timeout = (min(_CONNECT_SECONDS, self._timeout), self._timeout)
        while True:
            try:
                response = self.session.request(
                    method, url, stream=stream, timeout=timeout, allow_redirects=False, **options
                )
                if response.ok:
                    self._has_answered = True
                    return response
                error: DeixisError = error_of(response)
            except requests.RequestException as failure:
                advice = "" if self._has_answered else " Check the address, and that the server is running."
                error = DeixisError(f"{method} {without_query(url)} got no reply: {first_cause(failure)}.{advice}")
                error.may_be_done = not may_repeat and not _failed_to_connect(failure)
                # A server that has answered may be restarting. One that never has is probably at another address.
                if error.may_be_done or not self._has_answered:
                    raise error from failure
                retries.pause_or_raise(error)
                continue
            # A 429 comes before any work. A 503 can come after it, when the database went away during the commit.
            error.may_be_done = not may_repeat and response.status_code >= 500
            if error.may_be_done or response.status_code not in (429, 502, 503, 504):
                raise error
            retries.pause_or_raise(error, response.headers.get("Retry-After", ""))


def first_cause(error: BaseException) -> BaseException:
    """Return the error of the socket, which requests and urllib3 each wrap in their own."""
    while type(error).__module__.startswith(("requests.", "urllib3.")) and (cause := _wrapped(error)):
        error = cause
    return error


def _wrapped(error: BaseException) -> BaseException | None:
    return error.__cause__ or next((one for one in error.args if isinstance(one, BaseException)), None)


def _failed_to_connect(failure: requests.RequestException) -> bool:
    """Return whether the failure came before any of the request was sent."""
    reason = getattr(failure.args[0], "reason", None) if failure.args else None
    # urllib3 counts a refused connection and an unknown host as kinds of ConnectTimeoutError.
    return isinstance(reason, ConnectTimeoutError) or isinstance(first_cause(failure), ssl.SSLCertVerificationError)
