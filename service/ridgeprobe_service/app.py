"""Put the service together."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import cache
from typing import Any

from fastapi import FastAPI
from fastapi_offline import FastAPIOffline
from starlette.middleware.body_limit import RequestBodyLimitMiddleware

from ridgeprobe import __version__
from ridgeprobe_service import problems
from ridgeprobe_service.context import Parts
from ridgeprobe_service.gate import Gate
from ridgeprobe_service.metrics import Measured, registry_for
from ridgeprobe_service.model_cache import ModelCache
from ridgeprobe_service.routes import batches, jobs, models, operations, runs, umbridge
from ridgeprobe_service.server import NO_TELEMETRY
from ridgeprobe_service.side_work import SideWork
from ridgeprobe_service.sweeper import Sweeper
from ridgeprobe_service.watcher import Watcher
from ridgeprobe_store.database import Database
from ridgeprobe_store.settings import Settings

DESCRIPTION = """\
Create a job, ask for batches of points, tell their results, then predict from the model.
Points and gradients are always in your own units. Expect new fields in replies, and new values of
`phase` and `code`.
"""


@asynccontextmanager
async def _lifespan(app: FastAPI) -> AsyncIterator[None]:
    parts: Parts = app.state.parts
    parts.sweeper.start()
    yield
    parts.sweeper.stop()


def _routes() -> FastAPI:
    app: FastAPI = FastAPIOffline(
        title="ridgeprobe",
        version=__version__,
        description=DESCRIPTION,
        docs_url=None,
        redoc_url=None,
        # Like every address on the pages, this is relative: a proxy may add a prefix.
        servers=[{"url": "."}],
        openapi_tags=[{"name": name} for name in ("jobs", "ask and tell", "models")],
        lifespan=_lifespan,
        telemetry=NO_TELEMETRY,
    )
    # Routes are tried in order, and predictions are the most frequent.
    for module in (models, batches, runs, jobs, umbridge, operations):
        app.include_router(module.router)
    return app


def openapi() -> dict[str, Any]:
    spec = _routes().openapi()
    spec["components"]["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
    spec["security"] = [{}, {"key": []}]
    return spec


def create_app(settings: Settings, database: Database) -> FastAPI:
    app, registry = _routes(), registry_for(database)
    sweeper = Sweeper(database, settings.broker_url)
    watcher, side = Watcher(database), SideWork(settings.niceness)
    app.state.parts = Parts(settings, database, watcher, sweeper, ModelCache(), side, registry)
    app.openapi = cache(openapi)  # type: ignore[method-assign]
    problems.install(app, settings.max_body_bytes)
    app.add_middleware(RequestBodyLimitMiddleware, settings.max_body_bytes)
    app.add_middleware(Gate, settings, database)
    app.add_middleware(Measured, registry)
    return app
