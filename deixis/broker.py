"""Kombu's filesystem transport, for running without Redis."""

import time
import uuid
from pathlib import Path
from typing import Any

from kombu.transport import filesystem
from kombu.utils.json import dumps


class Channel(filesystem.Channel):
    # Nothing is broadcast, and fan-out keeps a shared file that processes starting together can corrupt.
    supports_fanout = False

    def get_table(self, exchange: str) -> Any:
        return self.state.exchanges[exchange]["table"]

    def _put(self, queue: str, payload: Any, **kwargs: Any) -> None:  # type: ignore[override]
        # Kombu writes in place, so a consumer can read half a message and crash. A rename is all or nothing.
        draft = Path(self.data_folder_out) / f"{time.time_ns()}_{uuid.uuid4().hex}"
        draft.write_text(dumps(payload))
        draft.rename(f"{draft}.{queue}.msg")


class Transport(filesystem.Transport):
    Channel = Channel
