"""Progress messages, which keep a client from giving up and may be all that the person sees."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from itertools import count

_REPEAT_SECONDS = 5

Say = Callable[[str], Awaitable[None]]


@asynccontextmanager
async def reporting(send: Callable[[float, None, str], Awaitable[None]]) -> AsyncIterator[Say]:
    """Gives a function that sends a message. The latest is repeated until the block ends."""
    steps, latest = count(1), "Working"

    async def say(message: str) -> None:
        nonlocal latest
        latest = message
        await send(next(steps), None, message)

    async def repeat() -> None:
        while True:
            await asyncio.sleep(_REPEAT_SECONDS)
            await say(latest)

    repeating = asyncio.create_task(repeat())
    try:
        yield say
    finally:
        repeating.cancel()
