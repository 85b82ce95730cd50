"""What monitoring asks for."""

from litestar import get

from service import __version__
from service.http.request import Call
from service.schemas.parsing import Shape


class Health(Shape, frozen=True):
    status: str
    version: str


@get("/healthz")
async def health(request: Call) -> Health:
    """Readiness and version. Without the store it is a 503 that says why."""
    await request.core.check()
    return Health("ok", __version__)
