"""What a survey hands to refinement."""

from dataclasses import dataclass, field

from ridgeprobe.archive import stored
from ridgeprobe.arrays import Vector
from ridgeprobe.fitting.data import Slopes
from ridgeprobe.fitting.fit import Ridge


@stored("finding")
@dataclass
class Finding:
    """What is known of one output. ``slopes`` and ``gradients`` refer to runs by their ids."""

    ridge: Ridge | None = None
    noise: float | None = None
    slopes: Slopes | None = None
    gradients: tuple[tuple[int, Vector], ...] = ()


@stored("findings")
@dataclass
class Findings:
    """A survey fills this in as it goes, so one that is cut short still hands over what it has."""

    budget: int
    outputs: tuple[Finding, ...]
    strategy: str = "regression"
    reason: str = "It was asked for."
    notices: dict[str, str] = field(default_factory=dict)
    wild: tuple[int, ...] = ()
    gridded: bool = False
