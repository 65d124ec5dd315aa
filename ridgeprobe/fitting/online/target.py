"""The `Target` seam: what a goal needs modelled."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

from numpy.random import Generator

from ridgeprobe.base.arrays import Indices, Mask, Vector
from ridgeprobe.base.fields import Notice
from ridgeprobe.fitting.config import FitConfig
from ridgeprobe.fitting.observations import Observations
from ridgeprobe.fitting.online.failure_modes import Split
from ridgeprobe.fitting.online.forecasts import Contender, Kind
from ridgeprobe.fitting.prepare.context import JobContext
from ridgeprobe.fitting.prepare.output import Prepared


@dataclass(frozen=True)
class TargetOutput:
    """One output, and the ``rows`` of its observations that have the goal's other outputs too."""

    prepared: Prepared
    rows: Indices

    @property
    def observations(self) -> Observations:
        return self.prepared.observations.only(self.rows)


class Target(Protocol[Kind]):
    """Some columns of the runs, and the fits that contend to model them.

    There are two: ``SeparateOutputs`` in ``outputs.py``, and ``Residuals`` in ``residuals.py``.
    """

    @property
    def outputs(self) -> Sequence[str]: ...

    def levels(self, output: str) -> Sequence[float]:
        """Return the values that matter, which no logarithm or warp may put out of reach."""

    def adjusted(self, job: JobContext) -> tuple[JobContext, list[Notice]]:
        """Return the job as it is to be prepared, and warnings of any value that was changed."""

    def columns(self, job: JobContext, part: TargetOutput) -> Observations:
        """Return one output's columns."""

    def distances(self, observations: Observations) -> Vector:
        """Given all the columns, say how far each run is from where the answer is decided."""

    def hidden_modes(
        self,
        job: JobContext,
        part: TargetOutput,
        earlier: Sequence[Indices],
        new: Mask,
        anew: bool,
        rng: Generator,
        config: FitConfig,
        /,
    ) -> Split:
        """Return any modes of the first output whose runs the contenders are not to see.

        ``earlier`` holds the last round's ids of each. The ``new`` rows have not been judged yet.
        If ``anew``, all of them are in doubt.
        """

    def fitted_columns(self, index: int) -> slice:
        """Return the columns that the ``index``-th fit is of."""

    def contenders(
        self,
        job: JobContext,
        parts: Sequence[TargetOutput],
        observations: Observations,
        starts: Mapping[str, Vector],
        rng: Generator,
        config: FitConfig,
    ) -> list[dict[str, Contender[Kind]]]:
        """Return each fit's contenders, under names that start with its index and a slash.

        ``starts`` holds the hyperparameters that they had in the last round.
        """
