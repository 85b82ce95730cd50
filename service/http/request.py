"""Litestar's request, with bodies that are bounded in memory and parsed off the event loop."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Mapping
from contextlib import AsyncExitStack, ExitStack
from typing import Any, TypeVar, cast

from litestar import Request
from litestar.connection import ASGIConnection
from litestar.params import QueryParameter
from litestar.types import ASGIApp, Receive, Scope, Send

from picledger import limits
from picledger.caller import Identity
from picledger.concurrency.memory import SMALL_BYTES
from picledger.concurrency.spool import Spool
from picledger.errors import InvalidRequest, Problem, TooLarge, quoted
from picledger.http import asgi, bodies, forms
from picledger.images.inputs import Body
from picledger.images.normaliser import NormalisedFile
from picledger.schemas import parsing

T = TypeVar("T")

Connection = ASGIConnection[Any, Any, Any, Any]

REFUSAL_IF_LARGE = "refusal_if_large"
"""A guard puts a `Problem` in the request's state by this name, so that no large body is read."""


def cleanup_middleware(app: ASGIApp) -> ASGIApp:
    """Wrap an app so that what a request's body holds is freed when the request ends."""

    async def with_cleanup(scope: Scope, receive: Receive, send: Send) -> None:
        async with AsyncExitStack() as scope["state"]["cleanup"]:
            await app(scope, receive, send)

    return with_cleanup


class AppRequest(Request[Identity | None, str | None, Any]):
    """A request that spools its body.

    To fill a handler's `data`, Litestar calls `body`, then `json`.
    """

    __slots__ = ("_files", "_normalised", "_reservation", "_unparsed")

    async def spool(self) -> Spool:
        """Receive the body, up to the handler's `request_max_body_size`."""
        limit = self.route_handler.resolve_request_max_body_size() or limits.REQUEST_BYTES
        refusal: Problem | None = self.state.get(REFUSAL_IF_LARGE)
        spool = self._new_spool()
        try:
            async for piece in self._pieces(SMALL_BYTES if refusal else limit):
                await spool.append(piece)
        except TooLarge as error:
            raise refusal or error from None
        return spool

    async def body(self) -> bytes:
        self._files: Mapping[str, Spool] = {}
        self._normalised: Mapping[Spool, NormalisedFile] = {}
        is_form = self.content_type[0] == forms.MEDIA_TYPE
        with await (self._receive_form() if is_form else self.spool()) as spool:
            if not spool.size:
                raise InvalidRequest("the body is empty; send JSON")
            self._reservation = AsyncExitStack()
            self.state.cleanup.push_async_exit(self._reservation)
            memory = self.app.state.body_memory
            reserve = memory.reserve_for_conversation if self._is_conversation else memory.reserve
            await self._reservation.enter_async_context(reserve(spool))
            self._unparsed = await spool.read()
        return cast(bytes, self._unparsed)

    async def json(self) -> Any:
        schema = self.route_handler.parsed_fn_signature.parameters["data"].annotation
        body, self._unparsed = self._unparsed, b""
        if len(body) <= SMALL_BYTES:
            return parsing.decode(body, schema)
        limit = self.route_handler.opt.get("json_bytes", limits.JSON_BYTES)
        return await asyncio.to_thread(parsing.decode, body, schema, limit)

    @property
    def image_body(self) -> Body:
        """Return the files and the memory reservation, for an operation that takes images."""
        return Body(self._reservation.aclose, self._files, self._normalised)

    async def while_connected(self, work: Awaitable[T], grace: float = 0) -> T:
        return await asgi.while_connected(cast(asgi.Receive, self.receive), work, grace)

    async def _receive_form(self) -> Spool:
        """Receive a multipart body's files, and return its JSON."""
        if not self.route_handler.opt.get(forms.TAKES_FILES):
            raise InvalidRequest("this route takes JSON, not a form")
        boundary = self.content_type[1].get("boundary", "")
        assert self.user  # every route that takes files has a guard
        spools = self.state.cleanup.enter_context(ExitStack())
        quota = self.app.state.runtime.images.form_check(self.user.name, spools)
        pieces = self._pieces(limits.FORM_BYTES)
        parts = await forms.receive(pieces, boundary, self._new_spool, quota.add)
        self._normalised = quota.normalised
        if forms.REQUEST_PART in parts:
            self._files = files = forms.named_files(parts)
            return files.pop(forms.REQUEST_PART)
        if not (fields := self.route_handler.opt.get(forms.PLAIN_FIELDS)):
            raise InvalidRequest(f"the form needs a part named {forms.REQUEST_PART}, with the JSON")
        request, self._files = await forms.as_json(parts, fields)
        await (spool := self._new_spool()).append(request)
        return spool

    def _pieces(self, limit: int) -> AsyncIterator[bytes]:
        return bodies.pieces(cast(asgi.Scope, self.scope), cast(asgi.Receive, self.receive), limit)

    def _new_spool(self) -> Spool:
        """Return a spool. A large conversation goes to disk, since parsing it takes much memory."""
        spooler = self.app.state.runtime.spooler
        spool = spooler.new(limits.JSON_BYTES) if self._is_conversation else spooler.new()
        return cast(Spool, self.state.cleanup.enter_context(spool))

    @property
    def _is_conversation(self) -> bool:
        return bool(self.route_handler.opt.get("is_conversation"))


async def refuse_unknown_query(request: Request[Any, Any, Any]) -> None:
    """Refuse a query parameter that the route lacks, since ignoring it would hide a mistake."""
    known = query_names(request).values()
    for name in request.query_params:
        if name not in known:
            takes = f"only {', '.join(known)}" if known else "no query parameters"
            raise InvalidRequest(f"this route takes {takes}, but got {quoted(name)}")


def query_names(request: Request[Any, Any, Any]) -> dict[str, str]:
    """Return each query parameter's name in a URL, keyed by its name in the handler."""
    return {
        name: field.kwarg_definition.name or name
        for name, field in request.route_handler.parsed_fn_signature.parameters.items()
        if isinstance(field.kwarg_definition, QueryParameter)
    }
