"""Probabilities of events that name several outputs, inputs and curves."""

import numpy as np
import pytest
from scipy import special

from benchmarks.running import learn
from benchmarks.trials import either
from ridgeprobe import Curve, Input, Space, load
from tests.library.test_goals import NORMAL

PLANE = Space([NORMAL] * 2)


def asked(event, f, domain=PLANE, budget=70, **options):
    goal = {"kind": "probability", "event": event}
    return learn(f, domain, budget, goal=goal, seed=0, **options)[0]


def test_either_of_two_limits_gives_each_ones_share():
    space = Space([Input("normal", mean=200, std=20), Input("normal", mean=0.02, std=0.002)])
    learner = asked(
        "stress > 270 or `<b>sag` > 0.029", lambda x: x, space, outputs=["stress", "<b>sag"]
    )
    answer = learner.answer
    assert answer.converged and answer.probability == pytest.approx(either(3.5, 4.5), rel=0.08)
    modes = [each.value for each in answer.modes.values()]
    assert modes == pytest.approx(special.ndtr([-3.5, -4.5]), rel=0.1)
    assert answer.text.endswith("the likeliest way is stress > 270.")
    page = load(learner.models["stress"].to_bytes()).report()
    assert "&lt;b&gt;sag` &gt; 0.029" in page and "<b>sag" not in page


def test_inputs_are_computed_and_conditions_can_be_joined():
    finish = Input("choice", levels=["bare", "paint"], weights=[0.2, 0.8])
    space = Space({"a": NORMAL, "strength": Input("normal", mean=4, std=1), "finish": finish})
    answer = asked("y > strength and finish == 'bare'", lambda x: x["a"], space).answer
    assert answer.probability == pytest.approx(0.2 * special.ndtr(-4 / 2**0.5), rel=0.1)
    assert answer.modes["finish == 'bare'"].value == pytest.approx(0.2, rel=0.06)


def test_the_peak_of_a_curve_that_moves():
    times = np.linspace(-12, 12, 300)

    def f(x):
        return np.exp(x[:, :1] / 4 - (times - x[:, 1:]) ** 2 / 50)

    answer = asked("2 < max(T)", f, outputs=[Curve(name="T", size=300)]).answer
    assert answer.probability == pytest.approx(special.ndtr(-4 * np.log(2)), rel=0.08)
    assert answer.modes["2 < max(T)"].interval == answer.interval


def test_each_outputs_noise_counts():
    rng = np.random.default_rng(0)
    answer = asked("a - b > 3", lambda x: rng.normal(x, 0.5), budget=60, outputs=["a", "b"]).answer
    true, without = special.ndtr(-3 / np.sqrt([2.5, 2]))
    assert 0.6 * true < answer.probability < 1.6 * true and answer.interval[1] > 1.2 * without
    assert "in one run" in answer.text


@pytest.mark.parametrize(
    ("event", "true"), [("y >= 2", 3 / 6), ("y > 2", 1 / 6), ("2 * y >= 4", 3 / 6)]
)
def test_a_tie_counts_as_its_operator_says(event, true):
    answer = asked(event, lambda x: x.sum(1), Space({"n": range(3), "m": range(2)}), 12).answer
    assert answer.interval[0] < true < answer.interval[1]


def test_no_comparison_counts_the_runs_that_crash():
    def f(x):
        return np.where(x[:, [0]] > 2.2, np.nan, x)

    goal = {"kind": "probability", "event": "a > 2 or b > 2.2", "crashes": "safe"}
    answer = learn(f, Space([NORMAL] * 2), 70, outputs=["a", "b"], goal=goal, seed=0)[0].answer
    # With those, it would be 0.023, and the likelier of the two.
    assert answer.modes["a > 2"].value == pytest.approx(0.0088, abs=0.004)
    assert "the likeliest way is b > 2.2" in answer.text
