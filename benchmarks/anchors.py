"""What choosing anchors gains over taking gradients at arbitrary centres.

Gradients at 3k centres are sketched in k + 2 directions, with noise. Whole noisy gradients are then
taken at k of them: FastAnchorWords' choice, or the first k.
"""

import numpy as np

from benchmarks import ridges
from benchmarks.running import markdown
from ridgeprobe.anchors import fast_anchor_words
from ridgeprobe.subspace.rank import principal

DIM, TRIALS, NOISE = 100, 300, 1e-3


def misalignments(rng, rank):
    basis = ridges.haar(rng, rank, DIM)
    # The gradients of Σ exp(a_i·x), at uniform centres of the cube.
    gradients = np.exp(rng.uniform(-1, 1, (3 * rank, DIM)) @ basis.T) @ basis
    sketch = gradients @ ridges.haar(rng, rank + 2, DIM).T
    sketch += NOISE * rng.standard_normal(sketch.shape)
    noisy = gradients + NOISE * rng.standard_normal(gradients.shape)
    choices = fast_anchor_words(sketch, rank), np.arange(rank)
    return [1 - ridges.alignment(basis, principal(noisy[rows])[1]) for rows in choices]


def main():
    rng, lines = np.random.default_rng(0), []
    for rank in (2, 4, 8, 16):
        found = np.array([misalignments(rng, rank) for _ in range(TRIALS)])
        anchored, arbitrary = np.quantile(found, [0.5, 0.9], axis=0).T
        cells = [
            f"{a:.1e} / {b:.1e} ({b / a:.0f}×)" for a, b in zip(anchored, arbitrary, strict=True)
        ]
        lines.append([rank, *cells])
    print(markdown(["k", "median 1 − alignment: anchors / arbitrary", "90th percentile"], lines))


if __name__ == "__main__":
    main()
