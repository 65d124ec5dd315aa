"""Calibrations against the simulator's own posterior, against PyVBMC, and as their data grow.

A *shift* is the worst input's error in its mean, and a *distance* the mean over the inputs of the
earth mover's. Both are in the exact posterior's standard deviations.
"""

import time
from dataclasses import replace
from functools import partial

import numpy as np
from scipy import stats

from benchmarks import peers
from benchmarks import posterior_problems as problems
from benchmarks.running import by_problem, timed_answer
from ridgeprobe import Curve, Learner, Space
from ridgeprobe.uq.particles import Particles

# A parameter's truth is drawn this near its prior's middle, in normal scores.
TYPICAL = 0.7


def measured(case, seed):
    rng, distribution = np.random.default_rng(seed), case.domain.distribution
    scores = TYPICAL * rng.normal(size=(1, distribution.dim))
    clean = case.f(distribution.from_normal(scores)[0])[0]
    return clean + case.truth * rng.normal(size=len(clean))


def log_likelihoods(case, data, points):
    return -np.sum(((case.f(points) - data) / case.truth) ** 2, axis=1) / 2


def exact(make, data):
    """Sample the simulator's own posterior, by sequential Monte Carlo with many moves."""
    case, rng = make(), np.random.default_rng(0)
    particles = Particles(case.domain.distribution, partial(log_likelihoods, case, data), 2000, rng)
    particles.temper(np.multiply, 0, 1, 30)
    particles.move(np.positive, 150, enough=0.05)
    points = particles.points
    mirrored = {problems.wall: points[:, ::-1], problems.twins: points[:, [1, 0, -1]]}
    return np.vstack([points, mirrored.get(make, points)])


def ours(case, data, seed, budget=None):
    goal = {"kind": "calibration", "data": {"y": {"values": data, "std": case.truth}}}
    case = replace(case, budget=budget or case.budget)
    outputs = [Curve(name="y", size=len(data))]
    return timed_answer(case, seed, outputs=outputs, goal=goal | {"discrepancy": False})


def against_exact(make, seed):
    data = measured(case := make(), seed)
    (answer, cost), right = ours(case, data, seed), exact(make, data)
    widths, samples = answer.std / right.std(axis=0), np.array(answer.samples)
    found = cost | {
        "settled": answer.converged,
        "shift": np.max(np.abs(answer.mean - right.mean(axis=0)) / right.std(axis=0)),
        "narrowest": widths.min(),
        "widest": widths.max(),
    }
    if make is problems.twins:
        found["first mode"] = np.mean(samples[:, 0] > samples[:, 1])
    return found


def distance(samples, right):
    gaps = map(stats.wasserstein_distance, np.transpose(samples), right.T)
    return float(np.mean(list(gaps) / right.std(axis=0)))


def pyvbmc(case, data, seed):
    """At its defaults, in normal scores, until it says that it has converged."""
    from pyvbmc import VBMC

    distribution = case.domain.distribution
    ones = np.ones((1, distribution.dim))

    def log_joint(scores):
        scores = np.atleast_2d(scores)
        logs = log_likelihoods(case, data, distribution.from_normal(scores.clip(-7, 7))[0])
        return float(logs[0] - np.sum(scores**2) / 2)

    np.random.seed(seed)  # noqa: NPY002
    search = VBMC(log_joint, 0 * ones, None, None, -ones, ones, options={"display": "off"})
    posterior, results = search.optimize()
    return distribution.from_normal(posterior.sample(2000)[0])[0], results["func_count"]


def against_pyvbmc(make, seed):
    """We get half the runs that it took."""
    data = measured(case := make(), seed)
    right, (theirs, runs) = exact(make, data), peers.fit(pyvbmc, case, data, seed)
    answer = ours(case, data, seed, runs // 2)[0]
    return {
        "runs": answer.runs,
        "distance": distance(answer.samples, right),
        "its runs": runs,
        "its distance": distance(theirs, right),
    }


def readings_1000():
    return 100


def readings_10000():
    return 1000


def round_time(make, seed):
    """Twenty decays, whose sum is read in ten experiments with unknown noise, within 150 runs."""
    rng, times = np.random.default_rng(seed), np.linspace(0, 5, make())
    rates = np.geomspace(0.1, 10, 20)

    def f(x):
        return np.tanh(x[:, -1:] * (x[:, :-1] @ np.exp(-np.outer(rates, times))) / 20)

    space = Space({f"a{n}": (0.5, 1.5) for n in range(20)} | {"load": (0.5, 2)})
    true, experiments = rng.uniform(0.7, 1.3, 20), []
    for load in np.linspace(0.5, 2, 10):
        values = rng.normal(f(np.append(true, load)[None])[0], 0.01)
        experiments.append({"conditions": {"load": load}, "data": {"y": {"values": values}}})
    goal = {"kind": "calibration", "experiments": experiments}
    learner, spans = (
        Learner(space, 150, outputs=[Curve(name="y", size=len(times))], goal=goal, seed=seed),
        [],
    )
    while True:
        start = time.process_time()
        done = learner.done
        spans.append(time.process_time() - start)
        if done:
            return {
                "runs": learner.answer.runs,
                "slowest round": max(spans[:-1]),
                "last round": spans[-1],
            }
        ids, points = learner.ask()
        learner.tell(ids, f(np.asarray(points)))


TABLES = {
    against_exact: (
        (problems.spill, problems.twins, problems.wall),
        ["runs", "settled", "shift", "narrowest", "widest", "first mode"],
    ),
    against_pyvbmc: (
        (problems.sir, problems.lotka_volterra),
        ["runs", "distance", "its runs", "its distance"],
    ),
    round_time: ((readings_1000, readings_10000), ["runs", "slowest round", "last round"]),
}


if __name__ == "__main__":
    by_problem("posteriors", __doc__, TABLES)
