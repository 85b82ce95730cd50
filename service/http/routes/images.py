"""The routes that take or return an image's bytes."""

import re
from functools import partial
from typing import Annotated, Any, Literal
from urllib.parse import parse_qsl

from litestar import Response, get, post
from litestar.params import FromPath, QueryParameter

from service import limits
from service.errors import InvalidRequest, UnsupportedImage
from service.http import asgi, forms, openapi
from service.http.auth import CallerDep, Id, RuntimeDep
from service.http.content import SECURITY_HEADERS, send_content
from service.http.request import AppRequest
from service.images.delivery import Damaged
from service.images.lookup import no_such_link
from service.images.names import disposition
from service.links import SECRET_ID, find_link
from service.runtime import Runtime
from service.schemas.images import Region, Uploaded

PUBLIC_LINK = re.compile(r"/(show|pick)/([^/]+)/([^/]+)")

_POSITION = re.compile(r"0|[1-9][0-9]{0,3}")
_LEAST_BYTES = 10_000

Size = Annotated[Literal["thumb"] | None, QueryParameter()]
Use = Annotated[Literal["model"] | None, QueryParameter(name="for")]
RegionText = Annotated[str | None, QueryParameter(description="x,y,w,h; only with for=model.")]
MaxBytes = Annotated[
    int | None,
    QueryParameter(name="maxBytes", ge=_LEAST_BYTES, le=2**31, description="Only with for=model."),
]
Page = Annotated[int | None, QueryParameter(ge=1, le=2**31, description="Of a PDF, from 1.")]


class _SentBy(Response[bytes]):
    """A response that an ASGI function sends."""

    def __init__(self, app: asgi.App) -> None:
        super().__init__(b"")
        self._app = app

    def to_asgi_response(self, *args: Any, **options: Any) -> Any:
        return self._app


@post("/images", request_max_body_size=limits.IMAGE_BYTES, operation_class=openapi.TakesImage)
async def upload_image(
    runtime: RuntimeDep, caller: CallerDep, request: AppRequest, page: Page = None
) -> Uploaded:
    """Store an image, to be given by id later. It is kept at least until expiresAt."""
    if request.content_type[0] == forms.MEDIA_TYPE:
        raise UnsupportedImage("send the file's own bytes, not a form: curl --data-binary @FILE")
    return await runtime.images.upload(caller, await request.spool(), page)


@get("/images/{id:path}", operation_class=openapi.ReturnsImage)
async def get_image(
    runtime: RuntimeDep,
    caller: CallerDep,
    id_or_link: Id,
    size: Size = None,
    use: Use = None,
    region: RegionText = None,
    max_bytes: MaxBytes = None,
) -> Response[bytes]:
    """The stored bytes, a thumbnail, or with for=model a still that every model's API accepts."""
    id_or_link = id_or_link if find_link(id_or_link) else id_or_link.removeprefix("/")
    part = None if region is None else Region.parse(region)
    if use and size:
        raise InvalidRequest("does not go with for=model", field="size")
    if use:
        image, rendition = await runtime.images.for_model(caller, id_or_link, part, max_bytes)
        headers = {name.decode(): value.decode() for name, value in SECURITY_HEADERS} | {
            "cache-control": "no-store",
            "content-disposition": disposition(None, rendition.media_type),
            "x-picledger-width": str(image.width),
            "x-picledger-height": str(image.height),
            "x-picledger-frames": str(image.frames),
            "x-picledger-note": rendition.note,
        }
        return Response(rendition.data, media_type=rendition.media_type, headers=headers)
    if part or max_bytes:
        raise InvalidRequest("goes only with for=model", field="region" if part else "maxBytes")

    async def send_original(scope: asgi.Scope, receive: asgi.Receive, send: asgi.Send) -> None:
        async with runtime.images.reading(caller, id_or_link) as image:
            read = runtime.renditions.thumbnail if size else runtime.delivery.original
            content = await read(image)
            name = await runtime.images.name_of(caller, image)
            await send_content(scope, receive, send, runtime.delivery, content, 0, name)

    return _SentBy(send_original)


@get("/show/{id:str}/{index:str}", operation_class=openapi.ReturnsImage)
async def shown_image(
    runtime: RuntimeDep, show_id: Id, index: FromPath[str], size: Size = None
) -> Response[bytes]:
    """A shown image."""
    return _SentBy(partial(send_linked, runtime, "show", show_id, index))


@get("/pick/{id:str}/{index:str}", operation_class=openapi.ReturnsImage)
async def option_image(
    runtime: RuntimeDep, album_id: Id, index: FromPath[str], size: Size = None
) -> Response[bytes]:
    """An option's image, by its question's pickId."""
    return _SentBy(partial(send_linked, runtime, "pick", album_id, index))


async def send_linked(
    runtime: Runtime,
    kind: str,
    link_id: str,
    index: str,
    scope: asgi.Scope,
    receive: asgi.Receive,
    send: asgi.Send,
) -> None:
    """Answer a public image link. For speed, the app calls this directly on `PUBLIC_LINK`."""
    resolve_link = runtime.shows.resolve_link if kind == "show" else runtime.picks.resolve_link
    is_well_formed = SECRET_ID.fullmatch(link_id) and _POSITION.fullmatch(index)
    if not is_well_formed or not (target := await resolve_link(link_id, int(index))):
        raise no_such_link()
    delivery, query = runtime.delivery, scope["query_string"]
    is_thumbnail = query and _wants_thumbnail(query)
    read = runtime.renditions.thumbnail if is_thumbnail else delivery.original
    try:
        content = await read(target.image)
        await send_content(scope, receive, send, delivery, content, target.expires_at, target.name)
    except Damaged:
        if await resolve_link(link_id, int(index)):
            raise
        raise no_such_link() from None  # pruned between the lookup and the read


def _wants_thumbnail(query: bytes) -> bool:
    size = dict(parse_qsl(query.decode(errors="replace"), keep_blank_values=True)).get("size")
    if size not in (None, "thumb"):
        raise InvalidRequest('must be "thumb"', field="size")
    return size is not None


ROUTES = [upload_image, get_image]
PUBLIC_ROUTES = [shown_image, option_image]
