"""What a route handler knows of its request."""

import secrets
from collections.abc import AsyncIterator, Awaitable
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from typing import Any, TypeVar, cast

from litestar import Request
from litestar.connection import ASGIConnection
from litestar.handlers import BaseRouteHandler

from service import limits
from service.config import home
from service.config.settings import Settings
from service.errors import Unauthorized
from service.http import asgi, forwarded
from service.http.bodies import Bodies
from service.links import Links
from service.runtime import Runtime
from service.schemas import parsing

T = TypeVar("T")


class AppRequest(Request[Any, Any, Any]):
    @property
    def runtime(self) -> Runtime:
        return cast(Runtime, self.app.state.runtime)

    @property
    def links(self) -> Links:
        return forwarded.links_for(cast(asgi.Scope, self.scope), self.runtime.settings)

    async def while_connected(self, work: Awaitable[T]) -> T:
        return await asgi.while_connected(cast(asgi.Receive, self.receive), work)

    def raw_body(self, limit: int) -> AbstractAsyncContextManager[bytearray]:
        bodies: Bodies = self.app.state.bodies
        return bodies.read(cast(asgi.Scope, self.scope), cast(asgi.Receive, self.receive), limit)

    @asynccontextmanager
    async def parsed(self, shape: type[T], limit: int = limits.REQUEST_BYTES) -> AsyncIterator[T]:
        """The JSON body. Do the work inside the block, where its memory is accounted for."""
        async with self.raw_body(limit) as body:
            value = parsing.decode(body, shape)
            body.clear()
            yield value


async def token_guard(connection: ASGIConnection[Any, Any, Any, Any], _: BaseRouteHandler) -> None:
    require_token(cast(asgi.Scope, connection.scope), connection.app.state.runtime.settings)


def require_token(scope: asgi.Scope, settings: Settings) -> None:
    """The token is read anew each time, so that a restored or replaced one counts at once."""
    scheme, _, given = dict(scope["headers"]).get(b"authorization", b"").partition(b" ")
    expected = home.token(settings).encode()
    if scheme.lower() != b"bearer" or not secrets.compare_digest(given.strip(), expected):
        raise Unauthorized("send `Authorization: Bearer TOKEN`; `picledger token` prints the token")
