from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from benchmarks.running import learn, nrmse
from ridgeprobe import Box, Curve, Input, InvalidInput, Learner, Space, load
from ridgeprobe.base.names import paired
from ridgeprobe.fitting.config import FULL
from ridgeprobe.fitting.fitters.multifidelity import with_gains
from ridgeprobe.fitting.observations import Observations
from ridgeprobe.posterior.multifidelity import Conversion, LowFidelity

RNG = np.random.default_rng(0)


def rough(x):
    return np.sin(4 * x[:, 0]) * np.cos(3 * x[:, 1]) + x[:, 2]


@pytest.fixture(scope="module")
def source():
    return learn(rough, Box([0] * 3, [1] * 3, names=list("abc")), 70, seed=0)[0]


def codes(learner):
    return {warning.code for warning in learner.warnings}


def test_runs_carry_over_by_name_to_narrower_bounds(source):
    narrow = Box([0.2] * 3, [0.8] * 3, names=list("cab"))
    learner, tests = Learner(narrow, 0, runs_from=[source]), RNG.uniform(0.2, 0.8, (200, 3))
    assert nrmse(learner.model.predict(tests), rough(tests[:, [1, 2, 0]])) < 0.05
    assert "outside_domain" in codes(learner) and "runs_adapted" not in codes(learner)


def test_with_wider_bounds_the_old_runs_make_no_claim_for_the_rest(source):
    learner = Learner(Box([0] * 3, [2] * 3, names=list("abc")), 0, runs_from=source)
    assert learner.model.error.over == "runs"


def test_an_added_or_dropped_input_is_said_for_as_long_as_the_job_lives(source):
    learner = Learner(Box([0, 0, 4], [1, 1, 6], names=list("abd")), 0, runs_from=[source])
    assert learner.done
    (message,) = (w.message for w in learner.warnings if w.code == "runs_adapted")
    assert "d = 5.0" in message and "also varied c" in message


def test_levels_are_matched_by_name():
    first = Learner(
        Space({"t": (0, 1), "m": ["steel", "wood", "foam"]}),
        0,
        observations={
            "points": [[0.1, "steel"], [0.2, "wood"], [0.3, "foam"]],
            "values": [1, 2, 3],
        },
    )
    second = Learner(Space({"m": ["foam", "steel"], "t": (0, 1)}), 0, runs_from=[first])
    runs = second._runs()
    assert (runs.groups[0].block.points.tolist(), runs.values.tolist()) == (
        [[1, 0.1], [0, 0.3]],
        [[1], [3]],
    )
    assert "1 were left out" in second.warnings[0].message


@pytest.mark.parametrize(
    ("names", "outputs", "cause"),
    [
        ("xyz", ["y"], "none of these inputs"),
        ("abc", ["z"], "none of these outputs"),
        ("abc", [Curve(name="y", size=3)], "another size"),
    ],
)
def test_runs_that_do_not_fit_are_refused(source, names, outputs, cause):
    with pytest.raises(InvalidInput, match=cause):
        Learner(Box([0] * 3, [1] * 3, names=list(names)), 9, outputs=outputs, runs_from=[source])


def test_a_base_helps_where_it_can_and_the_model_stands_alone(source):
    domain, tests = Box([0] * 3, [1] * 3, names=list("cab")), RNG.random((300, 3))

    def fine(x):
        return 5 - 2 * rough(x[:, [1, 2, 0]]) + x[:, 1] / 3

    useless = learn(lambda x: np.sin(9 * x[:, 0]), domain, 40, seed=0)[0].model
    ratios = []
    for seed in range(5):
        _, helped, _ = models = [
            learn(fine, domain, 16, seed=seed, base=base)[0].model
            for base in (None, source.model, useless)
        ]
        errors = [nrmse(load(model.to_bytes()).predict(tests), fine(tests)) for model in models]
        ratios.append(np.divide(errors[1:], errors[0]))
    assert (np.median(ratios, axis=0) < [0.3, 1.3]).all()
    assert "cheaper simulator" in helped.report()


def test_gains_never_take_a_base_far_from_its_domain():
    class Wild:
        """Like a polynomial of high degree, it is right only near its domain."""

        def values(self, x):
            return np.tanh(x[:, 0]) + x[:, 1] + np.maximum(np.abs(x[:, 0]) - 1.3, 0) * 1e9

        def gradients(self, x):
            return np.column_stack([np.cosh(x[:, 0]) ** -2, np.ones(len(x))])

    box, points = Box([-1] * 2, [1] * 2), np.random.default_rng(0).uniform(-0.5, 0.5, (30, 2))
    data = Observations.of(points, np.tanh(1.8 * points[:, 0]) + points[:, 1]).standardised()[0]
    base = LowFidelity(Conversion.between(box, box), Wild())
    tuned = with_gains(base, replace(data, spans=box.spans), FULL.multifidelity)
    assert tuned.conversion.rates[0] > 1.4
    assert tuned.values(np.array([[1.0, 0]])) == pytest.approx(np.tanh(1.8), abs=0.1)


def test_a_base_that_garbles_its_minor_inputs_still_helps():
    rng, box = np.random.default_rng(1), Box([-1] * 60, [1] * 60)
    weights, garbled = np.zeros((2, 60))
    weights[:4], garbled[4:] = [1, 0.7, -0.5, 0.4], rng.normal(0, 0.06, 56)
    cheap = SimpleNamespace(
        values=lambda x: x @ (weights + garbled), gradients=lambda x: 0 * x + weights + garbled
    )
    points, tests = rng.uniform(-1, 1, (25, 60)), rng.uniform(-1, 1, (500, 60))
    data = replace(Observations.of(points, points @ weights).standardised()[0], spans=box.spans)
    tuned = with_gains(LowFidelity(Conversion.between(box, box), cheap), data, FULL.multifidelity)
    errors = [
        np.sqrt(1 - np.corrcoef(each.values(tests), tests @ weights)[0, 1] ** 2)
        for each in (cheap, tuned)
    ]
    assert errors[1] < 0.35 * errors[0]


def test_a_curve_builds_on_a_curve():
    domain, along, tests = Box([0] * 3, [1] * 3), np.linspace(0, 1, 25), RNG.random((200, 3))

    def coarse(x):
        return np.sin(5 * x[:, :1] * along + 4 * x[:, 1:2]) + x[:, 2:]

    def fine(x):
        return 1.5 * coarse(x) + along * x[:, :1] / 5

    curve = {"outputs": [Curve(name="y", size=25)], "seed": 0}
    base = learn(coarse, domain, 90, **curve)[0].model
    alone, helped = (
        load(learn(fine, domain, 16, base=b, **curve)[0].model.to_bytes()) for b in (None, base)
    )
    assert nrmse(helped.predict(tests), fine(tests)) < 0.3 * nrmse(
        alone.predict(tests), fine(tests)
    )
    assert np.mean(np.abs(helped.predict(tests) - fine(tests)) < 1.96 * helped.std(tests)) > 0.85
    with pytest.raises(InvalidInput, match="gives 25 entries, and 'y' is one number"):
        Learner(domain, 9, base=base)


def test_a_base_needs_every_input_that_it_varies(source):
    with pytest.raises(InvalidInput, match="needs the input 'c'"):
        Learner(Box([0] * 2, [1] * 2, names=list("ab")), 9, base=source.model)


def test_a_conversion_is_one_domains_coordinates_of_the_others_points():
    load_ = Input("lognormal", mean=2, std=1)
    own = Space({"m": ["b", "a"], "x": load_, "n": range(1, 5), "z": 3.0, "k": ["q"], "w": (1, 2)})
    other = Space({"z": (1, 9), "x": load_, "m": ["a", "c", "b"], "n": (0, 9), "k": ["p", "q"]})
    for ours in own.parameterisations:
        points = ours.coding.decode(ours.from_unit(unit := ours.draw(RNG, 20)))
        for theirs in other.parameterisations:
            expected = theirs.to_unit(theirs.coding.encode({n: points[n] for n in theirs.labels}))
            assert Conversion.between(ours, theirs).of(unit)[0] == pytest.approx(expected)


def test_runs_at_another_value_of_a_pinned_input_are_not_fitted():
    old = learn(lambda x: x[:, 0] * x[:, 1], Box([0, 0.3], [1, 0.3]), 20, seed=0)[0]
    new = learn(lambda x: x[:, 0] * x[:, 1], Box([0, 0.8], [1, 0.8]), 14, runs_from=[old], seed=0)[
        0
    ]
    assert new.model.predict([0.5, 0.8]) == pytest.approx(0.4, abs=1e-3)
    assert any("pinned input" in warning.message for warning in new.warnings)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ({"shape": [3, 4]}, {"shape": [4, 3]}),
        ({"shape": [3, 4]}, {"axis": {"name": "time", "values": list(range(12))}}),
        tuple({"axis": {"name": name, "values": list(range(12))}} for name in ("time", "depth")),
    ],
)
def test_runs_of_a_curve_that_is_laid_out_otherwise_are_refused(old, new):
    runs = {"points": [[0.5]], "values": [np.arange(12.0)]}
    source = Learner(Box([0], [1]), 0, outputs=[{"name": "p"} | old], observations=runs)
    with pytest.raises(InvalidInput, match="another size, shape or axis"):
        Learner(Box([0], [1]), 9, outputs=[{"name": "p"} | new], runs_from=source)


@pytest.mark.parametrize(
    ("ours", "theirs", "places"),
    [
        (["h", "k (W)"], ["k", "h (W/m2K)"], {0: 1, 1: 0}),
        (["P (kW)"], ["P (W)"], {}),
        (["T"], ["T[0]", "T[1]"], {}),
        (["p", "p (inlet)"], ["p (inlet)"], {1: 0}),
    ],
)
def test_a_name_is_matched_without_its_unit_where_that_is_plain(ours, theirs, places):
    assert paired(ours, theirs) == places


def test_runs_from_a_table_with_units_serve_a_job_without_them():
    points = np.random.default_rng(0).random((15, 2))
    given = {"points": points, "values": points @ [1, 2]}
    box = Box([0, 0], [1, 1], ["h (W/m2K)", "power (W)"])
    old = Learner(box, 0, outputs=["T (K)"], observations=given)
    new = Learner(Box([0, 0], [1, 1], ["power", "h"]), 0, outputs=["T"], runs_from=old)
    assert new.model.predict([0.5, 0.25]) == pytest.approx(1.25, abs=0.01)
    assert "runs_adapted" not in {warning.code for warning in new.warnings}
