"""A way to fail, near where the simulator switches formula."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from ridgeprobe.base.arrays import Mask, Matrix, Vector
from ridgeprobe.posterior.gaussian import GaussianPosterior
from ridgeprobe.posterior.switch import SwitchPosterior
from ridgeprobe.uq.probability import REACH, FailureMode


def allowing_for_switches(
    mode_of: Callable[[Sequence[GaussianPosterior]], FailureMode],
    posteriors: Sequence[GaussianPosterior],
) -> FailureMode:
    """Return the mode of these ``posteriors``, as :class:`EitherFormula` if any has a switch."""
    whole = mode_of(posteriors)
    if not (switches := [each for each in posteriors if isinstance(each, SwitchPosterior)]):
        return whole
    sides = [
        each.formulas() if isinstance(each, SwitchPosterior) else (each, each)
        for each in posteriors
    ]
    before, beyond = map(mode_of, zip(*sides, strict=True))
    return EitherFormula(whole, before, beyond, switches)


@dataclass(frozen=True)
class EitherFormula:
    """A ``FailureMode`` that, in the gap of any of the ``switches``, is ``before`` or ``beyond``.

    The ``whole`` posterior's normal band would reach past both formulas there. It would then see
    failure at likely points where neither fails, and a rare region would be lost among those.
    """

    whole: FailureMode
    before: FailureMode
    beyond: FailureMode
    switches: Sequence[SwitchPosterior]

    def margins(self, points: Matrix) -> tuple[Vector, Vector]:
        """In a gap, take the likelier formula's margin, and a deviation that covers both."""
        margins, deviations = self.before.margins(points)
        gap, passed = self._in_gaps(points)
        if gap.any():
            other, its_deviations = self.beyond.margins(points[gap])
            most = np.maximum(
                margins[gap] + REACH * deviations[gap], other + REACH * its_deviations
            )
            margins[gap] = np.where(passed > 0.5, other, margins[gap])
            deviations[gap] = np.maximum((most - margins[gap]) / REACH, 1e-100)
        return margins, deviations

    def chances(self, points: Matrix) -> Vector:
        chances = self.before.chances(points)
        gap, passed = self._in_gaps(points)
        if gap.any():
            chances[gap] += passed * (self.beyond.chances(points[gap]) - chances[gap])
        return chances

    def path_failures(self, points: Matrix, count: int, rng: Generator) -> Mask:
        return self.whole.path_failures(points, count, rng)

    def run_scores(self, inputs: Matrix) -> Vector:
        return np.maximum(self.before.run_scores(inputs), self.beyond.run_scores(inputs))

    def least_known(self, points: Matrix) -> GaussianPosterior:
        return self.whole.least_known(points)

    def _in_gaps(self, points: Matrix) -> tuple[Mask, Vector]:
        """Mark the points in a gap, and return the chance that each of those is past its switch.

        Outputs whose gaps overlap are taken to switch together.
        """
        passed = np.array([each.passed(points[:, : each.domain.dim]) for each in self.switches])
        inside = (passed > 0) & (passed < 1)
        gap = np.asarray(inside.any(axis=0))
        return gap, np.mean(passed[:, gap], axis=0, where=inside[:, gap])
