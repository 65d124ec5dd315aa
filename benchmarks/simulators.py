"""Third-party simulators wrapped as black boxes on a box of inputs.

Each factory imports its package when called, so only the simulators in use need to be
installed. Every ``f`` is deterministic, maps an ``(n, d)`` array in physical units to
``(n,)`` values, and returns NaN for a run that fails.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Problem:
    """A scalar black box ``f`` on the box ``[lower, upper]``."""

    name: str
    lower: np.ndarray
    upper: np.ndarray
    f: Callable[[np.ndarray], np.ndarray]


def rowwise(run: Callable[[np.ndarray], float]) -> Callable[[np.ndarray], np.ndarray]:
    """Turn a function of one input vector into a function of an ``(n, d)`` array."""

    def f(X: np.ndarray) -> np.ndarray:
        return np.array([run(x) for x in np.atleast_2d(np.asarray(X, dtype=float))])

    return f


def airfoil() -> Problem:
    """NeuralFoil lift-to-drag ratio around a NACA 4412 (d = 20).

    Inputs: 8 upper and 8 lower Kulfan weights, leading-edge weight, trailing-edge
    thickness, angle of attack in degrees, and log10 of the Reynolds number.
    """
    import neuralfoil

    top = [0.18, 0.21, 0.28, 0.25, 0.24, 0.27, 0.26, 0.28]
    bottom = [-0.17, -0.09, -0.06, -0.01, -0.09, 0.02, -0.04, 0.0]
    shape = np.array([*top, *bottom, 0.1])
    lower = np.r_[shape - 0.06, 0.0, -3.0, 5.5]
    upper = np.r_[shape + 0.06, 0.005, 7.0, 6.7]

    def f(X: np.ndarray) -> np.ndarray:
        x = np.atleast_2d(np.asarray(X, dtype=float)).T
        aero = neuralfoil.get_aero_from_kulfan_parameters(
            {
                "upper_weights": x[:8],
                "lower_weights": x[8:16],
                "leading_edge_weight": x[16],
                "TE_thickness": x[17],
            },
            alpha=x[18],
            Re=10.0 ** x[19],
            model_size="xlarge",
        )
        return np.asarray(aero["CL"] / aero["CD"]).reshape(-1)

    return Problem("airfoil", lower, upper, f)


def darcy(
    correlation_length: float = 0.3, sigma: float = 1.0, cells: int = 32, field: bool = False
) -> Problem:
    """Mean pressure on the right edge for -div(a grad u) = 1 on the unit square (d = 100).

    u = 0 on the other three edges and the right edge is impermeable. log(a) is a 100-term
    Karhunen-Loeve expansion of a separable exponential covariance, whose coefficients
    (unit variance when uniform in the box) are the inputs. Solved with scikit-fem, on
    ``cells`` a side. With ``field``, ``f`` returns the pressure at every node.
    """
    import skfem
    from skfem.helpers import dot, grad

    d, fine = 100, 32
    nodes = np.linspace(0.0, 1.0, cells + 1)
    mesh = skfem.MeshQuad.init_tensor(nodes, nodes)
    basis = skfem.Basis(mesh, skfem.ElementQuad1(), intorder=2)

    # Products of 1-D modes with fixed signs and a stable order: unlike a direct 2-D
    # eigendecomposition, which has repeated eigenvalues, this is the same on any LAPACK.
    mid = (np.arange(fine) + 0.5) / fine
    values, vectors = np.linalg.eigh(np.exp(-np.abs(mid[:, None] - mid) / correlation_length))
    modes_1d = vectors * np.sign(vectors[0]) * np.sqrt(values)
    order = np.argsort(-np.outer(values, values).ravel(), kind="stable")[:d]
    kx, ky = np.divmod(order, fine)
    ix, iy = (mesh.p[:, mesh.t].mean(axis=1) * fine).astype(int)
    modes = sigma * modes_1d[ix][:, kx] * modes_1d[iy][:, ky]

    stiffness = skfem.BilinearForm(lambda u, v, w: w["a"] * dot(grad(u), grad(v)))
    unit = skfem.LinearForm(lambda v, w: v)
    source = unit.assemble(basis)
    right = mesh.facets_satisfying(lambda p: np.isclose(p[0], 1.0))
    edge_mean = unit.assemble(basis.boundary(right))
    fixed = basis.get_dofs(np.setdiff1d(mesh.boundary_facets(), right))
    points = basis.X.shape[1]

    def run(x: np.ndarray) -> float:
        a = np.repeat(np.exp(modes @ x)[:, None], points, axis=1)
        u = skfem.solve(*skfem.condense(stiffness.assemble(basis, a=a), source, D=fixed))
        return u if field else float(edge_mean @ u)

    bound = np.full(d, np.sqrt(3.0))
    return Problem("darcy", -bound, bound, rowwise(run))


def ignition(factor: float = 3.0, rtol: float = 1e-6) -> Problem:
    """Cantera GRI-Mech 3.0 log ignition delay against log rate multipliers (d = 325).

    Stoichiometric methane/air at 1400 K and a constant 1 atm. Each rate varies by up to
    ``factor`` either way. The delay, in seconds, is the time to a 400 K rise, interpolated
    between integrator steps; ``rtol`` sets the numerical noise left in it.
    """
    import cantera as ct
    from scipy.interpolate import PchipInterpolator

    gas = ct.Solution("gri30.yaml", transport_model=None)
    start, target = 1400.0, 1800.0

    def run(x: np.ndarray) -> float:
        gas.TPX = start, ct.one_atm, "CH4:1, O2:2, N2:7.52"
        for reaction, multiplier in enumerate(np.exp(x)):
            gas.set_multiplier(multiplier, reaction)
        reactor = ct.IdealGasConstPressureReactor(gas, clone=False)
        network = ct.ReactorNet([reactor])
        network.rtol, network.atol = rtol, 1e-12
        times, temperatures = [0.0], [start]
        try:
            while len(times) < 4 or temperatures[-2] < target:
                times.append(network.step())
                temperatures.append(reactor.T)
                if times[-1] > 10.0:
                    return np.nan
        except ct.CanteraError:
            return np.nan
        return float(np.log(PchipInterpolator(temperatures[-4:], times[-4:])(target)))

    bound = np.full(gas.n_reactions, np.log(factor))
    return Problem("ignition", -bound, bound, rowwise(run))


def power_losses(name: str, case: dict, spread: float) -> Problem:
    """AC power-flow losses in MW of a PYPOWER case against its active loads in MW.

    Each positive load varies by the fraction ``spread`` at a constant power factor. The
    slack bus takes up the imbalance.
    """
    from pypower.api import ppoption, runpf
    from pypower.idx_brch import PF, PT
    from pypower.idx_bus import PD, QD

    options = ppoption(VERBOSE=0, OUT_ALL=0)
    loaded = np.flatnonzero(case["bus"][:, PD] > 0)
    nominal = case["bus"][loaded, PD]

    def run(x: np.ndarray) -> float:
        bus = case["bus"].copy()
        bus[loaded, PD] = x
        bus[loaded, QD] *= x / nominal
        result, converged = runpf({**case, "bus": bus}, options)
        return float(result["branch"][:, [PF, PT]].sum()) if converged else np.nan

    return Problem(name, (1 - spread) * nominal, (1 + spread) * nominal, rowwise(run))


def grid(spread: float = 0.5) -> Problem:
    """Total losses of the IEEE 118-bus system against its loads (d = 99)."""
    from pypower.api import case118

    return power_losses("grid", case118(), spread)


def uqtestfun(name: str, constructor: str) -> Problem:
    """A uqtestfuns function on the bounds of its default input marginals."""
    import uqtestfuns

    function = getattr(uqtestfuns, constructor)()
    marginals = function.prob_input.marginals
    lower = np.array([m.lower for m in marginals], dtype=float)
    upper = np.array([m.upper for m in marginals], dtype=float)

    def f(X: np.ndarray) -> np.ndarray:
        return np.asarray(function(np.atleast_2d(np.asarray(X, dtype=float)))).reshape(-1)

    return Problem(name, lower, upper, f)


def wing() -> Problem:
    """Light-aircraft wing weight in pounds, from Forrester et al. (2008) (d = 10)."""
    return uqtestfun("wing", "WingWeight")


def welch() -> Problem:
    """The screening function of Welch et al. (1992) (d = 20)."""
    return uqtestfun("welch", "Welch20D")
