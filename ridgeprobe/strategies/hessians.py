"""The rows a_i of a sum g₁(a₁ᵀu) + … + g_k(a_kᵀu), from two Hessians in the reduced space.

Every Hessian of such a sum is Aᵀ D A with D diagonal, so the generalised eigenvectors of two of
them are the columns of A⁻¹. Whether g really is a sum is for validation to say.
"""

from functools import partial

import numpy as np
from scipy import linalg

from ridgeprobe.base.arrays import Matrix
from ridgeprobe.strategies.differences import Differences
from ridgeprobe.strategies.moves import Centre
from ridgeprobe.strategies.script import Script, ask_if_affordable, room, wait

# Below this rank a Gaussian process needs few runs anyway.
LEAST_RANK = 3
BUDGET_SHARE = 0.2


def hessian_runs(rank: int) -> int:
    return rank * (rank + 3)


def additive_rows(
    differences: Differences, column: int, basis: Matrix, centres: list[Centre]
) -> Script[Matrix | None]:
    """Return (k, d) unit rows, or None where they are not worth the runs or do not exist."""
    view, rank = differences.view, len(basis)
    if rank < LEAST_RANK or hessian_runs(rank) > BUDGET_SHARE * (yield from room()):
        return None
    relative_noise = differences.noise[column] / (differences.slopes[column] * view.dim**0.5)
    step = float(np.clip(2 * relative_noise ** (1 / 3), 2e-5, 0.05))
    first, second = np.triu_indices(rank)
    moves = step * np.vstack([basis, basis[first] + basis[second]])
    output = differences.outputs[column]
    answers = []
    for centre in centres[:2]:
        label = f"hessian/{output}/{rank}/{centre.number}"
        make = partial(view.dense, centre.unit + moves)
        if not (answer := (yield from ask_if_affordable(label, make))):
            return None
        answers.append(answer)
    yield from wait("hessians")
    hessians = np.zeros((2, rank, rank))
    for hessian, centre, answer in zip(hessians, centres, answers, strict=False):
        rises = answer.values[:, output] - centre.values[column]
        hessian[first, second] = hessian[second, first] = (
            rises[rank:] - rises[first] - rises[second]
        )
    if np.isnan(hessians).any() or not hessians.any():
        return None
    values, vectors = linalg.eig(*hessians / np.abs(hessians).max())
    if np.any(np.imag(values) != 0) or np.linalg.cond(vectors) > 1e4:
        return None
    rows = np.linalg.inv(np.real(vectors)) @ basis
    return np.asarray(rows / np.linalg.norm(rows, axis=1, keepdims=True))
