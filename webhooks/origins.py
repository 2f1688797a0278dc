"""The scheme, host and port of a webhook's URL, and the operator's list of those that are allowed.

The settings import this, so it needs no Django.
"""

import re
from typing import NamedTuple
from urllib.parse import urlsplit

_DEFAULT_PORTS = {"https": 443, "http": 80}
_HOST_AND_PORT = re.compile(r"([a-z0-9_-]{1,63}(\.[a-z0-9_-]{1,63})*|\[[0-9a-f:.]+\])(:[0-9]{1,5})?", re.IGNORECASE)


class Origin(NamedTuple):
    scheme: str
    host: str
    port: int

    def __str__(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        return f"{self.scheme}://{host}" + ("" if self.port == _DEFAULT_PORTS[self.scheme] else f":{self.port}")


def origin_of(url: str) -> Origin:
    """Return where a URL leads, or raise ValueError with a sentence that says what is wrong with it."""
    if not url.lower().startswith(("https://", "http://")):
        raise ValueError("The URL must start with https:// or http://.")
    if not re.fullmatch("[!-~]+", url):
        raise ValueError("The URL may hold only ASCII characters, and no spaces. Percent-encode the others.")
    if "#" in url:
        raise ValueError("What follows a # is never sent. Leave it out, or write it as %23.")
    bad_host = ValueError("The URL's host or port is not valid.")
    try:
        parts = urlsplit(url)
        port = _DEFAULT_PORTS[parts.scheme] if parts.port is None else parts.port
    except ValueError:
        raise bad_host from None
    if "@" in parts.netloc:
        raise ValueError("The URL may hold no user name or password. The signature shows who sent a request.")
    if not (parts.hostname and port and _HOST_AND_PORT.fullmatch(parts.netloc)):
        raise bad_host
    return Origin(parts.scheme, parts.hostname, port)


def read_origins(listed: str) -> list[Origin]:
    """Read a list of hosts, each with an optional scheme and port. Raise ValueError for the first bad entry."""
    origins = []
    for entry in listed.replace(",", " ").split():
        url = (entry if "://" in entry else f"https://{entry}").removesuffix("/")
        try:
            origins.append(origin_of(url))
        except ValueError:
            raise ValueError(f"{entry!r} is not a host") from None
        if url.count("/") > 2 or "?" in url:
            raise ValueError(f"{entry!r} has a path")
    return list(dict.fromkeys(origins))
