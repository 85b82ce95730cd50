"""Who is calling: authentication, the guard, and the dependencies that handlers get."""

from typing import Annotated, Any, TypeAlias, cast
from urllib.parse import unquote

from litestar.datastructures import State
from litestar.di import NamedDependency, Provide
from litestar.handlers import BaseRouteHandler
from litestar.middleware import AbstractAuthenticationMiddleware, AuthenticationResult
from litestar.params import PathParameter, SkipValidation

from picledger.caller import Caller
from picledger.errors import Unauthorized
from picledger.http import asgi, cookies
from picledger.http.forwarded import LinkBases, client_address
from picledger.http.request import AppRequest, Connection
from picledger.links import Links
from picledger.runtime import Runtime
from picledger.schemas.base import CLIENT_HEADER

CallerDep: TypeAlias = NamedDependency[SkipValidation[Caller]]
RuntimeDep: TypeAlias = NamedDependency[SkipValidation[Runtime]]
Id = Annotated[str, PathParameter(name="id")]

SECURITY: list[dict[str, list[str]]] = [{"token": []}]
SKIP = "exclude_from_auth"
"""A route sets this `opt` if its Authorization header is not for picledger."""


class Authentication(AbstractAuthenticationMiddleware):
    """Sets the request's `user`: by its token, or under `/api` by its cookie, or else to None."""

    async def authenticate_request(self, connection: Connection) -> AuthenticationResult:
        scheme, _, given = connection.headers.get("authorization", "").partition(" ")
        access = cast(Runtime, connection.app.state.runtime).access
        if scheme.lower() == "bearer":
            return AuthenticationResult(await access.by_token(given.strip()), "token")
        if connection.scope["path"].startswith("/api/") and "cookie" in connection.headers:
            session = cookies.BrowserSession(connection, _links_for(connection))
            return AuthenticationResult(await session.user(), "cookie")
        return AuthenticationResult(None, None)


async def user_guard(connection: Connection, _: BaseRouteHandler) -> None:
    """Refuse a request that has no user, before its body is read."""
    if connection.user is None:
        raise Unauthorized


async def admin_guard(connection: Connection, _: BaseRouteHandler) -> None:
    """Refuse a request that is not an admin's, before its body is read. Operations check again."""
    caller_of(connection).require_admin()


ADMIN_ONLY: dict[str, Any] = {"guards": [admin_guard]}


def caller_of(connection: Connection) -> Caller:
    """Return who makes a request. Raises `InvalidRequest` if a forwarded header is malformed."""
    address = client_address(
        cast(asgi.Scope, connection.scope), connection.app.state.runtime.settings
    )
    client = unquote(connection.headers.get(CLIENT_HEADER, ""))
    return Caller(connection.user, _links_for(connection), address).through(client)


def _links_for(connection: Connection) -> Links:
    return cast(LinkBases, connection.app.state.link_bases).links_for(
        cast(asgi.Scope, connection.scope)
    )


async def _provide_caller(request: AppRequest) -> Caller:
    return caller_of(request)


async def _provide_runtime(state: State) -> Runtime:
    return cast(Runtime, state.runtime)


def dependencies() -> dict[str, Provide]:
    return {"caller": Provide(_provide_caller), "runtime": Provide(_provide_runtime)}
