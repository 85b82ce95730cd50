"""The names of MCP sessions, by which shows, answers and inbox items find their agent.

MCP does not tell a server which conversation it is in. Codex does, in each call's `_meta`, and that
name still holds after a resume. For other clients over stdio, a session is one process.

`/mcp` remembers nothing between requests. So in revision 2025-11-25 the session id that the client
sends back holds the name, and whether the client declared MCP Apps. That grants nothing beyond the
token, so it needs no signature. Revision 2026-07-28 has no such id.
"""

import hashlib
import os
import secrets
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote

from mcp.server.context import ServerRequestContext

from picledger import limits

HEADER = "mcp-session-id"

_WITH_APPS, _PLAIN = "apps", "plain"
_CLIENT_CHARACTERS = 40


@dataclass(frozen=True)
class Start:
    """The time when a session began, with a random tag that tells apart those of one second."""

    moment: datetime = field(default_factory=lambda: datetime.now().astimezone())
    tag: str = field(default_factory=lambda: secrets.token_hex(2))

    def name(self, client: str) -> str:
        return f"{self.moment:%Y-%m-%d %H:%M:%S} {_label(client, self.tag)}"


def name_over_stdio(start: Start, folder: Path, context: ServerRequestContext[Any, Any]) -> str:
    name = _own_name(context) or start.name(_client_of(context))
    return f"{os.fsencode(folder.name).decode(errors='replace')} {name}".strip()


def new_id(client: str, has_apps: bool) -> str:
    return f"{_WITH_APPS if has_apps else _PLAIN}-{quote(Start().name(client))}"


def name_over_http(context: ServerRequestContext[Any, Any]) -> str | None:
    spelled = unquote(_id_of(context).partition("-")[2])[: limits.NAME_CHARACTERS]
    return _own_name(context) or spelled or None


def has_apps(context: ServerRequestContext[Any, Any]) -> bool:
    return _id_of(context).startswith(f"{_WITH_APPS}-")


def _id_of(context: ServerRequestContext[Any, Any]) -> str:
    return str(context.request.headers.get(HEADER, "")) if context.request else ""


def _own_name(context: ServerRequestContext[Any, Any]) -> str | None:
    """Return a name made from the client's own id for the conversation, if it gives one."""
    match context.params:
        case {"_meta": {"sessionId": str(given)}} if given:
            digest = hashlib.sha256(given.encode(errors="replace")).hexdigest()
            return _label(_client_of(context), digest[:10])
    return None


def _client_of(context: ServerRequestContext[Any, Any]) -> str:
    params = context.session.client_params
    return params.client_info.name if params else ""


def _label(client: str, tag: str) -> str:
    plain = "".join(filter(str.isprintable, client))[:_CLIENT_CHARACTERS]
    return f"({f'{plain} {tag}'.strip()})"
