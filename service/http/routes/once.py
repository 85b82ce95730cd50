"""The JSON routes for image-once. A docstring here is the route's OpenAPI description."""

from typing import cast

from litestar import get, post, put

from service import limits
from service.http.request import Call
from service.schemas.once import CommitRequest, Config, Projection, ProjectRequest, UpstreamView


@post("/once/project", status_code=200, opt={"body": ProjectRequest})
async def project(request: Call) -> Projection:
    """Mark the images that this model has seen as offloaded. It records nothing as seen."""
    async with request.raw_body(limits.REQUEST_BYTES) as body:
        # Litestar sends bytes as they are; the annotation is for the OpenAPI document.
        return cast(Projection, await request.core.projector.project(body))


@post("/once/commit", status_code=204, opt={"body": CommitRequest})
async def commit(request: Call) -> None:
    """Record that the reply to a projected request finished without error."""
    async with request.parsed(CommitRequest) as given:
        await request.core.projector.commit(given.ticket)


@get("/once/config")
async def get_rules(request: Call) -> Config:
    """The rule for each provider."""
    return await request.core.projector.config()


@put("/once/config", opt={"body": Config})
async def put_rules(request: Call) -> Config:
    """Replace all the rules, from the next request on."""
    async with request.parsed(Config) as config:
        return await request.core.projector.configure(config)


@get("/upstreams")
async def list_upstreams(request: Call) -> list[UpstreamView]:
    """The LLM proxy's upstreams, each with the base URL to put in a client."""
    return await request.core.upstreams.views(request.links)


ROUTES = [project, commit, get_rules, put_rules, list_upstreams]
