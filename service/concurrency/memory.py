"""Bounding the memory that request bodies take while they are parsed and worked on."""

import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, nullcontext

from picledger import limits
from picledger.concurrency.semaphores import Budget
from picledger.concurrency.spool import UNCHARGED_BYTES, Bytes, Spool
from picledger.errors import TooLarge

SMALL_BYTES = limits.MIB
_MEDIUM_BYTES = 8 * limits.MIB

# Every JSON value follows one of these. Those in strings count too, since a tool call's arguments
# are JSON in a string, where the three may also be spelled as escapes.
_VALUE_MARKS = (b",", b"[", b"{")
_ESCAPED_MARK = re.compile(rb"\\u00[257]")
# A parsed value takes about as much memory as this many bytes of text.
_BYTES_PER_VALUE = 100
# A conversation's text stays in memory beside its JSON, at up to four bytes a character.
_GROWTH = 5
# One emoji widens a whole text, and each copy of it, which adds up in a large body.
_LARGE_GROWTH = 12


class BodyMemory:
    """Bounds the bodies that are being worked on. A body waits only for others of its size class.

    A body is charged only once it has arrived whole, so a slow sender holds none of this.
    """

    def __init__(self) -> None:
        self._small = Budget(32 * limits.MIB)
        self._medium = Budget(64 * limits.MIB)
        self._large = Budget(limits.REQUEST_BYTES)

    @asynccontextmanager
    async def reserve(self, spool: Spool) -> AsyncIterator[None]:
        """Wait for the memory to read and parse `spool`, and hold it until the block ends."""
        size = spool.size
        async with nullcontext() if size <= UNCHARGED_BYTES else self._budget_for(size).take(size):
            yield

    @asynccontextmanager
    async def reserve_for_conversation(self, spool: Spool) -> AsyncIterator[int]:
        """Reserve for JSON of any shape, which may take fifty times its size once it is parsed.

        It yields an estimate of the parsed size. It raises `TooLarge`, before anything is parsed,
        if there are too many values.
        """
        values = 0
        async for piece in spool.pieces():
            values += _count_values(piece)
            if values > limits.CONVERSATION_VALUES:
                most = f"{limits.CONVERSATION_VALUES:,}"
                raise TooLarge(f"the body has over {most} commas and opening brackets")
        size = spool.size + values * _BYTES_PER_VALUE
        growth = _LARGE_GROWTH if size > _MEDIUM_BYTES else _GROWTH
        async with self._budget_for(size).take(size * growth):
            yield size

    def _budget_for(self, size: int) -> Budget:
        if size <= SMALL_BYTES:
            return self._small
        return self._medium if size <= _MEDIUM_BYTES else self._large


def _count_values(text: Bytes) -> int:
    """Return an upper bound on the number of JSON values in a piece of text.

    It uses `in` and `replace`, which pass over base64 and prose faster than `count` does.
    """
    plain = sum(len(text) - len(text.replace(mark, b"")) for mark in _VALUE_MARKS if mark in text)
    return plain + (len(_ESCAPED_MARK.findall(text)) if b"\\" in text else 0)
