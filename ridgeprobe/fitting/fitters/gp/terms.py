"""The kernel's terms, each with its own gradient.

A term gives its covariance K at warped points, and a function from a symmetric dcost_dK to the
gradient of ⟨dcost_dK, K⟩ / 2: in the logarithm of each field of the kernel that it uses, and in the
points.
"""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from ridgeprobe.base.arrays import Array, Matrix
from ridgeprobe.posterior import Kernel

Gradient: TypeAlias = dict[str, Array]
Term: TypeAlias = tuple[Matrix, Callable[[Matrix], Gradient]]


def radial(kernel: Kernel, warped: Matrix) -> Term:
    """The squared-exponential or the Matérn term: a fit has one of them."""
    covariance, rates = kernel.radial(warped, warped, rates=True)

    def pull_back(dcost_dK: Matrix) -> Gradient:
        by_point = kernel.radial_gradients(warped, warped, dcost_dK * rates)
        return {
            "points": by_point,
            "relevances": np.sum(by_point * warped, axis=0),
            "smooth" if kernel.smooth else "rough": np.asarray(np.vdot(dcost_dK, covariance) / 2),
        }

    return covariance, pull_back


def additive(kernel: Kernel, warped: Matrix) -> Term:
    """A polynomial in each input on its own."""
    features = kernel.polynomials(warped)
    deviations = np.sqrt(kernel.additive.ravel())
    features *= deviations

    def pull_back(dcost_dK: Matrix) -> Gradient:
        by_feature = dcost_dK @ features
        by_variance = np.einsum("ij,ij->j", by_feature, features) / 2
        by_feature *= deviations
        weights = by_feature.reshape(len(warped), *kernel.additive.shape)
        return {
            "points": kernel.polynomial_slopes(warped, weights),
            "additive": by_variance.reshape(kernel.additive.shape),
        }

    return features @ features.T, pull_back


TERMS = (radial, additive)
