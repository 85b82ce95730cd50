"""How an item is stored as a show: each image with its marks, followed by its marked copy.

The JSON of the marks is part of the store format.
"""

from collections.abc import Iterator, Sequence

import msgspec

from picledger.images.close_ups import close_ups
from picledger.links import Links
from picledger.schemas.feedback import Mark, MarkedImage
from picledger.schemas.images import facts_of
from picledger.schemas.inbox import InboxItem, SentImage
from picledger.storage import clock
from picledger.storage.tables.images import Image
from picledger.storage.tables.shows import Show, ShowImage


def with_copy(original: ShowImage, marks: Sequence[Mark], copy: Image) -> list[ShowImage]:
    """Return an image and its marked copy, whose caption holds the comments for search to find."""
    comments = [f"{at}. {mark.comment}" for at, mark in enumerate(marks, 1) if mark.comment]
    encoded = msgspec.json.encode(marks).decode()
    return [
        ShowImage(original.image, original.caption, original.name, encoded),
        ShowImage(copy, "\n".join(comments)),
    ]


def view(item: Show, links: Links) -> InboxItem:
    return InboxItem(
        id=item.id,
        url=links.gallery(item.id),
        note=item.note or "",
        images=[*_images(item, links)],
        session_id=item.session_id,
        created_at=clock.as_datetime(item.created_at),
        read_at=clock.as_datetime(item.read_at) if item.read_at else None,
        expires_at=clock.as_datetime(item.expires_at) if item.expires_at else None,
        pinned=item.pinned,
    )


def _images(item: Show, links: Links) -> Iterator[SentImage]:
    """Yield an item's images. If an image or its copy was removed, the other stands alone."""
    copies = {at + 1 for at, one in item.images.items() if one.marks} & item.images.keys()
    for at, one in item.images.items():
        if at in copies:
            continue
        marks = msgspec.json.decode(one.marks, type=list[Mark]) if one.marks else None
        marked = None
        if at + 1 in copies:
            parts = close_ups(marks or [], one.image.width, one.image.height)
            url = links.shown_image(item.id, at + 1)
            marked = MarkedImage(item.images[at + 1].image.id, url, parts)
        yield SentImage(
            **facts_of(one.image),
            url=links.shown_image(item.id, at),
            caption=one.caption,
            name=one.name,
            marks=marks,
            marked=marked,
        )
