"""The endpoints that the operator has named in the environment.

No message here quotes a variable's value, since an address can hold a secret too.
"""

import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from urllib.parse import urlsplit

_PREFIX = "DEIXIS_ENDPOINT_"
# The default and the largest value of each.
_NUMBERS = {"MAX_REQUESTS": (10_000, 1_000_000), "TIMEOUT": (120, 3600), "PARALLEL": (1, 64)}
_OPTIONS = ("URL", "KEY", "ABOUT", "MODELS", *_NUMBERS)
_VARIABLE = re.compile(rf"{_PREFIX}([A-Z][A-Z0-9_]{{0,39}})_({'|'.join(_OPTIONS)})")


class EndpointConfigError(ValueError):
    """A variable cannot be used. The message names it."""


@dataclass(frozen=True)
class Endpoint:
    label: str
    url: str = field(repr=False)
    key: str = field(repr=False)
    # Who receives the data, in the operator's words. Staff are shown this in place of the address.
    about: str
    # The models that runs may ask for. With none, they may ask for any.
    models: tuple[str, ...]
    max_requests: int
    timeout: float
    parallel: int

    @property
    def is_on_this_machine(self) -> bool:
        return urlsplit(self.url).hostname in ("localhost", "127.0.0.1", "::1")


def read_endpoints(environment: Mapping[str, str]) -> dict[str, Endpoint]:
    """Return the endpoints by label. `DEIXIS_ENDPOINT_LAB_URL` names the one whose label is `lab`."""
    options: dict[str, dict[str, str]] = defaultdict(dict)
    for variable, value in sorted(environment.items()):
        if variable.startswith(_PREFIX) and value.strip():
            if not (found := _VARIABLE.fullmatch(variable)):
                raise EndpointConfigError(
                    f"{variable} is not a setting. Write {_PREFIX}, a name of up to 40 capitals, digits and "
                    f"underscores, and one of _{', _'.join(_OPTIONS)}."
                )
            options[found[1]][found[2]] = value.strip()
    return {name.lower(): _endpoint(name, given) for name, given in options.items()}


def _endpoint(name: str, given: Mapping[str, str]) -> Endpoint:
    if not _is_base_url(url := given.get("URL", "").rstrip("/")):
        raise EndpointConfigError(
            f"{_PREFIX}{name}_URL should look like https://models.example.org/v1, with no password, no query and "
            "no /chat/completions."
        )
    if not re.fullmatch(r"[!-~]*", key := given.get("KEY", "")):
        raise EndpointConfigError(f"{_PREFIX}{name}_KEY should be the key alone, in ASCII and with no spaces.")
    numbers = {}
    for option, (default, most) in _NUMBERS.items():
        text = given.get(option, str(default))
        if not (text.isdecimal() and 1 <= int(text) <= most):
            raise EndpointConfigError(f"{_PREFIX}{name}_{option} should be a whole number from 1 to {most}.")
        numbers[option.lower()] = int(text)
    models = tuple(given.get("MODELS", "").replace(",", " ").split())
    return Endpoint(name.lower(), url, key, given.get("ABOUT", ""), models, **numbers)


def _is_base_url(url: str) -> bool:
    try:
        parts = urlsplit(url)
        has_host = bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False
    has_more = "@" in parts.netloc or re.search(r"[\s?#]|/chat/completions$", url)
    return parts.scheme in ("http", "https") and has_host and not has_more
