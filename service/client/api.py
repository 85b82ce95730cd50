"""A client of the HTTP API, which reads sources itself and sends them as files."""

import asyncio
import time
from collections.abc import Mapping
from typing import NamedTuple, TypeVar
from urllib.parse import quote, urlencode

import msgspec
from msgspec.structs import replace

from service.client import desktop, launch, transport
from service.config import instance, tokens
from service.config.settings import ENV_PREFIX, Settings
from service.errors import Failure, InvalidRequest, NotFound, error_field, problem_with_code
from service.images import names
from service.images.sources import Loader
from service.links import Links, find_link, parse_pasted
from service.schemas.finding import ImagePage, Search
from service.schemas.images import PART_SCHEME, ModelRendition, Source
from service.schemas.picks import AnswerRequest, PickRequest, PickView
from service.schemas.problems import ProblemDetails
from service.schemas.shows import ShowRequest, ShowView
from service.schemas.users import SignInLink

T = TypeVar("T")

_RETRY_SECONDS = 0.3
_PATHS = Links("")


class Unreachable(Failure):
    """No answer came from the service itself. Trying again later may work."""


class Download(NamedTuple):
    data: bytes
    media_type: str
    name: str | None


class WithFiles(NamedTuple):
    """A request that is sent as a multipart body."""

    request: object
    files: Mapping[str, bytes]


def query_of(search: Search) -> str:
    return urlencode(msgspec.to_builtins(search))


class Client:
    """Each call finds the server anew, so it outlives restarts. Refusals are `Problem`s."""

    def __init__(self, settings: Settings, read_seconds: float | None = 300) -> None:
        self._settings, self._read_seconds = settings, read_seconds
        self._loader = Loader(settings)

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
        token = tokens.load(settings)
        if not (token.isascii() and token.isprintable()):  # it could not be sent as a header
            file = tokens.path(settings.home)
            raise Failure(f"{file} must hold one line of ASCII; save it as UTF-8, or delete it")
        return token

    async def show(
        self, request: ShowRequest, files: Mapping[str, bytes] | None = None
    ) -> ShowView:
        """`files` are those that the request's sources name with `PART_SCHEME`."""
        loaded, more = await self._load(request.sources(), request.cwd)
        items = [
            replace(item, image=source, name=item.image.file_name(item.name))
            for item, source in zip(request.images, loaded, strict=True)
        ]
        body = WithFiles(replace(request, images=items, cwd=None), {**(files or {}), **more})
        return await self.call("POST", "/api/shows", ShowView, body)

    async def ask(self, request: PickRequest) -> PickView:
        sources, files = await self._load(request.sources(), request.cwd)
        loaded = iter(sources)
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
        body = WithFiles(replace(request, questions=questions, cwd=None), files)
        return await self.call("POST", "/api/picks", PickView, body)

    async def answer(self, pick_id: str, request: AnswerRequest) -> PickView:
        path = f"/api/picks/{quote(pick_id, safe='')}/answer"
        return await self.call("POST", path, PickView, request)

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

    async def read_image(
        self, id_or_link: str, region: str | None, max_bytes: int | None = None
    ) -> ModelRendition:
        given = {"for": "model", "region": region, "maxBytes": max_bytes}
        query = urlencode({name: value for name, value in given.items() if value})
        answer = await self.request("GET", f"{_api_path(id_or_link)}?{query}")
        headers = answer.headers
        return ModelRendition(answer.body, headers["Content-Type"], headers["X-Picledger-Note"])

    async def images_at(self, id_or_link: str) -> list[str]:
        """The links of a gallery's images, or else only the argument."""
        try:
            target = parse_pasted(id_or_link)
        except ValueError:
            return [id_or_link]
        if target.position is not None:
            return [id_or_link]
        show = await self.call("GET", _PATHS.gallery(target.id), ShowView)
        return [image.url for image in show.images]

    async def download(self, id_or_link: str, thumbnail: bool = False) -> Download:
        """A stored image, under the name that its link gives it."""
        query, target = "?size=thumb" if thumbnail else "", find_link(id_or_link)
        if target is None or target.position is None:
            answer = await self.request("GET", _api_path(id_or_link) + query)
        else:
            link = target.id, target.position
            try:
                answer = await self.request("GET", _PATHS.shown_image(*link) + query)
            except NotFound:
                answer = await self.request("GET", _PATHS.option_image(*link) + query)
        name = names.from_disposition(answer.headers.get("Content-Disposition", ""))
        return Download(answer.body, answer.headers["Content-Type"], name)

    async def list_images(self, search: Search) -> ImagePage:
        return await self.call("GET", f"/api/images?{query_of(search)}", ImagePage)

    async def sign_in_link(self) -> SignInLink:
        return await self.call("POST", "/api/signin-links", SignInLink)

    async def present(self, url: str) -> bool:
        return await asyncio.to_thread(desktop.open_page, url)

    async def _load(
        self, sources: Mapping[str, Source], cwd: str | None
    ) -> tuple[list[Source], dict[str, bytes]]:
        """Read sources on this machine. Returns the sources to send, and their files."""
        loaded: list[Source] = []
        files: dict[str, bytes] = {}
        for field, source in sources.items():
            with error_field(field):
                if not await self._needs_no_file(source):
                    files[name := str(len(files))] = await self._loader.load(source, cwd)
                    source = replace(source, path=None, url=None, data=PART_SCHEME + name)
            loaded.append(source)
        return loaded, files

    async def _needs_no_file(self, source: Source) -> bool:
        """The server may know itself by another name than a link does, so it is asked."""
        kind, value = source.chosen()
        if source.link() is None:
            return kind == "id" or (kind == "data" and value.startswith(PART_SCHEME))
        try:
            await self.request("HEAD", _api_path(value))
        except NotFound:
            return Links(await self.address()).owns(value)
        except InvalidRequest:  # a gallery's link; an answer to HEAD cannot say so
            pass
        return True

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
    ) -> transport.Response:
        base = await self.address(may_start)
        headers = {"Authorization": f"Bearer {self.token()}", "Accept": "application/json"}
        try:
            response = await transport.exchange(
                method, base + path, headers, _payload(body), self._read_seconds
            )
        except transport.ERRORS as error:
            reason = getattr(error, "strerror", None) or error
            raise Unreachable(f"cannot reach picledger at {base}: {reason}") from error
        if response.status >= 300:
            raise _failure(base, response)
        return response


def _failure(base: str, response: transport.Response) -> Failure:
    if response.status == 401:
        return Failure(f"{base} refused the token; set {ENV_PREFIX}TOKEN to that server's own")
    if response.headers.get_content_type() == "application/problem+json":
        if not response.body:  # the answer to HEAD
            kinds = {400: InvalidRequest, 404: NotFound}
            return kinds.get(response.status, Failure)(f"{base} answered: {response.reason}")
        details = msgspec.json.decode(response.body, type=ProblemDetails)
        if response.status == 503:
            return Unreachable(f"{details.detail} ({details.code})")
        reason = details.detail.removeprefix(f"{details.field}: ")
        return problem_with_code(details.code, reason, details.field)
    kind = Unreachable if response.status in (502, 503, 504) else Failure
    return kind(f"{base} returned HTTP {response.status} {response.reason}")


def _api_path(id_or_link: str) -> str:
    """The route takes a link in place of an id. Only the link's secret and position count."""
    if (target := find_link(id_or_link)) is None:
        return f"/api/images/{quote(id_or_link.strip(), safe='') or '-'}"
    position = "" if target.position is None else f"/{target.position}"
    return f"/api/images{_PATHS.gallery(target.id)}{position}"


def _payload(body: object) -> transport.Payload | None:
    if isinstance(body, WithFiles):
        return transport.multipart({"request": msgspec.json.encode(body.request), **body.files})
    return (
        None if body is None else transport.Payload("application/json", [msgspec.json.encode(body)])
    )
