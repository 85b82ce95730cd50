"""The routes that answer with an image. They are the hot path, so they bypass the framework."""

import re
from urllib.parse import parse_qsl

from service.errors import InvalidRequest, MethodNotAllowed, NotFound, quoted
from service.http import asgi
from service.http.content import SECURITY_HEADERS, send_content
from service.http.request import require_token
from service.images.codecs.renditions import Region
from service.images.delivery import Damaged
from service.links import SECRET_ID
from service.runtime import Runtime
from storage.tables.images import Image

PUBLIC = re.compile(r"/(show|pick)/([^/]+)/([^/]+)")
PRIVATE = re.compile(r"/api/images/([^/]+)")

_POSITION = re.compile(r"0|[1-9][0-9]{0,3}")


async def public_image(
    runtime: Runtime,
    route: re.Match[str],
    scope: asgi.Scope,
    receive: asgi.Receive,
    send: asgi.Send,
) -> None:
    """`/show/{id}/{index}` and `/pick/{pickId}/{index}`"""
    _require_get(scope)
    kind, owner_id, position = route.groups()
    follow = runtime.shows.follow if kind == "show" else runtime.picks.follow
    well_formed = SECRET_ID.fullmatch(owner_id) and _POSITION.fullmatch(position)
    if not well_formed or not (linked := await follow(owner_id, int(position))):
        raise _no_such_link()
    size = _choice(_query(scope), "size", "thumb") if scope["query_string"] else None
    try:
        content = await (runtime.delivery.thumbnail if size else runtime.delivery.original)(
            linked.image
        )
        await send_content(scope, receive, send, runtime.delivery, content, linked.expires_at)
    except Damaged:
        if await follow(owner_id, int(position)):
            raise
        raise _no_such_link() from None  # pruned between the lookup and the read


async def private_image(
    runtime: Runtime,
    route: re.Match[str],
    scope: asgi.Scope,
    receive: asgi.Receive,
    send: asgi.Send,
) -> None:
    """`/api/images/{id}`"""
    require_token(scope, runtime.settings)
    _require_get(scope)
    query = _query(scope)
    for_model = _choice(query, "for", "model")
    region = Region.parse(query["region"]) if "region" in query else None
    if region and not for_model:
        raise InvalidRequest("region: goes only with for=model")
    image = await runtime.intake.find(route[1])
    try:
        if for_model:
            await _send_for_model(runtime, image, region, send)
        else:
            content = await runtime.delivery.original(image)
            await send_content(scope, receive, send, runtime.delivery, content, expires_at=0)
    except Damaged:
        await runtime.intake.find(image.id)  # not found, if it was pruned in between
        raise


async def _send_for_model(
    runtime: Runtime, image: Image, region: Region | None, send: asgi.Send
) -> None:
    rendition = await runtime.delivery.for_model(image, region)
    headers = {
        "content-type": rendition.media_type,
        "content-length": len(rendition.data),
        "cache-control": "no-store",
        "x-picledger-width": image.width,
        "x-picledger-height": image.height,
        "x-picledger-frames": image.frames,
        "x-picledger-note": rendition.note,
    }
    encoded = [(name.encode(), str(value).encode()) for name, value in headers.items()]
    await asgi.respond(send, 200, encoded + SECURITY_HEADERS, rendition.data)


def _require_get(scope: asgi.Scope) -> None:
    if scope["method"] not in ("GET", "HEAD"):
        raise MethodNotAllowed("GET, HEAD")


def _query(scope: asgi.Scope) -> dict[str, str]:
    return dict(parse_qsl(scope["query_string"].decode(errors="replace"), keep_blank_values=True))


def _choice(query: dict[str, str], name: str, only: str) -> str | None:
    if query.get(name, only) != only:
        raise InvalidRequest(f"{name}: {quoted(query[name])} is not {only}, its only value")
    return query.get(name)


def _no_such_link() -> NotFound:
    return NotFound("this link leads to no image; it may have expired or been pruned")
