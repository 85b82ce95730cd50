"""How long images are kept, and which limits they must fit, for each way that they come in."""

from datetime import timedelta

from picledger.caller import Identity
from picledger.config.settings import Settings
from picledger.storage import clock
from picledger.storage.lifecycle.adding import UploadPolicy
from picledger.storage.tables.holdings import Claim

# The proxy stops storing at this share of `max_storage` or of a quota, so that shows still fit.
_PROXY_SHARE = 0.9
_LONG_REPLY = timedelta(minutes=10)


def for_references(who: Identity, settings: Settings) -> UploadPolicy:
    """Return the policy for the images of a show, a pick or an inbox item.

    Non-admins get no grace period, or they could evade their quota by deleting shows.
    """
    grace_until = clock.after(settings.upload_grace) if who.is_admin else clock.now()
    return UploadPolicy(grace_until, 0, settings.max_storage, Claim(who.name))


def for_upload(who: Identity, settings: Settings) -> UploadPolicy:
    """Return the policy for an image that nothing refers to yet, which lasts the grace period."""
    until = clock.after(settings.upload_grace)
    return UploadPolicy(until, until, settings.max_storage, Claim(who.name, until))


def for_proxy(owner: str, settings: Settings, *, is_offered: bool = False) -> UploadPolicy:
    """Return the policy for an image in a proxied request.

    One that a note offers to the model must last until the note's row has been written.
    """
    least = min(settings.proxy_image_ttl, _LONG_REPLY) if is_offered else timedelta()
    until = clock.after(max(settings.upload_grace, least))
    cap = settings.max_storage and int(settings.max_storage * _PROXY_SHARE)
    return UploadPolicy(until, 0, cap, Claim(owner, until, True, _PROXY_SHARE))


def for_answer(owner: str, settings: Settings) -> UploadPolicy:
    """Return the policy for an answer's attachments and marked copies.

    They count toward the owner's quota but are never refused by it, since the person who answers
    can do nothing about a full one.
    """
    return UploadPolicy(clock.now(), 0, settings.max_storage, Claim(owner, quota_share=None))
