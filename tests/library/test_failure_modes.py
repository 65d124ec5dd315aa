"""Hidden modes of failure, crashes and wild values, and what an answer says that it ruled out."""

from unittest.mock import patch

import numpy as np
import pytest
from scipy import special

from benchmarks.running import learn
from benchmarks.trials import either, turned
from ridgeprobe import Input, Learner, Space
from ridgeprobe.acquisition.limit_state import slid_to
from ridgeprobe.fitting.config import FULL
from ridgeprobe.fitting.observations import Observations
from ridgeprobe.fitting.online.failure_modes import ModeFinder
from ridgeprobe.fitting.online.regimes import regime_of
from ridgeprobe.goals import loop
from ridgeprobe.uq.unexplored import SearchConfig, unexplored
from tests.library.test_goal_loop import spoilt
from tests.library.test_goals import NORMAL, codes

FAILS = {"kind": "probability", "below": 0}
PLANE = Space([NORMAL] * 2)


def test_the_likelier_mode_is_found_under_one_of_another_scale():
    space = Space([Input("normal", mean=200, std=20), Input("normal", mean=0.02, std=0.002)])
    learner = learn(lambda x: np.min([270, 0.029] - x, axis=1), space, 120, goal=FAILS, seed=0)[0]
    answer = learner.answer
    assert answer.probability == pytest.approx(either(3.5, 4.5), rel=0.15)
    assert answer.design_points[0] == pytest.approx([270, 0.02], rel=0.03)
    assert answer.ruled_out.probability < answer.probability / 10
    assert answer.ruled_out.directions > 0.9 and "would have shown" in learner.model.report()


def each_margin(x):
    return np.array([0.85 - 0.1 * x[:, 0], 4 - x[:, 0], 3.6 - x[:, 1]])


def modes_of(points):
    """Return the hidden modes that a round keeps, if the one before had told their runs apart."""
    modes = ModeFinder.modes

    def from_true_labels(finder, _, new, anew):
        runs = finder._runs
        labels = each_margin(finder._prepared.domain.from_unit(runs.points)).argmin(axis=0)
        return modes(finder, [runs.ids[labels == 1], runs.ids[labels == 2]], new & False, anew)

    runs = {"points": points, "values": each_margin(points).min(axis=0)}
    with (
        patch.object(ModeFinder, "modes", from_true_labels),
        patch.object(loop, "_evidence", wraps=loop._evidence) as seen,
    ):
        Learner(PLANE, 0, goal=FAILS, observations=runs, seed=0).finish()
    return seen.call_args.args[2].hidden_modes


def runs_of_each_mode(rng):
    lows, highs = [[-3, -3], [3.7, -3], [-3, 3.2]], [[2.5, 2], [6, 2], [2.5, 6]]
    return rng.uniform(lows, highs, (16, 3, 2)).reshape(-1, 2)


@pytest.mark.parametrize("seed", range(2))
def test_a_mode_keeps_its_values_though_most_of_its_runs_tie_at_an_inputs_end(seed):
    rng = np.random.default_rng(seed)
    at_end = np.column_stack([np.full(30, 7.0), rng.uniform(-4, 4, 30)])
    modes = modes_of(np.vstack([runs_of_each_mode(rng), at_end]))
    assert sorted((len(mode.ids), mode.valued) for mode in modes) == [(16, True), (46, True)]


def test_a_modes_runs_stop_short_of_where_another_would_hide_it():
    mode = max(
        modes_of(runs_of_each_mode(np.random.default_rng(0))),
        key=lambda each: each.posterior.mean(np.array([[0.0, 6]]))[0, 0],
    )

    def slid(masked):
        rays = np.array([[3.0, 2], [2.5, 1.5]])
        return slid_to(mode.posterior, PLANE.distribution, rays, 0.5, masked)

    freely, short = slid(lambda x: np.zeros(len(x), bool)), slid(lambda x: x[:, 0] > 4)
    assert freely[:, 1] == pytest.approx(3.6, abs=0.1) and (freely[:, 0] > 5).all()
    assert (short[:, 0] <= 4).all()


def test_an_observed_failure_outranks_a_fit_that_calls_it_safe():
    points = np.vstack([np.random.default_rng(0).normal(size=(40, 2)), [0, 2.9]])
    runs = {"points": points, "values": np.append(5 - points[:-1, 0], -30)}
    answer = Learner(PLANE, 0, goal=FAILS, observations=runs, seed=0).answer
    assert not answer.converged and answer.interval[1] > special.ndtr(-2.9)
    # Nothing could confirm it, so it may also be a wild value.
    assert answer.interval[0] < 2 * special.ndtr(-5)


def test_wild_values_that_look_like_a_mode_are_repeated_and_dropped():
    f = spoilt(spoilt(lambda x: 3 - x[:, 0], 4, -20), 12, -21)
    learner = learn(f, PLANE, 80, goal=FAILS, seed=0)[0]
    assert learner.answer.probability == pytest.approx(special.ndtr(-3), rel=0.1)
    assert "wild_values" in codes(learner) and not learner.model.summary.noise


@pytest.mark.parametrize("seed", range(5))
def test_a_switch_of_formula_is_placed_between_its_runs_and_none_is_seen_in_a_smooth_one(seed):
    points = np.random.default_rng(seed).uniform(-1, 1, (70, 4))
    smooth = np.exp(points @ turned(4, 1)[:, 0]) + points[:, 0] * points[:, 1]
    hot = points[:, 2] > 0.2
    switched = np.where(hot, 3 * points[:, 3], 1 - points[:, 0] + smooth / 50)

    def regime(values):
        standard = Observations.of(points, values).standardised()[0]
        return regime_of(standard, FULL.online.regime_gain)

    assert regime(smooth) is None
    assert regime(switched).values(points) == pytest.approx(np.where(hot, 1, -1))


def switching(x):
    return np.where(x[:, 0] > 0.8, np.expm1((2.5 - x[:, 1]) / 8), (3.6 - x[:, 2]) / 6)


def runs_beside_a_gap(rng):
    """No run lies between 0.6 and 1.3 in the first input, and one lies at 1.4."""
    points = np.vstack([rng.normal(0, 1.6, (180, 3)), [1.4, 0, 0]])
    return points[(points[:, 0] < 0.6) | (points[:, 0] > 1.3)]


@pytest.mark.parametrize("seed", range(3))
def test_a_run_at_which_both_formulas_agree_does_not_place_the_switch(seed):
    points = np.vstack([runs_beside_a_gap(np.random.default_rng(seed)), [1.2, 0, 0]])
    points[-1, 2] = 3.6 - 6 * switching(points)[-1]
    standard = Observations.of(points, switching(points)).standardised()[0]
    switch = regime_of(standard, FULL.online.regime_gain)
    assert switch.axis == 0 and switch.low < 0.8 < switch.high < 1.5


def test_a_fit_is_in_doubt_between_both_formulas_wherever_the_switch_may_lie():
    points = runs_beside_a_gap(rng := np.random.default_rng(0))
    runs = {"points": points, "values": switching(points)}
    with patch.object(loop, "_evidence", wraps=loop._evidence) as seen:
        Learner(Space([NORMAL] * 3), 0, goal=FAILS, observations=runs, seed=0).finish()
    posterior = seen.call_args.args[2].fits[0].posterior
    middle = (points[points[:, 0] < 0.8, 0].max() + points[points[:, 0] > 0.8, 0].min()) / 2
    tests = np.array([[-1, 2.5, 0], [middle, 2.5, 0], [2, 2.5, 0]])
    paths = posterior.paths(400, rng)(tests)[:, 0]
    assert np.quantile(paths[1], [0.3, 0.7]) == pytest.approx([0, 0.6], abs=0.05)
    means, stds = posterior.latent_moments(tests)
    assert stds[1] > 0.49 * abs(means[2] - means[0]) > 10 * stds[[0, 2]].max()
    assert posterior.latent_covariance(tests).diagonal() == pytest.approx(stds**2)


def test_crashes_in_a_region_are_read_both_ways_until_the_user_chooses():
    def f(x):
        return np.where(x[:, 1] < -1.5, np.nan, 3 - x[:, 0])

    learner = learn(f, PLANE, 80, goal=FAILS, seed=0)[0]
    failing, safe = either(3, 1.5), either(3, 1.5) - either(1.5)
    lower, upper = learner.answer.interval
    assert 0.7 * safe < lower < 1.05 * safe and 0.9 * failing < upper < 1.6 * failing
    assert "if a crash counts" in learner.answer.text and "crash_region" in codes(learner)
    for crashes, true in (("safe", safe), ("fail", failing)):
        learner.extend(goal=FAILS | {"crashes": crashes})
        while not learner.done:
            ids, points = learner.ask()
            learner.tell(ids, f(points))
        assert learner.answer.probability == pytest.approx(true, rel=0.25)
        assert "crash_region" not in codes(learner)


@pytest.mark.parametrize("dim", [2, 10, 100])
def test_probes_would_meet_almost_any_likelier_mode(dim):
    rng, distribution = np.random.default_rng(0), Space([NORMAL] * dim).distribution

    def searched(safe):
        return unexplored(distribution, safe, lambda x: x[:, 0] > 3, 1e-3, SearchConfig(), rng)

    before = searched(safe := rng.standard_normal((20, dim)))
    assert before.allowance > 1e-3 and before.ruled_out < 0.1 and len(before.probes) < 45
    modes = rng.standard_normal((dim, 500)) * (np.arange(dim) > 0)[:, None]
    met = (before.probes @ (modes / np.linalg.norm(modes, axis=0)) > 3.1).any(axis=0)
    assert met.mean() > 0.95
    after = searched(np.vstack([safe, before.probes]))
    assert not len(after.probes) and after.ruled_out > 0.9


def test_no_two_probes_share_a_value_that_could_pass_for_a_code_of_failure():
    rng, distribution = np.random.default_rng(0), Space([NORMAL] * 6).distribution
    found = unexplored(
        distribution, np.zeros((1, 6)), lambda x: x[:, 0] > 9, 1e-3, SearchConfig(), rng
    )
    assert len(np.unique(found.probes[:, 0])) == len(found.probes) > 4
