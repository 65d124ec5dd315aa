"""Health, metrics, and the pages about jobs."""

import time
from pathlib import Path

from fastapi import Request, Response
from fastapi.openapi.docs import get_swagger_ui_html
from fastapi.responses import FileResponse, HTMLResponse
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from ridgeprobe_service import bodies
from ridgeprobe_service.context import Call, Parts
from ridgeprobe_service.problems import Forbidden
from ridgeprobe_service.schemas import Readiness
from ridgeprobe_store import claims
from ridgeprobe_store.database import NO_SPACE
from ridgeprobe_store.errors import Unavailable

router = bodies.router("", "operations")
FULL_SECONDS = 10
STATIC = Path(__file__).parent.parent / "static"
# A report opened from the page inherits this policy, hence inline styles and data images.
PAGE_POLICY = "default-src 'self'; style-src 'unsafe-inline'; img-src data:; frame-ancestors 'none'"


@router.get("/healthz")
def health(request: Request) -> dict[str, str]:
    """Answer 200 once the service can take jobs."""
    claims.workers_alive(request.app.state.parts.database)
    return {"status": "ok"}


@router.get("/readyz", responses={503: {"model": Readiness, "description": "A part is down."}})
def readiness(request: Request, response: Response) -> Readiness:
    """Say whether the database takes writes, and whether the broker and a worker are alive."""
    parts: Parts = request.app.state.parts
    try:
        claims.report_alive(parts.database, "readiness", 0)
        worker = claims.workers_alive(parts.database) > 0
        # A nearly full disk may take this small write, and refuse results.
        cause = NO_SPACE if time.monotonic() < parts.database.last_full + FULL_SECONDS else None
    except Unavailable as error:
        worker, cause = False, error.cause
    broker = parts.sweeper.broker_answers()
    response.status_code = 200 if worker and broker is not False and not cause else 503
    return Readiness(database=not cause, broker=broker, worker=worker, cause=cause)


@router.get("/metrics", include_in_schema=False)
def metrics(call: Call) -> Response:
    """The totals cover every owner, so they are for those whom the operator names."""
    named = [name.strip() for name in call.parts.settings.metrics_owners.split(",")]
    # A caller with no key is on the service's own machine, and keys are not required.
    keyless = not any(named) and not call.request.headers.get("authorization", "").strip()
    if not keyless and call.account.owner not in named:
        raise Forbidden("the totals are only for the owners that RIDGEPROBE_METRICS_OWNERS names")
    return Response(generate_latest(call.parts.registry), media_type=CONTENT_TYPE_LATEST)


@router.get("/", include_in_schema=False)
def page() -> FileResponse:
    headers = {"Content-Security-Policy": PAGE_POLICY, "Cache-Control": "no-store"}
    return FileResponse(STATIC / "index.html", headers=headers)


@router.get("/docs", include_in_schema=False)
def reference() -> HTMLResponse:
    """The pages' sign-in stores the key where ``persistAuthorization`` looks for it."""
    return get_swagger_ui_html(
        openapi_url="openapi.json",
        title="ridgeprobe's API",
        swagger_js_url="static-offline-docs/swagger-ui-bundle.js",
        swagger_css_url="static-offline-docs/swagger-ui.css",
        swagger_favicon_url="data:,",
        swagger_ui_parameters={"persistAuthorization": True},
    )


def script(request: Request) -> FileResponse:
    name = request.url.path.rpartition("/")[2]
    return FileResponse(
        STATIC / name, headers={"Cache-Control": "no-cache"}, media_type="text/javascript"
    )


for _file in STATIC.glob("*.js"):
    router.get(f"/{_file.name}", include_in_schema=False)(script)
