"""Third-party simulators that no setting was chosen on. Do not tune to them: add to the others."""

import numpy as np

from benchmarks.simulators import Problem, rowwise, uqtestfun


def piston():
    """Kenett and Zacks' cycle time of a piston, with 13 idle inputs (d = 20)."""
    return uqtestfun("piston", "Piston20D")


def robot_arm():
    """An and Owen's reach of a four-segment arm (d = 8)."""
    return uqtestfun("robot_arm", "RobotArm")


def voltage():
    """PYPOWER's lowest bus voltage in the IEEE 57-bus system, against its loads (d = 42)."""
    from pypower.api import case57, ppoption, runpf
    from pypower.idx_bus import PD, QD, VM

    case, options = case57(), ppoption(VERBOSE=0, OUT_ALL=0)
    loaded = np.flatnonzero(case["bus"][:, PD] > 0)

    def run(x):
        bus = case["bus"].copy()
        bus[np.ix_(loaded, [PD, QD])] *= x[:, None]
        result, converged = runpf({**case, "bus": bus}, options)
        return result["bus"][:, VM].min() if converged else np.nan

    return Problem("voltage", np.full(len(loaded), 0.4), np.full(len(loaded), 1.6), rowwise(run))


def reformer():
    """Cantera's share of hydrogen at equilibrium, against nine feeds, T and p (d = 11)."""
    import cantera

    gas = cantera.Solution("gri30.yaml", transport_model=None)
    feeds = ["CH4", "C2H6", "C3H8", "H2O", "O2", "CO2", "N2", "NH3", "CH3OH"]

    def run(x):
        gas.TPX = x[-2], 1e5 * x[-1], dict(zip(feeds, x, strict=False))
        gas.equilibrate("HP")
        return gas["H2"].X[0]

    lower, upper = (
        np.r_[np.full(9, 0.05), 500, 1],
        np.r_[1, 0.3, 0.3, 2, 1, 1, 2, 0.5, 0.5, 1100, 30],
    )
    return Problem("reformer", lower, upper, rowwise(run))
