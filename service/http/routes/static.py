"""The scripts and styles that pages load. Browsers revalidate them on each use."""

import mimetypes
import re
from pathlib import Path
from typing import Any

from litestar import Request, Response, Router, get
from litestar.connection import ASGIConnection
from litestar.datastructures import Headers, MutableScopeHeaders
from litestar.exceptions import NotFoundException
from litestar.static_files import create_static_files_router
from litestar.types import ASGIApp, Message, Receive, Scope, Send

from picledger import web
from picledger.errors import NotFound
from picledger.http import problems
from picledger.web import limits as page_limits

_FILE = re.compile(r"/static/[a-z-]{1,99}/[a-z-]{1,99}\.[a-z]{1,9}")


def router() -> Router:
    mimetypes.add_type("text/javascript", ".js")  # the system's own table may be wrong
    files = create_static_files_router(
        "/static",
        directories=[Path(web.__file__).with_name("static")],
        guards=[_require_plain_name],
        exception_handlers={NotFoundException: _no_such_file},
    )
    return Router(
        "/", route_handlers=[files, _limits], middleware=[_revalidation], include_in_schema=False
    )


@get(f"/static/{page_limits.FILE_NAME}", media_type="text/javascript")
async def _limits() -> str:
    return page_limits.SCRIPT


async def _require_plain_name(connection: ASGIConnection[Any, Any, Any, Any], _: object) -> None:
    """Refuse an odd name, which Litestar would pass to the file system and then fail on."""
    if not _FILE.fullmatch(connection.scope["path"]):
        raise NotFoundException


def _no_such_file(request: Request[Any, Any, Any], _: Exception) -> Response[bytes]:
    return problems.handle(request, NotFound("there is no such file"))


def _revalidation(app: ASGIApp) -> ASGIApp:
    """Wrap an app to answer If-None-Match, since Litestar only sets a file's ETag."""

    async def respond(scope: Scope, receive: Receive, send: Send) -> None:
        if_none_match, is_unchanged = Headers.from_scope(scope).get("if-none-match", ""), False

        async def send_or_304(message: Message) -> None:
            nonlocal is_unchanged
            if message["type"] == "http.response.start":
                headers = MutableScopeHeaders.from_message(message)
                headers.update({"cache-control": "no-cache", "x-content-type-options": "nosniff"})
                if is_unchanged := "etag" in headers and headers["etag"] in if_none_match:
                    message["status"] = 304
                    del headers["content-length"]
            elif is_unchanged and message["type"] == "http.response.body":
                message["body"] = b""
            await send(message)

        await app(scope, receive, send_or_304)

    return respond
