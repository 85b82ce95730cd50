"""The routes that take or return an image's bytes."""

from typing import Annotated, Any, Literal

from litestar import Response, get, post
from litestar.params import FromPath, QueryParameter

from picledger import limits
from picledger.errors import InvalidRequest, UnsupportedImage
from picledger.http import asgi, forms, openapi
from picledger.http.auth import CallerDep, Id, RuntimeDep
from picledger.http.content import SECURITY_HEADERS, send_content
from picledger.http.request import AppRequest
from picledger.images.lookup import no_such_link
from picledger.images.names import disposition
from picledger.links import find_link
from picledger.schemas.images import Region, Uploaded

_LEAST_BYTES = 10_000

Size = Annotated[Literal["thumb"] | None, QueryParameter()]
Use = Annotated[Literal["model"] | None, QueryParameter(name="for")]
RegionText = Annotated[str | None, QueryParameter(description="x,y,w,h; only with for=model.")]
MarksText = Annotated[
    str | None, QueryParameter(description="x,y,w,h;... to draw and number; only with for=model.")
]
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
    return await request.while_connected(runtime.images.upload(caller, await request.spool(), page))


@get("/images/{id:path}", operation_class=openapi.ReturnsImage)
async def get_image(
    runtime: RuntimeDep,
    caller: CallerDep,
    request: AppRequest,
    id_or_link: Id,
    size: Size = None,
    use: Use = None,
    region: RegionText = None,
    max_bytes: MaxBytes = None,
    marks: MarksText = None,
) -> Response[bytes]:
    """Get the stored bytes, a thumbnail, or with for=model a still that any model's API accepts."""
    id_or_link = id_or_link if find_link(id_or_link) else id_or_link.removeprefix("/")
    part = None if region is None else Region.parse(region)
    if use and size:
        raise InvalidRequest("does not go with for=model", field="size")
    if use:
        image, rendition = await request.while_connected(
            runtime.images.for_model(caller, id_or_link, part, max_bytes, Region.parse_marks(marks))
        )
        headers = {name.decode(): value.decode() for name, value in SECURITY_HEADERS} | {
            "cache-control": "no-store",
            "content-disposition": disposition(None, rendition.media_type),
            "x-picledger-width": str(image.width),
            "x-picledger-height": str(image.height),
            "x-picledger-frames": str(image.frames),
            "x-picledger-note": rendition.note,
        }
        return Response(rendition.data, media_type=rendition.media_type, headers=headers)
    for field, value in (("region", part), ("maxBytes", max_bytes), ("marks", marks)):
        if value:
            raise InvalidRequest("goes only with for=model", field=field)

    async def send_original(scope: asgi.Scope, receive: asgi.Receive, send: asgi.Send) -> None:
        async with runtime.images.reading(caller, id_or_link) as image:
            if size:
                making = runtime.renditions.thumbnail(image, caller.name)
                content = await asgi.while_connected(receive, making)
            else:
                content = await runtime.delivery.original(image)
            header = disposition(await runtime.images.name_of(caller, image), content.media_type)
            await send_content(scope, receive, send, runtime.delivery, content, 0, header)

    return _SentBy(send_original)


# `PublicImages` answers a live link before the router sees it. These two describe it to OpenAPI.
@get("/show/{id:str}/{index:str}", operation_class=openapi.ReturnsImage)
async def shown_image(show_id: Id, index: FromPath[str], size: Size = None) -> Response[bytes]:
    """Get an image of a show."""
    raise no_such_link()


@get("/pick/{id:str}/{index:str}", operation_class=openapi.ReturnsImage)
async def option_image(album_id: Id, index: FromPath[str], size: Size = None) -> Response[bytes]:
    """Get an option's image, by its question's pickId."""
    raise no_such_link()


ROUTES = [upload_image, get_image]
PUBLIC_ROUTES = [shown_image, option_image]
