"""Accuracy on spaces, against BoTorch's process on shares or standardised inputs, as suits it."""

from functools import partial

import numpy as np
from scipy import stats
from threadpoolctl import threadpool_limits

from benchmarks import peers, simulators
from benchmarks.running import Ledger, learn, markdown, nrmse, seeded_parser
from ridgeprobe import Input, Space


def borehole():
    """Harper and Gupta's flow of water through a borehole, in UQTestFuns' form (d = 8)."""
    import uqtestfuns

    ranges = [(63070, 115600), (990, 1100), (63.1, 116), (700, 820), (1120, 1680), (9985, 12045)]
    radii = [stats.norm(0.1, 0.0161812), stats.lognorm(1.0056, scale=np.exp(7.71))]
    return Space(radii + ranges), uqtestfuns.Borehole()


def burner():
    """Cantera's log₁₀ of the NO from five blended fuels, with one of four diluents (d = 10)."""
    import cantera

    gas, fuels = (
        cantera.Solution("gri30.yaml", transport_model=None),
        ["CH4", "H2", "C2H6", "C3H8", "CO"],
    )

    def run(x):
        gas.TP = x["inlet"], 1e5 * x["bars"]
        blend, dilution = {fuel: x[fuel] for fuel in fuels}, {"diluent": x["dilution"]}
        gas.set_equivalence_ratio(
            x["ratio"], blend, "O2:1, N2:3.76", diluent=x["diluent"], fraction=dilution
        )
        gas.equilibrate("HP")
        return np.log10(1e6 * gas["NO"].X[0])

    inputs = dict.fromkeys(fuels, (0, 1)) | {"ratio": (0.5, 1), "dilution": (0, 0.3)}
    inputs |= {"diluent": ["N2", "CO2", "H2O", "AR"], "inlet": (300, 800), "bars": range(1, 21)}
    space = Space(inputs, constraints=[" + ".join(fuels) + " = 1", "H2 + CO <= 0.6"])
    return space, lambda points: np.array([run(x) for x in points])


def darcy():
    return Space([Input("normal", mean=0, std=1)] * 100), simulators.darcy().f


BUDGETS = {borehole: 50, burner: 100, darcy: 300}


def measure(make, seed):
    (space, f), runs = make(), BUDGETS[make]
    unit, design = (space.draw(np.random.default_rng(s), n) for s, n in ((99, 500), (seed, runs)))
    tests, points = (space.coding.decode(space.from_unit(each)) for each in (unit, design))
    model, true = learn(f, space, runs, seed=seed)[0].model, f(tests)
    shares = 2 * stats.rankdata(np.vstack([design, unit]), axis=0) / (runs + len(unit)) - 1
    values, standard = f(points), np.vstack([design, unit]) / np.abs(space.spans).max(axis=0)
    rivals = [
        peers.fit(peers.botorch_gp, x[:runs], values)[0](x[runs:]) for x in (shares, standard)
    ]
    return {
        "error": (error := nrmse(model.predict(tests), true)),
        "peer": min(nrmse(rival, true) for rival in rivals),
        "claim": model.error.nrmse / error,
        "covered": np.mean(np.abs(model.predict(tests) - true) <= 1.96 * model.std(tests)),
    }


def table(rows):
    lines = []
    for make, runs in BUDGETS.items():
        here = [row for row in rows if row["problem"] == make.__name__]
        peer, ours = (stats.gmean([row[name] for row in here]) for name in ("peer", "error"))
        claims, covered = [row["claim"] for row in here], min(row["covered"] for row in here)
        figures = [f"{x:.2g}" for x in (peer, ours, ours / peer)]
        lines.append(
            [
                make.__name__,
                runs,
                *figures,
                f"{min(claims):.1f}–{max(claims):.1f}",
                f"{covered:.0%}",
            ]
        )
    return markdown(
        ["problem", "runs", "botorch_gp", "ridgeprobe", "ratio", "claim ÷ true", "band"], lines
    )


def main():
    parser = seeded_parser(__doc__, seeds=3)
    arguments = parser.parse_args()
    ledger = Ledger("spaces", arguments.resume)
    threadpool_limits(1)
    for seed in range(arguments.seeds):
        for make in BUDGETS:
            ledger.measure({"problem": make.__name__, "seed": seed}, partial(measure, make, seed))
    print(table(ledger.rows))


if __name__ == "__main__":
    main()
