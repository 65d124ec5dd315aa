"""What a model file holds and predicts from. Importing a surrogate here lets files hold it.

A *surrogate* is a fitted function of unit coordinates, on a standardised scale. A *predictor* gives
it the output's units and a calibrated band. A `Posterior` joins that to a domain, and is all that
users, analyses and goals see.
"""

from ridgeprobe.posterior.additive import AdditiveSplines
from ridgeprobe.posterior.composite import (
    Blend,
    Constant,
    Exponential,
    Features,
    Linear,
    Projected,
    Sum,
)
from ridgeprobe.posterior.gaussian_process import GaussianProcess
from ridgeprobe.posterior.grid import GridSpline
from ridgeprobe.posterior.kernel import Kernel
from ridgeprobe.posterior.multifidelity import LowFidelity, MultiFidelity
from ridgeprobe.posterior.networks import Networks
from ridgeprobe.posterior.surrogate import Surrogate

__all__ = [
    "AdditiveSplines",
    "Blend",
    "Constant",
    "Exponential",
    "Features",
    "GaussianProcess",
    "GridSpline",
    "Kernel",
    "Linear",
    "LowFidelity",
    "MultiFidelity",
    "Networks",
    "Projected",
    "Sum",
    "Surrogate",
]
