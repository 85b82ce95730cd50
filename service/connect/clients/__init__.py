"""The clients that `connect` knows, one in each module."""

from service.connect.clients.base import CannotProxy, Client
from service.connect.clients.claude_code import ClaudeCode
from service.connect.clients.claude_desktop import ClaudeDesktop
from service.connect.clients.codex import Codex
from service.connect.clients.cursor import Cursor
from service.connect.clients.gemini import Gemini
from service.connect.clients.opencode import Opencode
from service.connect.clients.vscode import VsCode

__all__ = ["CLIENTS", "CannotProxy", "Client"]

CLIENTS: dict[str, type[Client]] = {
    kind.name: kind for kind in (ClaudeCode, Codex, Opencode, Gemini, ClaudeDesktop, Cursor, VsCode)
}
