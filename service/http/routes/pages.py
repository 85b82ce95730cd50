"""Pages for people, and the files that they load. Every link in a page is relative."""

from importlib.resources import files
from pathlib import PurePath
from typing import Any

import jinja2
import msgspec
from litestar import Request, Response, get
from litestar.params import FromPath

from service.errors import NotFound
from service.http.request import AppRequest
from service.http.routes.shows import Id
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

_MEDIA_TYPES = {".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}
_STATIC = {file.name: file for file in (files("service.web") / "static").iterdir()}
_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("service.web"),
    autoescape=True,
    trim_blocks=True,
    lstrip_blocks=True,
)


def root_of(request: Request[Any, Any, Any]) -> str:
    """The service's root, relative to the page as the browser addressed it."""
    return "/".join([".."] * (request.scope["raw_path"].count(b"/") - 1)) or "."


def render(request: Request[Any, Any, Any], template: str, **values: object) -> str:
    return _TEMPLATES.get_template(template).render(root=root_of(request), **values)


@get("/show/{id:str}", include_in_schema=False)
async def gallery(request: AppRequest, show_id: Id) -> Response[str]:
    try:
        show = await request.runtime.shows.get(show_id, Links(root_of(request)))
    except NotFound as error:
        return _missing(request, error)
    request.runtime.shows.note_view(show_id)
    return _page(request, "gallery.html", images=msgspec.to_builtins(show.images))


@get("/ask/{id:str}", include_in_schema=False)
async def picker(request: AppRequest, pick_id: Id) -> Response[Any]:
    """The page, or for the page's own script the pick as it stands now."""
    try:
        pick = await request.runtime.picks.get(pick_id, Links(root_of(request)))
    except NotFound as error:
        return _missing(request, error)
    if request.headers.get("accept") == "application/json":
        return Response(pick, headers=_HEADERS)
    return _page(request, "picker.html", pick=msgspec.to_builtins(pick))


def _page(request: AppRequest, template: str, status: int = 200, **values: object) -> Response[str]:
    html = render(request, template, **values)
    return Response(html, status_code=status, media_type="text/html", headers=_HEADERS)


def _missing(request: AppRequest, error: NotFound) -> Response[str]:
    if "text/html" not in request.headers.get("accept", ""):
        raise error
    return _page(request, "missing.html", status=404)


@get("/static/{name:str}", include_in_schema=False, sync_to_thread=True)
def static_file(name: FromPath[str]) -> Response[bytes]:
    if name not in _STATIC:
        raise NotFound("there is no such file")
    return Response(
        _STATIC[name].read_bytes(),
        media_type=_MEDIA_TYPES[PurePath(name).suffix],
        headers={"cache-control": "no-cache", "x-content-type-options": "nosniff"},
    )


@get("/", include_in_schema=False)
async def index() -> Response[None]:
    return Response(None, status_code=302, headers={"location": "schema"})


ROUTES = [index, gallery, picker, static_file]
