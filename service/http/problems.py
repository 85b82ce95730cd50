"""Errors as `application/problem+json`."""

import logging
from http.client import responses
from typing import Any

import msgspec
from litestar import Request, Response
from litestar.exceptions import HTTPException, ValidationException

from picledger import errors
from picledger.errors import Problem
from picledger.http import asgi
from picledger.http.request import query_names
from picledger.schemas.base import ProblemDetails
from picledger.storage.errors import OverShare, StorageFull, StoreError

log = logging.getLogger("picledger")

MEDIA_TYPE = "application/problem+json"


def handle(request: Request[Any, Any, Any], error: Exception) -> Response[bytes]:
    """Turn any exception in a Litestar route into a problem response."""
    if isinstance(error, ValidationException) and isinstance(error.extra, list) and error.extra:
        name, reason = error.extra[0].get("key"), error.extra[0]["message"]
        error = errors.InvalidRequest(reason, field=query_names(request).get(name, name))
    user = request.scope.get("user")
    status, headers, body = _render(error, is_for_admin=bool(user and user.is_admin))
    return Response(body, status_code=status, headers=headers, media_type=MEDIA_TYPE)


async def send(to: asgi.Send, error: Exception) -> None:
    """Send an exception as a problem response, from code that runs outside Litestar."""
    status, headers, body = _render(error, is_for_admin=False)
    headers |= {"content-type": MEDIA_TYPE, "content-length": str(len(body))}
    await asgi.respond(to, status, [(k.encode(), v.encode()) for k, v in headers.items()], body)


def _render(error: Exception, *, is_for_admin: bool) -> tuple[int, dict[str, str], bytes]:
    problem = _classify(error)
    detail = str(problem)
    names_paths = isinstance(error, StoreError) and not isinstance(error, OverShare)
    if names_paths and not is_for_admin:
        state = "full" if isinstance(error, StorageFull) else "unavailable"
        detail = f"the store is {state}; the server's log has the details"
    details = ProblemDetails(
        problem.status,
        responses.get(problem.status, ""),
        problem.code,
        detail.encode(errors="replace").decode(),
        problem.field,
    )
    headers = {"cache-control": "no-store", "x-content-type-options": "nosniff"} | problem.headers
    return problem.status, headers, msgspec.json.encode(details)


def _classify(error: Exception) -> Problem:
    if isinstance(error, Problem | StoreError):
        problem = errors.as_problem(error)
        if problem.status >= 500:
            log.warning("%s", problem)
        return problem
    if isinstance(error, HTTPException) and error.status_code == 404:
        return errors.NotFound("there is no such route; /schema lists them")
    if isinstance(error, HTTPException) and error.status_code == 405:
        methods = set((error.headers or {}).get("allow", "").split(", ")) - {"OPTIONS"}
        methods |= {"HEAD"} if "GET" in methods else set()
        return errors.MethodNotAllowed(", ".join(sorted(methods)))
    if isinstance(error, HTTPException) and error.status_code < 500:
        return errors.InvalidRequest(error.detail)
    log.error("a request failed unexpectedly", exc_info=error)
    return Problem("picledger failed unexpectedly; its log has the details")
