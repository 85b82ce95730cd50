"""Finding a stored image by its id, or by one of our own links."""

from picledger.caller import Caller
from picledger.errors import InvalidRequest, NotFound, quoted
from picledger.links import IMAGE_ID, Target, find_link
from picledger.storage.ledger import Ledger, Transaction
from picledger.storage.tables import holdings, images, picks, shows
from picledger.storage.tables.images import Image


async def find(ledger: Ledger, caller: Caller, id_or_link: str) -> Image:
    """Return the image that an id or a link names, or raise `NotFound`.

    An id must be of an image that the caller holds, unless they are an admin.
    """
    if target := find_link(id_or_link):
        if image := await at_link(ledger, target):
            return image
        raise no_such_link()
    wanted = id_or_link.strip().lower().removeprefix("sha256:")
    if IMAGE_ID.fullmatch(wanted) and (image := await ledger.read(_by_id, caller, wanted)):
        return image
    raise NotFound(
        f"no stored image has the id {quoted(id_or_link)}; give 64 hex digits or a picledger link"
    )


async def at_link(ledger: Ledger, target: Target) -> Image | None:
    """Return the image that a link leads to, whoever asks, or None if it is gone.

    A gallery's link will do if the gallery has only one image.
    """
    if target.position is not None:
        linked = await shows.resolve_link(ledger, target.id, target.position) or (
            await picks.resolve_link(ledger, target.id, target.position)
        )
        return linked.image if linked else None
    if (show := await ledger.read(shows.find, target.id)) is None:
        return None
    (position, first), *others = show.images.items()
    if others:
        raise InvalidRequest(
            f"this link is to a gallery of {len(show.images)} images; "
            f"end it with /{position} for the first"
        )
    return first.image


def no_such_link() -> NotFound:
    return NotFound("this link leads to no image; it may have expired or been pruned")


def _by_id(tx: Transaction, caller: Caller, image_id: str) -> Image | None:
    if caller.is_admin:
        return images.find(tx, image_id)
    return holdings.find_held(tx, caller.name, [image_id]).get(image_id)
