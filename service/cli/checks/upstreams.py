"""Checks that the proxy reaches each upstream. No provider's key is sent."""

import asyncio
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor

from yarl import URL

from picledger.cli.checks.base import (
    ANSWER_SECONDS,
    NO_ANSWER,
    Finding,
    fault,
    field,
    get,
    ok,
    warning,
)
from picledger.client.connection import Unreachable
from picledger.config.settings import Settings
from picledger.connect import routing
from picledger.http.relay.outbound import NoResponse, Outbound, UpstreamTarget
from picledger.schemas.once import UpstreamView

_CHECK = "upstreams"


def check(
    settings: Settings, known: Sequence[UpstreamView] | None, *, is_serving: bool
) -> Iterator[Finding]:
    """Check each upstream. `known` is None if the server's upstreams could not be read."""
    if known is None:
        yield warning(_CHECK, "they were not checked", "Correct the server's fault first.")
        return

    def check_one(upstream: UpstreamView) -> Finding:
        name, url = upstream.name, upstream.url
        who = "Ask the server's admin to correct" if settings.url else "Correct"
        remedy = f"{who} its address with `picledger upstreams add {name} URL`."
        if routing.find(url, known):
            return fault(_CHECK, f"{name}: it leads back to this proxy", remedy)
        try:
            if is_serving:
                _reach_through_server(upstream, settings)
            else:
                asyncio.run(_reach_from_here(url, settings))
        except Unreachable as error:
            network = "Behind a network proxy, set outbound_proxy and ca_file in config.toml."
            return fault(_CHECK, f"{name}: {error}", f"{remedy} {network}")
        return ok(_CHECK, f"{name}: {url} answers")

    with ThreadPoolExecutor() as threads:
        yield from [*threads.map(check_one, known)] or [ok(_CHECK, "there are none")]


def _reach_through_server(upstream: UpstreamView, settings: Settings) -> None:
    """Reach an upstream through the server, whose network may not be this shell's."""
    try:
        reply = get(settings, upstream.base_url)
    except Unreachable as error:
        raise Unreachable(f"cannot reach {upstream.url}: {error}") from error
    if reply.status == 502:
        raise Unreachable(field(reply, "error", "message") or f"{upstream.url} returned HTTP 502")


async def _reach_from_here(url: str, settings: Settings) -> None:
    """Reach an upstream from this process, as the server would if it ran."""
    outbound = Outbound(settings)
    try:
        async with outbound.running(), asyncio.timeout(ANSWER_SECONDS):
            response = await outbound.send(UpstreamTarget("GET", URL(url), []), None)
            with response:
                if isinstance(response, NoResponse):
                    raise Unreachable(f"cannot reach {url}: {response.cause}")
    except TimeoutError as error:
        raise Unreachable(f"cannot reach {url}: {NO_ANSWER}") from error
