"""Tyagi and Cevher's bounds, as functions of the problem's constants."""

import math
from dataclasses import dataclass

# The paper leaves these free within ranges: κ < √2 − 1, 0 < ρ < 1, γ > 2√log 12, and C₀ > 0.
KAPPA, RHO, GAMMA, C0 = 0.4, 0.5, 3.2, 1.0
FAILURE_PROBABILITY = 0.05


@dataclass(frozen=True)
class Bounds:
    """What the paper's proofs ask for. Its experiments, and ours, need far less."""

    centres: int
    measurements: int
    runs: int
    step_for_subspace: float
    step_for_error: float
    applies: bool


def paper_bounds(
    dim: int, rank: int, conditioning: float, smoothness: float = 1.0, error: float = 0.01
) -> Bounds:
    """Return m_X and m_Φ of eq. 5.1, and the steps ε of Lemma 2 and of Theorem 2.

    ``conditioning`` is α, ``smoothness`` is C₂ and ``error`` is the uniform error δ. The results
    are proved only where m_Φ < m_X·d, which ``applies`` reports.
    """
    odds = math.log(rank / FAILURE_PROBABILITY)
    centres = math.floor(2 * rank * smoothness**2 * odds / (conditioning * RHO**2)) + 1
    covering = 4 * rank * (dim + centres + 1) * math.log(36 * math.sqrt(2) / KAPPA)
    concentration = (KAPPA**2 - KAPPA**3 / 9) / 144
    measurements = math.floor((math.log(2 / FAILURE_PROBABILITY) + covering) / concentration) + 1
    room = math.sqrt((1 - RHO) * measurements * conditioning / ((1 + KAPPA) * C0 * centres))
    bend = smoothness * rank**2 * dim
    accuracy = error / (math.sqrt(rank) * (error + 2 * smoothness * math.sqrt(2 * rank)))
    return Bounds(
        centres=centres,
        measurements=measurements,
        runs=centres * (measurements + 1),
        step_for_subspace=room / (bend * (math.sqrt(rank) + math.sqrt(2))),
        step_for_error=room * accuracy / bend,
        applies=measurements < centres * dim,
    )


def dantzig_bound(
    dim: int,
    rank: int,
    centres: int,
    measurements: int,
    step: float,
    smoothness: float,
    noise: float = 0.0,
) -> float:
    """Return λ: Lemma 1's bound on the Taylor error, plus section 4.4's on Gaussian noise."""
    taylor = smoothness * step * dim * centres * rank**2 / (2 * math.sqrt(measurements))
    gaussian = 2 * GAMMA * noise / step * math.sqrt(2 * max(measurements, centres) * centres)
    return (taylor + gaussian) * math.sqrt(1 + KAPPA)
