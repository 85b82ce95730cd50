"""Listing and editing the LLM proxy's upstreams."""

import re
from collections.abc import Sequence

from service import limits
from service.caller import Caller
from service.config.tokens import CurrentToken
from service.errors import InvalidRequest, NotFound, quoted
from service.links import parse_base
from service.proxy.upstreams import NAME, key_for
from service.schemas.once import UpstreamView
from storage.ledger import Transaction
from storage.store import Store
from storage.tables import learned_limits, upstreams
from storage.tables.upstreams import ReadImageMode, Upstream

_HEADER_NAME = re.compile(r"[a-z0-9_.-]{1,200}")


async def read_all(caller: Caller, store: Store, token: CurrentToken) -> list[UpstreamView]:
    caller.require_admin()
    stored = await store.ledger.read(upstreams.read_all)
    return [_view(caller, upstream, await token.get()) for upstream in stored]


async def put(
    caller: Caller,
    store: Store,
    token: CurrentToken,
    name: str,
    url: str,
    read_image: ReadImageMode,
    pass_headers: Sequence[str] = (),
) -> UpstreamView:
    """Add an upstream, or change one and keep its base URL. Raises `InvalidRequest`."""
    caller.require_admin()
    if not NAME.fullmatch(name):
        raise InvalidRequest("use up to 64 letters, digits, dots and dashes", field="name")
    if len(url) > limits.URL_CHARACTERS:
        raise InvalidRequest(f"is over {limits.URL_CHARACTERS:,} characters", field="url")
    try:
        base = parse_base(url.strip())
    except ValueError as error:
        raise InvalidRequest(str(error), field="url") from error
    names = [one.lower() for given in pass_headers for one in re.findall(r"[^\s,]+", given)]
    if wrong := [one for one in names if not _HEADER_NAME.fullmatch(one)]:
        raise InvalidRequest(f"{quoted(wrong[0])} is not a header's name", field="pass-header")
    passed = " ".join(dict.fromkeys(names))
    upstream = await store.ledger.write(upstreams.put, name, base, read_image, passed)
    return _view(caller, upstream, await token.get())


async def remove(caller: Caller, store: Store, name: str) -> None:
    """Its base URL never works again. Raises `NotFound`."""
    caller.require_admin()

    def delete(tx: Transaction) -> bool:
        learned_limits.forget(tx, name)
        return upstreams.remove(tx, name)

    if not NAME.fullmatch(name) or not await store.ledger.write(delete):
        raise NotFound(f"there is no upstream {quoted(name)}")


def _view(caller: Caller, upstream: Upstream, token: str) -> UpstreamView:
    base_url = caller.links.upstream(upstream.name, key_for(upstream, token))
    return UpstreamView(
        upstream.name, base_url, upstream.url, upstream.read_image, upstream.pass_headers.split()
    )
