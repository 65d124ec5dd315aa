"""Learn a surrogate of an expensive, many-input simulator from as few runs as possible.

The names in ``__all__`` load on first use, so that a client never pays for SciPy's import.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ridgeprobe.client.http import Client
    from ridgeprobe.engine.learner import Learner
    from ridgeprobe.errors import InvalidInput, JobFailed, RidgeprobeError, ServiceError
    from ridgeprobe.model import Model, load
    from ridgeprobe.problem.ball import Ball
    from ridgeprobe.problem.box import Box
    from ridgeprobe.problem.curve import Curve
    from ridgeprobe.problem.space.space import Space
    from ridgeprobe.problem.space.statement import Input

__version__ = "0.1.0"
__all__ = [
    "Ball",
    "Box",
    "Client",
    "Curve",
    "Input",
    "InvalidInput",
    "JobFailed",
    "Learner",
    "Model",
    "RidgeprobeError",
    "ServiceError",
    "Space",
    "load",
]

_HOMES = {
    "Ball": "problem.ball",
    "Box": "problem.box",
    "Client": "client.http",
    "Curve": "problem.curve",
    "Input": "problem.space.statement",
    "InvalidInput": "errors",
    "JobFailed": "errors",
    "Learner": "engine.learner",
    "Model": "model",
    "RidgeprobeError": "errors",
    "ServiceError": "errors",
    "Space": "problem.space.space",
    "load": "model",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'ridgeprobe' has no attribute {name!r}")
    return getattr(import_module(f"ridgeprobe.{_HOMES[name]}"), name)
