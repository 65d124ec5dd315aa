"""Scale a posterior's band to its misses, and say where one scale is not enough."""

import numpy as np
from scipy import special

from ridgeprobe.base.arrays import Matrix, Vector
from ridgeprobe.fitting.config import BandConfig

# The chance that errors of one size everywhere are taken to vary.
FALSE_ALARM = 1e-3
# Errors that differ by less than this factor between two halves of the runs go unremarked.
UNEVEN = 2.0
# The half-width of a 95 % band, in standard deviations.
Z95 = 1.96
# A curve's band is judged on at most this many entries of each held-out run.
JUDGED_ENTRIES = 2000
# A measured noise is itself uncertain, so it leaves at least this share of a band's variance.
LEAST_SHARE = 1 / 3


def band_gain(scores: Vector, config: BandConfig | None, noise_share: float = 0.0) -> float:
    """Return the factor on a fit's variances at which its band covers 95 % of its misses.

    Each of the ``scores`` is a miss over its standard deviation, of a run that the fit had not
    seen. The ``config`` says what is usual for a posterior; variances with no scale of their own
    have none. The band is about the noise-free f. So if the variances include noise, their mean
    ``noise_share`` of it is taken out.
    """
    if not len(scores):
        return config.usual_deviation**2 if config else 1.0
    deviation = max(np.sqrt(np.mean(scores**2)), np.quantile(np.abs(scores), 0.95) / Z95)
    if config and deviation > 0:
        belief = config.usual_runs / (config.usual_runs + len(scores))
        standard_error = len(scores) ** -0.5
        shift = belief * np.log(config.usual_deviation / deviation)
        deviation *= np.exp(np.clip(shift, -standard_error, standard_error))
    gain = (deviation * _student(len(scores))) ** 2
    return float(max(gain - noise_share, LEAST_SHARE * gain))


def band_profile(misses: Matrix, widths: Vector, noise: Vector) -> Vector:
    """Return each entry's factor on the (h,) ``widths``, for a curve's (h, size) ``misses``.

    The entries' mean squared scores give the shape, and :func:`band_gain` its scale. The
    ``noise`` in the misses, for all entries or for each, is taken out.
    """
    squares = np.einsum("ij,ij,i->j", misses, misses, widths**-2.0) / len(widths)
    varying = np.flatnonzero(squares > 1e-12 * squares.max())
    if not len(varying):
        return np.zeros(len(squares))
    judged = varying[:: 1 + len(varying) // JUDGED_ENTRIES]
    scores = misses[:, judged] / np.outer(widths, np.sqrt(squares[judged]))
    squares *= band_gain(scores.ravel(), None) * _student(len(widths)) ** 2
    noise_share = np.minimum(noise, np.abs(misses).max()) ** 2 / np.mean(widths**2)
    return np.asarray(np.sqrt(np.maximum(squares - noise_share, LEAST_SHARE * squares)))


def _student(count: int) -> float:
    """A deviation from so many misses is an estimate, so the band takes Student's quantile."""
    return float(special.stdtrit(count, 0.975) / Z95)


def error_trend(scores: Vector, causes: Matrix) -> tuple[int, float] | None:
    """Find the column of ``causes`` that the ``scores``, each an error over its band, grow with.

    Return it, with the ratio of the typical score in its upper half to that in its lower.
    """
    ranks = _centred_ranks(np.column_stack([causes, scores]))
    ranks /= np.maximum(np.linalg.norm(ranks, axis=0), 1e-300)
    strengths = np.abs(ranks[:, -1] @ ranks[:, :-1]) * np.sqrt(len(scores) - 1)
    cause = int(strengths.argmax())
    if strengths[cause] < -special.ndtri(FALSE_ALARM / 2 / len(strengths)):
        return None
    upper = ranks[:, cause] > 0
    ratio = float((np.median(scores[upper]) + 1e-12) / (np.median(scores[~upper]) + 1e-12))
    return (cause, ratio) if max(ratio, 1 / ratio) > UNEVEN else None


def _centred_ranks(columns: Matrix) -> Matrix:
    """``scipy.stats.rankdata`` less its mean, without the half second that its import takes."""
    rising = np.argsort(columns, axis=0, kind="stable").argsort(axis=0)
    falling = np.argsort(-columns, axis=0, kind="stable").argsort(axis=0)
    # Both count a value's earlier ties, which leaves those below it less those above.
    return (rising - falling) / 2
