"""Finding the service, calling it with the token, and turning its refusals into errors."""

import asyncio
from collections.abc import Mapping
from contextlib import suppress
from typing import NamedTuple, TypeVar

import msgspec

from picledger.client import launch, transport
from picledger.config import instance, tokens
from picledger.config.settings import ENV_PREFIX, Settings
from picledger.errors import Failure, InvalidRequest, NotFound, Unauthorized, problem_with_code
from picledger.schemas.base import CLIENT_HEADER, ProblemDetails

T = TypeVar("T")


class Unreachable(Failure):
    """No answer came from the service itself. Trying again later may work."""

    def __init__(self, message: str, code: str = "unreachable") -> None:
        super().__init__(message)
        self.code = code


class WithFiles(NamedTuple):
    """A request that is sent as a multipart body."""

    request: object
    files: Mapping[str, bytes]


class Connection:
    """Calls to the server, which raise a `Problem` for a refusal.

    Each call finds the server anew, so a connection outlives its restarts.
    """

    def __init__(
        self, settings: Settings, read_seconds: float | None = 300, name: str = ""
    ) -> None:
        """`name` says which program is calling, such as `shell`, for the library to show."""
        self._settings, self._read_seconds, self._name = settings, read_seconds, name

    async def address(self, may_start: bool = True) -> str:
        """Return the address of the configured server, or else of this home's.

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
        if self._name:
            headers[CLIENT_HEADER] = self._name
        try:
            response = await transport.exchange(
                method,
                base + path,
                headers,
                _payload(body),
                self._read_seconds,
                self._settings.ca_file,
            )
        except transport.ERRORS as error:
            reason = getattr(error, "strerror", None) or error
            raise Unreachable(f"cannot reach picledger at {base}: {reason}") from error
        if response.status >= 300:
            raise _failure(base, response)
        return response


def _failure(base: str, response: transport.Response) -> Failure:
    if response.status == 401:
        return Unauthorized(f"{base} refused the token; set {ENV_PREFIX}TOKEN to that server's own")
    if response.headers.get_content_type() == "application/problem+json":
        if not response.body:  # the answer to HEAD
            kinds = {400: InvalidRequest, 404: NotFound}
            return kinds.get(response.status, Failure)(f"{base} answered: {response.reason}")
        with suppress(msgspec.DecodeError):  # a gateway in front may have a form of its own
            details = msgspec.json.decode(response.body, type=ProblemDetails)
            if response.status == 503:
                return Unreachable(f"{details.detail} ({details.code})", details.code)
            reason = details.detail.removeprefix(f"{details.field}: ")
            return problem_with_code(details.code, reason, details.field)
    kind = Unreachable if response.status in (502, 503, 504) else Failure
    return kind(f"{base} returned HTTP {response.status} {response.reason}")


def _payload(body: object) -> transport.Payload | None:
    if isinstance(body, WithFiles):
        return transport.multipart({"request": msgspec.json.encode(body.request), **body.files})
    return (
        None if body is None else transport.Payload("application/json", [msgspec.json.encode(body)])
    )
