"""The routes of the admin operations, each derived from its `Endpoint`."""

from inspect import Parameter
from typing import Annotated, Any, get_args, get_origin

from litestar import route
from litestar.handlers import HTTPRouteHandler
from litestar.params import Body, PathParameter, QueryParameter
from msgspec import Meta, structs

from picledger.admin import (
    audit,
    lists,
    notifications,
    once,
    pruning,
    removal,
    reports,
    upstreams,
    users,
)
from picledger.admin.endpoints import BODY, QUERY, Context, Endpoint, query_name
from picledger.caller import Caller
from picledger.http import auth
from picledger.http.auth import CallerDep, RuntimeDep
from picledger.runtime import Runtime


def routes() -> list[HTTPRouteHandler]:
    modules = (notifications, once, upstreams, lists, removal, pruning, reports, users, audit)
    declared = (value for module in modules for value in vars(module).values())
    return [_route(value) for value in declared if isinstance(value, Endpoint)]


def _route(endpoint: Endpoint[..., Any]) -> HTTPRouteHandler:
    signature = endpoint.signature
    query = signature.parameters.get(QUERY)
    fields = structs.fields(query.annotation) if query else ()
    taken = [
        *(one for one in signature.parameters.values() if one is not query),
        *(
            Parameter(f.name, Parameter.KEYWORD_ONLY, default=f.default, annotation=f.type)
            for f in fields
        ),
    ]

    async def handler(runtime: Runtime, caller: Caller, **request: Any) -> Any:
        if query:
            request[QUERY] = query.annotation(**{f.name: request.pop(f.name) for f in fields})
        if endpoint.needs_flush:
            await runtime.flush()
        context = Context(
            caller, runtime.store, runtime.settings, runtime.upstreams, runtime.jobs.until_stopped
        )
        if endpoint.is_blocking:
            return await runtime.jobs.run(caller.name, endpoint.start, context, **request)
        return await endpoint.start(context, **request)

    # Litestar reads the request's types, the route's name and its description from the handler.
    parameters = [
        Parameter("runtime", Parameter.POSITIONAL_OR_KEYWORD, annotation=RuntimeDep),
        Parameter("caller", Parameter.POSITIONAL_OR_KEYWORD, annotation=CallerDep),
        *(one.replace(annotation=_marked(endpoint, one)) for one in taken),
    ]
    handler.__name__, handler.__doc__ = endpoint.function.__name__, endpoint.function.__doc__
    handler.__annotations__ = {one.name: one.annotation for one in parameters}
    handler.__annotations__["return"] = signature.return_annotation
    vars(handler)["__signature__"] = signature.replace(parameters=parameters)
    return route(
        endpoint.path.replace("}", ":str}"),
        http_method=endpoint.method,
        status_code=endpoint.status,
        guards=[auth.admin_guard] if endpoint.admin_only else [],
    )(handler)


def _marked(endpoint: Endpoint[..., Any], parameter: Parameter) -> object:
    """Return a parameter's type, annotated with the part of a request that holds it."""
    kind: Any = parameter.annotation
    if parameter.name == BODY:
        return Annotated[kind, Body()]
    if endpoint.is_in_path(parameter.name):
        return Annotated[kind, PathParameter()]
    kind, meta = get_args(kind) if get_origin(kind) is Annotated else (kind, Meta())
    name = query_name(parameter.name)
    return Annotated[kind, QueryParameter(name=name, description=meta.description, ge=meta.ge)]
