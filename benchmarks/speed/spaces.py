"""What distributions and constraints cost, beside a box of as many inputs."""

from itertools import pairwise

import numpy as np

from benchmarks.running import learn
from benchmarks.speed.measuring import best, in_new_process
from ridgeprobe import Box, Input, Space

KINDS = [Input(kind, mean=1, std=0.3) for kind in ("normal", "lognormal", "gumbel", "gamma")]


def _rules(shape, dim):
    names, rng = [f"x{index}" for index in range(dim)], np.random.default_rng(0)
    if shape == "pairs":
        return [f"{a} + {b} = 2" for a, b in zip(names[:2000:2], names[1::2], strict=False)]
    rows = rng.normal(size=(1000, dim))
    return [{"weights": dict(zip(names, row, strict=True)), "upper": row.sum() + 3} for row in rows]


def _job(dim, budget, shape):
    """Learn a ridge, on a box or on a space of this shape."""
    weights = np.random.default_rng(0).normal(size=dim) / dim**0.5
    domain = Box([0.5] * dim, [1.5] * dim)
    if shape != "box":
        domain = Space(KINDS * (dim // 4), None, None if shape == "free" else _rules(shape, dim))
    model = learn(lambda x: np.tanh((x - 1) @ weights), domain, budget, seed=0)[0].model
    assert model.error.nrmse < 0.02
    return model


def spaces():
    for dim, shape, what in (
        (10_000, "free", "of four families"),
        (2000, "pairs", "in 1,000 equalities"),
        (40, "dense", "under 1,000 dense inequalities"),
    ):
        (box, small), (space, large) = (
            in_new_process(_job, dim, dim + 300, s) for s in ("box", shape)
        )
        yield (
            f"a ridge job, {dim:,} inputs {what}",
            f"{space / box:.1f}× a box's time ({space:.0f} s), and {large / small:.1f}× its memory",
        )


def shapley():
    chain = dict.fromkeys(pairwise(f"x{index}" for index in range(100)), 0.4)
    weights, found = 0.95 ** np.arange(100) / 3, []
    box, space = (
        learn(lambda x: np.tanh((x - 1) @ weights), domain, 300, seed=0)[0].model
        for domain in (Box([0.5] * 100, [1.5] * 100), Space(KINDS[:2] * 50, chain))
    )
    theirs, ours = best(box.sobol, lambda: found.append(space.sobol()), repeats=1)
    yield (
        "`sobol()`, 100 correlated inputs",
        f"{ours / theirs:.1f}× a box's time ({ours:.0f} s); Shapley effects to "
        f"±{max(found[0].shapley_std):.3f}",
    )
