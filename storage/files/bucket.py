"""Image files in S3-compatible storage. The usual `AWS_*` variables give its address and keys.

A delete that timed out may still land later, so no key is ever used twice: each has a random
suffix, which the image's row keeps. That also lets a file be staged right at its key.
"""

import os
import re
import secrets
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta

from obstore.exceptions import BaseError
from obstore.store import S3Store

from picledger.storage.errors import FileMissing, StorageFull, StoreUnavailable
from picledger.storage.files.base import MARKER, Files, Part, Staged, image_id_in

# A file this young may be an upload that has yet to get its row.
_UPLOAD_TIME = timedelta(hours=1)
# The first of these variables that is set gives the endpoint.
_ENDPOINT_VARIABLES = ("AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL", "AWS_ENDPOINT")
_ERROR_CODE = re.compile(r"<Code>(\w+)</Code>")
_FULL = re.compile(r"StorageFull|QuotaExceeded")


class Bucket(Files):
    def __init__(self, url: str) -> None:
        self.name = url
        endpoint = next(filter(None, map(os.environ.get, _ENDPOINT_VARIABLES)), "")
        is_plain_http = endpoint.lower().startswith("http://")
        with self._errors():
            self._objects = S3Store.from_url(
                url,
                config={"endpoint": endpoint} if endpoint else {},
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
        """Do nothing, since `stage` wrote each file at its key."""

    def read(self, key: str) -> bytes:
        with self._errors(key):
            return bytes(self._objects.get(key).bytes())

    async def read_part(self, key: str, start: int, stop: int) -> Part:
        with self._errors(key):
            answer = await self._objects.get_async(key, options={"range": (start, stop)})
            meta = answer.meta
            data = bytes(await answer.bytes_async())
        return Part(data, (meta["e_tag"], meta["size"], meta["last_modified"]))

    def size(self, key: str) -> int | None:
        with suppress(FileMissing), self._errors(key):
            return self._objects.head(key)["size"]
        return None

    def size_of(self, key: str, recorded: int) -> int:
        return recorded

    def unlink(self, keys: Sequence[str]) -> set[str]:
        if keys:
            with self._errors():
                self._objects.delete(list(keys))
        return set()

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
            # A console's "Create folder" makes an object of no bytes.
            pages = self._objects.list(chunk_size=10)
            return not any(entry["size"] for page in pages for entry in page)

    def mark(self, store_id: str) -> None:
        with self._errors():
            self._objects.put(MARKER, f"{store_id}\n".encode())

    def close(self) -> None:
        """The client holds nothing that must be released."""

    @contextmanager
    def _errors(self, key: str | None = None) -> Iterator[None]:
        """Turn the client's errors into ours.

        If a `key` is given and absent, raise `FileMissing`.
        """
        try:
            yield
        except (BaseError, OSError, ValueError) as error:
            code = _ERROR_CODE.search(str(error))
            reason = code[1] if code else str(error).partition("\n")[0].rpartition(" - ")[2]
            if key and isinstance(error, FileNotFoundError) and reason != "NoSuchBucket":
                raise FileMissing(f"{self.name}/{key} is missing") from error
            kind = StorageFull if _FULL.search(reason) else StoreUnavailable
            raise kind(f"cannot use the bucket {self.name}: {reason}") from error
