"""From a prediction's request body to its reply, in each of the formats."""

from dataclasses import dataclass

import numpy as np
import orjson

from ridgeprobe.base import archive
from ridgeprobe.base.arrays import Array
from ridgeprobe.model import Model
from ridgeprobe.problem.domain import as_points
from ridgeprobe_service.bodies import NPY, NPZ, parse
from ridgeprobe_service.schemas import PredictRequest


@dataclass(frozen=True)
class Wanted:
    sent_as: str
    answer_as: str
    std: bool
    gradient: bool


def answer(model: Model, body: bytes, wanted: Wanted) -> tuple[bytes, int]:
    """Return the reply's body, and how many points lie outside the domain."""
    std, gradient = wanted.std, wanted.gradient
    if wanted.sent_as == NPY:
        points = as_points(model.domain, archive.read_npy(body))
    else:
        request = parse(PredictRequest, body)
        points = as_points(model.domain, request.points)
        std, gradient = std or request.std, gradient or request.gradient
    fields: dict[str, Array] = {
        "values": model.predict(points),
        "outside": np.flatnonzero(model.outside(points)),
    }
    outside = len(fields["outside"])
    if wanted.answer_as == NPY:
        return archive.write_npy(fields["values"]), outside
    if std:
        fields["std"] = model.std(points)
    if gradient:
        fields["gradients"] = model.gradient(points)
    if wanted.answer_as == NPZ:
        return archive.write_npz(fields), outside
    return orjson.dumps(fields, np.ndarray.tolist, orjson.OPT_SERIALIZE_NUMPY), outside
