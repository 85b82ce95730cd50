"""Request bodies that clients compress."""

import asyncio
import gzip
import io
import zlib
from contextlib import suppress

import zstandard

from service import limits

# What a small body grows into is not in the bodies' budget, so only one grows at a time.
_turn = asyncio.Semaphore(1)


async def decoded(body: bytearray, encoding: bytes) -> bytes | bytearray:
    """The plain body. Empty if it is in another coding, broken, or past the size limit."""
    coding = encoding.strip().lower()
    if coding in (b"", b"identity"):
        return body
    async with _turn:
        return await asyncio.to_thread(_inflate, body, coding)


def _inflate(body: bytearray, coding: bytes) -> bytes:
    plain = b""
    with suppress(OSError, EOFError, zlib.error, zstandard.ZstdError):
        if coding == b"gzip":
            plain = gzip.GzipFile(fileobj=io.BytesIO(body)).read(limits.REQUEST_BYTES + 1)
        elif coding == b"zstd":
            reader = zstandard.ZstdDecompressor().stream_reader(body, read_across_frames=True)
            plain = reader.read(limits.REQUEST_BYTES + 1)
    return plain if len(plain) <= limits.REQUEST_BYTES else b""
