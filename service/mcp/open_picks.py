"""What this process remembers about picks between tool calls. None of it outlives the process."""

import asyncio
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from picledger.cache import LruCache
from picledger.links import new_secret_id
from picledger.schemas.picks import PickView

_REMEMBERED_SLOW, _REMEMBERED_IDS = 100, 10_000
# A call may need this long to add an answer's images to its result.
_DELIVERY_SECONDS = 20


@dataclass
class Storing:
    """A pick whose images take longer to store than a call lasts. It has no id until then."""

    task: asyncio.Task[PickView]
    provisional_id: str
    is_presented: bool = False


class OpenPicks:
    """Tracks which picks the person has been shown, and which outcomes a model has been given."""

    def __init__(self) -> None:
        self._waits: defaultdict[str, set[asyncio.Future[None]]] = defaultdict(set)
        self._slow = LruCache[Storing](_REMEMBERED_SLOW)
        self._delivered = LruCache[bool](_REMEMBERED_IDS)
        self._shown = LruCache[bool](_REMEMBERED_IDS)

    @contextmanager
    def awaiting(self, pick_id: str) -> Iterator[None]:
        """Wrap a call that may return the pick's outcome, so that `was_delivered` waits for it."""
        ended = asyncio.get_running_loop().create_future()
        self._waits[pick_id].add(ended)
        try:
            yield
        finally:
            ended.set_result(None)
            self._waits[pick_id].discard(ended)
            if not self._waits[pick_id]:
                del self._waits[pick_id]

    def mark_delivered(self, pick_id: str) -> None:
        self._delivered.put(pick_id, True)

    async def was_delivered(self, pick_id: str) -> bool:
        """Wait for the calls that wait for a closed pick, and return whether one delivered it."""
        if waits := self._waits.get(pick_id):
            await asyncio.wait(waits, timeout=_DELIVERY_SECONDS)
        return bool(self._delivered.get(pick_id))

    def mark_shown(self, pick_id: str) -> None:
        """Remember that a view has read the pick, or that the person was sent to its page."""
        self._shown.put(pick_id, True)

    def is_shown(self, pick_id: str) -> bool:
        return bool(self._shown.get(pick_id))

    def keep_storing(self, task: asyncio.Task[PickView]) -> Storing:
        storing = Storing(task, new_secret_id())
        self._slow.put(storing.provisional_id, storing)
        return storing

    def storing(self, provisional_id: str) -> Storing | None:
        return self._slow.get(provisional_id)
