"""The kernel's terms, each with its own gradient.

A term gives its covariance K at warped points, and a function from a symmetric *tension* T to the
gradient of ⟨T, K⟩ / 2: in the logarithm of each field of the kernel that it uses, and in the
points.
"""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from ridgeprobe.base.arrays import Array, Matrix
from ridgeprobe.surrogates import Kernel

Gradient: TypeAlias = dict[str, Array]
Term: TypeAlias = tuple[Matrix, Callable[[Matrix], Gradient]]


def radial(kernel: Kernel, warped: Matrix) -> Term:
    """The squared-exponential or the Matérn term: a fit has one of them."""
    covariance, pulls = kernel.radial(warped, warped, pulls=True)

    def pull_back(tension: Matrix) -> Gradient:
        pull = tension * pulls
        by_point = (pull @ warped - pull.sum(axis=1)[:, None] * warped) * kernel.relevances**2
        return {
            "points": by_point,
            "relevances": np.sum(by_point * warped, axis=0),
            "smooth" if kernel.smooth else "rough": np.asarray(np.vdot(tension, covariance) / 2),
        }

    return covariance, pull_back


def additive(kernel: Kernel, warped: Matrix) -> Term:
    """A polynomial in each input on its own."""
    features, deviations = kernel.features(warped), np.sqrt(kernel.additive.ravel())
    features *= deviations

    def pull_back(tension: Matrix) -> Gradient:
        by_feature = tension @ features
        by_variance = np.einsum("ij,ij->j", by_feature, features) / 2
        by_feature *= deviations
        weights = by_feature.reshape(len(warped), *kernel.additive.shape)
        return {
            "points": kernel.slopes(warped, weights),
            "additive": by_variance.reshape(kernel.additive.shape),
        }

    return features @ features.T, pull_back


TERMS = (radial, additive)
