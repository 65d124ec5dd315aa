"""Boxes about the best runs that grow with success, and a round of runs within them."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator

from ridgeprobe.acquisition.improvement import LogImprovement
from ridgeprobe.acquisition.optimiser import ascend
from ridgeprobe.base.arrays import Array, Matrix, Vector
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
    # Among several centres, each run is sought about the so many whose draws were best.
    rivals: int = 3


@dataclass(frozen=True)
class TrustRegion:
    domain: Domain
    centres: Matrix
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
            point, value = self._best(f, turn, rng)
            if np.abs(np.vstack([tried, *found]) - point).max(axis=1).min() < SAME_POINT:
                point = self.domain.draw(rng, 1)[0]
            found.append(point)
            f, highest = f.with_pending(point), max(highest, value)
        return self.filled(np.array(found), count, rng), highest

    def filled(self, points: Matrix, count: int, rng: Generator) -> Matrix:
        """Make up ``count`` with points near each of these in turn, in the domain's proportions."""
        if not (rest := count - len(points)):
            return points
        domain, near = self.domain, points[np.arange(rest) % len(points)]
        lengths = self.radius * rng.random((rest, 1))
        moves = lengths * (domain.draw(rng, rest) - domain.draw(rng, rest)) / 2
        return np.vstack([points, domain.confine(near + np.where(of_levels(domain), 0, moves))])

    def _bounds(self, centres: Array, turn: int) -> Array:
        """Return the lower and the upper corners."""
        multiples, spans = self.config.multiples, self.domain.spans
        halves = np.ptp(spans, axis=0) / 2 * self.radius * multiples[turn % len(multiples)]
        return np.asarray(np.clip([centres - halves, centres + halves], *spans))

    def _best(self, f: LogImprovement, turn: int, rng: Generator) -> tuple[Vector, float]:
        """Climb from the best random starts, and from the best jump in a discrete input."""
        config = self.config
        owners = rng.integers(len(self.centres), size=config.starts)
        starts = self._starts(self.centres[owners], turn, rng)
        order = np.argsort(-f(starts)[0], kind="stable")
        firsts = order[np.sort(np.unique(owners[order], return_index=True)[1])][: config.rivals]
        pairs = list(zip(self.centres[owners[firsts]], starts[firsts], strict=True))
        if len(jumps := self.domain.neighbours(rng, pairs[0][0])):
            pairs.append((pairs[0][0], jumps[f(jumps)[0].argmax()]))
        tops = [self._climbed(f, start, self._bounds(centre, turn)) for centre, start in pairs]
        values = f(np.array(tops))[0]
        return tops[int(values.argmax())], float(values.max())

    def _climbed(self, f: LogImprovement, start: Vector, bounds: Matrix) -> Vector:
        domain, choices = self.domain, of_levels(self.domain)
        own = np.array([np.minimum(bounds[0], start), np.maximum(bounds[1], start)])
        top = ascend(f, domain, start, np.where(choices, start, own))
        if (domain.discrete & ~choices).any():
            # The integers have been rounded, so the other inputs climb again.
            top = ascend(f, domain, top, np.where(domain.discrete, top, own))
        return top

    def _starts(self, centres: Matrix, turn: int, rng: Generator) -> Matrix:
        """Draw moves of random lengths: short ones in any direction, long ones towards a draw."""
        domain, bounds, count = self.domain, self._bounds(centres, turn), len(centres)
        draws = domain.draw(rng, count)
        shares = rng.random((count, 1)) * np.ptp(bounds, axis=0) / np.ptp(domain.spans, axis=0)
        moved = centres + shares * np.where(shares > 0.5, draws - centres, draws)
        return np.where(domain.discrete, centres, np.clip(moved, *bounds))
