"""The tool save_images, which only `picledger mcp` has, and the folder in which it may write."""

import asyncio
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

import platformdirs
from mcp import MCPError, types
from mcp.server.session import ServerSession

from picledger import limits
from picledger.client import saving
from picledger.client.api import Client
from picledger.client.connection import Unreachable
from picledger.errors import Failure, InvalidRequest, explain
from picledger.links import IMAGE_ID, SECRET_ID, find_link
from picledger.mcp.results import json_blocks
from picledger.mcp.tools import image_reference
from picledger.platform import paths
from picledger.schemas.tools import SaveArguments

_ROOTS_SECONDS = 5
_ROOTS = "roots"


async def ask_for_roots(
    session: ServerSession, call: types.CallToolRequestParams
) -> list[types.Root] | types.InputRequiredResult:
    """Return the client's roots, if the working folder will not do.

    Since MCP 2026-07-28 a server cannot send requests, so this may return a result that asks for
    them instead.
    """
    capabilities = session.client_capabilities
    if paths.may_be_project(Path.cwd()) or not capabilities or capabilities.roots is None:
        return []
    request = types.ListRootsRequest()
    if session.protocol_version < "2026-07-28":
        with suppress(MCPError, ValueError, TimeoutError):
            async with asyncio.timeout(_ROOTS_SECONDS):
                return (await session.send_request(request, types.ListRootsResult)).roots
        return []
    if call.input_responses is None:
        return types.InputRequiredResult(input_requests={_ROOTS: request})
    answer = call.input_responses.get(_ROOTS)
    return answer.roots if isinstance(answer, types.ListRootsResult) else []


async def save_images(
    client: Client, roots: list[types.Root], arguments: SaveArguments
) -> list[types.ContentBlock]:
    """Save the images, and list any that failed. Raises `Failure` only if none was saved."""
    ids = [one for given in arguments.ids for one in _separated(given)]
    if not 1 <= len(ids) <= limits.PICK_IMAGES:
        raise InvalidRequest(f"give 1 to {limits.PICK_IMAGES} of them", field="ids")
    folder = await asyncio.to_thread(_folder, roots, arguments.dir)
    saved: list[dict[str, object]] = []
    failed: list[dict[str, str]] = []
    for at, given in enumerate(ids):
        try:
            is_show = SECRET_ID.fullmatch(given.strip())
            for image in await client.images_at(
                given if is_show else image_reference(given, f"ids[{at}]")
            ):
                data, media_type, name = await client.download(image)
                path = await asyncio.to_thread(saving.write_new, folder, name, media_type, data)
                saved.append(
                    {"id": image, "path": str(path), "mediaType": media_type, "bytes": len(data)}
                )
        except Failure as error:
            if isinstance(error, Unreachable) and not saved:
                raise
            failed.append({"id": given[: limits.NAME_CHARACTERS], "error": explain(error)})
    if not saved:
        raise Failure("; ".join(failure["error"] for failure in failed))
    return json_blocks(saved=saved, failed=failed or None)


def _folder(roots: list[types.Root], given: str | None) -> Path:
    """Return the folder `given` inside the working folder, or else a root, or else Downloads."""
    if paths.may_be_project(Path.cwd()):
        return saving.folder_inside(Path.cwd(), given)
    urls = [urlsplit(str(root.uri)) for root in roots]
    local = [Path(url2pathname(url.path)).resolve() for url in urls if not url.netloc]
    bases = [folder for folder in local if folder.is_dir() and paths.may_be_project(folder)]
    if not bases:
        downloads = platformdirs.user_downloads_path().resolve()  # Linux lets it be the home
        bases = [downloads if paths.may_be_project(downloads) else Path.home() / "Downloads"]
    named = (base for base in bases if Path(given or "").is_relative_to(base))
    return saving.folder_inside(next(named, bases[0]), given)


def _separated(text: str) -> list[str]:
    """Split a text that lists several ids or links. Any other, such as markdown, stays whole."""
    words = text.replace(",", " ").split()
    is_list = words and all(IMAGE_ID.fullmatch(word) or find_link(word) for word in words)
    return words if is_list else [text]
