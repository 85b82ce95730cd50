"""How an admin operation is declared, so that its route and the CLI's calls can be derived.

An operation is a function under `@endpoint`. It takes a `Context`, and then the request: a
parameter that is named in the path comes from the path, `data` is the JSON body, and the others
form the query, as do the fields of one named `query`. Its docstring describes the route. A function
that is not `async` is a long job, which the server runs on a thread.
"""

import inspect
from collections.abc import Callable, Coroutine
from dataclasses import dataclass
from typing import Any, Concatenate, Generic, Literal, ParamSpec, Protocol, TypeVar, overload

from picledger.caller import Caller
from picledger.config.settings import Settings
from picledger.proxy.upstreams import Upstreams
from picledger.storage.admin.progress import Progress
from picledger.storage.store import Store

P = ParamSpec("P")
T = TypeVar("T")

Method = Literal["GET", "POST", "PUT", "PATCH", "DELETE"]

BODY, QUERY = "data", "query"


@dataclass(frozen=True)
class Context:
    """Who calls an operation, and what it works on."""

    caller: Caller
    store: Store
    settings: Settings
    upstreams: Upstreams
    progress: Progress


@dataclass(frozen=True)
class Endpoint(Generic[P, T]):
    """An admin operation, with all that is needed to serve it or call it over HTTP."""

    method: Method
    path: str
    """The path below `/api`."""
    function: Callable[..., Any]
    status: int
    admin_only: bool
    needs_flush: bool
    """Whether a server must first write the views and counters that it has buffered."""

    @property
    def signature(self) -> inspect.Signature:
        """The function's signature without its `Context`, which types the request and answer."""
        whole = inspect.signature(self.function)
        return whole.replace(parameters=[*whole.parameters.values()][1:])

    @property
    def is_blocking(self) -> bool:
        return not inspect.iscoroutinefunction(self.function)

    def is_in_path(self, parameter: str) -> bool:
        return f"{{{parameter}}}" in self.path

    def start(self, context: Context, /, *args: P.args, **kwargs: P.kwargs) -> Any:
        """Check the caller's rights and call the function. Await the result unless it blocks."""
        if self.admin_only:
            context.caller.require_admin()
        return self.function(context, *args, **kwargs)


class _Decorator(Protocol):
    @overload
    def __call__(
        self, function: Callable[Concatenate[Context, P], Coroutine[Any, Any, T]], /
    ) -> Endpoint[P, T]: ...

    @overload
    def __call__(self, function: Callable[Concatenate[Context, P], T], /) -> Endpoint[P, T]: ...


def endpoint(
    method: Method,
    path: str,
    *,
    status: int = 200,
    admin_only: bool = True,
    needs_flush: bool = False,
) -> _Decorator:
    """Return a decorator that declares a function as the operation at this method and path."""

    def declare(function: Callable[..., Any], /) -> Endpoint[Any, Any]:
        return Endpoint(method, path, function, status, admin_only, needs_flush)

    return declare


def query_name(parameter: str) -> str:
    """Return a parameter's name in a URL, such as `sessionId` for `session_id`."""
    first, *others = parameter.split("_")
    return first + "".join(map(str.title, others))
