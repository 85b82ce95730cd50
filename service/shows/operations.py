"""Showing images to a person: `show_images`."""

import asyncio
import re
from collections.abc import Mapping
from datetime import timedelta

from service.errors import NotFound
from service.images.intake import Intake
from service.links import SECRET_ID, Links, new_secret_id
from service.schemas.images import facts_of
from service.schemas.shows import ShownImage, ShowRequest, ShowView
from storage import clock
from storage.ledger import Transaction
from storage.store import Store
from storage.tables import shows
from storage.tables.images import Image
from storage.tables.shows import LinkTarget, Show, ShowImage

_ALT_CHARACTERS = 200
# What could end the alt text, open markup inside it, or steer a terminal that prints it.
_NOT_IN_ALT = re.compile(r"[\[\]\\`<>\x00-\x08\x0a-\x1f\x7f-\x9f\u2028\u2029]")
_DEFAULT_ALT = {"en": "image", "zh": "图片"}
_NOTE = {
    "en": "Paste each markdown snippet into your reply unchanged, on a line of its own, where its "
    "image should appear. The person sees nothing until you do.",
    "zh": "请把每段 markdown 原样粘贴到回复中需要显示图片的位置，各占一行。"
    "粘贴之后对方才能看到图片。",
}


class Shows:
    def __init__(self, store: Store, intake: Intake, default_ttl: timedelta | None) -> None:
        self._store, self._intake, self._default_ttl = store, intake, default_ttl
        self._views: dict[str, int] = {}

    async def create(self, request: ShowRequest, links: Links) -> ShowView:
        """Store all of a show, or raise a `Problem` and store none of it."""
        ttl = timedelta(seconds=request.ttl_seconds) if request.ttl_seconds else self._default_ttl
        locale = "zh" if (request.locale or "").lower().startswith("zh") else "en"

        def record(tx: Transaction, kept: Mapping[str, Image]) -> Show:
            pairs = zip(kept.values(), request.images, strict=True)
            images = {
                at: ShowImage(image, item.caption or "") for at, (image, item) in enumerate(pairs)
            }
            show = Show(new_secret_id(), locale, clock.after(ttl) if ttl else None, images)
            return shows.create(tx, show, request.session_id or None)

        return _view(await self._intake.keep(request.sources(), record, cwd=request.cwd), links)

    async def get(self, show_id: str, links: Links) -> ShowView:
        """Raises `NotFound`."""
        if SECRET_ID.fullmatch(show_id) and (
            show := await asyncio.to_thread(self._store.ledger.read, shows.find, show_id)
        ):
            return _view(show, links)
        raise _no_such_show()

    async def delete(self, show_id: str) -> None:
        """Raises `NotFound`."""
        if not SECRET_ID.fullmatch(show_id) or not await asyncio.to_thread(
            self._store.ledger.write, shows.remove, show_id
        ):
            raise _no_such_show()

    async def follow(self, show_id: str, position: int) -> LinkTarget | None:
        """Where a link leads. Following it counts as a view."""
        if linked := await shows.follow(self._store, show_id, position):
            self.note_view(show_id)
        return linked

    def note_view(self, show_id: str) -> None:
        self._views[show_id] = clock.now()

    async def record_views(self) -> None:
        """Write the views noted so far. If that fails, they wait for the next call."""
        if noted := dict(self._views):
            await asyncio.to_thread(self._store.ledger.write, shows.record_views, noted)
            self._views = dict(self._views.items() - noted.items())


def markdown(caption: str, url: str, locale: str = "en") -> str:
    alt = _NOT_IN_ALT.sub(" ", caption).strip()[:_ALT_CHARACTERS]
    return f"![{alt or _DEFAULT_ALT[locale]}]({url})"


def _view(show: Show, links: Links) -> ShowView:
    images = [
        ShownImage(
            **facts_of(slide.image), url=links.shown_image(show.id, at), caption=slide.caption
        )
        for at, slide in show.images.items()
    ]
    return ShowView(
        id=show.id,
        markdown=[markdown(image.caption, image.url, show.locale) for image in images],
        note=_NOTE[show.locale],
        url=links.gallery(show.id),
        expires_at=clock.as_datetime(show.expires_at) if show.expires_at else None,
        images=images,
    )


def _no_such_show() -> NotFound:
    return NotFound("there is no such show; it may have expired or been pruned")
