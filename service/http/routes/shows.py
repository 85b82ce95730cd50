"""The JSON routes for images and shows. A docstring here is the route's OpenAPI description."""

from typing import Annotated
from urllib.parse import unquote

from litestar import delete, get, post
from litestar.params import PathParameter

from service import limits
from service.errors import UnsupportedImage
from service.http.request import AppRequest
from service.schemas.images import Uploaded, facts_of
from service.schemas.shows import ShowRequest, ShowView
from storage import clock
from storage.admin.prune import Counts

Id = Annotated[str, PathParameter(name="id")]


@post("/images", opt={"body": bytes})
async def upload_image(request: AppRequest) -> Uploaded:
    """Store an image, to be given by id later. It is kept at least until expiresAt."""
    if request.content_type[0] == "multipart/form-data":
        raise UnsupportedImage("send the file's own bytes, not a form: curl --data-binary @FILE")
    async with request.raw_body(limits.IMAGE_BYTES) as body:
        data = bytes(body)
        body.clear()
        image, kept_until = await request.runtime.intake.upload(data)
    return Uploaded(**facts_of(image), expires_at=clock.as_datetime(kept_until))


@post("/shows", opt={"body": ShowRequest})
async def create_show(request: AppRequest) -> ShowView:
    """Store 1 to 9 images, all or none, and get markdown that shows them."""
    links = request.links
    async with request.parsed(ShowRequest) as show:
        return await request.runtime.shows.create(show, links)


@get("/shows/{id:str}")
async def get_show(request: AppRequest, show_id: Id) -> ShowView:
    """A show, with links made for this request."""
    return await request.runtime.shows.get(show_id, request.links)


@delete("/shows/{id:str}")
async def delete_show(request: AppRequest, show_id: Id) -> None:
    """End a show's links at once."""
    await request.runtime.shows.delete(show_id)


@delete("/sessions/{id:path}", status_code=200)
async def delete_session(request: AppRequest, session_id: Id) -> Counts:
    """Remove all that a session holds, but for pinned shows and pending picks."""
    # `session_id` has been through the router, which tidies slashes; the id may hold any.
    exact = unquote(request.scope["raw_path"].partition(b"/sessions/")[2])
    return await request.runtime.sweeper.prune_session(exact)


ROUTES = [upload_image, create_show, get_show, delete_show, delete_session]
