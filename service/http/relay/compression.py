"""Reading bodies that arrive compressed, and compressing them again after an edit."""

import asyncio
import gzip
import io
import zlib
from contextlib import suppress
from typing import IO, cast

import zstandard

from picledger import limits
from picledger.concurrency.spool import Bytes, Spool

CODINGS = (b"gzip", b"zstd")
# Only images make a real request larger than this, and they hardly compress.
_ANY_EXPANSION_BYTES, _MOST_EXPANSION = 32 * limits.MIB, 20


async def compress(plain: Spool, coding: bytes, compressed: Spool) -> None:
    """Compress `plain` into `compressed`, at the coding's default level."""
    compressor = (
        zlib.compressobj(wbits=16 + zlib.MAX_WBITS)
        if coding == b"gzip"
        else zstandard.ZstdCompressor().compressobj(plain.size)
    )
    async for piece in plain.pieces():
        await compressed.append(await asyncio.to_thread(compressor.compress, piece))
    await compressed.append(await asyncio.to_thread(compressor.flush))


async def decompress(
    body: Bytes, coding: bytes, plain: Spool, limit: int = limits.REQUEST_BYTES
) -> bool:
    """Decompress into `plain`. Return False if the body is broken or expands too far."""
    limit = min(limit, max(_ANY_EXPANSION_BYTES, len(body) * _MOST_EXPANSION))
    if coding == b"gzip":
        reader = cast(IO[bytes], gzip.GzipFile(fileobj=io.BytesIO(body)))
    else:
        reader = zstandard.ZstdDecompressor().stream_reader(body, read_across_frames=True)
    with suppress(OSError, EOFError, zlib.error, zstandard.ZstdError):
        while piece := await asyncio.to_thread(reader.read, limits.MIB):
            if plain.size + len(piece) > limit:
                return False
            await plain.append(piece)
        return True
    return False
