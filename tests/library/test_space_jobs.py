"""Learning on spaces, and what a model of one implies."""

import numpy as np
import pandas as pd
import pytest
from SALib.analyze import sobol as salib
from SALib.sample import sobol as saltelli
from scipy import stats

from benchmarks.running import learn, nrmse
from ridgeprobe import Input, InvalidInput, Learner, Space, load

UNIT, NORMAL = (0, 1), Input("normal", mean=0, std=1)


def fresh(space, count=500):
    return space.coding.decode(space.from_unit(space.draw(np.random.default_rng(9), count)))


def learnt(f, space, budget, slopes=None, **options):
    """Return the model and the points asked, all of which must be valid."""
    learner, asked = Learner(space, budget, seed=0, gradients=bool(slopes), **options), []
    while not learner.done:
        ids, points = learner.ask()
        asked += list(space.coding.encode(points))
        learner.tell(ids, f(points), slopes and slopes(points))
    assert not space.outside(np.array(asked)).any()
    return load(learner.model.to_bytes()), np.array(asked)


def error(model, f, space):
    return nrmse(model.predict(fresh(space)), f(fresh(space)))


def summed(count, relation):
    return " + ".join(f"x{index}" for index in range(count)) + relation


SKEWED = [stats.lognorm(0.5), stats.gumbel_r(), stats.loguniform(0.01, 3), UNIT] * 10
WEIGHTS = np.random.default_rng(0).normal(size=40) / 8


def ridge(x):
    return np.tanh((x[:, :40] - 0.7) @ WEIGHTS)


@pytest.mark.parametrize("strategy", ["auto", "anchor", "low_rank"])
@pytest.mark.parametrize(
    "ties",
    [(None, None), ({("x0", "x1"): 0.6}, ["x3 + x7 + x11 = 1", "x4 + x15 <= 1.5"])],
    ids=["free", "tied"],
)
def test_a_ridge_in_the_users_units_is_found_whatever_the_marginals(strategy, ties):
    space = Space(SKEWED, *ties)
    budget = 500 if strategy == "low_rank" else 200
    model, asked = learnt(ridge, space, budget, strategy={"kind": strategy}, tolerance=0.01)
    assert model.rank == 1 and model.summary.strategy == strategy.replace("auto", "anchor")
    assert error(model, ridge, space) < 0.02 and (strategy == "low_rank" or len(asked) <= 120)


def test_a_ridge_keeps_the_discrete_inputs_that_matter():
    space = Space([*SKEWED, ["a", "b"], range(5)])

    def f(x):
        return ridge(x) * np.where(x[:, 40] == "b", 2, 1)

    model, _ = learnt(f, space, 220, strategy={"kind": "anchor"})
    assert error(model, f, space) < 0.02 and model.directions.shape == (2, 43)
    assert model.sensitivity[40] > 0.02 and model.sensitivity[41] < 1e-3


def test_a_product_is_fitted_in_logarithms_and_a_sum_is_not():
    space = Space([stats.lognorm(0.8)] * 6)
    for f, logarithmic in ((lambda x: np.prod(x**0.4, axis=1), True), (lambda x: x.sum(1), False)):
        models = [learn(f, space, 40, seed=seed)[0].model for seed in range(3)]
        assert all(model.domain.chart.logarithmic == [logarithmic] * 6 for model in models)
        assert {model.rank for model in models} == {1}
        assert np.median([error(model, f, space) for model in models]) < 0.01


def test_gradients_from_the_client_count_and_come_back_in_the_users_units():
    space = Space([*SKEWED[:8], ["a", "b"]], None, "x3 + x7 = 1")

    def f(x):
        return np.sin(x[:, :8] @ WEIGHTS[:8]) + (x[:, 8] == "b")

    def slopes(x):
        return np.outer(np.cos(x[:, :8] @ WEIGHTS[:8]), np.r_[WEIGHTS[:8], np.nan])

    model, _ = learnt(f, space, 30, slopes)
    found, true = model.gradient(fresh(space, 50)), slopes(fresh(space, 50))
    assert error(model, f, space) < 0.03 and not found[:, 8].any()
    assert np.median(np.abs(found[:, :3] - true[:, :3])) < 0.005


def test_a_rare_level_is_run_or_else_the_error_is_unknown():
    space = Space([UNIT, UNIT, Input("choice", levels=["ok", "cracked"], weights=[0.99, 0.01])])

    def f(x):
        return x[:, 0] + x[:, 1] + 10 * (x[:, 2] == "cracked")

    model, asked = learnt(f, space, 40)
    assert asked[:, 2].sum() >= 3 and model.predict([0.5, 0.5, "cracked"]) == pytest.approx(
        11, abs=0.1
    )
    failing, _ = learnt(lambda x: np.where(f(x) > 5, np.nan, f(x)), space, 30)
    assert failing.error.over == "runs" and failing.std([0.5, 0.5, "cracked"]) > 0.3


def test_a_finite_space_asks_each_point_once_and_then_ends():
    space = Space({"n": range(6), "m": range(6), "c": ["a", "b"]}, None, "n + m <= 5")
    model, asked = learnt(lambda x: x["n"] ** 2 + (x["c"] == "a"), space, 100, tolerance=1e-14)
    # Three points are run again, to check for noise.
    assert len(asked) - 3 == len(np.unique(asked, axis=0)) == 42
    assert model.predict({"n": 3, "m": 1, "c": "a"}) == pytest.approx(10, abs=0.01)
    with pytest.raises(InvalidInput, match="no input is continuous"):
        Learner(space, 100, strategy={"kind": "low_rank"})


def test_noise_leaves_no_point_of_a_small_space_unrun():
    space = Space([range(31)] * 3, None, "7 * x0 + 11 * x1 + 13 * x2 = 200")
    rng = np.random.default_rng(51)
    asked = learnt(lambda x: rng.standard_normal(len(x)), space, 60)[1]
    assert len(np.unique(asked, axis=0)) == 24


def test_an_optimum_among_integers_in_an_equality_is_the_best_of_them_all():
    space = Space([range(31)] * 3, None, "7 * x0 + 11 * x1 + 13 * x2 = 200")
    learner, values = Learner(space, 60, seed=0, goal={"kind": "optimum", "minimize": "y"}), {}
    while not learner.done:
        ids, points = learner.ask()
        values |= {tuple(x): np.sin(97 * x[0] + 13 * x[1] ** 2) for x in points}
        learner.tell(ids, [values[tuple(x)] for x in points])
    assert len(values) == 24 and learner.answer.values["y"] == min(values.values())


def test_a_space_that_was_not_counted_is_never_called_exhausted():
    # The third input is continuous, though the integers leave it three values.
    space = Space([range(3), range(1), (0, 2)], None, "x0 + x2 = 2")
    learner = Learner(space, 30, seed=0, goal={"kind": "optimum", "minimize": "y"})
    while not learner.done:
        ids, points = learner.ask()
        learner.tell(ids, points[:, 0])
    said = {notice.code: notice.message for notice in learner.warnings}
    assert "could not be counted" in said["run_limit"] and not learner.answer.converged


@pytest.fixture(scope="module")
def blend():
    inputs = {"a": UNIT, "b": UNIT, "c": UNIT, "load": NORMAL, "ribs": range(2, 10), "g": 9.81}
    space = Space(
        inputs | {"finish": ["bare", "<b>$x$", "oiled"]}, None, ["a + b + c = 1", "a <= 0.8"]
    )

    def f(x):
        return (
            3 * x["a"]
            + x["b"]
            + x["load"] / 4
            - (x["ribs"] - 6) ** 2 / 9
            + (x["finish"] == "oiled")
        )

    return space, f, learnt(f, space, 80)[0]


def test_extremes_and_preimages_are_points_of_the_space(blend):
    space, _, model = blend
    best = model.extremes().maximum
    assert best.point[:3] == pytest.approx([0.8, 0.2, 0], abs=1e-3)
    assert best.point[3:] == [pytest.approx(3.09, abs=0.01), 6, 9.81, "oiled"]
    assert not model.outside(best.point) and model.predict(best.point) == best.value
    reduced = model.reduce(fresh(space, 8))
    found = model.preimage(reduced)
    assert not model.outside(found).any() and model.reduce(found) == pytest.approx(
        reduced, abs=1e-6
    )
    changes = [{"a": 0.5}, {"ribs": 2.5}, {"g": 9.8}, {"load": 50}]
    valid = dict(zip(space.labels, best.point, strict=True))
    assert model.outside([valid | change for change in changes]).tolist() == [1, 1, 1, 0]


def test_the_distribution_and_the_report_are_the_spaces(blend):
    space, f, model = blend
    found, true = model.distribution(), f(fresh(space, 40_000))
    assert (found.mean, found.std) == pytest.approx((true.mean(), true.std()), abs=0.02)
    assert found.quantiles["0.95"] == pytest.approx(np.quantile(true, 0.95), abs=0.04)
    page = model.report()
    for text in ("Output by finish", "Output by ribs", "Shapley", "a + b + c = 1", "&lt;b&gt;$x$"):
        assert text in page
    assert "<b>" not in page and model.plot()._repr_png_()


def test_a_table_is_a_sample_only_if_it_has_the_spaces_distribution(blend):
    space, f, _ = blend
    frame = pd.DataFrame(fresh(space, 300).tolist(), columns=space.labels)
    for table, over in ((frame[:90], "domain"), (frame[frame.finish != "bare"][:90], "runs")):
        runs = {"points": table, "values": f(table)}
        assert Learner(space, 0, observations=runs, seed=0).model.error.over == over


def test_indices_of_correlated_normals_match_their_closed_forms():
    space = Space([NORMAL, NORMAL, stats.norm(0, 2), NORMAL], {("x1", "x2"): 0.9})
    found = learnt(lambda x: x[:, :3].sum(axis=1), space, 30)[0].sobol(
        groups={"pair": ["x1", "x2"]}
    )
    shift = 1.5 * 0.81
    shapley = np.array([1, 2.8 + shift, 5.8 - shift, 0]) / 9.6
    assert found.dependent and sum(found.shapley) == pytest.approx(1)
    assert (np.abs(found.shapley - shapley) <= 4 * np.array(found.shapley_std) + 1e-4).all()
    assert max(found.shapley_std) < 0.005
    assert found.first == pytest.approx(np.array([1, 2.8**2, 2.9**2, 0]) / 9.6, abs=0.04)
    assert found.total == pytest.approx(np.array([1, 0.19, 0.76, 0]) / 9.6, abs=0.01)
    assert found.groups["pair"].shapley == pytest.approx(8.6 / 9.6, abs=0.01)


def test_shapley_effects_under_an_equality_match_their_closed_form():
    # One input of three explains itself wholly, and a quarter of each other. Two explain all.
    space = Space([UNIT] * 3, None, summed(3, " = 1"))
    found = learnt(lambda x: x[:, 0], space, 20)[0].sobol()
    assert found.shapley == pytest.approx([7 / 12, 5 / 24, 5 / 24], abs=0.04)
    assert found.first == pytest.approx([1, 0.25, 0.25], abs=0.06) and max(found.total) < 1e-9


def test_indices_by_group_match_salibs():
    def f(x):
        return x[:, 0] * x[:, 1] + 2 * x[:, 2] ** 2

    problem = {"num_vars": 3, "names": ["a", "b", "c"], "groups": ["one", "two", "one"]}
    problem |= {"bounds": [[1, 0.5], [0, 0.4], [0, 1]], "dists": ["norm", "lognorm", "unif"]}
    theirs = salib.analyze(problem, f(saltelli.sample(problem, 2**13, seed=0)), seed=0)
    inputs = [
        Input("normal", mean=1, std=0.5, group="one"),
        Input("lognormal", mean=np.exp(0.08), std=stats.lognorm(0.4).std(), group="two"),
        Input("uniform", lower=0, upper=1, group="one"),
    ]
    ours = learnt(f, Space(inputs), 50)[0].sobol(2**14).groups.values()
    assert [group.first for group in ours] == pytest.approx(theirs["S1"], abs=0.02)
    assert [group.total for group in ours] == pytest.approx(theirs["ST"], abs=0.02)
