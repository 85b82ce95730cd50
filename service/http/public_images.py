"""Answering public image links. For speed, the app calls this before Litestar's router."""

import re
from functools import lru_cache
from urllib.parse import parse_qsl

from picledger.errors import InvalidRequest
from picledger.http import asgi
from picledger.http.content import send_content
from picledger.images import names
from picledger.images.delivery import Damaged
from picledger.images.lookup import no_such_link
from picledger.links import SECRET_ID
from picledger.runtime import Runtime

# Like the router, this pattern overlooks extra slashes.
LINK = re.compile(rf"/+(show|pick)/+({SECRET_ID.pattern})/+(0|[1-9][0-9]{{0,3}})/*")

_NAMES_KEPT = 2048


class PublicImages:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._disposition = lru_cache(_NAMES_KEPT)(names.disposition)

    async def send(
        self, link: re.Match[str], scope: asgi.Scope, receive: asgi.Receive, send: asgi.Send
    ) -> None:
        """Send the image for a match of `LINK`, or raise `NotFound` with nothing sent."""
        runtime, query, (kind, link_id, index) = self._runtime, scope["query_string"], link.groups()
        resolve = runtime.shows.resolve_link if kind == "show" else runtime.picks.resolve_link
        if (target := await resolve(link_id, int(index))) is None:
            raise no_such_link()
        image, renditions = target.image, runtime.renditions
        try:
            if query and _wants_thumbnail(query):
                content = renditions.cached_thumbnail(image) or await asgi.while_connected(
                    receive, renditions.thumbnail(image, target.owner)
                )
            else:
                content = await runtime.delivery.original(image)
            disposition = self._disposition(target.name, content.media_type)
            await send_content(
                scope, receive, send, runtime.delivery, content, target.expires_at, disposition
            )
        except Damaged:
            if await resolve(link_id, int(index)):
                raise
            raise no_such_link() from None  # pruned between the lookup and the read


def _wants_thumbnail(query: bytes) -> bool:
    size = dict(parse_qsl(query.decode(errors="replace"), keep_blank_values=True)).get("size")
    if size not in (None, "thumb"):
        raise InvalidRequest('must be "thumb"', field="size")
    return size is not None
