"""How large the next round of runs is, and how it is shared out."""

import math
from collections.abc import Sequence
from typing import TypeVar

import numpy as np
from numpy.random import Generator

from ridgeprobe.posterior.summary import FEW_HELD_OUT

# Most of a regression's runs are placed by two interim fits, at these shares of the total.
SHARES = (0.35, 0.65, 1.0)
# Before those, rounds grow by these factors: slowly if the job may stop early.
CAUTIOUS_GROWTH, BOLD_GROWTH = 1.6, 3.0
FIRST_CAUTIOUS, FIRST_BOLD = 12, 300
LINK_RUNS_PER_DIRECTION = 40
Taker = TypeVar("Taker")


def regression_round(have: int, left: int, cautious: bool) -> int:
    total = have + left
    targets = [share * total for share in SHARES]
    growth, first = (CAUTIOUS_GROWTH, FIRST_CAUTIOUS) if cautious else (BOLD_GROWTH, FIRST_BOLD)
    while targets[0] / growth >= first:
        targets.insert(0, targets[0] / growth)
    worthwhile = (t for t in targets if t >= max(1.2 * have, have + 4, FEW_HELD_OUT))
    return math.ceil(next(worthwhile, total)) - have


def ridge_round(have: int, left: int, rank: int) -> int:
    wanted = max(LINK_RUNS_PER_DIRECTION * rank - have, have, 2 * FEW_HELD_OUT)
    return left if wanted > 0.7 * left else wanted


def in_full_slots(count: int, parallelism: int, left: int) -> int:
    return min(-(-count // parallelism) * parallelism, left)


def dealt(takers: Sequence[Taker], count: int, rng: Generator) -> list[tuple[Taker, int]]:
    """Deal ``count`` runs out in turn, from a random taker. Return those that got any."""
    shares = np.bincount((rng.integers(len(takers)) + np.arange(count)) % len(takers))
    return [(taker, n) for taker, n in zip(takers, shares.tolist(), strict=False) if n]
