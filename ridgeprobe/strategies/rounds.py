"""How large the next round of spread-out runs is, and when another is not worth asking for."""

import math

from ridgeprobe.summary import Summary

# Most of a regression's runs are placed by two interim fits, at these shares of the total.
SHARES = (0.35, 0.65, 1.0)
# Before those, rounds grow by these factors: slowly if the job may stop early.
CAUTIOUS_GROWTH, BOLD_GROWTH = 1.6, 3.0
FIRST_CAUTIOUS, FIRST_BOLD = 12, 300
LINK_RUNS_PER_DIRECTION = 40
# No further run is spent on a model this accurate, unless the tolerance is tighter still.
PRECISE = 1e-4
# A ridge below this error has reached its floor when twice the runs cut it by less than `GAIN`.
GOOD, GAIN = 0.01, 0.8
FEWEST_HELD_OUT = 12


def regression_round(have: int, left: int, cautious: bool) -> int:
    total = have + left
    targets = [share * total for share in SHARES]
    growth, first = (CAUTIOUS_GROWTH, FIRST_CAUTIOUS) if cautious else (BOLD_GROWTH, FIRST_BOLD)
    while targets[0] / growth >= first:
        targets.insert(0, targets[0] / growth)
    worthwhile = (t for t in targets if t >= max(1.2 * have, have + 4, FEWEST_HELD_OUT))
    return math.ceil(next(worthwhile, total)) - have


def ridge_round(have: int, left: int, rank: int) -> int:
    wanted = max(LINK_RUNS_PER_DIRECTION * rank - have, have, 2 * FEWEST_HELD_OUT)
    return left if wanted > 0.7 * left else wanted


def in_full_slots(count: int, parallelism: int, left: int) -> int:
    return min(-(-count // parallelism) * parallelism, left)


def satisfied(summary: Summary, tolerance: float | None, ridge: bool) -> bool:
    """Say whether an output needs no more runs. Only validated error can say so."""
    error = summary.error
    if error is None or error.runs < FEWEST_HELD_OUT:
        return False
    # Squared errors have heavy tails, so the estimate must clear the bar by a margin.
    if error.nrmse * (1 + 2 / math.sqrt(error.runs)) < (tolerance or PRECISE):
        return True
    if "grid_spline" in summary.members:
        return True
    curve = summary.learning_curve
    stalled = len(curve) > 1 and GAIN * curve[-2].nrmse < error.nrmse < GOOD
    return ridge and stalled and tolerance is None
