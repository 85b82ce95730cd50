"""What monitoring asks for."""

from litestar import get

from service import __version__
from service.http.request import AppRequest
from service.schemas.parsing import ApiModel


class Health(ApiModel, frozen=True):
    status: str
    version: str


@get("/healthz")
async def health(request: AppRequest) -> Health:
    """Readiness and version. Without the store it is a 503 that says why."""
    await request.runtime.check()
    return Health("ok", __version__)
