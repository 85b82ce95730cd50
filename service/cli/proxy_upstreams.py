"""The proxy's upstreams for a dry run and for `doctor`, which start and change nothing."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from picledger.admin.upstreams import list_upstreams
from picledger.cli.admin import LocalBackend, owner
from picledger.config import instance, stores
from picledger.config.settings import Settings
from picledger.connect.upstreams import ServerUpstreams
from picledger.schemas.once import UpstreamView


class ReadOnlyUpstreams(ServerUpstreams):
    """The upstreams, read from this home's store directly. It only pretends to add one."""

    def __init__(self, settings: Settings) -> None:
        super().__init__(replace(settings, public_url=None), can_add=not settings.url)

    @contextmanager
    def locked(self) -> Iterator[None]:
        yield

    def read_all(self) -> list[UpstreamView]:
        settings = self._settings
        if settings.url:
            return super().read_all()
        if instance.last_port(settings.home) is None:
            return []
        with stores.locate(settings) as store:
            store.check()
            return LocalBackend(settings, store).call(list_upstreams)

    def _put(self, name: str, url: str) -> UpstreamView:
        return UpstreamView(name, owner(self._settings).links.upstream(name, ""), url, "auto")
