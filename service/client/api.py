"""A client of the HTTP API, which reads `path` and `url` sources itself."""

import asyncio
import io
import time
from collections.abc import Mapping
from typing import NamedTuple, TypeVar
from urllib.parse import quote, urlencode

import aiohttp
import msgspec
from msgspec.structs import replace

from service.client import desktop, launch
from service.config import instance, tokens
from service.config.settings import ENV_PREFIX, Settings
from service.errors import Failure, error_field, problem_with_code
from service.images.sources import Loader, data_uri
from service.schemas.finding import ImagePage, Search
from service.schemas.images import ModelRendition, Source
from service.schemas.picks import PickRequest, PickView
from service.schemas.problems import ProblemDetails
from service.schemas.shows import ShowRequest, ShowView
from service.schemas.users import SignInLink

T = TypeVar("T")

_RETRY_SECONDS = 0.3


class Unreachable(Failure):
    """No answer came from the service itself. Trying again later may work."""


class Answer(NamedTuple):
    headers: Mapping[str, str]
    body: bytes


def query_of(search: Search) -> str:
    return urlencode(msgspec.to_builtins(search))


class Client:
    """Each call finds the server anew, so it outlives restarts. Refusals are `Problem`s."""

    def __init__(self, settings: Settings, read_seconds: float | None = 300) -> None:
        self._settings = settings
        self._timeout = aiohttp.ClientTimeout(sock_connect=10, sock_read=read_seconds)
        self._loader = Loader(settings.fetch_allow)

    async def address(self, may_start: bool = True) -> str:
        """The configured server, or else this home's.

        Polling never starts the server, so that it cannot interfere with an admin's restart.
        """
        if self._settings.url:
            return self._settings.url
        if may_start:
            return await asyncio.to_thread(launch.ensure_running, self._settings)
        if (
            record := await asyncio.to_thread(instance.running, self._settings.home)
        ) and record.url:
            return record.url
        raise Unreachable("picledger is not running; `picledger serve --detach` starts it")

    def token(self) -> str:
        settings = self._settings
        if settings.url and not settings.token and not tokens.path(settings.home).exists():
            raise Failure(f"set {ENV_PREFIX}TOKEN to the token of the server at {settings.url}")
        return tokens.load(settings)

    async def show(self, request: ShowRequest) -> ShowView:
        loaded = await self._load(request.sources(), request.cwd)
        items = [
            replace(item, image=source, name=item.image.file_name(item.name))
            for item, source in zip(request.images, loaded, strict=True)
        ]
        return await self.call(
            "POST", "/api/shows", ShowView, replace(request, images=items, cwd=None)
        )

    async def ask(self, request: PickRequest) -> PickView:
        loaded = iter(await self._load(request.sources(), request.cwd))
        questions = [
            replace(
                q,
                options=[
                    replace(o, image=next(loaded), name=o.image.file_name(o.name)) if o.image else o
                    for o in q.options or []
                ],
            )
            for q in request.questions
        ]
        return await self.call(
            "POST", "/api/picks", PickView, replace(request, questions=questions, cwd=None)
        )

    async def wait(self, pick_id: str, seconds: float) -> PickView:
        """The pick once it is closed, or after `seconds`. It waits through a restart."""
        deadline, pick = time.monotonic() + seconds, None
        while True:
            left = max(0, deadline - time.monotonic())
            try:
                path = f"/api/picks/{quote(pick_id, safe='')}?wait={left:.3f}"
                pick = await self.call("GET", path, PickView, may_start=False)
            except Unreachable:
                if not left and pick is None:
                    raise
            if pick and (pick.status != "pending" or time.monotonic() >= deadline):
                return pick
            await asyncio.sleep(_RETRY_SECONDS)

    async def cancel(self, pick_id: str) -> PickView:
        return await self.call("DELETE", f"/api/picks/{pick_id}", PickView, may_start=False)

    async def read_image(self, image_id: str, region: str | None) -> ModelRendition:
        query = urlencode({"for": "model"} | ({"region": region} if region else {}))
        headers, body = await self.request("GET", f"/api/images/{quote(image_id, safe='')}?{query}")
        return ModelRendition(body, headers["Content-Type"], headers["X-Picledger-Note"])

    async def list_images(self, search: Search) -> ImagePage:
        return await self.call("GET", f"/api/images?{query_of(search)}", ImagePage)

    async def sign_in_link(self) -> SignInLink:
        return await self.call("POST", "/api/signin-links", SignInLink)

    async def present(self, url: str) -> bool:
        return await asyncio.to_thread(desktop.open_page, url)

    async def _load(self, sources: Mapping[str, Source], cwd: str | None) -> list[Source]:
        """Read paths and URLs on this machine, and turn them into data URIs."""
        loaded = []
        for field, source in sources.items():
            with error_field(field):
                if source.chosen()[0] in ("path", "url"):
                    data = data_uri.encode(await self._loader.load(source, cwd))
                    source = Source(data=data, media_type=source.media_type)
            loaded.append(source)
        return loaded

    async def call(
        self, method: str, path: str, schema: type[T], body: object = None, may_start: bool = True
    ) -> T:
        answer = await self.request(method, path, body, may_start)
        try:
            return msgspec.json.decode(answer.body, type=schema)
        except msgspec.DecodeError as error:
            raise Failure(
                f"{await self.address()} does not answer as picledger: {error}"
            ) from error

    async def request(
        self, method: str, path: str, body: object = None, may_start: bool = True
    ) -> Answer:
        base = await self.address(may_start)
        headers = {"Authorization": f"Bearer {self.token()}", "Content-Type": "application/json"}
        data = None if body is None else io.BytesIO(msgspec.json.encode(body))
        try:
            async with (
                aiohttp.ClientSession(timeout=self._timeout, headers=headers) as session,
                session.request(method, base + path, data=data, allow_redirects=False) as response,
            ):
                answer = Answer(response.headers, await response.read())
        except (aiohttp.ClientError, TimeoutError) as error:
            raise Unreachable(f"cannot reach picledger at {base}: {error}") from error
        if response.status < 300:
            return answer
        if response.status == 401:
            raise Failure(f"{base} refused the token; set {ENV_PREFIX}TOKEN to that server's own")
        if response.content_type == "application/problem+json":
            details = msgspec.json.decode(answer.body, type=ProblemDetails)
            if response.status == 503:
                raise Unreachable(f"{details.detail} ({details.code})")
            reason = details.detail.removeprefix(f"{details.field}: ")
            raise problem_with_code(details.code, reason, details.field)
        kind = Unreachable if response.status in (502, 503, 504) else Failure
        raise kind(f"{base} returned HTTP {response.status} {response.reason}")
