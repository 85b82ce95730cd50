"""The hashes that the proxy's rows are stored under. They are part of the store's format."""

import hmac
from dataclasses import dataclass
from typing import NamedTuple

from picledger.proxy.conversation import ModelReply
from picledger.schemas import documents
from picledger.storage.tables.occurrences import owner_parts
from picledger.storage.tables.upstreams import Upstream

ModelKey = tuple[str, str]
"""The path before a route's own end, and the model that the request names."""


class UpstreamAccount(NamedTuple):
    """One user at one upstream, with one provider key."""

    upstream: Upstream
    owner: str
    credential: str


@dataclass(frozen=True)
class Recipient:
    """One model, reached through an `UpstreamAccount`."""

    upstream: Upstream
    owner: str
    credential: str
    model_key: ModelKey

    @property
    def model(self) -> str:
        return self.model_key[1]

    def key(self, secret: str) -> bytes:
        """Return the key of occurrence ids. It leaves out the credential, which logins renew."""
        return self._key(secret, None)

    def credential_key(self, secret: str) -> bytes:
        """Return the key of learned limits, and of the occurrences of schemas 0004 and 0007.

        It depends on the store's secret, so no id can confirm a guessed credential.
        """
        return self._key(secret, self.credential)

    def _key(self, secret: str, credential: str | None) -> bytes:
        upstream, user = self.upstream, owner_parts(self.owner)
        subject = documents.dump([upstream.name, upstream.url, credential, *user])
        return hmac.digest(secret.encode(), subject, "sha256")

    def limits_id(self, secret: str) -> str:
        """Return the id under which this model's limits are learned for this provider key."""
        model = documents.dump(self.model_key)
        return hmac.digest(self.credential_key(secret), model, "sha256").hex()

    def model_id(self) -> str:
        """Return an id for the model on this upstream, whoever asks it and with whatever key."""
        return documents.fingerprint(self.upstream.name, self.upstream.url, self.model)

    def edit_id(self, occurrence_id: str, slot: str) -> str:
        """Return the id of a stored edit. It changes with each `picledger once reset`."""
        resets = [self.upstream.resets] if self.upstream.resets else []
        return documents.fingerprint(occurrence_id, self.model_key, slot, *resets)


def occurrence_id(key: bytes, prefix_hash: str) -> str:
    return hmac.digest(key, prefix_hash.encode(), "sha256").hex()


def reply_hash(model_key: ModelKey, replies_before: int, reply: ModelReply) -> str:
    """Hash the fact that this model gave this very reply at this point of the conversation."""
    return documents.fingerprint(model_key, replies_before, reply.fingerprint)
