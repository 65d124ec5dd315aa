"""The `Goal` seam: how a question is estimated, which runs help it, and when it has settled."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Generic, NamedTuple, Protocol, TypeVar

import numpy as np
from numpy.random import Generator

from ridgeprobe.acquisition.initial import FEWEST_RUNS, InitialDesign
from ridgeprobe.base.arrays import Array, Mask, Matrix
from ridgeprobe.base.fields import Notice
from ridgeprobe.fitting.observations import Observations
from ridgeprobe.fitting.online.failure_modes import HiddenMode
from ridgeprobe.fitting.online.forecasts import Kind, OnlineFit
from ridgeprobe.fitting.online.target import Target
from ridgeprobe.posterior.gaussian import GaussianPosterior
from ridgeprobe.problem.domain import Domain
from ridgeprobe.problem.questions import Answer


@dataclass(frozen=True)
class GoalConfig:
    """What the loop needs to know of a goal. Each goal's config adds its own settings."""

    initial: InitialDesign = InitialDesign()
    # A round adds this share to the runs, and at least this many.
    growth: float = 0.12
    least_round: int = 3
    # Once the budget is spent, there is an answer if this many runs have the goal's outputs.
    fewest_runs: int = FEWEST_RUNS
    # The least factor on a fit's variances. Forecasts in one place cannot show that a band is far
    # too wide in all the others.
    least_gain: float = 0.25


@dataclass(frozen=True)
class Evidence(Generic[Kind]):
    """All that a goal sees in a round.

    ``fits`` holds the calibrated posteriors of its target. ``observations`` has the target's
    columns at the runs that have them all, in order of id, and ``points`` the same runs in the
    user's units. ``results(id)`` gives every output of one of them. A target with a threshold
    may have ``hidden_modes``, whose runs the fits leave out.

    ``tried`` holds the unit points of all the finished runs, failed ones too. ``crashes()`` is
    positive where runs crash, and None unless they gather in a region.
    """

    domain: Domain
    fits: Sequence[OnlineFit[Kind]]
    observations: Observations
    points: Matrix
    results: Callable[[int], dict[str, float | list[float] | None]]
    hidden_modes: Sequence[HiddenMode]
    tried: Matrix
    crashes: Callable[[], GaussianPosterior | None]
    # How many of the job's runs have finished, and how many more it may ask for.
    runs: int
    left: int
    # Whether this may be the last answer, and so deserves all the effort that the goal can spend.
    final: bool
    # Whether the budget has just grown, and whether every point of the domain has been run.
    extended: bool
    exhausted: bool
    # Where runs near the domain count as runs in it, these are the ``points`` moved into it.
    stand_ins: Matrix | None = None

    def in_domain(self, which: Mask | slice = slice(None)) -> Matrix:
        """Return the points of those of these observations that count as runs in the domain."""
        points = (self.points if self.stand_ins is None else self.stand_ins)[which]
        return np.asarray(points[~self.domain.outside(points)])


@dataclass(frozen=True, kw_only=True)
class Estimate:
    """What a goal makes of the evidence. It may subclass this, to keep more for its other methods.

    The loop sets the ``answer``'s ``converged``, and ends its ``text``: leave off the full stop.
    ``state`` comes back in the next round: arrays, numbers and ``@stored`` dataclasses, in any
    tuples and dicts.
    The runs ``to_confirm`` are asked again. ``probes`` are points that test the answer where no fit
    is trusted, so their forecasts count for nothing. Either keeps it from settling. ``plot_data``
    is kept for the report.
    """

    answer: Answer
    state: Any = None
    to_confirm: Sequence[int] = ()
    probes: Matrix | None = None
    warnings: Sequence[Notice] = ()
    plot_data: dict[str, Array] = field(default_factory=dict)


class Proposal(NamedTuple):
    """Valid ``points`` in the user's units. Any ``state`` takes the place of the estimate's."""

    points: Matrix
    state: Any = None


OwnEstimate = TypeVar("OwnEstimate", bound=Estimate)


class Goal(Protocol[Kind, OwnEstimate]):
    """``loop.py`` owns the initial design, refits, repeats, forecasts, the budget and the warnings.

    Draw random numbers from ``rng`` alone, since a step may be taken twice.
    ``docs/architecture.md`` shows how to add a goal, and ``tests/seams/test_goals.py`` holds it to
    this contract.
    """

    @property
    def config(self) -> GoalConfig: ...

    @property
    def target(self) -> Target[Kind]:
        """What is to be modelled."""

    def estimate(self, evidence: Evidence[Kind], state: Any, rng: Generator) -> OwnEstimate | None:
        """Return the answer so far, or None if the runs allow none. ``state`` is None at first."""

    def settled(self, evidence: Evidence[Kind], estimate: OwnEstimate) -> bool:
        """Say whether fresh runs have borne the estimate out: see ``OnlineFit.borne_out``."""

    def propose(
        self, evidence: Evidence[Kind], estimate: OwnEstimate, count: int, rng: Generator
    ) -> Proposal:
        """Return 1 to ``count`` runs to make next."""
