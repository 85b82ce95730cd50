"""Image files in S3-compatible storage. The usual `AWS_*` variables say where, and as whom.

A delete that timed out may still land later, so no key is ever used twice: each has a random
suffix, which the image's row keeps. That also lets a file be staged right at its key.
"""

import os
import re
import secrets
from collections.abc import AsyncGenerator, Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta

from obstore.exceptions import BaseError
from obstore.store import S3Store

from storage.errors import FileMissing, StorageFull, StoreUnavailable
from storage.files import MARKER, Files, Staged, image_id_in

# A file this young may be an upload that has yet to get its row.
_UPLOAD_TIME = timedelta(hours=1)
_PART_BYTES = 2 * 1024 * 1024
_ERROR_CODE = re.compile(r"<Code>(\w+)</Code>")
_FULL = re.compile(r"StorageFull|QuotaExceeded")


class Bucket(Files):
    def __init__(self, url: str) -> None:
        self.name = url
        endpoints = (os.environ.get(name, "") for name in ("AWS_ENDPOINT_URL", "AWS_ENDPOINT"))
        is_plain_http = any(endpoint.startswith("http://") for endpoint in endpoints)
        with self._errors():
            self._objects = S3Store.from_url(
                url,
                client_options={"allow_http": is_plain_http, "connect_timeout": "3s"},
                retry_config={"max_retries": 3, "retry_timeout": timedelta(seconds=5)},
            )

    def stage(self, name: str, data: bytes) -> Staged:
        stem, _, extension = name.rpartition(".")
        key = f"{stem}-{secrets.token_hex(8)}.{extension}"
        with self._errors():
            self._objects.put(key, data, use_multipart=False)
        return Staged(key, temporary=key)

    def place(self, staged: Sequence[Staged]) -> None:
        """They are in place already."""

    def read(self, key: str) -> bytes:
        with self._errors(key):
            return bytes(self._objects.get(key).bytes())

    async def stream(self, key: str, start: int, stop: int) -> AsyncGenerator[bytes]:
        # In parts, so that a slow reader cannot outlast the time that one request may take.
        for offset in range(start, stop, _PART_BYTES):
            with self._errors(key):
                part = await self._objects.get_range_async(
                    key, start=offset, end=min(stop, offset + _PART_BYTES)
                )
            yield bytes(part)

    def size(self, key: str) -> int | None:
        with suppress(FileMissing), self._errors(key):
            return self._objects.head(key)["size"]
        return None

    def size_of(self, key: str, recorded: int) -> int:
        return recorded

    def unlink(self, keys: Sequence[str]) -> None:
        if keys:
            with self._errors():
                self._objects.delete(list(keys))

    def keys(self) -> Iterator[str]:
        settled = datetime.now(UTC) - _UPLOAD_TIME
        with self._errors():
            for page in self._objects.list():
                old = (entry["path"] for entry in page if entry["last_modified"] < settled)
                yield from filter(image_id_in, old)

    def stale_temporaries(self) -> list[str]:
        return []

    def is_empty(self) -> bool:
        with self._errors():
            return not any(self._objects.list(chunk_size=1))

    def mark(self, store_id: str) -> None:
        with self._errors():
            self._objects.put(MARKER, f"{store_id}\n".encode())

    @contextmanager
    def _errors(self, key: str | None = None) -> Iterator[None]:
        """With a `key`, not finding it is `FileMissing`."""
        try:
            yield
        except (BaseError, OSError, ValueError) as error:
            code = _ERROR_CODE.search(str(error))
            reason = code[1] if code else str(error).partition("\n")[0].rpartition(" - ")[2]
            if key and isinstance(error, FileNotFoundError) and reason != "NoSuchBucket":
                raise FileMissing(f"{self.name}/{key} is missing") from error
            kind = StorageFull if _FULL.search(reason) else StoreUnavailable
            raise kind(f"cannot use the bucket {self.name}: {reason}") from error
