"""Sample where a job's fits say that it fails: by crashes, by hidden modes and by the event."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np
from numpy.random import Generator

from ridgeprobe.base.arrays import Matrix
from ridgeprobe.fitting.prepare.censoring import Threshold
from ridgeprobe.goals.failure import Failure
from ridgeprobe.goals.goal import Evidence
from ridgeprobe.posterior.gaussian import GaussianPosterior
from ridgeprobe.problem.domain import NormalSpace
from ridgeprobe.uq.probability import (
    FailureMode,
    FailureSample,
    LimitState,
    SamplingConfig,
    WithNoise,
    sample_modes,
)

# Hidden modes and crashes are fitted as margins.
ABOVE_ZERO = Threshold(0.0, 1)


def sample_failure(
    failure: Failure,
    evidence: Evidence[GaussianPosterior],
    posteriors: Sequence[GaussianPosterior],
    draws: int,
    config: SamplingConfig,
    rng: Generator,
) -> tuple[FailureSample | None, list[FailureSample]]:
    """Return the samples of the crashes, and of the main and the hidden modes.

    Each counts only where none before it fails. Crashes are taken first, and the main modes last,
    since runs show nothing of those where a hidden one has failed.
    """
    crashing = _crashing(evidence)
    hidden = [LimitState(mode.posterior, ABOVE_ZERO) for mode in evidence.hidden_modes]
    main = failure.limits(evidence, posteriors)
    failed = evidence.in_domain(failure.past(evidence))
    if crashing:
        failed = np.vstack([failed, evidence.domain.from_unit(evidence.tried)])
    space, scores = _space(evidence, posteriors, failed)
    samples = sample_modes([*crashing, *hidden, *main], space, scores, draws, config, rng)
    crashes = samples.pop(0) if crashing else None
    return crashes, [*samples[-len(main) :], *samples[: -len(main)]]


def sample_each(
    limits: Iterable[FailureMode],
    failure: Failure,
    evidence: Evidence[GaussianPosterior],
    posteriors: Sequence[GaussianPosterior],
    draws: int,
    config: SamplingConfig,
    rng: Generator,
) -> Iterator[FailureSample]:
    """Yield a sample of each of the ``limits`` on its own, where runs do not crash."""
    space, scores = _space(evidence, posteriors, evidence.in_domain(failure.past(evidence)))
    crashing = _crashing(evidence)
    for limit in limits:
        yield sample_modes([*crashing, limit], space, scores, draws, config, rng)[-1]


def _crashing(evidence: Evidence[GaussianPosterior]) -> list[FailureMode]:
    """Return the region where runs crash as one mode, or no mode if there is no such region."""
    region = evidence.crashes()
    return [LimitState(region, ABOVE_ZERO)] if region else []


def _space(
    evidence: Evidence[GaussianPosterior], posteriors: Sequence[GaussianPosterior], points: Matrix
) -> tuple[NormalSpace, Matrix]:
    """Return the normal space of one run, and the scores there of the valid ``points``."""
    distribution = evidence.domain.distribution
    scores = distribution.to_normal(points[~evidence.domain.outside(points)])
    if not (noisy := sum(bool(each.predictor.noise) for each in posteriors)):
        return distribution, scores
    return WithNoise(distribution, noisy), np.pad(scores, [(0, 0), (0, noisy)])
