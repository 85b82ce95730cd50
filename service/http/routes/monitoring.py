"""The routes for monitoring: `/healthz`, and `/metrics` for Prometheus."""

from collections.abc import Iterable
from dataclasses import asdict
from functools import cache

from litestar import Response, get
from litestar.datastructures import State
from litestar.openapi import ResponseSpec
from prometheus_client import (
    CONTENT_TYPE_PLAIN_0_0_4,
    CollectorRegistry,
    Histogram,
    Metric,
    ProcessCollector,
    generate_latest,
)
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily
from prometheus_client.registry import Collector

from picledger import __version__
from picledger.admin import reports
from picledger.caller import Caller
from picledger.http import auth, problems
from picledger.http.auth import CallerDep, RuntimeDep
from picledger.runtime import Runtime
from picledger.schemas.base import ApiModel, ProblemDetails
from picledger.storage.errors import StoreError

_UNHEALTHY = ResponseSpec(
    ProblemDetails,
    generate_examples=False,
    description="The store cannot be read or written",
    media_type=problems.MEDIA_TYPE,
)


class HealthView(ApiModel, frozen=True):
    status: str
    version: str


@get("/healthz", responses={503: _UNHEALTHY})
async def health(runtime: RuntimeDep) -> HealthView:
    """Check that the server is ready, and get its version. A 503 says why only to an admin."""
    await runtime.health.check()
    return HealthView("ok", __version__)


class RequestMetrics:
    """The metrics of this process."""

    def __init__(self) -> None:
        self.registry = CollectorRegistry()
        ProcessCollector(registry=self.registry)
        requests = Histogram(
            "picledger_request_seconds",
            "Requests by the first part of their path and their status.",
            ["route", "status"],
            buckets=(0.001, 0.01, 0.1, 1, 10),
            registry=self.registry,
        )
        self._series = cache(requests.labels)

    def observe(self, route: str, status: int, seconds: float) -> None:
        self._series(route, status).observe(seconds)


class _Collected(Collector):
    def __init__(self, families: list[Metric]) -> None:
        self._families = families

    def collect(self) -> Iterable[Metric]:
        return self._families


@get("/metrics", guards=[auth.admin_guard], security=auth.SECURITY, media_type="text/plain")
async def metrics(runtime: RuntimeDep, caller: CallerDep, state: State) -> Response[str]:
    """Get what is stored, and request counts and durations, in Prometheus's text format."""
    try:
        families = await _from_the_ledger(runtime, caller)
    except StoreError:
        families = []
    families.append(_gauge("store_up", "Whether the ledger answers.", bool(families)))
    families += state.request_metrics.registry.collect()
    return Response(
        generate_latest(_Collected(families)).decode(),
        headers={"content-type": CONTENT_TYPE_PLAIN_0_0_4},
    )


async def _from_the_ledger(runtime: Runtime, caller: Caller) -> list[Metric]:
    found = await reports.gauges(caller, runtime.store)
    stored = asdict(found.totals)
    families = [_gauge(f"stored_{kind}", f"Stored {kind}.", n) for kind, n in stored.items()]
    backed_up_at = (found.backed_up_at or 0) / 1000
    families += [
        _gauge("stored_text_bytes", "The texts of shows and picks.", found.text_bytes),
        _gauge("waiting_questions", "The picks that wait for an answer.", found.pending_picks),
        _gauge("last_backup_timestamp_seconds", "When the last backup ended, or 0.", backed_up_at),
        _gauge("backup_failed", "Whether automatic backups are failing.", found.has_backup_failed),
    ]
    if (cap := runtime.settings.max_storage) is not None:
        families.append(_gauge("max_storage_bytes", "The cap on files and texts together.", cap))
    if (free_bytes := found.free_bytes) is not None:
        families.append(_gauge("disk_free_bytes", "Free on the image folder's disk.", free_bytes))
    await runtime.flush()
    counts = await reports.once_counts(caller, runtime.store)
    for unit in ("images", "bytes"):
        description = f"The {unit} in model requests; the verdict `replaced` is what was saved."
        family = CounterMetricFamily(
            f"picledger_once_{unit}", description, labels=["provider", "verdict"]
        )
        for count in counts:
            family.add_metric([count.provider, count.verdict], getattr(count, unit))
        families.append(family)
    return families


def _gauge(name: str, description: str, value: float) -> Metric:
    return GaugeMetricFamily(f"picledger_{name}", description, value)
