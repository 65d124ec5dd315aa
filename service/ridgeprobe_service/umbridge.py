"""UM-Bridge 1.0 for one model: its answers, and a server with nothing else on it."""

from typing import Any

import numpy as np
from fastapi import Depends, FastAPI, Request
from fastapi.responses import JSONResponse
from pydantic import BaseModel, Field
from starlette.middleware.body_limit import RequestBodyLimitMiddleware

from ridgeprobe.base import limits
from ridgeprobe.base.fields import Number, Points
from ridgeprobe.errors import InvalidInput
from ridgeprobe.model import Model
from ridgeprobe_service import problems
from ridgeprobe_service.bodies import parse
from ridgeprobe_service.gate import refuse_other_sites
from ridgeprobe_service.server import NO_TELEMETRY
from ridgeprobe_service.side_work import SideWork
from ridgeprobe_store.errors import NotFound

# A request holds one point and one vector.
BODY_BYTES = 1 << 23
# What most UM-Bridge clients ask for. The output's name is accepted too.
NAME = "forward"
SUPPORT = {"Evaluate": True, "Gradient": True, "ApplyJacobian": True, "ApplyHessian": False}


class Message(BaseModel):
    name: str
    input: Points = []
    sens: list[Number] = Field([], fail_fast=True)
    vec: list[Number] = Field([], fail_fast=True)
    inWrt: int = 0
    outWrt: int = 0


class ProtocolRefusal(Exception):
    """Its arguments are the protocol's error type and a message."""


def info(model: Model) -> dict[str, Any]:
    return {"protocolVersion": 1.0, "models": list(dict.fromkeys([NAME, model.summary.output]))}


async def reply(model: Model, operation: str, request: Request, side: SideWork) -> JSONResponse:
    body = await request.body()
    try:
        return await side.to_its_end(request, lambda: JSONResponse(_answer(model, operation, body)))
    except (InvalidInput, ProtocolRefusal) as error:
        kind, message = (
            error.args if isinstance(error, ProtocolRefusal) else ("InvalidInput", str(error))
        )
        return JSONResponse({"error": {"type": kind, "message": message}}, 400)


def standalone(model: Model, loopback: bool) -> FastAPI:
    """Serve ``model`` at the root, for clients such as the C++ one that take no path."""

    async def guard(request: Request) -> None:
        if loopback:
            refuse_other_sites(request.headers)

    app = FastAPI(openapi_url=None, dependencies=[Depends(guard)], telemetry=NO_TELEMETRY)
    side = SideWork()

    @app.get("/Info")
    async def umbridge_info() -> dict[str, Any]:
        return info(model)

    @app.post("/{operation}")
    async def umbridge_call(operation: str, request: Request) -> JSONResponse:
        return await reply(model, operation, request, side)

    problems.install(app, BODY_BYTES)
    app.add_middleware(RequestBodyLimitMiddleware, BODY_BYTES)
    return app


def _answer(model: Model, operation: str, body: bytes) -> dict[str, Any]:
    message, dim = parse(Message, body), model.domain.dim
    if message.name not in (NAME, model.summary.output):
        raise ProtocolRefusal("ModelNotFound", f"name: this server has the model {NAME!r}")
    facts = {
        "ModelInfo": {"support": SUPPORT},
        "InputSizes": {"inputSizes": [dim]},
        "OutputSizes": {"outputSizes": [model.size or 1]},
    }
    if operation in facts:
        return facts[operation]  # type: ignore[return-value]
    if operation not in SUPPORT:
        raise NotFound(f"UM-Bridge has no operation {operation[:40]!r}")
    if not SUPPORT[operation]:
        raise ProtocolRefusal("UnsupportedFeature", f"{operation} is not supported")
    if [len(vector) for vector in message.input] != [dim]:
        raise InvalidInput(f"input: give one vector of {dim} numbers")
    model = model._coded(model.domain.coding.numeric)
    if operation == "Evaluate":
        return {"output": [model.predict(message.input).ravel().tolist()]}
    if message.inWrt or message.outWrt:
        raise InvalidInput("inWrt, outWrt: there is one input vector and one output: give 0")
    if (model.size or 1) * dim > limits.DENSE_NUMBERS:
        raise ProtocolRefusal("UnsupportedFeature", "this model's Jacobian is too large to form")
    gradient = model.gradient(message.input).reshape(-1, dim)
    field, factor, matrix = (
        ("sens", message.sens, gradient.T)
        if operation == "Gradient"
        else ("vec", message.vec, gradient)
    )
    if len(factor) != matrix.shape[1]:
        raise InvalidInput(f"{field}: give {matrix.shape[1]} number(s)")
    if not np.isfinite(product := matrix @ factor).all():
        raise InvalidInput(f"{field}: the result overflows: scale it down")
    return {"output": product.tolist()}
