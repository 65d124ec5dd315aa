"""Events, statistics, designs under uncertainty and optima of expressions, against their peers."""

from functools import cache, partial

import numpy as np
from scipy import optimize, special, stats
from threadpoolctl import threadpool_limits

from benchmarks import designs, optimisers, questions, simulators, synthetic, trials
from benchmarks.running import Ledger, markdown, seeded_parser, timed_answer
from ridgeprobe import Box

STATISTICS_RUNS, SPRING_RUNS = 40, 32


def event(seed):
    """The peer is the same event as one margin, the least of the two."""
    trial, found = trials.either_limit(), {}

    def margin(x):
        return np.min([3200, np.exp(0.72)] - trial.f(x, None), axis=1)

    asked = {
        "": (lambda x: trial.f(x, None), trial.goal, trial.options),
        "one margin's ": (margin, trials.FAILS, {}),
    }
    for name, (f, goal, options) in asked.items():
        case = questions.Case(trial.domain, f, 150, None)
        answer = timed_answer(case, seed, goal=goal, **options)[0]
        value, _, _, truth = trial.judge(answer)[0]
        found |= {f"{name}ratio to the truth": value / truth, f"{name}runs": answer.runs}
    return found


def sparse_chaos(problem, points, values):
    """OpenTURNS' Legendre chaos to degree 3, thinned by least-angle regression."""
    import openturns as ot

    laws = ot.JointDistribution(list(map(ot.Uniform, problem.lower, problem.upper)))
    basis = ot.OrthogonalProductPolynomialFactory([ot.LegendreFactory()] * points.shape[1])
    size = basis.getEnumerateFunction().getBasisSizeFromTotalDegree(3)
    thinning = ot.LeastSquaresMetaModelSelectionFactory(ot.LARS(), ot.CorrectedLeaveOneOut())
    chaos = ot.FunctionalChaosAlgorithm(
        points,
        values[:, None],
        laws,
        ot.FixedStrategy(basis, size),
        ot.LeastSquaresStrategy(thinning),
    )
    chaos.run()
    return np.ravel(chaos.getResult().getMetaModel()(laws.getSample(2**17)))


def statistics(make, seed):
    """An error is the RMS over the three statistics, in the output's standard deviations."""
    problem = make()
    truths, box = trials.true_statistics(problem), Box(problem.lower, problem.upper)
    case = questions.Case(box, problem.f, STATISTICS_RUNS, None)
    answer, cost = timed_answer(case, seed, goal={"kind": "statistics", "of": list(truths)})
    points = box.from_unit(2 * stats.qmc.LatinHypercube(box.dim, rng=seed).random(case.budget) - 1)
    values, std = problem.f(points), truths["std(y)"]

    def error(figures):
        return np.sqrt(np.mean(np.subtract(figures, list(truths.values())) ** 2)) / std

    def of_sample(sample):
        return error([sample.mean(), sample.std(ddof=1), np.quantile(sample, 0.95)])

    plain_width = 2 * 1.96 * std / case.budget**0.5
    return {
        "error": error([each.value for each in answer.estimates.values()]),
        "Latin hypercube's": of_sample(values),
        "sparse chaos's": of_sample(sparse_chaos(problem, points, values)),
        "mean's interval ÷ plain sampling's": np.ptp(answer.estimates["mean(y)"].interval)
        / plain_width,
        "slowest round, s": cost["round"],
    }


def form_in_slsqp(case):
    """Keep each margin above 0 at its worst point β deviations out; return a design, and runs.

    That point is found by advanced mean value iterations, from the last design's.
    """
    distribution, dim = case.space.distribution, case.space.dim - 2
    index = -special.ndtri(case.goal["subject_to"][0]["upper"])
    worst = np.zeros((len(case.outputs), dim))

    @cache
    def run(*inputs):
        point = distribution.from_normal(np.array([[0, 0, *inputs[2:]]]))[0]
        point[0, :2] = inputs[:2]
        return np.ravel(case.f(point))

    def margins(design):
        for output, scores in enumerate(worst):
            for _ in range(10):
                slopes = optimize.approx_fprime(
                    scores, lambda z, n=output: run(*design, *z)[n], 1e-6
                )
                move = -index * slopes / np.linalg.norm(slopes) - scores
                if np.linalg.norm(move) < 0.01:
                    break
                scores += move
        return at_worst(design)

    def at_worst(design):
        return np.array([run(*design, *scores)[n] for n, scores in enumerate(worst)])

    bounds = np.array([given.support for given in case.space.inputs[:2]])
    scales = np.abs(margins(start := bounds.mean(axis=1)))
    limits = {
        "type": "ineq",
        "fun": lambda design: margins(design) / scales,
        "jac": lambda design: optimize.approx_fprime(design, lambda d: at_worst(d) / scales, 1e-6),
    }
    found = optimize.minimize(
        lambda design: np.prod(design / start), start, bounds=bounds, constraints=limits, tol=1e-4
    )
    return dict(zip(case.space.labels, found.x, strict=False)), run.cache_info().currsize


def design(make, seed):
    case, found = make(), {}
    asked = questions.Case(case.space, case.f, case.budget, None)
    answer, cost = timed_answer(asked, seed, goal=case.goal, outputs=case.outputs)
    methods = {"": (answer.design, answer.runs)}
    if limits := case.goal.get("subject_to"):
        methods["FORM's "] = form_in_slsqp(case)
    for name, (chosen, runs) in methods.items():
        objective, *risks = case.truths(chosen).values()
        found |= {f"{name}cost ÷ best": objective / case.best, f"{name}runs": runs}
        found |= {f"{name}risk ÷ limit": max(risks) / limits[0]["upper"]} if risks else {}
    return found | {"slowest round, s": cost["round"]}


def spring(seed):
    """Its weight and its limit on surge are written as expressions, or else returned as outputs."""
    case = questions.spring()
    weight, surge = "1000 * (x2 + 2) * x1 * x0^2", "140.45 * x0 / (x1^2 * x2)"
    limits = zip(("y1", "y2", surge), case.limits, strict=True)
    goal = {"kind": "optimum", "minimize": weight}
    goal["subject_to"] = [{"output": text, "lower": limit} for text, limit in limits]
    short = questions.Case(case.domain, case.f, SPRING_RUNS, case.truth, case.limits)
    known = questions.Case(case.domain, lambda x: case.f(x)[:, 1:3], SPRING_RUNS, None)
    ours = timed_answer(known, seed, goal=goal, outputs=["y1", "y2"], parallelism=4)[0]
    blind = optimisers.our_optimum(short, seed)[0]
    return {
        "cost ÷ best": ours.estimates[weight].value / case.truth if ours.feasible else np.inf,
        "as outputs": blind.values["y0"] / case.truth if blind.feasible else np.inf,
    }


MEASURES = {
    "either_limit": event,
    "wing": partial(statistics, simulators.wing),
    "bumpy": partial(statistics, synthetic.bumpy),
    "cantilever": partial(design, designs.cantilever),
    "short_column": partial(design, designs.short_column),
    "many_loads": partial(design, designs.many_loads),
    "spring": spring,
}


def main():
    arguments = seeded_parser(__doc__, seeds=3).parse_args()
    ledger = Ledger("expressions", arguments.resume)
    threadpool_limits(1)
    for seed in range(arguments.seeds):
        for name, measure in MEASURES.items():
            ledger.measure({"problem": name, "seed": seed}, partial(measure, seed))
    lines = []
    for name in MEASURES:
        rows = [row for row in ledger.rows if row["problem"] == name]
        for figure in list(rows[0])[2:]:
            found = [row[figure] for row in rows]
            lines.append([name, figure, f"{min(found):.4g}–{max(found):.4g}"])
    print(markdown(["problem", "figure", "over the seeds"], lines))


if __name__ == "__main__":
    main()
