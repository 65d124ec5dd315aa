"""Every export gives the model's own numbers, for every kind of surrogate, domain and output."""

from pathlib import Path

import numpy as np
import pytest

from benchmarks.running import learn
from ridgeprobe import Box, Learner, Model, load
from ridgeprobe.surrogates.predictor import Predictor
from tests.seams import test_domains, test_surrogates
from tests.support import exports, jobs

RELEASED = sorted((Path(__file__).parents[1] / "releases/v1/models").glob("*.npz"))
CUBE = Box([-1] * 3, [1] * 3)


def assert_agrees(model, folder, formats=("c", "py", "onnx")):
    domain, rng = model.domain, np.random.default_rng(0)
    points = domain.from_unit(domain.draw(rng, 40))
    points[30:, 0] *= 1.5
    given = domain.coding.decode(points)
    expected = model.predict(given)
    for format in formats:
        values, outside = exports.run(model, points, folder / f"model.{format}")
        spread = np.sqrt(expected.var(axis=0).mean())
        assert values == pytest.approx(expected, rel=0, abs=1e-9 * spread + 1e-14), format
        assert np.array_equal(outside, model.outside(given)), format


def fitted(domain, f, runs=30, **options):
    points = domain.from_unit(domain.draw(np.random.default_rng(1), runs))
    runs = {"points": domain.coding.decode(points), "values": f(points)}
    return Learner(domain, 0, seed=0, observations=runs, **options)


@pytest.fixture(scope="module")
def small():
    return fitted(CUBE, lambda x: np.sin(x).sum(axis=1)).model


@test_surrogates.each
def test_every_surrogate(surrogate, small, tmp_path):
    predictor = Predictor(surrogate, 5.0, 2.0, 1.0, 0.0)
    assert_agrees(Model(small.summary, predictor, small._diagnostics), tmp_path)


@pytest.mark.parametrize("path", RELEASED, ids=lambda path: path.stem)
def test_every_released_model(path, tmp_path):
    assert_agrees(load(path), tmp_path)


@test_domains.each
def test_every_domain(domain, tmp_path):
    model = fitted(domain, lambda x: np.sin(domain.to_unit(x) / 2).sum(axis=1)).model
    assert_agrees(model, tmp_path, exports.RUNNERS)


def test_a_curve(tmp_path):
    box = Box(jobs.BOX["lower"], jobs.BOX["upper"])
    assert_agrees(learn(jobs.wave, box, 70, outputs=[jobs.WAVE], seed=0)[0].model, tmp_path)


def test_a_field_that_builds_on_a_base(tmp_path):
    def field(x):
        return np.sin(x @ np.arange(18).reshape(3, 6) / 9).reshape(-1, 2, 3)

    outputs = [{"name": "p", "shape": [2, 3]}]
    base = fitted(CUBE, field, 40, outputs=outputs).model
    model = fitted(CUBE, lambda x: 2 * field(x) + x[:, :1, None], 14, outputs=outputs, base=base)
    assert any(name.startswith("base_") for name in model.model.summary.members)
    assert_agrees(model.model, tmp_path, exports.RUNNERS)


def test_a_point_that_breaks_a_constraint_or_is_no_level_is_outside(tmp_path):
    space = test_domains.SPACE
    model = fitted(space, lambda x: x.sum(axis=1)).model
    points = np.tile([9.0, 0.2, 0.3, 1.5, 4, 2, 1], (5, 1))
    points[1, 1], points[2, 5], points[3, 6], points[4, 0] = 0.9, 2.5, 7, np.nan
    for format in ("c", "onnx", "fmu"):
        values, outside = exports.run(model, points, tmp_path / f"model.{format}")
        assert outside.tolist() == [False, True, True, True, True], format
        assert np.isnan(values).tolist() == [False, False, False, True, True], format
