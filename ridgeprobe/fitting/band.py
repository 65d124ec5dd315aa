"""Scale a posterior's band to its held-out misses, and say where one scale is not enough."""

import numpy as np
from scipy import special

from ridgeprobe.base.arrays import Matrix, Vector

# The chance that errors of one size everywhere are taken to vary.
FALSE_ALARM = 1e-3
# Errors that differ by less than this factor between two halves of the runs go unremarked.
UNEVEN = 2.0
# A posterior with fitted hyperparameters is usually this much too narrow, which counts as much as
# this many held-out runs do. It moves their estimate by one standard error at most.
USUAL_DEVIATION, USUAL_RUNS = 1.5, 30


def band_gain(misses: Vector, variances: Vector, noise: Vector, posterior: bool = True) -> float:
    """Return the factor on ``variances`` at which the band covers 95 % of the held-out runs.

    The band is about the noise-free f, so the runs' ``noise`` variances are taken out. Unless
    they are a ``posterior``'s, the variances have no scale of their own.
    """
    scores = np.abs(misses) / np.sqrt(variances)
    deviation = max(np.sqrt(np.mean(scores**2)), np.quantile(scores, 0.95) / 1.96)
    if posterior and deviation > 0:
        pull = np.log(USUAL_DEVIATION / deviation) * USUAL_RUNS / (USUAL_RUNS + len(scores))
        deviation *= np.exp(np.clip(pull, -(limit := len(scores) ** -0.5), limit))
    # That deviation is itself an estimate, so Student's quantile stands for the normal one.
    deviation *= special.stdtrit(len(scores), 0.975) / 1.96
    # A measured noise is itself uncertain, so it never removes the whole band.
    return float(max(deviation**2 - np.mean(noise / variances), deviation**2 / 3))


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
