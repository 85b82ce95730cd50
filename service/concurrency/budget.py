"""Making costly work wait its turn, so that memory stays bounded however much arrives."""

import asyncio
from collections import deque
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager


class Budget:
    """A semaphore whose holders weigh differently. Turns come in order of arrival."""

    def __init__(self, capacity: int) -> None:
        self._capacity = self._free = capacity
        self._waiting: deque[tuple[int, asyncio.Future[None]]] = deque()

    @asynccontextmanager
    async def take(self, amount: int) -> AsyncIterator[Callable[[int], None]]:
        """Wait until `amount` is free. More than the capacity means having it all alone.

        Yields a function that gives back all but some part, for one who took more than it needs.
        """
        amount = min(amount, self._capacity)
        turn = asyncio.get_running_loop().create_future()

        def keep(part: int) -> None:
            nonlocal amount
            if not turn.cancelled():
                self._free += max(0, amount - part)
            amount = min(amount, part)
            self._admit()

        self._waiting.append((amount, turn))
        self._admit()
        try:
            await turn
            yield keep
        finally:
            keep(0)

    def _admit(self) -> None:
        while self._waiting:
            amount, turn = self._waiting[0]
            if not turn.cancelled():
                if amount > self._free:
                    return
                self._free -= amount
                turn.set_result(None)
            self._waiting.popleft()
