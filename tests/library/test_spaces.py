"""Stating a space, and drawing from it."""

import pickle
from itertools import product

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from ridgeprobe import Input, InvalidInput, Learner, Space
from ridgeprobe.problem.space.shorthand import constraint

UNIT, NORMAL = (0, 1), Input("normal", mean=0, std=1)
MIXED = Space({"t": UNIT, "ribs": range(2, 10), "finish": ["bare", "=painted"], "gauge": [2, 3, 5]})
rngs = st.integers(0, 2**32).map(np.random.default_rng)


def drawn(space, count=20_000, seed=0):
    points = space.from_unit(space.draw(np.random.default_rng(seed), count))
    assert not space.outside(points).any()
    return points


def distance(sample, law):
    return stats.kstest(sample, law.cdf).statistic


@pytest.mark.parametrize(
    "frozen",
    [
        *(stats.uniform(2, 3), stats.loguniform(1e-9, 10), stats.norm(1e12, 3), stats.expon(0, 4)),
        *(stats.lognorm(0.8, scale=2e11), stats.gumbel_r(1300, 270), stats.gamma(0.6, scale=2)),
        *(stats.weibull_min(0.7, scale=5), stats.weibull_min(40), stats.beta(2, 5, 1, 3)),
        *(stats.triang(0.2, 1, 4), stats.truncnorm(3, np.inf, loc=1, scale=2)),
    ],
    ids=lambda frozen: frozen.dist.name,
)
def test_each_family_is_scipys(frozen):
    assert distance(drawn(Space({"x": frozen}), 2000)[:, 0], frozen) < 1e-3


@pytest.mark.parametrize("kind", ["normal", "lognormal", "gumbel", "weibull", "gamma"])
def test_mean_and_std_are_the_inputs_own(kind):
    values = drawn(Space([Input(kind, mean=1500, std=350)]))
    assert (values.mean(), values.std()) == pytest.approx((1500, 350), rel=2e-3)
    cut = drawn(Space([Input(kind, mean=1500, std=350, lower=1400, upper=2000)]))
    kept = values[(values > 1400) & (values < 2000)]
    assert stats.ks_2samp(cut[:, 0], kept).statistic < 2e-3


def test_integers_and_weighted_choices_have_their_shares():
    points = drawn(
        Space([range(-1, 3), Input("choice", levels=["a", "b", "c"], weights=[1, 2, 5])])
    )
    assert np.bincount(points[:, 0].astype(int) + 1).tolist() == [5000] * 4
    assert np.bincount(points[:, 1].astype(int)).tolist() == [2500, 5000, 12_500]


def test_correlation_is_the_copulas():
    space = Space(
        {"a": stats.lognorm(1), "b": UNIT, "c": NORMAL},
        {("a", "b"): -0.7},
        correlation_measure="copula",
    )
    ranks = stats.spearmanr(drawn(space)).statistic
    assert ranks[0, 1:] == pytest.approx([6 / np.pi * np.arcsin(-0.35), 0], abs=0.015)


NAMES = [f"x{index}" for index in range(30)]
CONDITIONED = {
    "simplex": (Space([UNIT] * 30, None, " + ".join(NAMES) + " = 1"), stats.beta(1, 29)),
    "thin slab": (Space([UNIT] * 3, None, "0.9999 <= x0 + x1 + x2 <= 1"), stats.beta(1, 2)),
    "corner": (Space([UNIT] * 8, None, " + ".join(NAMES[:8]) + " <= 1"), stats.beta(1, 8)),
    "order": (Space([UNIT] * 6, None, [f"x{i} <= x{i + 1}" for i in range(5)]), stats.beta(1, 6)),
    "triangle": (Space([UNIT] * 2, None, "x0 + x1 <= 1"), stats.beta(1, 2)),
    "gammas": (Space([stats.gamma(2), stats.gamma(5)], None, "x0 + x1 = 1"), stats.beta(2, 5)),
    "tail": (Space([NORMAL] * 2, None, "x0 >= 4"), stats.truncnorm(4, np.inf)),
    "copula": (Space([NORMAL] * 2, {("x0", "x1"): 0.8}, "x1 = 2"), stats.norm(1.6, 0.6)),
    "decades": (
        Space([stats.loguniform(1e-9, 1)], None, "x0 <= 1e-7"),
        stats.loguniform(1e-9, 1e-7),
    ),
    "offset": (Space([(1e9, 1e9 + 1)] * 2, None, "x0 <= x1"), stats.beta(1, 2, 1e9)),
    "fixed term": (Space([UNIT, UNIT, 0.5], None, "x0 + x1 + x2 = 1"), stats.uniform(0, 0.5)),
}


@pytest.mark.parametrize("name", CONDITIONED)
def test_constraints_condition_the_distribution(name):
    space, law = CONDITIONED[name]
    assert distance(drawn(space, 8000)[:, 0], law) < 0.025


def test_chains_burn_in_until_alike_inputs_are_alike():
    points = drawn(Space([stats.loguniform(1e-6, 1)] * 3, None, "x0 + x1 + x2 = 1"), 2000)
    assert points.mean(axis=0) == pytest.approx(1 / 3, abs=0.04)


def test_integers_share_out_a_total_evenly():
    points = drawn(Space([range(7)] * 3, None, "x0 + x1 + x2 = 6"))
    counts = np.unique(points, axis=0, return_counts=True)[1]
    assert len(counts) == 28 and counts / counts.mean() == pytest.approx(1, abs=0.2)


STOCK = "7 * x0 + 11 * x1 + 13 * x2"


@pytest.mark.parametrize(
    ("others", "constraints"),
    [([], [f"{STOCK} = 200"]), ([(0, 0.5)], [f"{STOCK} + x3 = 200.25"])],
    ids=["integers", "with a little slack"],
)
def test_every_solution_of_an_equality_among_integers_is_as_likely(others, constraints):
    points = drawn(Space([range(31)] * 3 + others, None, constraints))[:, :3]
    counts = np.unique(points, axis=0, return_counts=True)[1]
    assert len(counts) == 24 and counts / counts.mean() == pytest.approx(1, abs=0.25)


def test_integers_tied_to_a_continuous_input_are_weighted_by_its_room():
    points = drawn(Space([range(31)] * 3 + [(0, 40)], None, [f"{STOCK} = 200", "x3 <= x0 + 9"]))
    settings, counts = np.unique(points[:, :3], axis=0, return_counts=True)
    rooms = settings[:, 0] + 9
    assert len(counts) == 24 and counts / len(points) == pytest.approx(rooms / rooms.sum(), rel=0.3)


@given(rng=rngs)
def test_a_finite_space_lists_just_its_valid_points(rng):
    weights, valid = rng.integers(-9, 10, (2, 4)) / 10, rng.integers(-2, 4, 4)
    weights[:, 0] += 1
    rules = [{"weights": dict(zip(NAMES, row.tolist(), strict=False))} for row in weights]
    rules[0] |= dict.fromkeys(("lower", "upper"), weights[0] @ valid)
    rules[1] |= {"upper": weights[1] @ valid + 1}
    space = Space([range(-2, 4)] * 4 + [["a", "b"], 7.0], None, rules)
    grid = np.array(list(product(*[range(-2, 4)] * 4, range(2), [7])), float)
    wanted = grid[~space.outside(grid)].tolist()
    assert sorted(space.joint.listed(10_000).tolist()) == wanted
    assert space.joint.listed(len(wanted) - 1) is None


@pytest.mark.parametrize(("law", "count"), [(stats.uniform(), 50), (stats.norm(), 20)])
def test_a_long_order_has_the_spreads_of_a_sorted_sample(law, count):
    space = Space([law] * count, None, [f"x{i} <= x{i + 1}" for i in range(count - 1)])
    exact = np.sort(law.rvs((20_000, count), random_state=0), axis=1)
    assert drawn(space, 8000).std(axis=0) == pytest.approx(exact.std(axis=0), rel=0.08)


def test_a_space_whose_draws_do_not_mix_gets_no_job():
    primes = "100003 * x0 + 200003 * x1 + 300007 * x2 = 60001300000"
    with pytest.raises(InvalidInput, match="'x0', 'x1', 'x2' do not mix"):
        Learner(Space([range(10**6)] * 3, None, primes), 20)


WIDE = {"a": stats.lognorm(0.8), "b": stats.lognorm(0.7)}


@pytest.mark.parametrize("measure", ["pearson", "spearman"])
def test_a_correlation_is_by_the_measure_that_is_stated(measure):
    points = drawn(Space(WIDE, {("a", "b"): -0.4}, correlation_measure=measure), 400_000)
    found = pd.DataFrame(points).corr(measure).iloc[0, 1]
    assert found == pytest.approx(-0.4, abs=0.01)


def test_a_correlation_with_two_readings_or_none_is_refused():
    frame = pd.DataFrame([[1, -0.4], [-0.4, 1]], ["a", "b"], ["a", "b"])
    with pytest.raises(ValueError, match=r"is -0\.27 between their values.*`correlation_measure`"):
        Space(WIDE, frame)
    with pytest.raises(ValueError, match=r"can only lie between -0\.57 and 1\.00"):
        Space(WIDE, {("a", "b"): -0.7}, correlation_measure="pearson")


@given(rng=rngs)
def test_whatever_is_drawn_or_confined_holds_random_constraints(rng):
    size = 10.0 ** rng.integers(-9, 9, 5)
    inputs = [(0, size[0]), stats.lognorm(0.5, scale=size[1]), stats.norm(0, size[2]), (0, size[3])]
    weights, valid = rng.normal(size=(2, 5)) / np.r_[size[:4], 3], np.r_[size[:4] / 2, 3]
    rules = [{"weights": dict(zip(NAMES, row, strict=False))} for row in weights]
    rules[0] |= dict.fromkeys(("lower", "upper"), weights[0] @ valid)
    rules[1] |= {"upper": weights[1] @ valid + 0.1}
    space = Space([*inputs, range(7)], None, rules)
    for unit in (space.draw(rng, 9), space.confine(3 * rng.standard_normal((4, 5)))):
        points = space.from_unit(unit)
        sums, slack = points @ weights.T - weights @ valid, 1e-9 * abs(points) @ abs(weights.T)
        assert (abs(sums[:, 0]) <= slack[:, 0]).all() and (sums[:, 1] <= 0.1 + slack[:, 1]).all()
        assert not (points[:, 4] % 1).any() and not space.outside(points).any()


CLASH = {("x0", "x1"): 0.9, ("x1", "x2"): 0.9, ("x0", "x2"): -0.9}


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (([{"kind": "normal", "mean": 0, "std": -1}],), "`std` must be positive"),
        (([{"kind": "lognormal", "mean": -1, "std": 1}],), "not that of its logarithm"),
        (([{"kind": "beta", "mean": 0.5, "std": 0.6, "lower": 0, "upper": 1}],), "below 0.5"),
        (([{"kind": "normal", "mean": 0, "std": 1, "lower": 9}],), "next to none"),
        (([{"kind": "uniform", "lower": 0, "upper": 1, "mean": 1}],), "remove `mean`"),
        (([{"kind": "integer", "lower": 0.5, "upper": 3}],), "whole numbers"),
        (([["a", "b", "a"]],), "`levels` has 'a' twice"),
        (([[0, 1]],), "bounds or levels"),
        (([stats.cauchy()],), "none of the families"),
        (([stats.lognorm(1, 5)],), "shifted"),
        (([1.0],), "every input is fixed"),
        (([NORMAL] * 3, CLASH), "correlation: .* not positive definite"),
        (([NORMAL, range(3)], {("x0", "x1"): 0.1}), "continuous"),
        (([UNIT] * 2, None, [{"weights": {"x7": 1}, "upper": 1}]), "no input 'x7'"),
        (([UNIT] * 2, None, "x0 + x1 >= 3"), "constraints: no values"),
        (([UNIT] * 2, None, ["x0 + x1 >= 1", "x0 + x1 <= 1"]), "as one constraint"),
        (([range(9)] * 2, None, "2 x0 + 2 x1 = 5"), "constraints: no values"),
        (([range(9)] * 2, None, "x0 < x1"), "for integers write <="),
        (([["normal", 10, 2]],), "a list holds levels"),
        (([NORMAL] * 2, 0.3), "write it as"),
        (([UNIT, 2.0], None, "x1 <= 1"), "fixed inputs alone"),
        (([UNIT, ["a", "b"]], None, "x0 + x1 <= 1"), "is a choice"),
        (([UNIT] * 2, None, "x0 * x1 <= 1"), "cannot read"),
        (([UNIT] * 2, None, ["x0 <= 1"] * 1001), "at most 1000"),
    ],
)
def test_an_impossible_space_is_refused_with_its_cause(arguments, cause):
    with pytest.raises(ValueError, match=cause):
        Space(*arguments)


@pytest.mark.parametrize(
    ("text", "weights", "ends"),
    [
        ("a + b = 1", {"a": 1, "b": 1}, (1, 1)),
        ("2*a - b/4 + 1 >= 0.5 a-b", {"a": 2, "b": -0.25, "a-b": -0.5}, (-1, None)),
        ("1e-3 ≤ wall thickness − 2a ≤ 3", {"wall thickness": 1, "a": -2}, (1e-3, 3)),
        ("3 >= a + 1 >= -2", {"a": 1}, (-3, 2)),
        ("a<b", {"a": 1, "b": -1}, (None, 0)),
    ],
)
def test_a_constraint_is_read_as_written(text, weights, ends):
    found = constraint(text, ["a", "b", "a-b", "wall thickness"])
    assert (found["weights"], (found.get("lower"), found.get("upper"))) == (weights, ends)


def test_levels_go_in_from_any_container():
    columns = {"gauge": [5, 2], "finish": ["=painted", "bare"], "ribs": [2, 9], "t": [0.5, 1]}
    frame, rows = pd.DataFrame(columns), [[0.5, 2, "=painted", 5], [1, 9, "bare", 2.0]]
    containers = [columns, frame, frame.astype({"finish": "category"}), frame.to_dict("records")]
    for each in (*containers, pl.DataFrame(columns, strict=False), rows, np.array(rows)):
        assert MIXED.coding.encode(each).tolist() == [[0.5, 2, 1, 2], [1, 9, 0, 0]]
    for wrong, cause in (
        ([0, 2, 1, 2], "'1' is no level of 'finish'"),
        ([0, 2, "bare"], "rows of 4"),
    ):
        with pytest.raises(InvalidInput, match=cause):
            MIXED.coding.encode(wrong)


def test_a_point_comes_out_with_levels_and_integers_by_name_or_place():
    points = MIXED.coding.decode(np.array([[0.5, 2, 1, 2], [1, 9, 0, 0]]))
    x = pickle.loads(pickle.dumps(points[0]))
    assert repr(dict(x)) == "{'t': 0.5, 'ribs': 2, 'finish': '=painted', 'gauge': 5}"
    assert list(x) == [0.5, 2, "=painted", 5] and np.sqrt(x[:2]).dtype == float
    assert points["finish"].tolist() == ["=painted", "bare"] and points[:, 1].dtype == float
    (other := x.copy())["ribs"] = 7
    assert (other["ribs"], x["ribs"]) == (7, 2) and "t" in x
    numbers = Space({"t": UNIT, "ribs": range(9)}).coding.decode(np.array([0.5, 3.0]))
    assert len(range(numbers["ribs"])) == 3 and type(numbers * 2) is np.ndarray
    assert type(numbers.sum()) is np.float64


@pytest.mark.parametrize(
    ("names", "text", "weights", "upper"),
    [
        (["E", "G"], "E + G <= 2E+5", {"E": 1, "G": 1}, 2e5),
        (["e", "gap"], "2e + gap <= 1e-3", {"e": 2, "gap": 1}, 1e-3),
        (["e1", "e2"], "e1 <= 1e2", {"e1": 1}, 100),
    ],
)
def test_an_input_is_not_found_within_a_numbers_exponent(names, text, weights, upper):
    (rule,) = Space(dict.fromkeys(names, (0, 2 * upper)), constraints=text).constraints
    assert (rule.weights, rule.upper) == (weights, upper)


def test_numbered_columns_out_of_order_are_refused_beside_a_choice():
    frame = pd.DataFrame({"p2": [0.5], "p1": [0.1], "p3": [1]})
    with pytest.raises(ValueError, match="put them in order"):
        Space([UNIT, UNIT, [1, 2, 3]]).coding.encode(frame)
