"""A domain's distribution as a map from independent standard normal *scores*."""

import numpy as np
from scipy import special

from ridgeprobe.base.arrays import Matrix, Vector
from ridgeprobe.errors import InvalidInput
from ridgeprobe.problem.domain import Domain
from ridgeprobe.problem.space.space import Space
from ridgeprobe.problem.space.ties import Constrained

# Samplers need at least this effective share of a trial's scores to meet the constraints.
TRIAL, LEAST_SHARE = 40_000, 1e-3


class Scores:
    """Under constraints, scores also have a weight: 0 for an invalid point, and otherwise the
    density of the inputs that equalities determine.
    """

    def __init__(self, domain: Domain) -> None:
        self._domain, self._joint = domain, domain.joint if isinstance(domain, Space) else None
        self.dim = domain.dim if self._joint else len(domain.free)
        self.weighted = bool(self._joint and self._joint.constrained)

    def points(self, scores: Matrix) -> tuple[Matrix, Vector]:
        """Return the points, and the logarithms of their weights."""
        domain, logs = self._domain, np.zeros(len(scores))
        if domain.concentrated:
            lengths = np.maximum(np.linalg.norm(scores, axis=1, keepdims=True), 1e-300)
            radii = special.gammainc(self.dim / 2, lengths**2 / 2) ** (1 / self.dim)
            return domain.from_unit(scores / lengths * radii), logs
        shares = special.ndtr(self.by_input(scores) if self._joint else scores)
        if not self._joint:
            return domain.from_unit(2 * shares - 1), logs
        points = self._joint.marginals.quantiles(np.minimum(shares, 1 - 1e-16))
        for tie in self._joint.constrained:
            own = tie.polytope.balanced(points[:, tie.inputs])
            for pivot in tie.polytope.steps.pivots:
                if not (law := tie.marginals.each[pivot]).flat:
                    with np.errstate(all="ignore"):
                        logs += law.log_densities(own[:, pivot])
            logs[
                ~tie.polytope.holds(own) | (own != np.clip(own, *tie.marginals.support)).any(1)
            ] = -np.inf
            points[:, tie.inputs] = np.where(
                np.isfinite(logs)[:, None], own, self._joint.patch[0, tie.inputs]
            )
        return points, logs

    def by_input(self, scores: Matrix) -> Matrix:
        """Return each input's own score, which its correlations tie to the others'."""
        wide = np.zeros((len(scores), self._domain.dim))
        wide[:, slice(None) if self._joint else self._domain.free] = scores
        for tie in self._joint.ties if self._joint else ():
            if tie.factor is not None:
                wide[:, tie.inputs] = wide[:, tie.inputs] @ tie.factor.T
        return wide

    def check(self) -> None:
        """Refuse constraints that this map cannot sample."""
        if not (self._joint and self.weighted):
            return
        if any(_correlates_pivots(tie) for tie in self._joint.constrained):
            raise InvalidInput(
                "goal: it cannot sample inputs that are both correlated and in an equality"
            )
        count = min(TRIAL, 100 * TRIAL // self.dim)
        logs = self.points(np.random.default_rng(0).standard_normal((count, self.dim)))[1]
        weights = np.exp(logs - logs.max()) if np.isfinite(logs).any() else np.zeros(1)
        if not weights.sum() ** 2 > LEAST_SHARE * count * (weights @ weights):
            raise InvalidInput(
                f"goal: the constraints keep under {LEAST_SHARE:.1%} of the inputs' own "
                "distribution, which is too little to sample: narrow the inputs to suit them"
            )


def _correlates_pivots(tie: Constrained) -> bool:
    return tie.matrix is not None and bool(len(tie.polytope.steps.pivots))
