"""A box about the best run that grows with success, and a round of runs within it."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator

from ridgeprobe.acquisition.improvement import LogImprovement
from ridgeprobe.acquisition.optimiser import ascend
from ridgeprobe.base.arrays import Matrix, Vector
from ridgeprobe.problem.domain import Domain, of_levels

# A proposal this close to a run that was made would tell nothing new.
SAME_POINT = 1e-7


@dataclass(frozen=True)
class TrustRegionConfig:
    """A *radius* is the region's half-width, as a share of the domain's."""

    first_radius: float = 0.7
    least_radius: float = 1e-3
    # It grows by this factor after a better run, and shrinks by this after `patience` that were
    # not.
    growth: float = 1.3
    shrinkage: float = 0.9
    patience: int = 4
    # Successive runs take these multiples of the radius, so that no one size decides a round.
    multiples: tuple[float, ...] = (1.0, 0.4, 1.0, 2.5)
    # Each ascent starts from the best of this many draws. A round has this many ascents at most.
    starts: int = 128
    ascents: int = 8


@dataclass(frozen=True)
class TrustRegion:
    domain: Domain
    centre: Vector
    radius: float
    config: TrustRegionConfig

    def after(self, runs: int, improved: bool) -> "TrustRegion":
        """Return the region after a round of so many runs. A large one shrinks it twice at most."""
        config = self.config
        factor = config.growth if improved else config.shrinkage ** min(runs / config.patience, 2)
        return replace(self, radius=float(np.clip(self.radius * factor, config.least_radius, 1)))

    def round(
        self, f: LogImprovement, tried: Matrix, first_turn: int, count: int, rng: Generator
    ) -> tuple[Matrix, float]:
        """Return ``count`` unit points that have not been ``tried``, and the highest ``f``."""
        found: list[Vector] = []
        highest = -np.inf
        for turn in range(first_turn, first_turn + min(count, self.config.ascents)):
            point, value = self._best(f, self._bounds(turn), rng)
            if np.abs(np.vstack([tried, *found]) - point).max(axis=1).min() < SAME_POINT:
                point = self.domain.draw(rng, 1)[0]
            found.append(point)
            f, highest = f.with_pending(point), max(highest, value)
        if rest := count - len(found):
            found += list(self._about(np.array(found)[np.arange(rest) % len(found)], rng))
        return np.array(found), highest

    def _bounds(self, turn: int) -> Matrix:
        multiples, spans = self.config.multiples, self.domain.spans
        halves = np.ptp(spans, axis=0) / 2 * self.radius * multiples[turn % len(multiples)]
        return np.asarray(np.clip([self.centre - halves, self.centre + halves], *spans))

    def _best(self, f: LogImprovement, bounds: Matrix, rng: Generator) -> tuple[Vector, float]:
        """Climb from the best random start, and from the best jump in a discrete input."""
        domain = self.domain
        starts = [self._starts(bounds, rng), domain.neighbours(rng, self.centre)]
        choices, tops = of_levels(domain), []
        for options in filter(len, starts):
            start = options[f(options)[0].argmax()]
            own = np.array([np.minimum(bounds[0], start), np.maximum(bounds[1], start)])
            top = ascend(f, domain, start, np.where(choices, start, own))
            if (domain.discrete & ~choices).any():
                # The integers have been rounded, so the other inputs climb again.
                top = ascend(f, domain, top, np.where(domain.discrete, top, own))
            tops.append(top)
        values = f(np.array(tops))[0]
        return tops[int(values.argmax())], float(values.max())

    def _starts(self, bounds: Matrix, rng: Generator) -> Matrix:
        """Draw moves of random lengths: short ones in any direction, long ones towards a draw."""
        domain, centre, count = self.domain, self.centre, self.config.starts
        draws = domain.draw(rng, count)
        shares = rng.random((count, 1)) * np.ptp(bounds, axis=0) / np.ptp(domain.spans, axis=0)
        moved = centre + shares * np.where(shares > 0.5, draws - centre, draws)
        return np.where(domain.discrete, centre, np.clip(moved, *bounds))

    def _about(self, points: Matrix, rng: Generator) -> Matrix:
        """Fill a large round with a point near each of these, in the domain's own proportions."""
        domain, count = self.domain, len(points)
        lengths = self.radius * rng.random((count, 1))
        moves = lengths * (domain.draw(rng, count) - domain.draw(rng, count)) / 2
        return domain.confine(points + np.where(of_levels(domain), 0, moves))
