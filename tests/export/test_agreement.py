"""Every export gives the model's own numbers, for every kind of surrogate, domain and output."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from benchmarks.running import learn, nrmse
from ridgeprobe import Box, Learner, Model, Space, load
from ridgeprobe.fitting.config import FULL
from ridgeprobe.posterior.predictors import ScalarPredictor
from tests.seams import test_domains, test_posteriors
from tests.support import exports, jobs

RELEASED = sorted((Path(__file__).parents[1] / "releases").glob("v*/models/*.npz"))
CUBE = Box([-1] * 3, [1] * 3)


def assert_agrees(model, folder, formats=("c", "py", "onnx")):
    domain, rng = model.domain, np.random.default_rng(0)
    points = domain.from_unit(domain.draw(rng, 40))
    points[30:, 0] *= 1.5
    given = domain.coding.decode(points)
    expected, points = model.predict(given), np.asarray(domain.coding.numeric.decode(points))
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


@test_posteriors.each
def test_every_surrogate(surrogate, small, tmp_path):
    predictor = ScalarPredictor(surrogate, 5.0, 2.0, 1.0, 0.0)
    assert_agrees(Model(small.summary, predictor, small._diagnostics), tmp_path)


@pytest.mark.parametrize("path", RELEASED, ids=lambda path: f"{path.parts[-3]}-{path.stem}")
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
        # An FMU takes an integer as one.
        assert outside.tolist() == [False, True, format != "fmu", True, True], format
        assert np.isnan(values).tolist() == [False, False, False, True, True], format


@pytest.mark.parametrize("levels", [[1, 2, 4], [0.5, 2, 1e10]])
def test_a_numeric_level_is_given_by_its_value(levels, tmp_path):
    space = Space({"plies": levels, "t": (0, 1)})
    model = fitted(space, lambda x: x[:, 0] ** 2 + x[:, 1]).model
    for format in ("c", "onnx", "fmu"):
        points = np.array([[2, 0.5], [3, 0.5], [0, 0.5]])
        values, outside = exports.run(model, points, tmp_path / f"model.{format}")
        assert values[0] == pytest.approx(model.predict([2, 0.5]), abs=1e-9), format
        assert np.isnan(values[1:]).all() and outside.tolist() == [False, True, True], format


@pytest.mark.parametrize(("offset", "scale"), [(3e-50, 1e-50), (0.0, 1 + 2e-8), (1e60, 1e55)])
def test_constants_that_single_precision_would_lose(small, offset, scale, tmp_path):
    predictor = replace(small._posterior.predictor, offset=offset, scale=scale)
    model, points = Model(small.summary, predictor, small._diagnostics), np.eye(3) / 2
    values, _ = exports.run(model, points, tmp_path / "model.onnx")
    assert values == pytest.approx(model.predict(points), rel=0, abs=1e-9 * scale)


@pytest.mark.full_fit
def test_a_metric_learns_that_neighbours_act_together_and_is_exported(tmp_path, monkeypatch):
    """The output is a sum of squares of running sums, as a feeder's losses are of its loads."""

    def losses(x):
        return np.sum(np.cumsum(x + 0.3, axis=1) ** 2, axis=1)

    box, errors = Box([-1] * 24, [1] * 24), []
    tests = box.draw(np.random.default_rng(5), 300)
    for metric in (None, FULL.metric):
        others = frozenset({"gaussian_process", "ridge_networks", "refined_ridge"})
        monkeypatch.setattr(Learner, "_config", replace(FULL, metric=metric, without=others))
        model = fitted(box, losses, 70).model
        errors.append(nrmse(model.predict(tests), losses(tests)))
    assert errors[1] < 0.5 * errors[0] and errors[1] < 2 * model.error.nrmse
    assert_agrees(load(model.to_bytes()), tmp_path)
