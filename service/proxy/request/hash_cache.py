"""Remembering the hashes of what clients send again with every request."""

import sys
import threading
from collections.abc import Sequence
from dataclasses import dataclass

from picledger import limits
from picledger.cache import LruCache
from picledger.proxy.conversation import Hasher, HistoryStep
from picledger.schemas import documents
from picledger.storage.files import digest

_KEPT_BYTES = 64 * limits.MIB
_ENTRY_BYTES = 1024
_SAMPLES = 64
# Fewer steps than this are hashed about as quickly as they are looked up.
_FEWEST_STEPS = 8


class HashCache:
    """Holds recent hashes, for any thread. One is found only by its key and the same `text`."""

    def __init__(self) -> None:
        self._known = LruCache[tuple[str, str]](_KEPT_BYTES)
        self._lock = threading.Lock()

    def find(self, key: str, text: str = "") -> str | None:
        with self._lock:
            known = self._known.get(key)
        return known[1] if known and known[0] == text else None

    def add(self, key: str, found: str, text: str = "") -> str:
        """Keep a hash if there is room for it, and return it."""
        if (size := sys.getsizeof(text) + _ENTRY_BYTES) <= _KEPT_BYTES:
            with self._lock:
                self._known.put(key, (text, found), size)
        return found


@dataclass(frozen=True)
class CachedHasher(Hasher):
    """Uses one owner's entries in the cache, so that timing tells nothing of another's."""

    cache: HashCache
    owner: str

    def image(self, encoded: str) -> str:
        """Compare the image with the one that has the same sample, which is quicker than a hash."""
        key = f"image {self.owner} {len(encoded)} {encoded[:: len(encoded) // _SAMPLES + 1]}"
        return self.cache.find(key, encoded) or self.cache.add(key, super().image(encoded), encoded)

    def history(self, start: str, steps: Sequence[HistoryStep]) -> str:
        """Find the result by one hash of all the steps, in place of three hashes for each."""
        if len(steps) < _FEWEST_STEPS:
            return super().history(start, steps)
        key = f"history {self.owner} {start} {digest(documents.dump(steps))}"
        return self.cache.find(key) or self.cache.add(key, super().history(start, steps))
