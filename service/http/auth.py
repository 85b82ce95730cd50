"""Who is calling: authentication, the guard, and the dependencies that handlers get."""

from typing import Annotated, Any, TypeAlias, cast

from litestar.connection import ASGIConnection
from litestar.datastructures import State
from litestar.di import NamedDependency, Provide
from litestar.handlers import BaseRouteHandler
from litestar.middleware import AbstractAuthenticationMiddleware, AuthenticationResult
from litestar.params import PathParameter, SkipValidation

from service.caller import ADMIN, Caller
from service.errors import Unauthorized
from service.http import asgi
from service.http.request import AppRequest
from service.runtime import Runtime

Connection = ASGIConnection[Any, Any, Any, Any]

CallerDep: TypeAlias = NamedDependency[SkipValidation[Caller]]
RuntimeDep: TypeAlias = NamedDependency[SkipValidation[Runtime]]
Id = Annotated[str, PathParameter(name="id")]

SECURITY: list[dict[str, list[str]]] = [{"token": []}]
SKIP = "exclude_from_auth"
"""The `opt` of a route whose Authorization header is not for picledger."""


class TokenAuthentication(AbstractAuthenticationMiddleware):
    """Sets the request's `user`. A wrong token makes it anonymous; `token_guard` refuses that."""

    async def authenticate_request(self, connection: Connection) -> AuthenticationResult:
        scheme, _, given = connection.headers.get("authorization", "").partition(" ")
        runtime: Runtime = connection.app.state.runtime
        is_admin = scheme.lower() == "bearer" and await runtime.token.matches(given.strip())
        return AuthenticationResult(user=ADMIN if is_admin else None, auth=None)


async def token_guard(connection: Connection, _: BaseRouteHandler) -> None:
    """Refuses a request before its body is read."""
    if connection.user is None:
        raise Unauthorized


def caller_of(connection: Connection) -> Caller:
    """Raises `InvalidRequest` if a forwarded header is malformed."""
    links = connection.app.state.link_bases.links_for(cast(asgi.Scope, connection.scope))
    return Caller(connection.user, links)


async def _provide_caller(request: AppRequest) -> Caller:
    return caller_of(request)


async def _provide_runtime(state: State) -> Runtime:
    return cast(Runtime, state.runtime)


def dependencies() -> dict[str, Provide]:
    return {"caller": Provide(_provide_caller), "runtime": Provide(_provide_runtime)}
