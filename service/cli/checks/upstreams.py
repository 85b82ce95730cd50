"""Whether the proxy reaches each upstream."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor

from service.cli.checks.base import Finding, fault, get, ok, warning
from service.client.api import Unreachable
from service.schemas.once import UpstreamView


def check(known: Sequence[UpstreamView] | None, *, is_serving: bool) -> Iterator[Finding]:
    if known == []:
        yield ok("upstreams", "there are none")
    elif known is None or not is_serving:
        yield warning("upstreams", "they were not checked", "Get the server running first.")
    else:
        with ThreadPoolExecutor() as threads:
            yield from threads.map(_check, known)


def _check(upstream: UpstreamView) -> Finding:
    """Through the server, whose network may not be this shell's. No provider's key is sent."""
    try:
        reply = get(upstream.base_url)
    except Unreachable as error:
        reason = f"cannot reach {upstream.url}: {error}"
    else:
        if reply.status != 502:
            return ok("upstreams", f"{upstream.name}: {upstream.url} answers")
        reason = reply.field("error", "message") or f"{upstream.url} returned HTTP 502"
    return fault(
        "upstreams",
        f"{upstream.name}: {reason}",
        f"Correct its address with `picledger upstreams add {upstream.name} URL`. Behind a "
        "network proxy, set outbound_proxy and ca_file with `picledger config set`.",
    )
