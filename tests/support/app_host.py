"""This chat shows a tool's view, with the official AppBridge in a page and a real MCP client."""

import json
import subprocess
from pathlib import Path

from mcp.client.extension import advertise

from tests.support.outside import missing

JS = Path(__file__).parents[1] / "js"
MIME_TYPE = "text/html;profile=mcp-app"
APPS = [advertise("io.modelcontextprotocol/ui", {"mimeTypes": [MIME_TYPE]})]


def bundled_host():
    if not (esbuild := JS / "node_modules/.bin/esbuild").exists():
        missing("esbuild is not installed; `make test` installs it where there is npm")
    command = [esbuild, JS / "app-host.js", "--bundle", "--log-level=error"]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, encoding="utf-8").stdout


class Chat:
    def __init__(self, page, host_script, agent):
        self.page, self._agent = page, agent
        self.view = page.frame_locator("iframe")
        self.faults, self.largest_result = [], 0
        page.on("pageerror", lambda error: self.faults.append(error))
        page.on("console", lambda m: "Content Security" in m.text and self.faults.append(m.text))
        page.expose_function("callTool", self._call_tool)
        page.evaluate(host_script)

    def show(self, tool, result, capabilities=(), **context):
        """Replace the view by a new one, as a reload of the chat does."""
        uri = self._agent.tools()[tool].meta["ui"]["resourceUri"]
        (resource,) = self._agent.run("read_resource", uri).contents
        assert resource.mime_type == MIME_TYPE
        self.page.evaluate("document.body.replaceChildren()")
        offered = {name: {} for name in ("serverTools", "message", *capabilities)}
        offered["viewState"] = {"maxBytes": 10_000}
        view = {"html": resource.text, "result": _wire(result)}
        self.page.evaluate(
            "v => mountView(v)", view | {"capabilities": offered, "context": context}
        )

    def asked(self, method):
        """Wait until the view has made a request with this method, and return what it has asked."""
        found = "method => asked.some(([name]) => name === method)"
        self.page.wait_for_function(found, arg=method)
        return [params for name, params in self.page.evaluate("asked") if name == method]

    def _call_tool(self, name, arguments):
        result = _wire(self._agent.result(name, **arguments))
        self.largest_result = max(self.largest_result, len(json.dumps(result)))
        return result


def _wire(result):
    return result.model_dump(mode="json", by_alias=True, exclude_none=True)
