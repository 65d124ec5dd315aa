"""ridgeprobe and its peers as optimisers. Each spends a case's budget on its function."""

from contextlib import suppress

import numpy as np
from scipy import optimize

from benchmarks.running import timed_answer


def _best(case, values):
    return float(np.min(values[(values[:, 1:] >= case.limits).all(axis=1), 0], initial=np.inf))


def scipy_optimum(case, method):
    seen = {}

    def f(unit):
        if unit.tobytes() not in seen:
            if len(seen) == case.budget:
                raise StopIteration
            seen[unit.tobytes()] = case.f(case.domain.from_unit(unit[None]))[0]
        return seen[unit.tobytes()]

    limits = optimize.NonlinearConstraint(lambda unit: f(unit)[1:], case.limits, np.inf)
    with suppress(StopIteration):
        optimize.minimize(
            lambda unit: f(unit)[0],
            np.zeros(case.domain.dim),
            method=method,
            bounds=optimize.Bounds(-1, 1),
            constraints=limits if case.limits else (),
        )


def botorch_optimum(case, seed):
    """Constrained log expected improvement, one run at a time after 20 random ones."""
    import torch
    from botorch.acquisition.analytic import (
        LogConstrainedExpectedImprovement,
        LogExpectedImprovement,
    )
    from botorch.fit import fit_gpytorch_mll
    from botorch.models import SingleTaskGP
    from botorch.optim import optimize_acqf
    from gpytorch.mlls import ExactMarginalLogLikelihood

    torch.set_num_threads(1)
    torch.manual_seed(seed)
    bounds = torch.tensor([[0.0], [1.0]]).repeat(1, case.domain.dim).double()
    shares = np.random.default_rng(seed).random((20, case.domain.dim))
    values, limits = (
        case.f(case.domain.from_unit(2 * shares - 1)),
        {n: (x, None) for n, x in enumerate(case.limits, 1)},
    )
    while len(shares) < case.budget:
        model = SingleTaskGP(torch.tensor(shares), torch.tensor(values))
        fit_gpytorch_mll(ExactMarginalLogLikelihood(model.likelihood, model))
        best = min(_best(case, values), values[:, 0].max())
        if limits:
            improvement = LogConstrainedExpectedImprovement(model, best, 0, limits, maximize=False)
        else:
            improvement = LogExpectedImprovement(model, best, maximize=False)
        shares = np.vstack([shares, optimize_acqf(improvement, bounds, 1, 4, 256)[0].numpy()])
        values = np.vstack([values, case.f(case.domain.from_unit(2 * shares[-1:] - 1))])


def our_optimum(case, seed):
    names = [f"y{n}" for n in range(1 + len(case.limits))]
    limits = [{"output": y, "lower": x} for y, x in zip(names[1:], case.limits, strict=True)]
    return timed_answer(
        case,
        seed,
        outputs=names,
        parallelism=4,
        goal={"kind": "optimum", "minimize": "y0", "subject_to": limits},
    )
