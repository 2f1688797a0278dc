from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


class SimulationError(Exception):
    """A problem that the user can put right. The message names the cause."""


@contextmanager
def report_os_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise SimulationError(f"{path}: {error.strerror}") from error
