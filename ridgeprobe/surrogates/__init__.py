"""What a model file holds and predicts from. Importing a surrogate here lets files hold it."""

from ridgeprobe.surrogates.additive import AdditiveSplines
from ridgeprobe.surrogates.borrowed import Borrowed, Informed
from ridgeprobe.surrogates.composite import Blend, Constant, Exponential, Features, Projected, Sum
from ridgeprobe.surrogates.gaussian_process import GaussianProcess, Kernel
from ridgeprobe.surrogates.grid import GridSpline
from ridgeprobe.surrogates.networks import Networks
from ridgeprobe.surrogates.surrogate import Surrogate

__all__ = [
    "AdditiveSplines",
    "Blend",
    "Borrowed",
    "Constant",
    "Exponential",
    "Features",
    "GaussianProcess",
    "GridSpline",
    "Informed",
    "Kernel",
    "Networks",
    "Projected",
    "Sum",
    "Surrogate",
]
