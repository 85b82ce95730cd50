"""Pages for people, and the files that they load. Every link in a page is relative."""

from importlib.resources import files
from pathlib import PurePath
from typing import Any

import jinja2
from litestar import Request, Response, get
from litestar.params import FromPath

from service.errors import NotFound

HEADERS = {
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


@get("/static/{name:str}", include_in_schema=False, sync_to_thread=True)
def static_file(name: FromPath[str]) -> Response[bytes]:
    if name not in _STATIC:
        raise NotFound("there is no such file")
    return Response(
        _STATIC[name].read_bytes(),
        media_type=_MEDIA_TYPES[PurePath(name).suffix],
        headers={"cache-control": "no-cache", "x-content-type-options": "nosniff"},
    )
