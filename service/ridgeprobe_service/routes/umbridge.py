"""Each model as a UM-Bridge 1.0 server, at ``/v1/models/{id}/umbridge``.

That protocol has its own error format, and its clients may send no Content-Type, so these routes
stand outside the OpenAPI spec.
"""

from typing import Any

import numpy as np
from fastapi import APIRouter
from fastapi.responses import JSONResponse
from pydantic import BaseModel, Field
from starlette.concurrency import run_in_threadpool

from ridgeprobe.errors import InvalidInput
from ridgeprobe.fields import Number, Points
from ridgeprobe.model import Model
from ridgeprobe_service.bodies import parse
from ridgeprobe_service.context import Call
from ridgeprobe_store.errors import NotFound

router = APIRouter(prefix="/v1/models/{model}/umbridge", include_in_schema=False)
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


class Refusal(Exception):
    """Its arguments are the protocol's error type and a message."""


@router.get("/Info")
async def umbridge_info(model: str, call: Call) -> dict[str, Any]:
    names = dict.fromkeys([NAME, (await call.model(model)).model.summary.output])
    return {"protocolVersion": 1.0, "models": list(names)}


@router.post("/{operation}")
async def umbridge_call(model: str, operation: str, call: Call) -> JSONResponse:
    fitted, body = (await call.model(model)).model, await call.request.body()
    try:
        return JSONResponse(await run_in_threadpool(_answer, fitted, operation, body))
    except (InvalidInput, Refusal) as error:
        kind, message = error.args if isinstance(error, Refusal) else ("InvalidInput", str(error))
        return JSONResponse({"error": {"type": kind, "message": message}}, 400)


def _answer(model: Model, operation: str, body: bytes) -> dict[str, Any]:
    message, dim = parse(Message, body), model.domain.dim
    if message.name not in (NAME, model.summary.output):
        raise Refusal("ModelNotFound", f"name: this server has the model {NAME!r}")
    facts = {
        "ModelInfo": {"support": SUPPORT},
        "InputSizes": {"inputSizes": [dim]},
        "OutputSizes": {"outputSizes": [1]},
    }
    if operation in facts:
        return facts[operation]  # type: ignore[return-value]
    if operation not in SUPPORT:
        raise NotFound(f"UM-Bridge has no operation {operation[:40]!r}")
    if not SUPPORT[operation]:
        raise Refusal("UnsupportedFeature", f"{operation} is not supported")
    if [len(vector) for vector in message.input] != [dim]:
        raise InvalidInput(f"input: give one vector of {dim} numbers")
    if operation == "Evaluate":
        return {"output": [model.predict(message.input).tolist()]}
    if message.inWrt or message.outWrt:
        raise InvalidInput("inWrt, outWrt: there is one input vector and one output: give 0")
    gradient = model.gradient(message.input)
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
