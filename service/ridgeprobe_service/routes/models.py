"""Reading and using a stored model."""

from collections.abc import AsyncIterator
from dataclasses import replace
from typing import Annotated, Literal

from anyio import from_thread
from fastapi import Query, Request, Response
from fastapi.responses import HTMLResponse, StreamingResponse
from pydantic import TypeAdapter, ValidationError
from starlette.concurrency import run_in_threadpool

from ridgeprobe.errors import InvalidInput
from ridgeprobe.model import Model
from ridgeprobe.posterior.fitted import as_levels
from ridgeprobe.problem.questions import Question
from ridgeprobe.uq.indices import Sobol
from ridgeprobe.uq.search import Extremes
from ridgeprobe.uq.statistics import LEVELS, CurveDistribution, Distribution
from ridgeprobe_service import bodies, predictions
from ridgeprobe_service.bodies import BINARY, JSON, NPY, NPZ, SMALL_BYTES
from ridgeprobe_service.context import Call, Context
from ridgeprobe_service.model_cache import CachedModel
from ridgeprobe_service.schemas import (
    Prediction,
    PredictRequest,
    Preimage,
    PreimageRequest,
    StoredModel,
)
from ridgeprobe_store import jobs

router = bodies.router("/v1/models/{model}", "models")
# Points times inputs that one analysis may evaluate: about a minute's work.
ANALYSIS_NUMBERS = 2_000_000_000
# Parsing this much JSON holds the GIL for about a millisecond.
THREAD_JSON_BYTES = 1 << 18
# The values at this many points, of a model this small, are computed on the event loop itself.
INLINE_POINTS, INLINE_MODEL_BYTES = 8, 1 << 20
NPY_HEADER_BYTES = 128
REPORT_POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data:"
EXPORTS = {
    "npz": NPZ,
    "c": "text/x-c",
    "h": "text/x-c",
    "py": "text/x-python",
    "onnx": "application/octet-stream",
    "fmu": "application/zip",
}
Seed = Annotated[int, Query(ge=0, lt=2**32)]
Samples = Annotated[int | None, Query(ge=64, le=1_000_000)]
Entry = Annotated[int | None, Query(description="Which entry of a curve, counted from 0.")]
Levels = Annotated[list[str] | None, Query(description="Levels, such as 0.05,0.95.")]
FLAGS = ("std", "gradient", "noise")
_FLAG = TypeAdapter(bool)


def _flag(request: Request, name: str) -> bool:
    try:
        return _FLAG.validate_python(request.query_params.get(name, False))
    except ValidationError:
        raise InvalidInput(f"{name}: give true or false") from None


# This route reads its own parameters: FastAPI's way costs more than a prediction does.
@router.post(
    "/predict",
    response_model=Prediction,
    responses={200: {"content": {NPY: BINARY, NPZ: BINARY}}},
    openapi_extra={
        "parameters": [
            {"name": "model", "in": "path", "required": True, "schema": {"type": "string"}},
            *({"name": name, "in": "query", "schema": {"type": "boolean"}} for name in FLAGS),
            {"name": "quantiles", "in": "query", "schema": {"type": "string"}},
        ],
        "requestBody": {
            "required": True,
            "content": {JSON: {"schema": PredictRequest.model_json_schema()}, NPY: BINARY},
        },
    },
)
async def predict(request: Request) -> Response:
    """Predict at JSON points, or at an n × d `.npy` array.

    `Accept: application/x-npy` returns the values alone, and `application/x-npz` every field.
    The header `Ridgeprobe-Outside` counts the points beyond the domain.
    """
    call = Context(request)
    cached = await call.model(request.path_params["model"])
    sent_as = bodies.media_type(request, JSON, NPY)
    answer_as = next((kind for kind in (NPZ, NPY) if bodies.accepts(request, kind)), JSON)
    wanted = predictions.Wanted(sent_as, answer_as)
    if request.scope["query_string"]:
        levels = request.query_params.getlist("quantiles")
        flags = {name: _flag(request, name) for name in FLAGS}
        wanted = replace(wanted, **flags, quantiles=as_levels(levels).tolist() if levels else None)  # type: ignore[arg-type]
    body, side = await request.body(), call.parts.side
    if cached.model.size and answer_as == NPY:
        blocks, outside = await side.in_thread(
            request, predictions.streamed, cached.model, body, wanted
        )

        async def each() -> AsyncIterator[bytes]:
            while block := await side.to_its_end(request, next, blocks, b""):
                yield block

        return StreamingResponse(each(), 200, {"Ridgeprobe-Outside": str(outside)}, NPY)
    if _is_trifling(cached, body, wanted):
        reply, outside = predictions.answer(cached.model, body, wanted)
    elif len(body) <= THREAD_JSON_BYTES or JSON not in (sent_as, answer_as):
        reply, outside = await side.in_thread(
            request, predictions.answer, cached.model, body, wanted, from_thread.check_cancelled
        )
    else:
        reply, outside = await call.aside(predictions.answer, cached, body, wanted)
    return Response(reply, media_type=answer_as, headers={"Ridgeprobe-Outside": str(outside)})


def _is_trifling(cached: CachedModel, body: bytes, wanted: predictions.Wanted) -> bool:
    """Whether a prediction costs less than handing it to a thread. A band may factor a matrix."""
    if len(body) > SMALL_BYTES or len(cached.data) > INLINE_MODEL_BYTES or cached.model.size:
        return False
    if not wanted.values_alone:
        return False
    if wanted.sent_as == NPY:
        return len(body) <= 8 * cached.model.domain.dim * INLINE_POINTS + NPY_HEADER_BYTES
    # A body with no other field asks for nothing but the values.
    return body.count(b"[") <= INLINE_POINTS + 1 and body.count(b":") == 1


@router.get("")
async def get_model(model: str, call: Call) -> StoredModel:
    cached = await call.model(model)
    return StoredModel.model_construct(id=model, job=cached.job, **dict(cached.model.summary))


@router.get(
    "/export",
    response_class=Response,
    responses={200: {"content": dict.fromkeys(EXPORTS.values(), BINARY)}},
)
async def export_model(
    model: str,
    call: Call,
    format: Literal["npz", "c", "h", "py", "onnx", "fmu"] = "npz",
    name: Annotated[
        str | None,
        Query(pattern=r"^[A-Za-z][A-Za-z0-9_]{0,49}$", description="The C function's prefix."),
    ] = None,
) -> Response:
    """Download a versioned `.npz` for `ridgeprobe.load`, or a file that needs no ridgeprobe.

    `c` is whole by itself, and `h` is its header. `name` defaults to the output's.
    """
    cached = await call.model(model)
    if format == "npz":
        data, name = cached.data, name or model
    else:
        name, data = await call.aside(_exported, cached, format, name)
    headers = {"Content-Disposition": f'attachment; filename="{name}.{format}"'}
    return Response(data, media_type=EXPORTS[format], headers=headers)


def _exported(model: Model, format: str, name: str | None) -> tuple[str, bytes]:
    from ridgeprobe.export.formats import card_of, written

    card = card_of(model, name or model.summary.output)
    return card.name, written(card, format)


@router.get("/report", response_class=HTMLResponse)
async def report(model: str, call: Call) -> HTMLResponse:
    """Show the model as one self-contained page."""
    cached = await call.model(model)
    spec = await run_in_threadpool(jobs.spec_of, call.account, cached.job)
    page = await call.aside(_report, cached, spec.goal)
    return HTMLResponse(page, headers={"Content-Security-Policy": REPORT_POLICY})


def _report(model: Model, goal: Question | None) -> str:
    return model._now_asked(goal).report()


def _samples(asked: int | None, usual: int, points_each: int, model: Model) -> int:
    most = ANALYSIS_NUMBERS // (points_each * max(model.domain.dim, len(model.domain.free), 100))
    if (asked or 64) > most:
        raise InvalidInput(
            f"samples: the service can take {most} for this model: export it to use more"
        )
    return asked or min(usual, most)


@router.get("/sobol")
async def sobol(model: str, call: Call, samples: Samples = None, seed: Seed = 0) -> Sobol:
    """Estimate Sobol indices and Shapley effects, under the domain's distribution."""
    cached = await call.model(model)
    count = _samples(samples, 4096, cached.model.domain.dim + 2, cached.model)
    return await call.aside(Model.sobol, cached, count, seed)


@router.get("/distribution")
async def distribution(
    model: str,
    call: Call,
    samples: Samples = None,
    seed: Seed = 0,
    entry: Entry = None,
    quantiles: Levels = None,
) -> Distribution | CurveDistribution:
    """Describe one run's output, under the domain's distribution: a curve's by entry."""
    cached = await call.model(model)
    count = _samples(samples, 65_536, 1, cached.model)
    found: Distribution | CurveDistribution = await call.aside(
        Model.distribution, cached, count, seed, entry, as_levels(quantiles or LEVELS)
    )
    return found


@router.get("/extremes")
async def extremes(model: str, call: Call, seed: Seed = 0, entry: Entry = None) -> Extremes:
    """Search the domain for the surrogate's least and greatest values."""
    return await call.aside(Model.extremes, await call.model(model), seed, entry)


@router.post("/preimage")
async def preimage(model: str, body: PreimageRequest, call: Call) -> Preimage:
    """Find the most central valid inputs that have these reduced coordinates."""
    points = await call.aside(Model.preimage, await call.model(model), body.reduced)
    return Preimage(points=points.tolist())
