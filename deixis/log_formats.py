"""The plain and JSON formats of the log. Both hide tokens and personal links."""

import json
import logging
import re
from datetime import UTC, datetime

_SECRET = re.compile(r"(dx[a-z]_)[0-9a-f]{48}")


class SecretHidingFormatter(logging.Formatter):
    """Hides secrets, since personal links are paths and errors are logged with their path."""

    def format(self, record: logging.LogRecord) -> str:
        return _SECRET.sub(r"\1…", super().format(record))


class JsonFormatter(logging.Formatter):
    """Writes one object a line. A record's `fields`, given through `extra`, become keys of their own."""

    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "process": record.process,
            "message": record.getMessage(),
            **getattr(record, "fields", {}),
        }
        if record.exc_info:
            line["exception"] = self.formatException(record.exc_info)
        return _SECRET.sub(r"\1...", json.dumps(line, default=str))
