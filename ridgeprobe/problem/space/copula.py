"""The entry of a Gaussian copula that gives two inputs a correlation, however that is measured."""

import numpy as np
from numpy.polynomial import hermite_e, polynomial
from scipy import special

from ridgeprobe.base.arrays import Indices, Matrix, Vector
from ridgeprobe.problem.space.marginals import Marginals
from ridgeprobe.problem.space.statement import Measure

# A correlation needs no stated measure if Pearson's would differ from the copula's by less than
# this. Spearman's never differs by more than 0.02.
ALIKE = 0.05
BISECTIONS = 45


def pearson(marginals: Marginals, pairs: Indices, entries: Vector) -> Vector:
    """Return the inputs' own correlations, for these (n, 2) ``pairs`` and copula ``entries``."""
    return np.asarray(polynomial.polyval(entries, _series(marginals, pairs), tensor=False))


def _series(marginals: Marginals, pairs: Indices) -> Matrix:
    """Return the (powers, pairs) coefficients of Pearson's correlation in the copula's entry ρ.

    If two standardised inputs are Σ aₖ Hₖ(z₁) and Σ bₖ Hₖ(z₂) in orthonormal Hermite polynomials of
    their normal scores, it is Σ aₖ bₖ ρᵏ, by Mehler's formula.
    """
    scores, weights, values = marginals.quadrature
    degrees = np.arange(len(scores))
    basis = hermite_e.hermevander(scores, degrees[-1]) / np.sqrt(special.factorial(degrees))
    coefficients = (basis.T * weights) @ (values - weights @ values)
    coefficients /= np.maximum(np.linalg.norm(coefficients, axis=0), 1e-300)
    return np.asarray(coefficients[:, pairs[:, 0]] * coefficients[:, pairs[:, 1]])


def entries_for(
    marginals: Marginals, pairs: Indices, values: Vector, measure: Measure | None
) -> Vector:
    """Return the copula's entries. Where none gives a value by Pearson's measure, that is NaN."""
    if measure == "spearman":
        return 2 * np.sin(np.pi * values / 6)
    if measure != "pearson":
        return values
    series, middle = _series(marginals, pairs), np.zeros(len(values))
    for step in 0.5 ** np.arange(1, BISECTIONS):
        middle += step * np.sign(values - polynomial.polyval(middle, series, tensor=False))
    reached = np.abs(polynomial.polyval(middle, series, tensor=False) - values) < 1e-9
    return np.where(reached, np.where(values == 0, 0, middle), np.nan)
