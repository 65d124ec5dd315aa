"""Each model as a UM-Bridge 1.0 server, at ``/v1/models/{id}/umbridge``.

That protocol has its own error format, and its clients may send no Content-Type, so these routes
stand outside the OpenAPI spec.
"""

from typing import Any

from fastapi import APIRouter
from fastapi.responses import JSONResponse

from ridgeprobe_service import umbridge
from ridgeprobe_service.context import Call

router = APIRouter(prefix="/v1/models/{model}/umbridge", include_in_schema=False)


@router.get("/Info")
async def umbridge_info(model: str, call: Call) -> dict[str, Any]:
    return umbridge.info((await call.model(model)).model)


@router.post("/{operation}")
async def umbridge_call(model: str, operation: str, call: Call) -> JSONResponse:
    cached = await call.model(model)
    return await umbridge.reply(cached.model, operation, call.request, call.parts.side)
