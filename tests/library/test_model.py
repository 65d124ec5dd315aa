import io
import tracemalloc
import zipfile
from dataclasses import replace

import numpy as np
import pytest
from SALib.analyze import sobol as salib_analysis
from SALib.sample import sobol as salib_sample
from sklearn.utils.estimator_checks import check_estimator

import ridgeprobe
from benchmarks import ridges
from benchmarks.running import learn
from ridgeprobe import Box, InvalidInput, Learner
from ridgeprobe.base import limits
from ridgeprobe.fitting.config import QUICK
from ridgeprobe.posterior.posterior import Posterior
from ridgeprobe.sklearn import RidgeprobeRegressor
from tests.library.test_learning import CUBE, cube, fresh
from tests.support import jobs

MIXED = Box([1, -1, 5, 0, 0, 0], [100, 1, 5, 1e-3, 9, 1], scales=["log", *["linear"] * 5])


def kinked(x):
    return np.abs(MIXED.to_unit(x).sum(axis=1)) + x[:, 1] ** 2 / 3


def ishigami(x):
    return np.sin(x[:, 0]) * (1 + 0.1 * x[:, 2] ** 4) + 7 * np.sin(x[:, 1]) ** 2


@pytest.fixture(scope="module", params=["regression", "process", "additive", "grid"])
def each_kind(request):
    if request.param == "regression":
        return learn(kinked, MIXED, 60, seed=0)[0].model
    rng = np.random.default_rng(0)
    ridge = ridges.gaussians(rng, 12, 4) if request.param == "additive" else ridges.wave(rng, 12)
    kind = "low_rank" if request.param == "grid" else "anchor"
    budget = {"grid": 2500, "additive": 400, "process": 120}[request.param]
    return learn(ridge.f, ridge.domain, budget, strategy={"kind": kind}, seed=0)[0].model


def test_gradients_match_differences_in_the_users_units(each_kind):
    domain = each_kind.domain
    unit = np.random.default_rng(0).uniform(-0.25, 0.25, (5, len(domain.free)))
    step = 1e-4 * np.random.default_rng(1).standard_normal(unit.shape)
    up, down = domain.from_unit(unit + step), domain.from_unit(unit - step)
    expected = np.sum(each_kind.gradient(domain.from_unit(unit)) * (up - down), axis=1)
    assert each_kind.predict(up) - each_kind.predict(down) == pytest.approx(expected, rel=1e-2)


def test_a_saved_model_gives_the_same_bits(each_kind, tmp_path):
    each_kind.save(tmp_path / "model.npz")
    loaded, points = ridgeprobe.load(tmp_path / "model.npz"), fresh(each_kind.domain, 20)
    assert loaded.summary == each_kind.summary
    for method in ("predict", "std", "gradient"):
        assert np.array_equal(getattr(loaded, method)(points), getattr(each_kind, method)(points))
    assert all(array.dtype != object for array in np.load(tmp_path / "model.npz").values())


def rewritten(data, name, change):
    with zipfile.ZipFile(stream := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as new:
        old = zipfile.ZipFile(io.BytesIO(data))
        for member in old.namelist():
            new.writestr(member, change(old.read(member)) if member == name else old.read(member))
    return stream.getvalue()


def test_unusable_files_are_refused_with_the_cause(model, monkeypatch):
    data = model.to_bytes()
    newer = rewritten(data, "header.npy", lambda h: h.replace(b'"version": 3', b'"version": 9'))
    lying = rewritten(data, "a1.npy", lambda a: a[:-8])
    for bad, message in (
        (data[:500], "whole"),
        (b"", "whole"),
        (newer, "upgrade"),
        (lying, "header"),
    ):
        with pytest.raises(InvalidInput, match=message):
            ridgeprobe.load(bad)
    monkeypatch.setattr(limits, "ARCHIVE_BYTES", 1 << 20)
    with pytest.raises(InvalidInput, match="expands"):
        ridgeprobe.load(rewritten(data, "a1.npy", lambda _: bytes(1 << 21)))


def test_points_are_checked_and_outside_ones_marked(model):
    assert np.ndim(model.predict([0] * jobs.DIM)) == 0
    assert model.predict(np.empty((0, jobs.DIM))).shape == (0,)
    assert model.outside([[0] * jobs.DIM, [1.01] * jobs.DIM]).tolist() == [False, True]
    for points, message in (([[1, 2]], "12 numbers"), ([[0] * 12, [np.nan] * 12], "row 1")):
        with pytest.raises(InvalidInput, match=message):
            model.predict(points)


def test_predicting_takes_no_memory_beyond_its_output(model):
    extra = []
    for count in (20_000, 200_000):
        points = fresh(CUBE, count)
        tracemalloc.start()
        values = model.predict(points)
        extra.append(tracemalloc.get_traced_memory()[1] - values.nbytes)
        tracemalloc.stop()
    assert extra[1] < 1.1 * extra[0]


def test_sobol_indices_match_the_closed_form_and_salib():
    model = learn(ishigami, Box([-np.pi] * 3, [np.pi] * 3), 200, seed=0)[0].model
    ours = model.sobol(16_384)
    assert ours.first == pytest.approx([0.3139, 0.4424, 0], abs=0.02)
    assert ours.total == pytest.approx([0.5576, 0.4424, 0.2437], abs=0.02)
    problem = {"num_vars": 3, "names": list("abc"), "bounds": [[-np.pi, np.pi]] * 3}
    values = model.predict(salib_sample.sample(problem, 8192, calc_second_order=False, seed=0))
    theirs = salib_analysis.analyze(
        problem, values, calc_second_order=False, num_resamples=2, seed=1
    )
    assert ours.total == pytest.approx(theirs["ST"], abs=0.02)
    spread = model.distribution()
    assert (spread.mean, spread.std) == pytest.approx((3.5, 3.7208), abs=0.06)


def test_extremes_and_preimages_lie_in_the_domain(model):
    found, corner = model.extremes(), np.sign(jobs.WEIGHTS)
    assert found.maximum.value == pytest.approx(jobs.ridge(corner), abs=0.03)
    assert found.minimum.value == pytest.approx(jobs.ridge(-corner), abs=0.03)
    points = model.preimage([[-2.5], [0.3]])
    assert model.reduce(points) == pytest.approx(np.array([[-2.5], [0.3]]))
    assert not model.outside([*points, found.maximum.point, found.minimum.point]).any()
    with pytest.raises(InvalidInput, match="reduced"):
        model.preimage([[50]])


def test_a_notebook_gets_the_reports_plots(model):
    figure = model.plot()
    assert "Sensitivity" in [axes.get_title("left") for axes in figure.axes]
    assert figure._repr_png_().startswith(b"\x89PNG")


def test_the_regressor_finds_a_ridge_in_a_table():
    points = fresh(cube(jobs.DIM), 80)
    fitted = RidgeprobeRegressor().fit(points[:60], jobs.ridge(points[:60]))
    assert fitted.score(points[60:], jobs.ridge(points[60:])) > 0.99
    assert abs(fitted.components_[0] @ jobs.WEIGHTS) > 0.99


@pytest.mark.thorough
def test_the_regressor_passes_scikit_learns_checks(monkeypatch):
    # The checks make about a hundred fits and judge the interface, so short searches will do.
    brief = replace(QUICK, gp=replace(QUICK.gp, evaluations=5, wavy_inputs=0))
    monkeypatch.setattr(Learner, "_config", replace(brief, without=frozenset({"ridge_networks"})))
    assert {found["status"] for found in check_estimator(RidgeprobeRegressor())} <= {
        "passed",
        "skipped",
    }


@pytest.mark.full_fit
def test_a_quick_copy_answers_for_a_fit_that_it_matches_and_is_stored_with_it():
    domain, weights = cube(45), 0.85 ** np.arange(45)
    points, tests = np.split(fresh(domain, 1100), [100])

    def f(x):
        return np.exp(x @ weights / 3) + np.sin(9 * x[:, 7:].sum(axis=1)) / 20

    observations = {"points": points, "values": f(points)}
    model = ridgeprobe.load(Learner(domain, 0, observations=observations, seed=0).model.to_bytes())
    full = Posterior(domain, replace(model._posterior.predictor, student=None)).mean(tests)[:, 0]
    gap = np.sqrt(np.mean((model.predict(tests) - full) ** 2))
    assert 0 < gap < model.error.rmse / 4
    step = 1e-5 * np.eye(45)
    slopes = (model.predict(tests[0] + step) - model.predict(tests[0] - step)) / 2e-5
    assert model.gradient(tests[0]) == pytest.approx(slopes, abs=1e-6)
