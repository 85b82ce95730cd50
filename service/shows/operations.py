"""Creating, reading and deleting shows."""

from collections.abc import Mapping
from datetime import timedelta

from service.caller import Caller
from service.concurrency.writes import WriteBuffer
from service.errors import NotFound
from service.images.intake import Intake, OnSpooled
from service.links import SECRET_ID, Links, new_secret_id
from service.schemas.images import facts_of
from service.schemas.shows import ShownImage, ShowRequest, ShowView
from service.shows import markdown
from storage import clock
from storage.ledger import Ledger, Transaction
from storage.tables import shows
from storage.tables.images import Image
from storage.tables.shows import LinkTarget, Show, ShowImage

_VIEWS_DELAY_SECONDS = 1.0


class Shows:
    """Anyone who has a show's id may read it."""

    def __init__(self, ledger: Ledger, intake: Intake, default_ttl: timedelta | None) -> None:
        self._ledger, self._intake, self._default_ttl = ledger, intake, default_ttl
        self.views = WriteBuffer[str, int](ledger, shows.record_views, max, _VIEWS_DELAY_SECONDS)

    async def create(self, caller: Caller, request: ShowRequest, on_spooled: OnSpooled) -> ShowView:
        """Store all of a show or none of it. `request` loses its data URIs. Raises a `Problem`."""
        caller.require_admin()
        ttl = timedelta(seconds=request.ttl_seconds) if request.ttl_seconds else self._default_ttl
        locale = "zh" if (request.locale or "").lower().startswith("zh") else "en"

        def record(tx: Transaction, added: Mapping[str, Image]) -> Show:
            pairs = enumerate(zip(added.values(), request.images, strict=True))
            images = {at: ShowImage(image, item.caption or "") for at, (image, item) in pairs}
            show = Show(new_secret_id(), locale, clock.after(ttl) if ttl else None, images)
            return shows.create(tx, show, request.session_id or None)

        async with self._intake.spooled(request.sources()) as sources:
            await on_spooled()
            show = await self._intake.add(sources, record, cwd=request.cwd)
        return _view(show, caller.links)

    async def get(self, caller: Caller, show_id: str) -> ShowView:
        """Raises `NotFound`."""
        if SECRET_ID.fullmatch(show_id) and (show := await self._ledger.read(shows.find, show_id)):
            return _view(show, caller.links)
        raise _no_such_show()

    async def view(self, caller: Caller, show_id: str) -> ShowView:
        """As `get`, for a person who looks at it: this counts as a view."""
        show = await self.get(caller, show_id)
        self.views.add(show_id, clock.now())
        return show

    async def delete(self, caller: Caller, show_id: str) -> None:
        """Raises `NotFound`."""
        caller.require_admin()
        if not SECRET_ID.fullmatch(show_id) or not await self._ledger.write(shows.remove, show_id):
            raise _no_such_show()

    async def resolve_link(self, show_id: str, position: int) -> LinkTarget | None:
        """The image that a public link leads to, whoever asks. This counts as a view."""
        if target := await shows.resolve_link(self._ledger, show_id, position):
            self.views.add(show_id, clock.now())
        return target


def _view(show: Show, links: Links) -> ShowView:
    images = [
        ShownImage(**facts_of(one.image), url=links.shown_image(show.id, at), caption=one.caption)
        for at, one in show.images.items()
    ]
    return ShowView(
        id=show.id,
        markdown=[markdown.snippet(image.caption, image.url, show.locale) for image in images],
        note=markdown.NOTES[show.locale],
        url=links.gallery(show.id),
        expires_at=clock.as_datetime(show.expires_at) if show.expires_at else None,
        images=images,
    )


def _no_such_show() -> NotFound:
    return NotFound("there is no such show; it may have expired or been pruned")
