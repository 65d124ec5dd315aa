"""Handing points out."""

import time
from collections.abc import AsyncIterator

import numpy as np
import orjson
from fastapi import Request, Response
from fastapi.responses import StreamingResponse
from starlette.concurrency import run_in_threadpool

from ridgeprobe.base import archive
from ridgeprobe.base.states import LIVE
from ridgeprobe.problem.runs import as_steps
from ridgeprobe_service import bodies
from ridgeprobe_service.bodies import BINARY, JSON, NPZ
from ridgeprobe_service.context import Call, IdempotencyKey
from ridgeprobe_service.schemas import Batch, BatchRequest, Lease, RenewRequest
from ridgeprobe_service.watcher import has_a_point
from ridgeprobe_store import batches
from ridgeprobe_store.views import moment

router = bodies.router("/v1/jobs/{job}/batches", "ask and tell")
# Copying more than this into one reply costs more than sending it in pieces.
COPIED_BYTES = 1 << 20


@router.post("", response_model=Batch, responses={200: {"content": {NPZ: BINARY}}})
async def ask(
    job: str, call: Call, body: BatchRequest | None = None, idempotency_key: IdempotencyKey = None
) -> Response:
    """Lease points, waiting up to `wait` seconds for some. An ended job answers at once."""
    terms, watcher = body or BatchRequest(), call.parts.watcher
    # A retry may wait for less time, and still be the same request.
    retry = call.retry(idempotency_key, terms.model_copy(update={"wait": 0}))
    deadline = time.monotonic() + terms.wait

    def attempt() -> tuple[Response, bool]:
        batch = batches.lease(call.account, job, terms.max_points, terms.lease_seconds, retry)
        settled = batch.id is not None or batch.state not in LIVE
        return _encode(batch, call.request), settled

    while True:
        reply, settled = await run_in_threadpool(attempt)
        if settled or watcher.closing or (left := deadline - time.monotonic()) <= 0:
            return reply
        await watcher.until(job, has_a_point, left)
        # Points leased to a client that has gone would sit idle for a whole lease.
        if await call.request.is_disconnected():
            return reply


def _encode(batch: batches.Batch, request: Request) -> Response:
    expires_at = batch.expires_at and f"{moment(batch.expires_at):%Y-%m-%dT%H:%M:%S.%fZ}"
    texts = {"state": batch.state, "batch": batch.id, "expires_at": expires_at}
    ids = np.array(batch.points.ids, np.int64)
    steps = bodies.accepts(request, f"{NPZ}; steps=1") and as_steps(batch.points.groups, ids)
    arrays = {"ids": ids, "seeds": batch.points.seeds} | (
        steps or {"points": batch.points.expand()}
    )
    if bodies.accepts(request, NPZ):
        arrays |= {name: np.array(text or "") for name, text in texts.items()}
        if steps or arrays["points"].nbytes <= COPIED_BYTES:
            return Response(archive.write_npz(arrays), media_type=NPZ)
        pieces = archive.npz_pieces(arrays)
        return StreamingResponse(
            _each(pieces), headers={"Content-Length": str(sum(map(len, pieces)))}, media_type=NPZ
        )
    return Response(
        orjson.dumps(texts | arrays, option=orjson.OPT_SERIALIZE_NUMPY), media_type=JSON
    )


async def _each(pieces: list[memoryview]) -> AsyncIterator[memoryview]:
    for piece in pieces:
        yield piece


@router.post("/{batch}/renew")
def renew(job: str, batch: str, call: Call, body: RenewRequest | None = None) -> Lease:
    """Start the lease again, and list the ids that it still holds: none, once it has lapsed."""
    ids, expires_at = batches.renew(call.account, job, batch, body.lease_seconds if body else None)
    return Lease(ids=ids, expires_at=None if expires_at is None else moment(expires_at))


@router.delete("/{batch}", status_code=204)
def give_back(job: str, batch: str, call: Call) -> None:
    """Return the points that have no result yet. This does not count towards `max_attempts`."""
    batches.give_back(call.account, job, batch)
