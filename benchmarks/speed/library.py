"""Predicting, fitting and recovering in process. Each function yields (what, figure) rows."""

import subprocess
import sys
import tempfile
import tracemalloc
from ctypes import c_void_p
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks import peers, ridges, simulators
from benchmarks.running import learn
from benchmarks.speed.measuring import best, in_new_process, times
from ridgeprobe import Box, Learner, recovery
from ridgeprobe.anchors import fast_anchor_words
from ridgeprobe.subspace.recovery.dantzig import bound_for_noise
from tests.support.exports import c_function


def sampled(make, runs):
    problem = make()
    box = Box(problem.lower, problem.upper)
    points = box.from_unit(np.random.default_rng(0).uniform(-1, 1, (runs, box.dim)))
    return box, points, problem.f(points)


def fitted(box, points, values):
    return Learner(box, 0, observations={"points": points, "values": values}, seed=0).model


def predict():
    for make, runs, count in ((simulators.darcy, 300, 4000), (simulators.ignition, 975, 400)):
        box, points, values = sampled(make, runs)
        model, kpls = fitted(box, points, values), peers.fit(peers.kpls_with, 2, points, values)
        tests = box.from_unit(np.random.default_rng(1).uniform(-1, 1, (count, box.dim)))
        ours, theirs = best(lambda: model.predict(tests), lambda: kpls(tests))  # noqa: B023
        rate = f"{theirs / ours:.0f}× KPLS's points a second ({count / ours:,.0f})"
        yield f"predict: {make.__name__}, {runs} runs", rate


def ridge():
    wave = ridges.wave(rng := np.random.default_rng(0), 1000)
    model, points = learn(wave.f, wave.domain, 2400, seed=0)[0].model, wave.test_points(rng, 20_000)
    lower, upper = wave.domain.bounds

    def bare():
        return points @ wave.basis.T, ((points < lower) | (points > upper)).any(axis=1)

    ours, theirs = best(lambda: model.predict(points), bare)
    yield (
        "predict: rank 2, d = 1,000",
        f"{ours / theirs:.1f}× the time of `X @ A.T` and a domain check",
    )
    wave = ridges.wave(rng, 20)
    model, extra = learn(wave.f, wave.domain, 200, seed=0)[0].model, []
    for count in (10**4, 10**6):
        points = wave.test_points(rng, count)
        tracemalloc.start()
        size = model.predict(points).nbytes
        extra.append(tracemalloc.get_traced_memory()[1] - size)
        tracemalloc.stop()
    yield "predict: a million points", f"{extra[1] / extra[0]:.2f}× the working memory of 10,000"


def exported():
    """The C is timed through ctypes, whose own cost counts against it."""
    for make, runs in ((simulators.airfoil, 100), (simulators.darcy, 300)):
        box, points, values = sampled(make, runs)
        model, found = fitted(box, points, values), np.empty(1)
        with tempfile.TemporaryDirectory() as home:
            function = c_function(model.export(Path(home, "model.c"))[0], "-O3")
        call = partial(function, *(c_void_p(each.ctypes.data) for each in (points, found)))
        calls = call, partial(model.predict, points[0])
        ours, theirs = best(*(partial(times, each, 500) for each in calls))
        yield (
            f"one point through the exported C, at -O3: {make.__name__}, {runs} runs",
            f"{ours / theirs:.3f}× the time of `Model.predict` ({ours / 500 * 1e6:.0f} µs)",
        )


def _try_peers(points, values):
    for peer in (peers.kpls, peers.screened_gp):
        peers.fit(peer, points, values)


def fit():
    box, points, values = sampled(simulators.darcy, 10_000)
    ours, _ = in_new_process(fitted, box, points[:1000], values[:1000])
    theirs, _ = in_new_process(_try_peers, box.to_unit(points[:1000]), values[:1000])
    yield (
        "fit: 1,000 runs, d = 100",
        f"{ours / theirs:.2f}× the time of KPLS and the screened process ({ours:.0f} s)",
    )
    large, peak = in_new_process(fitted, box, points, values)
    yield (
        "fit: 10,000 runs, d = 100",
        f"{large / ours:.1f}× the time of 1,000 runs, in {peak:.2f} GiB",
    )
    _, peak = in_new_process(fitted, *sampled(simulators.ignition, 2000))
    yield "fit: 2,000 runs, d = 325", f"{peak:.2f} GiB"


def papers():
    rng = np.random.default_rng(0)
    operator = recovery.SignOperator(np.packbits(rng.random((200, 10, 50)) < 0.5, axis=2), 50)
    measured = operator.apply(np.outer(rng.normal(size=50), rng.normal(size=10)))
    measured += rng.normal(0, 0.01, 200)
    found, bound = [], bound_for_noise(operator, 0.01)
    ours, theirs = (
        times(lambda solve=solve: found.append(solve(operator, measured, bound)), 2).min()
        for solve in (recovery.dantzig, recovery.dantzig_cvxpy)
    )
    gap = abs(np.linalg.norm(found[0].matrix, "nuc") / np.linalg.norm(found[-1].matrix, "nuc") - 1)
    yield (
        "Dantzig selector: d = 50, m_X = 10",
        f"{theirs / ours:.0f}× as fast as CVXPY; objectives differ by {gap:.0e}",
    )
    points = rng.dirichlet(np.full(50, 0.1), 100_000) @ rng.random((50, 1000))
    small, large = best(
        *(lambda n=n: fast_anchor_words(points[:n], 50) for n in (25_000, None)), repeats=1
    )
    yield (
        "FastAnchorWords: 100,000 × 1,000, K = 50",
        f"{large / small:.1f}× the time of a quarter of the points ({large:.0f} s)",
    )


def start():
    commands = (
        [sys.executable, "-c", "import numpy"],
        [sys.executable, "-m", "ridgeprobe_cli", "--help"],
        [sys.executable, "-c", "from ridgeprobe import Client"],
    )
    numpy, helping, client = best(
        *(lambda c=c: subprocess.check_output(c) for c in commands), repeats=9
    )
    yield (
        "`ridgeprobe --help`; importing the client",
        f"{helping / numpy:.1f}× and {client / numpy:.1f}× `import numpy`",
    )
