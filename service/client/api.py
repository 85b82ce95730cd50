"""The HTTP API, from a client that loads its own sources."""

import asyncio
import io
from collections.abc import Mapping
from typing import NamedTuple, TypeVar

import aiohttp
import msgspec
from msgspec.structs import replace

from service import home
from service.client import launch
from service.errors import Failure, Problem, about
from service.images.sources import Loader, data_uri
from service.settings import ENV_PREFIX, Settings
from service.shapes.images import Source
from service.shapes.shows import ShowRequest, ShowView

T = TypeVar("T")

_TIMEOUT = aiohttp.ClientTimeout(sock_connect=10, sock_read=300)


class Unreachable(Failure):
    """No answer came from the service itself. Trying again later may work."""


class Answer(NamedTuple):
    headers: Mapping[str, str]
    body: bytes


class Client:
    """Each call finds the server anew, so it outlives restarts. Refusals are `Problem`s."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._loader = Loader(settings.fetch_allow)

    async def address(self) -> str:
        """The configured server, or else this home's, which is started if need be."""
        return self._settings.url or await asyncio.to_thread(launch.ensure_running, self._settings)

    async def show(self, request: ShowRequest) -> ShowView:
        loaded = await self._load(request.sources(), request.cwd)
        items = [
            replace(item, image=source) for item, source in zip(request.images, loaded, strict=True)
        ]
        return await self._json(
            "POST", "/api/shows", ShowView, replace(request, images=items, cwd=None)
        )

    async def _load(self, sources: Mapping[str, Source], cwd: str | None) -> list[Source]:
        """Paths and URLs mean something here, not on the server: turn them into data."""
        loaded = []
        for field, source in sources.items():
            with about(field):
                if source.chosen()[0] in ("path", "url"):
                    data = data_uri.encode(await self._loader.load(source, cwd))
                    source = Source(data=data, media_type=source.media_type)
            loaded.append(source)
        return loaded

    async def _json(self, method: str, path: str, shape: type[T], body: object = None) -> T:
        answer = await self._request(method, path, body)
        try:
            return msgspec.json.decode(answer.body, type=shape)
        except msgspec.DecodeError as error:
            raise Failure(
                f"{await self.address()} does not answer as picledger: {error}"
            ) from error

    async def _request(self, method: str, path: str, body: object = None) -> Answer:
        base = await self.address()
        headers = {"Authorization": f"Bearer {self._token()}", "Content-Type": "application/json"}
        data = None if body is None else io.BytesIO(msgspec.json.encode(body))
        try:
            async with (
                aiohttp.ClientSession(timeout=_TIMEOUT, headers=headers) as session,
                session.request(method, base + path, data=data, allow_redirects=False) as response,
            ):
                answer = Answer(response.headers, await response.read())
        except (aiohttp.ClientError, TimeoutError) as error:
            raise Unreachable(f"cannot reach picledger at {base}: {error}") from error
        if response.status < 300:
            return answer
        if response.content_type == "application/problem+json":
            details = msgspec.json.decode(answer.body)
            problem = Problem(details["detail"])
            problem.status, problem.code = response.status, details["code"]
            raise problem
        kind = Unreachable if response.status in (502, 503, 504) else Failure
        raise kind(f"what stands at {base} answered HTTP {response.status} {response.reason}")

    def _token(self) -> str:
        settings = self._settings
        if settings.url and not settings.token and not home.token_path(settings.home).exists():
            raise Failure(f"set {ENV_PREFIX}TOKEN to the token of the server at {settings.url}")
        return home.token(settings)
