"""What a check finds, and how it asks a server."""

import asyncio
from contextlib import suppress
from http.client import HTTPException
from typing import Any, Literal

import msgspec

from picledger.client import transport
from picledger.client.connection import Unreachable
from picledger.config.settings import Settings
from picledger.connect.formats import lookup
from picledger.schemas.base import ApiModel

ANSWER_SECONDS = 15
NO_ANSWER = f"no answer in {ANSWER_SECONDS} s"


class Finding(ApiModel, frozen=True):
    check: str
    status: Literal["ok", "warning", "fault"]
    detail: str
    remedy: str | None = None


def ok(check: str, detail: str) -> Finding:
    return Finding(check, "ok", detail)


def warning(check: str, detail: str, remedy: str) -> Finding:
    return Finding(check, "warning", detail, remedy)


def fault(check: str, detail: str, remedy: str) -> Finding:
    return Finding(check, "fault", detail, remedy)


def field(response: transport.Response, *keys: str) -> Any:
    """Return a value from a response's JSON body, or None if the body has no such value."""
    with suppress(msgspec.DecodeError):
        return lookup(msgspec.json.decode(response.body), keys)
    return None


def get(settings: Settings, url: str, **headers: str) -> transport.Response:
    """Fetch a URL. Raises `Unreachable`, whose reason leaves out the URL, which may be secret."""
    exchange = transport.exchange("GET", url, headers, None, None, settings.ca_file)
    try:
        return asyncio.run(asyncio.wait_for(exchange, ANSWER_SECONDS))
    except TimeoutError as error:
        raise Unreachable(NO_ANSWER) from error
    except OSError as error:
        raise Unreachable(str(error.strerror or error)) from error
    except HTTPException as error:
        raise Unreachable("it does not answer in HTTP") from error
