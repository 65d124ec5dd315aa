"""Failure probabilities against FORM and subset sampling, which are run live."""

import numpy as np
from scipy import optimize, special

from benchmarks import questions
from benchmarks.running import by_problem, timed_answer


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
    answer, cost = timed_answer(case := make(), seed, goal={"kind": "probability", "below": 0})
    (first, runs), (subset, more) = form(case), subset_sampling(case, seed)
    held = bool(answer.interval[0] <= case.truth <= answer.interval[1])
    ratios = {"ours": answer.probability, "form": first, "subset": subset}
    return (
        {n: p / case.truth for n, p in ratios.items()}
        | cost
        | {"held": held, "form_runs": runs, "subset_runs": more, "truth": case.truth}
    )


TABLES = {
    probability: (
        questions.PROBABILITIES,
        ["truth", "ours", "runs", "held", "form", "form_runs", "subset", "subset_runs", "round"],
    ),
}


if __name__ == "__main__":
    by_problem("probabilities", __doc__, TABLES)
