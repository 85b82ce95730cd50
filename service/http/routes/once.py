"""The JSON routes for image-once. A docstring here is the route's OpenAPI description."""

from typing import cast

from litestar import get, post, put

from service import limits
from service.http.request import AppRequest
from service.schemas.once import CommitRequest, Config, Projection, ProjectRequest, UpstreamView


@post("/once/project", status_code=200, opt={"body": ProjectRequest})
async def project(request: AppRequest) -> Projection:
    """Mark the images that this model has seen as offloaded. It records nothing as seen."""
    async with request.raw_body(limits.REQUEST_BYTES) as body:
        # Litestar sends bytes as they are; the annotation is for the OpenAPI document.
        return cast(Projection, await request.runtime.projector.project(body))


@post("/once/commit", status_code=204, opt={"body": CommitRequest})
async def commit(request: AppRequest) -> None:
    """Record that the reply to a projected request finished without error."""
    async with request.parsed(CommitRequest) as given:
        await request.runtime.projector.commit(given.ticket)


@get("/once/config")
async def get_rules(request: AppRequest) -> Config:
    """The rule for each provider."""
    return await request.runtime.projector.config()


@put("/once/config", opt={"body": Config})
async def put_rules(request: AppRequest) -> Config:
    """Replace all the rules, from the next request on."""
    async with request.parsed(Config) as config:
        return await request.runtime.projector.configure(config)


@get("/upstreams")
async def list_upstreams(request: AppRequest) -> list[UpstreamView]:
    """The LLM proxy's upstreams, each with the base URL to put in a client."""
    return await request.runtime.upstreams.views(request.links)


ROUTES = [project, commit, get_rules, put_rules, list_upstreams]
