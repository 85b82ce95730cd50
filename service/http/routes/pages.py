"""The library, the gallery and the picker."""

from collections.abc import Mapping
from typing import Any

import msgspec
from litestar import Request, Response, get
from litestar.response import Template

from picledger.caller import Caller
from picledger.http import problems
from picledger.http.auth import Id, RuntimeDep
from picledger.http.request import AppRequest
from picledger.http.templates import root_of
from picledger.links import Links

_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; "
    "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors {}"
)
_HEADERS = {
    "cache-control": "no-store",
    "referrer-policy": "no-referrer",
    "x-content-type-options": "nosniff",
    "x-robots-tag": "noindex",
    "vary": "accept",
}
_LINK_PREFIXES = ("/show", "/pick", "/ask")

AnyRequest = Request[Any, Any, Any]


@get("/", include_in_schema=False)
async def library(runtime: RuntimeDep, request: AppRequest) -> Template:
    """Serve the library, which is the same for everybody: its script asks who is signed in."""
    runtime.open_pages.note_library_visit(request.query_params.get("page"))
    return _page(request, "library.html", {}, may_embed=False)


@get("/show/{id:str}", include_in_schema=False)
async def gallery(runtime: RuntimeDep, request: AppRequest, show_id: Id) -> Response[Any]:
    """Serve a show's gallery, or the show itself to a script that asks for JSON."""
    show = await runtime.shows.open_link(show_id, Links(root_of(request)))
    if _wants_json(request):
        return Response(show, headers=_HEADERS)
    return _page(request, "gallery.html", {"images": msgspec.to_builtins(show.images)})


@get("/ask/{id:str}", include_in_schema=False)
async def picker(runtime: RuntimeDep, request: AppRequest, pick_id: Id) -> Response[Any]:
    """Serve a pick's picker, or the pick as it stands to a script that asks for JSON."""
    pick = await runtime.picks.get(Caller(None, Links(root_of(request))), pick_id)
    if _wants_json(request):
        return Response(pick, headers=_HEADERS)
    runtime.open_pages.note_picker_visit(pick.id)
    return _page(request, "picker.html", {"pick": msgspec.to_builtins(pick)})


def handle_not_found(request: AnyRequest, error: Exception) -> Response[Any]:
    """Answer a browser that opens a dead link with a page, and anything else with a problem."""
    is_link = request.scope["path"].startswith(_LINK_PREFIXES)
    if is_link and "text/html" in request.headers.get("accept", ""):
        return _page(request, "missing.html", {}, status=404)
    return problems.handle(request, error)


def _wants_json(request: AnyRequest) -> bool:
    return request.headers.get("accept") == "application/json"


def _page(
    request: AnyRequest,
    name: str,
    values: Mapping[str, object],
    *,
    status: int = 200,
    may_embed: bool = True,
) -> Template:
    ancestors = request.app.state.runtime.settings.frame_ancestors if may_embed else ()
    policy = _POLICY.format(" ".join(ancestors) or "'none'")
    return Template(
        name,
        context={"root": root_of(request), **values},
        status_code=status,
        headers=_HEADERS | {"content-security-policy": policy},
        media_type="text/html",
    )


ROUTES = [library, gallery, picker]
