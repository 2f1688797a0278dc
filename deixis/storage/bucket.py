from collections.abc import Iterator
from contextlib import closing
from typing import Any

from botocore.config import Config
from storages.backends.s3 import S3Storage


class BucketStorage(S3Storage):
    """Storage on any S3-compatible server. Files are always sent through Deixis, so the bucket stays private."""

    def get_default_settings(self) -> dict[str, Any]:
        client = Config(
            connect_timeout=5,
            retries={"mode": "standard"},
            # Many servers other than Amazon's do not know its newer checksums.
            request_checksum_calculation="when_required",
            response_checksum_validation="when_required",
        )
        # By default a file that is read is held in memory, whatever its size.
        return {**super().get_default_settings(), "max_memory_size": 8 * 1024**2, "client_config": client}

    def read_range(self, name: str, wanted: range, block: int) -> Iterator[bytes]:
        """Yield a range of a file's bytes. Opening the file would fetch all of it, for every seek in a video."""
        if wanted:
            reply = self.bucket.Object(self._normalize_name(name)).get(Range=f"bytes={wanted[0]}-{wanted[-1]}")
            with closing(reply["Body"]) as body:
                yield from body.iter_chunks(block)
