"""The Jinja environment for pages. Every link in a page is relative, so any prefix works."""

from typing import Any

import jinja2
from litestar import Request
from litestar.plugins.jinja import JinjaTemplateEngine
from litestar.template import TemplateConfig


def config() -> TemplateConfig[JinjaTemplateEngine]:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("picledger.web"),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"ensure_ascii": False}  # `<` is still escaped
    return TemplateConfig(instance=JinjaTemplateEngine.from_environment(environment))


def root_of(request: Request[Any, Any, Any]) -> str:
    """Return the service's root, relative to the page as the browser addressed it."""
    return "/".join([".."] * (request.scope["raw_path"].count(b"/") - 1)) or "."
