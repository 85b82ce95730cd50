"""Creating, reading and deleting shows."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import timedelta

from picledger.caller import Caller
from picledger.concurrency.writes import WriteBuffer
from picledger.config.settings import Settings
from picledger.errors import NotFound
from picledger.images import policies
from picledger.images.inputs import Body, field_of
from picledger.images.intake import Added, Intake
from picledger.images.renditions import Renditions
from picledger.links import SECRET_ID, Links, new_secret_id
from picledger.schemas.images import facts_of
from picledger.schemas.shows import ShowItem, ShownImage, ShowRequest, ShowView, notes_on
from picledger.shows import markdown
from picledger.storage import clock
from picledger.storage.ledger import Transaction
from picledger.storage.lifecycle import removal
from picledger.storage.lifecycle.removal import File
from picledger.storage.store import Store
from picledger.storage.tables import shows
from picledger.storage.tables.shows import LinkTarget, Show, ShowImage

_VIEWS_DELAY_SECONDS = 1.0


class Shows:
    """The operations on shows. Another user's show is `NotFound`, except by its public link."""

    def __init__(
        self, store: Store, intake: Intake, renditions: Renditions, settings: Settings
    ) -> None:
        self._store, self._ledger = store, store.ledger
        self._intake, self._renditions, self._settings = intake, renditions, settings
        self.views = WriteBuffer[str, int](
            store.ledger, shows.record_views, max, _VIEWS_DELAY_SECONDS
        )

    async def create(self, caller: Caller, request: ShowRequest, body: Body) -> ShowView:
        """Store all of a show or none of it. `request` loses its data URIs. Raises a `Problem`."""
        who, seconds = caller.user, request.ttl_seconds
        ttl = timedelta(seconds=seconds) if seconds else self._settings.show_ttl
        locale = "zh" if (request.locale or "").lower().startswith("zh") else "en"

        sources = request.sources()
        items = dict(zip(sources, request.images, strict=True))

        def record(tx: Transaction, added: Mapping[str, Added]) -> tuple[Show, list[Added]]:
            images = {at: _placed(items, *pair) for at, pair in enumerate(added.items())}
            expires_at, session_id = clock.after(ttl) if ttl else None, request.session_id or None
            show = Show(
                new_secret_id(),
                locale,
                expires_at,
                images,
                who.name,
                session_id,
                client=caller.client,
            )
            return shows.create(tx, show), list(added.values())

        async with self._intake.inputs.open_pages(caller, sources, body, request.cwd) as inputs:
            policy = policies.for_references(who, self._settings)
            show, added = await self._intake.add(inputs, record, policy, request.cwd)
        self._renditions.expect_views((one.image for one in added), who.name)
        return view(show, caller.links, added)

    async def get(self, caller: Caller, show_id: str) -> ShowView:
        return view(await self._ledger.read(_find, show_id, caller), caller.links)

    async def open_link(self, show_id: str, links: Links) -> ShowView:
        """Return a show to whoever has its link, and so without file names. It counts as a view."""
        show = await self._ledger.read(_find, show_id, None)
        self.views.add(show_id, clock.now())
        unnamed = {at: replace(one, name=None) for at, one in show.images.items()}
        return view(replace(show, images=unnamed), links)

    async def delete(self, caller: Caller, show_id: str) -> None:
        def delete(tx: Transaction) -> list[File]:
            if not shows.remove(tx, show := _find(tx, show_id, caller)):
                raise _no_such_show()
            caller.record(tx, "rm", f"1 show: {show.id} of {show.owner}")
            return removal.delete_unheld(
                tx, show.owner, [one.image.id for one in show.images.values()]
            )

        await removal.unlink_soon(self._store, await self._ledger.write(delete))

    async def resolve_link(self, show_id: str, position: int) -> LinkTarget | None:
        """Return the image that a public link leads to, whoever asks. It counts as a view."""
        if target := await shows.resolve_link(self._ledger, show_id, position):
            self.views.add(show_id, clock.now())
        return target


def _placed(items: Mapping[str, ShowItem], key: str, added: Added) -> ShowImage:
    item = items[field_of(key)]
    return ShowImage(added.image, item.caption or "", added.named(item.image.file_name(item.name)))


def _find(tx: Transaction, show_id: str, caller: Caller | None) -> Show:
    show = shows.find(tx, show_id) if SECRET_ID.fullmatch(show_id) else None
    if show is None or (caller and not caller.may_access(show.owner)):
        raise _no_such_show()
    return show


def view(show: Show, links: Links, added: Sequence[Added] = ()) -> ShowView:
    """Return the answer for a show. For a new one, `added` tells of the files that it came from."""
    images = [
        ShownImage(
            **facts_of(one.image),
            url=links.shown_image(show.id, at),
            caption=one.caption,
            name=one.name,
            pages=added[at].pages if added else None,
            note=added[at].note if added else None,
        )
        for at, one in show.images.items()
    ]
    return ShowView(
        id=show.id,
        markdown=[markdown.snippet(image.caption, image.url, show.locale) for image in images],
        note=" ".join([markdown.NOTES[show.locale], *notes_on(images)]),
        url=links.gallery(show.id),
        expires_at=clock.as_datetime(show.expires_at) if show.expires_at else None,
        images=images,
    )


def _no_such_show() -> NotFound:
    return NotFound("there is no such show; it may have expired or been pruned")
