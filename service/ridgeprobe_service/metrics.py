"""Prometheus metrics and the request log."""

import time
from collections.abc import Iterator
from contextlib import suppress

import structlog
from prometheus_client import CollectorRegistry, Counter, Histogram, ProcessCollector
from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.registry import Collector
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from ridgeprobe_store import claims, jobs
from ridgeprobe_store.database import Database
from ridgeprobe_store.errors import Unavailable

log = structlog.get_logger(__name__)
BUCKETS = (0.001, 0.005, 0.025, 0.1, 0.5, 2.5, 10, 60)
MOST_DUE = 10_000


class DatabaseGauges(Collector):
    def __init__(self, database: Database) -> None:
        self._database = database

    def collect(self) -> Iterator[Metric]:
        up = 0
        with suppress(Unavailable):
            states, statuses = jobs.totals(self._database)
            for name, label, counts in (("jobs", "state", states), ("points", "status", statuses)):
                gauge = GaugeMetricFamily(f"ridgeprobe_{name}", f"All {name}.", labels=[label])
                for value, count in counts.items():
                    gauge.add_metric([value], count)
                yield gauge
            due = len(claims.due(self._database, MOST_DUE))
            yield GaugeMetricFamily("ridgeprobe_jobs_due", "Jobs waiting for a worker.", due)
            alive = claims.workers_alive(self._database)
            yield GaugeMetricFamily("ridgeprobe_workers", "Live worker processes.", alive)
            up = 1
        yield GaugeMetricFamily("ridgeprobe_database_up", "Whether the database answers.", up)


def registry_for(database: Database) -> CollectorRegistry:
    registry = CollectorRegistry()
    registry.register(DatabaseGauges(database))
    ProcessCollector(registry=registry)
    return registry


class Measured:
    def __init__(self, app: ASGIApp, registry: CollectorRegistry) -> None:
        self.app = app
        self._requests = Counter(
            "ridgeprobe_requests", "Requests answered.", ["route", "status"], registry=registry
        )
        self._seconds = Histogram(
            "ridgeprobe_request_seconds",
            "Time to answer.",
            ["route"],
            buckets=BUCKETS,
            registry=registry,
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        started, status = time.perf_counter(), 500

        async def noting(message: Message) -> None:
            nonlocal status
            status = message.get("status", status)
            await send(message)

        try:
            await self.app(scope, receive, noting)
        finally:
            route = getattr(scope.get("route"), "name", "none")
            self._requests.labels(route, status).inc()
            self._seconds.labels(route).observe(time.perf_counter() - started)
            # An outage has its own warning, which does not repeat.
            if status >= 400 and status != 503:
                job = scope.get("path_params", {}).get("job")
                log.info("request_refused", route=route, status=status, job=job and job[:40])
