"""The view as a resource: one page that holds all its scripts and styles, and no data."""

import hashlib
import posixpath
import re
from functools import cached_property
from importlib import resources
from typing import Any

import jinja2
from mcp import MCPError, types
from mcp.server.apps import APP_MIME_TYPE

from picledger import __version__
from picledger.web import limits as page_limits

_URI_PREFIX = "ui://picledger/"
_META: dict[str, Any] = {"ui": {"prefersBorder": True}}

_COMMENT = re.compile(r"^ */\*.*?\*/\n?", re.MULTILINE | re.DOTALL)
_SHEET_IMPORT = re.compile(r'^@import "(.+)";$', re.MULTILINE)
_IMPORT = re.compile(r'^import (\{[^}]*\}) from "(.+)";$', re.MULTILINE)
_EXPORT = re.compile(r"^export (?=(?:async function|function|const|class) (\w+))", re.MULTILINE)


class View:
    """Serves the view's page, which is put together when a client first needs it."""

    @cached_property
    def html(self) -> str:
        loader = jinja2.PackageLoader("picledger.web")
        template = jinja2.Environment(loader=loader, autoescape=True).get_template("app.html")
        modules: dict[str, str] = {}
        _add_module("mcp-app/page.js", modules)
        script = "\n".join(["const modules = {};", *modules.values()])
        return template.render(
            version=__version__,
            script=script.replace("</", r"<\/"),
            style=_sheet("mcp-app/app.css"),
        )

    @cached_property
    def uri(self) -> str:
        """The page's name, which changes with its content because hosts cache it."""
        return f"{_URI_PREFIX}view-{hashlib.sha256(self.html.encode()).hexdigest()[:16]}.html"

    def list_resources(self) -> types.ListResourcesResult:
        view = types.Resource(uri=self.uri, name="picledger", mime_type=APP_MIME_TYPE, _meta=_META)
        return types.ListResourcesResult(resources=[view])

    def read_resource(self, uri: str) -> types.ReadResourceResult:
        """Return the page. An old chat that names an earlier release's page gets today's."""
        if not uri.startswith(_URI_PREFIX):
            raise MCPError(code=types.INVALID_PARAMS, message="There is no such resource")
        page = types.TextResourceContents(
            uri=uri, mime_type=APP_MIME_TYPE, text=self.html, _meta=_META
        )
        return types.ReadResourceResult(contents=[page])


def _source(name: str) -> str:
    if name == page_limits.FILE_NAME:
        return page_limits.SCRIPT
    file = resources.files("picledger.web") / "static" / name
    return _COMMENT.sub("", file.read_text(encoding="utf-8"))


def _resolve(importer: str, relative: str) -> str:
    return posixpath.normpath(posixpath.join(posixpath.dirname(importer), relative))


def _sheet(name: str) -> str:
    return _SHEET_IMPORT.sub(lambda found: _sheet(_resolve(name, found[1])), _source(name))


def _add_module(name: str, modules: dict[str, str]) -> None:
    """Add a module after those that it imports, as a function that returns its exports."""
    if name in modules:
        return
    source = _source(name)
    for _, imported in _IMPORT.findall(source):
        _add_module(_resolve(name, imported), modules)
    body = _IMPORT.sub(
        lambda found: (
            f'const {found[1].replace(" as ", ": ")} = modules["{_resolve(name, found[2])}"];'
        ),
        _EXPORT.sub("", source),
    )
    exports = ", ".join(_EXPORT.findall(source))
    modules[name] = f'modules["{name}"] = (() => {{\n{body}\nreturn {{ {exports} }};\n}})();'
