"""`/metrics`, for Prometheus."""

from collections.abc import Iterable
from dataclasses import asdict
from functools import cache

from litestar import Response, get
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

from service.http import openapi
from service.http.request import AppRequest, token_guard
from service.runtime import Runtime
from storage.errors import StoreError

_process = CollectorRegistry()
ProcessCollector(registry=_process)
_requests = Histogram(
    "picledger_request_seconds",
    "Requests by the first part of their path and their status.",
    ["route", "status"],
    buckets=(0.001, 0.01, 0.1, 1, 10),
    registry=_process,
)
_series = cache(_requests.labels)


class _Collected(Collector):
    def __init__(self, families: list[Metric]) -> None:
        self._families = families

    def collect(self) -> Iterable[Metric]:
        return [*self._families, *_process.collect()]


def observe(route: str, status: int, seconds: float) -> None:
    _series(route, status).observe(seconds)


@get("/metrics", guards=[token_guard], security=openapi.SECURITY, media_type="text/plain")
async def metrics(request: AppRequest) -> Response[str]:
    """What is stored and how requests fare, in Prometheus's text format."""
    try:
        families = await _from_the_ledger(request.runtime)
    except StoreError:
        families = []
    families.append(_gauge("store_up", "Whether the ledger answers.", bool(families)))
    return Response(
        generate_latest(_Collected(families)).decode(),
        headers={"content-type": CONTENT_TYPE_PLAIN_0_0_4},
    )


async def _from_the_ledger(runtime: Runtime) -> list[Metric]:
    stored = asdict(await runtime.sweeper.totals())
    families = [_gauge(f"stored_{kind}", f"Stored {kind}.", n) for kind, n in stored.items()]
    if runtime.settings.max_storage is not None:
        families.append(
            _gauge("max_storage_bytes", "The cap on stored bytes.", runtime.settings.max_storage)
        )
    counts = await runtime.sweeper.once_counts()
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
