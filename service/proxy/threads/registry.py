"""What is known of each user's threads. It is kept in memory, and holds only hashes and ids.

Losing any of it costs one whole request, or one more probe.
"""

import asyncio
import math
import time
from dataclasses import dataclass, field

from picledger.cache import LruCache
from picledger.proxy.threads.requests import Continuation, HeldThread, RequestOutline

_USERS, _THREADS_EACH, _MODELS_EACH, _PAUSES_EACH = 1000, 256, 64, 256
# The provider forgets a thread that has been idle for this long.
_IDLE_SECONDS = 300
_PAUSE_SECONDS = 15 * 60
_FIRST_BACKOFF_SECONDS = 10


@dataclass
class ModelSupport:
    """Whether one model, at one upstream and with one provider key, keeps threads."""

    is_proven: bool = False
    off_until: float = 0
    failed_probes: int = 0
    probing: asyncio.Lock = field(default_factory=asyncio.Lock)

    @property
    def needs_probe(self) -> bool:
        return not self.is_proven and time.monotonic() >= self.off_until

    def switch_off(self, seconds: float = _PAUSE_SECONDS) -> None:
        self.is_proven, self.off_until = False, max(self.off_until, time.monotonic() + seconds)

    def switch_off_for_good(self) -> None:
        self.switch_off(math.inf)

    def back_off(self) -> None:
        """Note a probe that proved nothing. The first is repeated at once, and others later."""
        self.switch_off(min(_FIRST_BACKOFF_SECONDS * self.failed_probes**2, _PAUSE_SECONDS))
        self.failed_probes += 1


class UserThreads:
    """One user's threads, and what is known of the models and requests that cannot use them."""

    def __init__(self) -> None:
        self._threads = LruCache[tuple[HeldThread, float]](_THREADS_EACH)
        self._models = LruCache[ModelSupport](_MODELS_EACH)
        self._paused_until = LruCache[float](_PAUSES_EACH)

    def support(self, request: RequestOutline) -> ModelSupport:
        support = self._models.get(request.model_key) or ModelSupport()
        self._models.put(request.model_key, support)
        return support

    def hold(self, history: str, thread: HeldThread) -> None:
        self._threads.put(history, (thread, time.monotonic() + _IDLE_SECONDS))

    def take(self, request: RequestOutline) -> Continuation | None:
        """Remove and return what `find` finds, since each thread serves only once."""
        if continuation := self.find(request):
            self._threads.pop(request.cuts[continuation.start])
        return continuation

    def find(self, request: RequestOutline) -> Continuation | None:
        """Return the longest thread that a request continues."""
        for start, history in reversed([*request.cuts.items()]):
            held = self._threads.get(history)
            is_alive = held and time.monotonic() < held[1]
            if held and is_alive and (continuation := request.continuation(start, held[0])):
                return continuation
        return None

    def pause(self, key: str) -> None:
        """Go without threads for a while, in one conversation or with one set of settings."""
        self._paused_until.put(key, time.monotonic() + _PAUSE_SECONDS)

    def is_paused(self, request: RequestOutline) -> bool:
        keys = (request.settings_key, request.conversation_key)
        return any(time.monotonic() < (self._paused_until.get(key) or 0) for key in keys)


class ThreadRegistry:
    """Keeps each user's threads apart, so that no user can push out another's."""

    def __init__(self) -> None:
        self._users = LruCache[UserThreads](_USERS)

    def of(self, owner: str) -> UserThreads:
        threads = self._users.get(owner) or UserThreads()
        self._users.put(owner, threads)
        return threads
