"""Probabilities and optima against their peers, which are run live."""

import time
from contextlib import suppress

import numpy as np
from scipy import optimize, special

from benchmarks import peers, questions
from benchmarks.running import by_problem
from ridgeprobe import Learner


def ours(case, seed, **options):
    """Return the answer, and of the rounds before the last, the slowest and the seconds a run."""
    learner, spans = Learner(case.domain, case.budget, seed=seed, **options), []
    while True:
        start = time.process_time()
        if learner.done:
            return learner.answer, {
                "runs": learner.answer.runs,
                "round": max(spans),
                "each": sum(spans) / learner.answer.runs,
            }
        spans.append(time.process_time() - start)
        ids, points = learner.ask()
        learner.tell(ids, case.f(points))


def _in_scores(case, count):
    distribution = case.domain.distribution

    def f(scores):
        count.append(len(scores := np.atleast_2d(scores)))
        return case.f(distribution.from_normal(scores)[0])

    return distribution.dim, f


def form(case):
    dim, f = _in_scores(case, count := [])
    limit = {"type": "eq", "fun": f}
    found = optimize.minimize(
        lambda z: z @ z,
        np.full(dim, 0.01),
        jac=lambda z: 2 * z,
        constraints=limit,
        options={"ftol": 1e-4},
    )
    return special.ndtr(-np.linalg.norm(found.x)), sum(count)


def subset_sampling(case, seed):
    """OpenTURNS' own, with 2,000 runs a level."""
    import openturns as ot

    dim, f = _in_scores(case, count := [])
    ot.RandomGenerator.SetSeed(seed)
    function = ot.PythonFunction(dim, 1, func_sample=lambda z: f(np.array(z))[:, None])
    output = ot.CompositeRandomVector(function, ot.RandomVector(ot.Normal(dim)))
    sampler = ot.SubsetSampling(ot.ThresholdEvent(output, ot.Less(), 0))
    sampler.setMaximumOuterSampling(20)
    sampler.setBlockSize(100)
    sampler.run()
    return sampler.getResult().getProbabilityEstimate(), sum(count)


def probability(make, seed):
    answer, cost = ours(case := make(), seed, goal={"kind": "probability", "below": 0})
    (first, runs), (subset, more) = form(case), subset_sampling(case, seed)
    held = bool(answer.interval[0] <= case.truth <= answer.interval[1])
    ratios = {"ours": answer.probability, "form": first, "subset": subset}
    return (
        {n: p / case.truth for n, p in ratios.items()}
        | cost
        | {"held": held, "form_runs": runs, "subset_runs": more, "truth": case.truth}
    )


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
    return _best(case, np.array(list(seen.values())))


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
    start, bounds = (
        time.process_time(),
        torch.tensor([[0.0], [1.0]]).repeat(1, case.domain.dim).double(),
    )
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
    return {
        "botorch": _best(case, values),
        "botorch_each": (time.process_time() - start) / case.budget,
    }


def our_optimum(case, seed):
    names = [f"y{n}" for n in range(1 + len(case.limits))]
    limits = [{"output": y, "lower": x} for y, x in zip(names[1:], case.limits, strict=True)]
    return ours(
        case,
        seed,
        outputs=names,
        parallelism=4,
        goal={"kind": "optimum", "minimize": "y0", "subject_to": limits},
    )


def optimum(make, seed):
    answer, cost = our_optimum(case := make(), seed)
    found = {"ours": answer.values["y0"] if answer.feasible else np.inf, "truth": case.truth} | cost
    found |= {method: scipy_optimum(case, method) for method in ("cobyqa", "slsqp")}
    return found | (
        peers.fit(botorch_optimum, case, seed) if not seed and case.budget <= 120 else {}
    )


TABLES = {
    probability: (
        questions.PROBABILITIES,
        ["truth", "ours", "runs", "held", "form", "form_runs", "subset", "subset_runs", "round"],
    ),
    optimum: (
        questions.OPTIMA,
        ["truth", "ours", "runs", "cobyqa", "slsqp", "botorch", "each", "botorch_each"],
    ),
}


if __name__ == "__main__":
    by_problem("goals", __doc__, TABLES)
