"""Errors as `application/problem+json`."""

import logging
from http.client import responses
from typing import Any

import msgspec
from litestar import Request, Response
from litestar.exceptions import HTTPException

from service import errors
from service.errors import Problem
from service.http import asgi
from service.schemas.parsing import ApiModel
from storage.errors import StoreError

log = logging.getLogger("picledger")

MEDIA_TYPE = "application/problem+json"


class ProblemDetails(ApiModel, frozen=True):
    """Programs act on code; people and models read detail."""

    status: int
    title: str
    code: str
    detail: str


def handle(_: Request[Any, Any, Any], error: Exception) -> Response[bytes]:
    """Litestar's handler for every exception."""
    status, headers, body = _render(error)
    return Response(body, status_code=status, headers=headers, media_type=MEDIA_TYPE)


async def send(to: asgi.Send, error: Exception) -> None:
    status, headers, body = _render(error)
    headers |= {"content-type": MEDIA_TYPE, "content-length": str(len(body))}
    await asgi.respond(to, status, [(k.encode(), v.encode()) for k, v in headers.items()], body)


def _render(error: Exception) -> tuple[int, dict[str, str], bytes]:
    problem = _classify(error)
    headers = {"cache-control": "no-store", "x-content-type-options": "nosniff"} | problem.headers
    detail = problem.detail.encode(errors="replace").decode()
    details = ProblemDetails(
        problem.status, responses.get(problem.status, ""), problem.code, detail
    )
    return problem.status, headers, msgspec.json.encode(details)


def _classify(error: Exception) -> Problem:
    if isinstance(error, Problem | StoreError):
        problem = errors.as_problem(error)
        if problem.status >= 500:
            log.warning("%s", problem.detail)
        return problem
    if isinstance(error, HTTPException) and error.status_code == 404:
        return errors.NotFound("there is no such route; /schema lists them")
    if isinstance(error, HTTPException) and error.status_code == 405:
        methods = set((error.headers or {}).get("allow", "").split(", ")) - {"OPTIONS"}
        methods |= {"HEAD"} if "GET" in methods else set()
        return errors.MethodNotAllowed(", ".join(sorted(methods)))
    if isinstance(error, HTTPException) and error.status_code < 500:
        faults = error.extra if isinstance(error.extra, list) else []
        named = "; ".join(f"{fault['key']}: {fault['message']}" for fault in faults)
        return errors.InvalidRequest(named or error.detail)
    log.error("a request failed unexpectedly", exc_info=error)
    return Problem("picledger failed unexpectedly; its log has the details")
