"""Sampling a rare region: all of its parts, with an honest error, and across a switch."""

from dataclasses import dataclass
from unittest.mock import patch

import numpy as np
import pytest
from scipy import special

from benchmarks.trials import FAILS, RARELY_SWITCHED, rarely_switching
from ridgeprobe import Learner, Space
from ridgeprobe.goals import probability
from ridgeprobe.uq.probability import SamplingConfig, reading_of, sample_modes
from ridgeprobe.uq.rare import sample_region
from tests.library.test_goals import NORMAL

SPACE = Space([NORMAL] * 3)
NO_RUNS = np.empty((0, 3))


@dataclass(frozen=True)
class Doubted:
    """It surely fails past 4 in the first input. One path in 50 also fails past 1 in the second."""

    def margins(self, points):
        sure, doubted = points[:, 0] - 4, points[:, 1] > 1
        return np.where(doubted & (sure < 0), -2.05, sure), np.where(doubted & (sure < 0), 1, 1e-9)

    def chances(self, points):
        return special.ndtr(np.divide(*self.margins(points)))

    def path_failures(self, points, count, rng):
        margins, deviations = self.margins(points)
        return margins[:, None] + np.outer(deviations, rng.standard_normal(count)) > 0


def test_samplings_error_is_that_of_the_usual_path_and_not_of_the_mean():
    errors = []
    for seed in range(30):
        rng = np.random.default_rng(seed)
        samples = sample_modes(
            [Doubted()], SPACE.distribution, NO_RUNS, 100_000, SamplingConfig(), rng
        )
        if (reading := reading_of(samples, None, rng, 0, 1)).value:
            errors.append(np.log(reading.value / special.ndtr(-4)) / reading.log_variance**0.5)
    assert len(errors) > 10 and np.median(np.abs(errors)) < 2


@pytest.mark.parametrize("seed", range(5))
def test_a_likelier_part_that_no_slope_leads_to_is_sampled(seed):
    def margin(x):
        return np.maximum(x[:, 0] - 5, 50 * (x[:, 1] - 4.2))

    region = sample_region(SPACE.distribution, margin, 1200, 20_000, np.random.default_rng(seed))
    assert region.weights.sum() == pytest.approx(special.ndtr([-5, -4.2]).sum(), rel=0.15)


@pytest.mark.parametrize("goal", [FAILS, {"kind": "probability", "event": "2 * y < 0"}])
def test_a_switchs_gap_is_sampled_only_where_one_of_its_formulas_could_fail(goal):
    points = np.random.default_rng(0).normal(0, 2.2, (160, 3))
    points = points[np.abs(points[:, 0] - 0.6) > 0.3]
    runs = {"points": points, "values": rarely_switching(points, None)}
    with patch.object(probability, "reading_of", wraps=probability.reading_of) as read:
        answer = Learner(SPACE, 0, goal=goal, observations=runs, seed=0).answer
    (sample,) = read.call_args_list[0].args[0]
    assert sample.weights.sum() < 3 * RARELY_SWITCHED
    assert sample.weights @ sample.chances == pytest.approx(sample.by_path.mean(), rel=0.1)
    assert answer.probability == pytest.approx(RARELY_SWITCHED, rel=0.2)
