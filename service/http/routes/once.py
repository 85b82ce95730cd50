"""The JSON routes for image-once."""

import asyncio

import msgspec
from litestar import Response, get, post, put
from litestar.params import JSONBody

from service import limits
from service.admin import rules, upstreams
from service.errors import InvalidRequest
from service.http.auth import CallerDep, RuntimeDep
from service.once import documents
from service.schemas.once import CommitRequest, Config, Projection, ProjectRequest, UpstreamView


@post("/once/project", status_code=200, json_bytes=limits.PROJECTION_JSON_BYTES)
async def project(
    runtime: RuntimeDep, caller: CallerDep, data: JSONBody[ProjectRequest]
) -> Response[Projection]:
    """Mark the images that this model has seen as offloaded. It records nothing as seen."""
    projection = await runtime.projector.project(caller, data)
    try:
        return Response(await asyncio.to_thread(_encode, projection))  # type: ignore[arg-type]
    except RecursionError:
        raise InvalidRequest("they are nested too deeply", field="messages") from None


def _encode(projection: Projection) -> bytes:
    """A message at a time, since an encoder holds the GIL. Litestar's refuses a lone surrogate."""
    rest = msgspec.to_builtins(msgspec.structs.replace(projection, messages=[]))
    del rest["messages"]
    messages = [part for message in projection.messages for part in (b",", documents.dump(message))]
    return b"".join([b'{"messages":[', *messages[1:], b"],", documents.dump(rest)[1:]])


@post("/once/commit", status_code=204)
async def commit(runtime: RuntimeDep, caller: CallerDep, data: JSONBody[CommitRequest]) -> None:
    """Record that the reply to a projected request finished without error."""
    await runtime.projector.commit(caller, data.ticket)


@get("/once/config")
async def get_rules(runtime: RuntimeDep, caller: CallerDep) -> Config:
    """The rule for each provider."""
    return await rules.read(caller, runtime.store)


@put("/once/config")
async def put_rules(runtime: RuntimeDep, caller: CallerDep, data: JSONBody[Config]) -> Config:
    """Replace all the rules, from the next request on."""
    return await rules.replace(caller, runtime.store, data)


@get("/upstreams")
async def list_upstreams(runtime: RuntimeDep, caller: CallerDep) -> list[UpstreamView]:
    """The LLM proxy's upstreams, each with the base URL to put in a client."""
    await runtime.upstreams.refresh()
    return await upstreams.read_all(caller, runtime.store, runtime.token)


ROUTES = [project, commit, get_rules, put_rules, list_upstreams]
