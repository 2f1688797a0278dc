import logging
import re

_SECRET = re.compile(r"(dx[a-z]_)[0-9a-f]{48}")


class SecretHidingFormatter(logging.Formatter):
    """Personal links are paths, and errors are logged with their path."""

    def format(self, record: logging.LogRecord) -> str:
        return _SECRET.sub(r"\1…", super().format(record))
