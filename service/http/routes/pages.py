"""The library, the gallery and the picker."""

from typing import Any

import msgspec
from litestar import Response, get
from litestar.response import Template

from service.caller import Caller
from service.errors import NotFound
from service.http.auth import Id, RuntimeDep
from service.http.request import AppRequest
from service.http.templates import root_of
from service.links import Links

_HEADERS = {
    "cache-control": "no-store",
    "referrer-policy": "no-referrer",
    "x-content-type-options": "nosniff",
    "x-robots-tag": "noindex",
    "content-security-policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    ),
}


@get("/", include_in_schema=False)
async def library(request: AppRequest) -> Template:
    """The same for everybody: its script asks the API who is signed in."""
    return _page(request, "library.html")


@get("/show/{id:str}", include_in_schema=False)
async def gallery(runtime: RuntimeDep, request: AppRequest, show_id: Id) -> Template:
    try:
        show = await runtime.shows.open_link(show_id, Links(root_of(request)))
    except NotFound as error:
        return _missing(request, error)
    return _page(request, "gallery.html", images=msgspec.to_builtins(show.images))


@get("/ask/{id:str}", include_in_schema=False)
async def picker(runtime: RuntimeDep, request: AppRequest, pick_id: Id) -> Response[Any]:
    """The page, or for the page's own script the pick as it stands now."""
    try:
        pick = await runtime.picks.get(_visitor(request), pick_id)
    except NotFound as error:
        return _missing(request, error)
    if request.headers.get("accept") == "application/json":
        return Response(pick, headers=_HEADERS)
    return _page(request, "picker.html", pick=msgspec.to_builtins(pick))


def _visitor(request: AppRequest) -> Caller:
    return Caller(None, Links(root_of(request)))


def _page(request: AppRequest, name: str, status: int = 200, **values: object) -> Template:
    context = {"root": root_of(request), **values}
    return Template(
        name, context=context, status_code=status, headers=_HEADERS, media_type="text/html"
    )


def _missing(request: AppRequest, error: NotFound) -> Template:
    if "text/html" not in request.headers.get("accept", ""):
        raise error
    return _page(request, "missing.html", status=404)


ROUTES = [library, gallery, picker]
