"""The routes for signing in and out."""

from dataclasses import replace

from litestar import Response, post
from litestar.params import JSONBody

from picledger.admin import users
from picledger.http import cookies
from picledger.http.auth import CallerDep, RuntimeDep
from picledger.http.request import AppRequest
from picledger.schemas.users import Me, SignInLink, SignInRequest

_SIGN_IN_BYTES = 8192


@post("/signin-links")
async def create_sign_in_link(runtime: RuntimeDep, caller: CallerDep) -> SignInLink:
    """Make a link that signs a browser in as you. It works for 5 minutes."""
    return await runtime.access.new_link(caller)


@post("/signin", status_code=200, request_max_body_size=_SIGN_IN_BYTES, include_in_schema=False)
async def sign_in(
    runtime: RuntimeDep, caller: CallerDep, request: AppRequest, data: JSONBody[SignInRequest]
) -> Response[Me]:
    cookies.require_own_origin(request, caller.links, is_change=True)
    session = cookies.BrowserSession(request, caller.links)
    who, value = await runtime.access.sign_in(data, session.secret)
    await session.end()  # the new cookie replaces the one that the request came with
    request.scope["user"] = who
    cookie = await session.cookie(value)
    return Response(await users.me(replace(caller, identity=who), runtime.store), cookies=[cookie])


@post("/signout", status_code=204, include_in_schema=False)
async def sign_out(caller: CallerDep, request: AppRequest) -> Response[None]:
    cookies.require_own_origin(request, caller.links, is_change=True)
    session = cookies.BrowserSession(request, caller.links)
    await session.end()
    return Response(None, cookies=[await session.cookie("")])


ROUTES = [create_sign_in_link]
PUBLIC_ROUTES = [sign_in, sign_out]
