"""An analysis stays under the memory that the docs state, at the limits that they state."""

import tracemalloc

import numpy as np
import pytest

from ridgeprobe import Box, Curve, Learner, Model, Space
from ridgeprobe.base import limits
from ridgeprobe.posterior import Constant
from ridgeprobe.posterior.predictors import ScalarPredictor

CAP_BYTES = 1 << 30


def flat_model(domain):
    """Memory goes with the domain's size, so a constant shows it in far less time than a fit."""
    small = Learner(Box([0], [1]), 0, observations={"points": [[0], [1]], "values": [0, 1]}).model
    domain = domain.parameterisations[0]
    fields = {"domain": domain, "rank": 1, "directions": np.eye(1, domain.columns.max() + 1)}
    summary = small.summary.model_copy(update=fields)
    return Model(summary, ScalarPredictor(Constant(0.0), 0.0, 1.0, 1.0, 0.0), small._diagnostics)


def peak_of(analysis):
    tracemalloc.start()
    try:
        analysis()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_a_choice_of_the_most_levels():
    model = flat_model(Space([list(range(limits.LEVELS)), (0, 1)]))
    for analysis in (
        lambda: model.distribution(300_000),
        lambda: model.sobol(8192),
        model.extremes,
    ):
        assert peak_of(analysis) < CAP_BYTES / 4


def test_the_most_inputs():
    model = flat_model(Space([range(9)] * limits.INPUTS))
    for analysis in (lambda: model.distribution(2000), model.extremes):
        assert peak_of(analysis) < CAP_BYTES


@pytest.mark.thorough
def test_a_curve_of_the_most_entries():
    rng, outputs = np.random.default_rng(0), [Curve(name="T", size=limits.ENTRIES)]
    points = rng.random((40, 2))
    values = np.sin(30 * points @ rng.standard_normal((2, limits.ENTRIES)))
    runs = {"points": points, "values": values}
    model = Learner(Box([0, 0], [1, 1]), 0, outputs=outputs, observations=runs).model
    for analysis in (lambda: model.distribution(1_000_000), lambda: model.sobol(20_000)):
        assert peak_of(analysis) < CAP_BYTES
