"""Runs that need no model: draws from the domain, and a goal's initial design."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TypeAlias

import numpy as np
from numpy.random import Generator

from ridgeprobe.acquisition.levels import with_every_level
from ridgeprobe.acquisition.noise_check import CHECKS, unstated, with_checks
from ridgeprobe.acquisition.placement import avoiding, without_repeats
from ridgeprobe.acquisition.rounds import in_full_slots
from ridgeprobe.base.arrays import Mask, Matrix
from ridgeprobe.fitting.prepare.context import JobContext
from ridgeprobe.posterior.summary import FEW_HELD_OUT
from ridgeprobe.problem.blocks import Dense
from ridgeprobe.problem.domain import Domain
from ridgeprobe.problem.runs import CHECK, OBSERVED, REPLICATE, SPREAD, Ask, count_of

# No fit is tried on fewer runs than this, while more can be made.
FEWEST_RUNS = 3
# An initial design takes at most this share of a job's runs.
INITIAL_SHARE = 0.4
# One of at least this many runs in all also checks for noise. Otherwise a later round does.
FEWEST_CHECKED = 6
# Returns up to so many points of a domain, in the user's units, given the basis of any ridge.
Placement: TypeAlias = Callable[[Domain, Matrix | None, int, Generator], Matrix]


@dataclass(frozen=True)
class AboutMiddle:
    """Engineers centre a domain on their best guess, so run there and within a ``radius``."""

    radius: float = 0.7

    def __call__(self, domain: Domain, basis: Matrix | None, count: int, rng: Generator) -> Matrix:
        unit = domain.draw(rng, count)
        unit[:, ~domain.discrete] *= self.radius
        unit[0, ~domain.discrete] = 0
        return domain.from_unit(domain.confine(unit))


@dataclass(frozen=True)
class InTails:
    """Draw from a distribution that is widened to reach this ``distance`` in normal scores."""

    distance: float = 4.0
    # The least and the most that its deviations are multiplied by.
    widening: tuple[float, float] = (1.1, 2.2)
    # Constraints may reject most draws, so there are this many for each point.
    spare_draws: int = 20

    def __call__(self, domain: Domain, basis: Matrix | None, count: int, rng: Generator) -> Matrix:
        if basis is not None:
            return domain.from_unit(domain.draw_across(rng, count, basis))
        distribution = domain.distribution
        scores = rng.standard_normal((self.spare_draws * count, distribution.dim))
        scores *= np.clip(self.distance / np.sqrt(distribution.dim), *self.widening)
        points, log_weights = distribution.from_normal(scores)
        return points[np.isfinite(log_weights)][:count]


@dataclass(frozen=True)
class InitialDesign:
    """It has ``runs``, and ``runs_per_input`` more for each input that matters, up to ``most``.

    The ``sampled_share`` of them, or as many as a model's stated error needs, are draws from the
    domain. The ``placement`` puts the rest, under the ``label``. Runs that were made for another
    purpose count too, but ``least_placed`` are then put all the same.
    """

    runs: int = 16
    runs_per_input: float = 3
    most: float = math.inf
    sampled_share: float = 1
    placement: Placement | None = None
    label: str = SPREAD
    least_placed: int = 0

    def asks(self, job: JobContext, outputs: Sequence[int], rng: Generator) -> list[Ask]:
        """Return what it still lacks, for a goal that needs these outputs."""
        view = job.view
        have = job.have - int(unmeasured(job, outputs).sum()) - len(view.runs.ids(REPLICATE))
        dim = max(_inputs_that_matter(job, output) for output in outputs)
        wanted = int(min(self.runs + self.runs_per_input * dim, self.most))
        affordable = max(math.ceil(INITIAL_SHARE * (have + job.left)), FEWEST_RUNS)
        lacking = max(min(wanted, affordable) - have, 0)
        first = unstated(job, outputs) and not len(view.runs.ids(REPLICATE))
        checks = (
            min(CHECKS, job.left // 2)
            if first and lacking and have + lacking >= FEWEST_CHECKED
            else 0
        )
        count = (
            in_full_slots(max(lacking, checks) + checks, view.spec.parallelism, job.left) - checks
        )
        asks = sample_of_domain(job, count, rng, self.sampled_share)
        if not count and self.label not in view.runs.by_label:
            count = min(self.least_placed, job.left // 4)
        if self.placement and (rest := count - count_of(asks)):
            ridge = job.findings.outputs[outputs[0]].ridge
            points = self.placement(view.domain, ridge.basis if ridge else None, rest, rng)
            asks += [(self.label, Dense(points))] if len(points) else []
        return asks and with_checks(without_repeats(asks, job.untried), checks)


def _inputs_that_matter(job: JobContext, output: int) -> int:
    if ridge := job.findings.outputs[output].ridge:
        return len(ridge.basis)
    base = job.bases.get(job.view.spec.names[output])
    return min(base.rank, job.view.dim) if base else job.view.dim


def unmeasured(job: JobContext, outputs: Sequence[int]) -> Mask:
    """Mark the pool's observations that have some outputs but not these, as reused runs may."""
    missing = np.isnan(job.values)
    observed = np.isin(job.pool.ids, job.view.runs.ids(OBSERVED))
    return np.asarray(observed & missing[:, outputs].any(axis=1) & ~missing.all(axis=1))


def uniform_runs(
    job: JobContext, count: int, rng: Generator, basis: Matrix | None = None
) -> list[Ask]:
    """Draw from the domain. Where measure concentrates, a sample needs a ``basis``."""
    if count <= 0:
        return []
    domain = job.view.domain
    points = avoiding(job.failure_region, partial(domain.draw, rng, basis=basis), count)
    label = SPREAD if domain.concentrates_measure and basis is None else CHECK
    return [(label, job.view.dense(points))]


def sample_of_domain(job: JobContext, most: int, rng: Generator, share: float = 1) -> list[Ask]:
    """Return this ``share`` of ``most`` draws, or more if the models' stated error needs them."""
    count = min(max(FEW_HELD_OUT - int(job.pool.sampled.sum()), round(share * most)), most)
    return with_every_level(job.view, uniform_runs(job, count, rng))
