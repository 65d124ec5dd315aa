"""A small version of ``benchmarks/rates.py``: answers on messy problems, over a few seeds."""

import numpy as np
import pytest

from benchmarks.rates import play

# The seeds of each problem. Those of the costly kinds have one.
SEEDS = {"outliers": 2, "noise": 2, "calibration": 2}
# Each kind's problems, and the share of its jobs that must settle. Loud noise seldom allows any.
KINDS = {
    "kinked": (["stripes", "switch"], 0.25),
    "modes": (["two_units", "rp110", "snap"], 0.5),
    "crashes": (["at_random", "as_failure", "as_safe", "unstated"], 0.6),
    "outliers": (["garbage"], 0.5),
    "noise": (["loud_noise", "noisy_valley", "noisy_yield"], 0),
    "calibration": (["decay"], 0.5),
    "drawn truths": (["scalar_readings", "wrong_simulator"], 0.5),
}


@pytest.mark.thorough
@pytest.mark.parametrize("kind", KINDS)
def test_a_settled_answer_is_true_and_intervals_hold(kind):
    names, settling = KINDS[kind]
    jobs = [play(name, seed) for name in names for seed in range(SEEDS.get(kind, 1))]
    assert not any(job["wrong"] for job in jobs if job["settled"])
    assert np.mean([job["settled"] for job in jobs]) >= settling
    # One interval in twenty may miss, so among so few, two may.
    assert sum(1 - job["held"] for job in jobs) <= min(2, len(jobs) / 2)
