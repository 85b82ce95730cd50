"""The digests of images that clients send again with every request."""

import sys
import threading

from picledger import limits
from picledger.cache import LruCache
from picledger.proxy.conversation import digest_of

_KEPT_BYTES = 64 * limits.MIB
_ENTRY_BYTES = 1024
_SAMPLES = 64


class DigestCache:
    """Keeps recent images as they were sent, since hashing them would add a quarter to a request.

    A sample only finds the candidate. Its digest is used if the whole text is equal.
    """

    def __init__(self) -> None:
        self._known = LruCache[tuple[str, str]](_KEPT_BYTES)
        self._lock = threading.Lock()

    def get(self, owner: str, encoded: str) -> str:
        """Each owner has their own entries, so that timing tells nothing of another's images."""
        key = f"{owner} {len(encoded)} {encoded[:: len(encoded) // _SAMPLES + 1]}"
        with self._lock:
            known = self._known.get(key)
        if known and known[0] == encoded:
            return known[1]
        found = digest_of(encoded)
        if (size := sys.getsizeof(encoded) + _ENTRY_BYTES) <= _KEPT_BYTES:
            with self._lock:
                self._known.put(key, (encoded, found), size)
        return found
