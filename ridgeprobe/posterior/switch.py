"""A fit of a simulator that switches formula, at a value of one input that lies between runs."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator

from ridgeprobe.base.arrays import Mask, Matrix, Vector
from ridgeprobe.posterior.composite import Features, Projected
from ridgeprobe.posterior.gaussian import GaussianPosterior
from ridgeprobe.posterior.gaussian_process import GaussianProcess
from ridgeprobe.posterior.multifidelity import MultiFidelity
from ridgeprobe.posterior.noise import Noise
from ridgeprobe.posterior.surrogate import Certain, Paths
from ridgeprobe.posterior.transform import OutputTransform
from ridgeprobe.problem.domain import FeasibleSet


@dataclass(frozen=True)
class Switch(Certain):
    """A step from −1 to 1 along the input ``axis``, anywhere in the gap from ``low`` to ``high``.

    Its values are the mean over those places, and so rise evenly through the gap.
    """

    axis: int
    low: float
    high: float

    def passed(self, points: Matrix) -> Vector:
        """Return the chance that each point lies beyond the step."""
        return np.asarray(np.clip((points[:, self.axis] - self.low) / (self.high - self.low), 0, 1))

    def in_gap(self, points: Matrix) -> Mask:
        return np.asarray((self.low < points[:, self.axis]) & (points[:, self.axis] < self.high))

    def values(self, points: Matrix) -> Vector:
        return np.asarray(2 * self.passed(points) - 1)

    def gradients(self, points: Matrix) -> Matrix:
        found = np.zeros(points.shape)
        found[self.in_gap(points), self.axis] = 2 / (self.high - self.low)
        return found


@dataclass(frozen=True)
class _Step(Certain):
    """A step from −1 to 1, just beyond this ``place`` along the input ``axis``."""

    axis: int
    place: float

    def values(self, points: Matrix) -> Vector:
        return np.where(points[:, self.axis] > self.place, 1.0, -1.0)

    def gradients(self, points: Matrix) -> Matrix:
        return np.zeros(points.shape)


def _on_each_side(points: Matrix) -> tuple[Matrix, Matrix]:
    """Return the points with the step's value as one more input: before it, and beyond it."""
    ones = np.ones((len(points), 1))
    return np.hstack([points, -ones]), np.hstack([points, ones])


@dataclass(frozen=True)
class _Switched(MultiFidelity):
    """Each path takes its step at a place of its own."""

    base: Switch

    def variances(self, points: Matrix) -> Vector:
        found, gap = super().variances(points), self.base.in_gap(points)
        if gap.any():
            before, beyond = map(self.link.values, _on_each_side(points[gap]))
            passed = self.base.passed(points[gap])
            found[gap] += passed * (1 - passed) * (beyond - before) ** 2
        return found

    def paths(self, count: int, rng: Generator, spread: float = 1.0) -> Paths:
        of_link, places = self.link.paths(count, rng, spread), rng.random(count)

        def paths(points: Matrix) -> Matrix:
            found, gap = of_link(self.with_base(points)), self.base.in_gap(points)
            if gap.any():
                before, beyond = map(of_link, _on_each_side(points[gap]))
                found[gap] = np.where(
                    self.base.passed(points[gap])[:, None] > places, beyond, before
                )
            return found

        return paths


class SwitchPosterior(GaussianPosterior):
    """The ``gp`` reads a ``switch`` as one more input, and is in doubt of where that happens.

    The process alone would blend the two formulas across the gap, and be sure of the blend. The
    step's place adds the covariance of a Brownian bridge, times the jump. That is greatest in the
    middle, so runs that are picked for their variance halve the gap.
    """

    def __init__(
        self,
        domain: FeasibleSet,
        gp: GaussianProcess,
        features: Features,
        transform: OutputTransform,
        switch: Switch,
        noise: Noise | None = None,
    ) -> None:
        super().__init__(domain, gp, features, transform, switch, noise)
        self._switch = switch
        switched = _Switched(switch, Projected(features, gp))
        self.predictor = replace(transform.predictor(switched), noise=noise)

    def passed(self, points: Matrix) -> Vector:
        """Return the chance that each point lies beyond the step."""
        return self._switch.passed(self.domain.to_unit(points))

    def formulas(self) -> tuple[GaussianPosterior, GaussianPosterior]:
        """Return the posterior if the gap lies wholly before the step, and if wholly beyond it."""
        axis, low, high = self._switch.axis, self._switch.low, self._switch.high
        before, beyond = _Step(axis, np.nextafter(high, low)), _Step(axis, low)
        return self._with(self._gp, before), self._with(self._gp, beyond)

    def latent_moments(self, points: Matrix) -> tuple[Vector, Vector]:
        mean, std = super().latent_moments(points)
        passed, jumps = self._jumps(points)
        return mean, np.hypot(std, np.sqrt(passed * (1 - passed)) * jumps)

    def latent_covariance(self, points: Matrix) -> Matrix:
        passed, jumps = self._jumps(points)
        bridge = np.minimum.outer(passed, passed) - np.outer(passed, passed)
        return np.asarray(super().latent_covariance(points) + bridge * np.outer(jumps, jumps))

    def _jumps(self, points: Matrix) -> tuple[Vector, Vector]:
        """Return the chance that each point is past the step, and the latent jump in the gap."""
        unit = self.domain.to_unit(points)
        gap, jumps = self._switch.in_gap(unit), np.zeros(len(unit))
        if gap.any():
            sides = map(self._features.of, _on_each_side(unit[gap]))
            before, beyond = (self._gp.latent_moments(side)[0] for side in sides)
            jumps[gap] = beyond - before
        return self._switch.passed(unit), jumps
