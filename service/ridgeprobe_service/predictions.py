"""From a prediction's request body to its reply, in each of the formats."""

import io
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import orjson

from ridgeprobe.base import archive, limits
from ridgeprobe.base.arrays import Array, Matrix
from ridgeprobe.errors import InvalidInput
from ridgeprobe.model import Model
from ridgeprobe.posterior.fitted import as_levels
from ridgeprobe.posterior.posterior import check_near
from ridgeprobe.problem.domain import as_points
from ridgeprobe_service.bodies import NPY, NPZ, parse
from ridgeprobe_service.problems import TooLarge
from ridgeprobe_service.schemas import PredictRequest

BLOCK_NUMBERS, CHECKPOINT_ROWS = 1 << 21, 4096


@dataclass(frozen=True)
class Wanted:
    sent_as: str
    answer_as: str
    std: bool = False
    gradient: bool = False
    noise: bool = False
    quantiles: Sequence[float] | None = None

    @property
    def values_alone(self) -> bool:
        return not (self.std or self.gradient or self.noise or self.quantiles)


def _request(model: Model, body: bytes, wanted: Wanted) -> tuple[Matrix, Wanted]:
    """Return the points, and what the query and the body ask for between them."""
    if wanted.sent_as == NPY:
        return as_points(model.domain, archive.read_npy(body)), wanted
    request = parse(PredictRequest, body)
    asked = {
        name: value for name, value in request if name != "points" and value not in (None, False)
    }
    return as_points(model.domain, request.points), replace(wanted, **asked) if asked else wanted


def answer(
    model: Model, body: bytes, wanted: Wanted, checkpoint: Callable[[], None] = lambda: None
) -> tuple[bytes, int]:
    """Return the reply's body, and how many points lie outside the domain.

    The ``checkpoint`` is called between blocks of points, and may raise to end the work.
    """
    points, wanted = _request(model, body, wanted)
    levels = () if wanted.quantiles is None else as_levels(wanted.quantiles)
    each = 1 + wanted.std + wanted.noise + wanted.gradient * model.domain.dim + len(levels)
    each = each * model.size if model.size else len(levels)
    if len(points) * each > limits.REPLY_NUMBERS:
        raise TooLarge(
            f"points: at {each} numbers each, a reply holds {limits.REPLY_NUMBERS // each} of "
            f"them: send fewer, or ask for the values alone with `Accept: {NPY}`"
        )

    def at_points(method: Callable[[Matrix], Array]) -> Array:
        parts = []
        for start in range(0, max(len(points), 1), CHECKPOINT_ROWS):
            checkpoint()
            try:
                parts.append(method(points[start : start + CHECKPOINT_ROWS]))
            except InvalidInput:
                check_near(model.domain, points)  # This counts the row from the request's first.
                raise
        return np.concatenate(parts) if parts[1:] else parts[0]

    fields: dict[str, Array] = {
        "values": at_points(model.predict),
        "outside": np.flatnonzero(model.outside(points)),
    }
    outside = len(fields["outside"])
    if wanted.answer_as == NPY:
        return archive.write_npy(fields["values"]), outside
    if wanted.noise:
        fields["noise"] = at_points(model.noise)
    if len(levels):
        fields["quantiles"] = at_points(partial(model.quantiles, levels=levels))
    if wanted.std:
        fields["std"] = at_points(model.std)
    if wanted.gradient:
        fields["gradients"] = at_points(model.gradient)
    if wanted.answer_as == NPZ:
        return archive.write_npz(fields), outside
    return orjson.dumps(fields, np.ndarray.tolist, orjson.OPT_SERIALIZE_NUMPY), outside


def streamed(model: Model, body: bytes, wanted: Wanted) -> tuple[Iterator[bytes], int]:
    """As :func:`answer`, for a curve's values as an ``.npy`` that is computed as it is sent."""
    points, size = _request(model, body, wanted)[0], model.size or 1
    if len(points) * size > limits.STREAMED_NUMBERS:
        raise TooLarge(f"points: send {limits.STREAMED_NUMBERS // size} at most for this model")
    # Whatever would be refused must be, before the reply begins.
    check_near(model.domain, points)

    def blocks() -> Iterator[bytes]:
        described = {"descr": "<f8", "fortran_order": False, "shape": (len(points), size)}
        np.lib.format.write_array_header_1_0(header := io.BytesIO(), described)
        yield header.getvalue()
        for start in range(0, len(points), rows := max(BLOCK_NUMBERS // size, 1)):
            yield model.predict(points[start : start + rows]).astype("<f8", copy=False).tobytes()

    return blocks(), int(model.outside(points).sum())
