"""Screenshot loops in real agents, direct and through the proxy with default settings."""

from contextlib import closing
from itertools import pairwise

from tests.benchmarks.measure import Figure
from tests.support.agents import ClaudeCode, Codex, GeminiCli, Opencode
from tests.support.model import scripted_model
from tests.support.pictures import png_of
from tests.support.provider import Provider
from tests.support.service import Home
from tests.support.talk import Talk

STEPS, SHOT_BYTES = 25, 280_000
LIMITS = {"max_images": 20, "max_side": 2000, "formats": ("PNG", "JPEG", "WEBP", "GIF")}


def megabytes(requests):
    return sum(len(request.raw) for request in requests) / 1e6


def loop(kind, server, provider=None):
    """Without a provider's limits, the agent talks to the model directly."""
    with scripted_model() as model:
        model.provider = provider or Provider()
        agent = kind(server.home, model, proxy=bool(provider))
        return agent.turn(*agent.screenshots(STEPS, SHOT_BYTES))


def uncached_images(requests):
    """Count the images that follow the first change to the request before, over a loop."""
    return sum(1 if one.notes == other.notes else other.images for one, other in pairwise(requests))


def run(folder):
    with closing(Home(folder)) as home:
        server = home.serve()
        for kind in (Codex, Opencode, GeminiCli):
            direct = loop(kind, server)
            proxied = loop(kind, server, Provider(max_request_bytes=5_000_000, **LIMITS))
            is_ours_to_trim = kind is not GeminiCli
            yield Figure(f"{kind.name}: direct", megabytes(direct), "MB")
            yield Figure(
                f"{kind.name}: proxied",
                megabytes(proxied),
                "MB",
                at_most=megabytes(direct) / 2 if is_ours_to_trim else None,
            )
            yield Figure(
                f"{kind.name}: most images", max(r.images for r in proxied), "", at_most=10
            )

        bound = Provider(max_request_bytes=5_000_000, binding_model="claude-opus-5-6", **LIMITS)
        direct, proxied = loop(ClaudeCode, server), loop(ClaudeCode, server, bound)
        yield Figure("claude: direct", megabytes(direct), "MB")
        yield Figure("claude: proxied, under a 5 MB limit", megabytes(proxied), "MB")
        yield Figure("claude: most images", max(r.images for r in proxied), "")
        yield Figure("claude: refusals", sum(r.status != 200 for r in proxied), "", at_most=1)

        shots = [png_of(step, SHOT_BYTES) for step in range(100)]
        with scripted_model() as direct, scripted_model() as proxied:
            Talk(server, direct, "chat").loop(shots, base_url=direct.url)
            Talk(server, proxied, "chat").loop(shots)
        yield Figure("100 steps: direct", whole := megabytes(direct.requests), "MB")
        yield Figure("100 steps: proxied", megabytes(proxied.requests), "MB", at_most=whole / 6)
        yield Figure("100 steps: images sent", sum(r.images for r in proxied.requests), "")
        yield Figure(
            "100 steps: of those, past the cached prefix", uncached_images(proxied.requests), ""
        )
