"""Problems for optimisers: from CUTEst, BBOB, third-party simulators, and one ridge.

Every method starts from the middle of a box. A CUTEst problem's box lies about its usual start.
Every third problem of each source is held out: no setting was chosen on it.
"""

from functools import partial

import numpy as np
from scipy import optimize

from benchmarks import questions
from benchmarks.questions import Case
from benchmarks.simulators import rowwise
from ridgeprobe import Box

# A CUTEst box reaches this many times as far from the start as the solution's farthest input.
ROOM = 1.5


def cutest(name):
    """The least value is SLSQP's, with exact gradients and no budget."""
    from optiprofiler.problem_libs.s2mpj import s2mpj_load

    problem = s2mpj_load(name)
    start = np.clip(problem.x0, problem.xl, problem.xu)

    def limits(x):
        return np.append(problem.bub - problem.aub @ x, -problem.cub(x))

    count = len(limits(start))
    solved = optimize.minimize(
        problem.fun,
        start,
        jac=problem.grad,
        method="SLSQP" if count else "L-BFGS-B",
        bounds=optimize.Bounds(problem.xl, problem.xu),
        constraints=[{"type": "ineq", "fun": limits}] if count else [],
        options={"maxiter": 2000, "ftol": 1e-12},
    )
    reach = ROOM * np.abs(solved.x - start).max()
    lower, upper = np.maximum(start - reach, problem.xl), np.minimum(start + reach, problem.xu)
    free = lower < upper

    def run(x):
        whole = start.copy()
        whole[free] = x
        return [problem.fun(whole), *limits(whole)]

    return Case(Box(lower[free], upper[free]), rowwise(run), 0, solved.fun, (0,) * count)


def bbob(number, dim):
    import cocoex

    problem = cocoex.BareProblem("bbob", number, dim, 1)
    box = Box([-5] * dim, [5] * dim)
    return Case(box, rowwise(lambda x: [problem(x)]), 0, problem.best_value())


def ridge(dim=200):
    """A curved valley along three directions."""
    axes = np.linalg.qr(np.random.default_rng(dim).normal(size=(dim, 3)))[0]

    def f(x):
        a, b, c = (x @ axes).T
        return ((a - 1) ** 2 + 3 * (b - a**2 / 2) ** 2 + np.cosh(c + b) - 1)[:, None]

    return Case(Box([-1] * dim, [1] * dim), f, 0, 0.0)


CUTEST = (
    "ARWHEAD BDQRTIC CRAGGLVY DIXMAANG GENROSE FMINSRF2 MSQRTALS WATSON VAREIGVL POWELLSG_20 "
    "TRIDIA_30 ENGVAL1 JNLBRNG1 TOINTGOR TOINTPSP HS113 HS117 SVANBERG HS118"
)
BBOB = ((2, 10), (6, 20), (8, 10), (9, 10), (10, 20), (13, 10), (14, 20), (15, 10), (17, 10))
SOURCES = (
    {name: partial(cutest, name) for name in CUTEST.split()},
    {f"bbob{number}_{dim}": partial(bbob, number, dim) for number, dim in BBOB},
    {"airfoil": questions.airfoil, "dispatch": questions.dispatch, "ridge": ridge},
)
PROBLEMS = {name: make for source in SOURCES for name, make in source.items()}
HELD_OUT = [name for source in SOURCES for name in list(source)[2::3]]
