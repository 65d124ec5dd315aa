"""Whether polynomials about the best run, or the goal's own fits, choose an optimum's next runs.

Both forecast every run, whichever chose it, and the one that has lately missed by less leads.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial import distance

from ridgeprobe.acquisition.local_search import LocalConfig, LocalProblem, LocalRegion, LocalSearch
from ridgeprobe.acquisition.quantities import Searchable, means_at
from ridgeprobe.acquisition.trust_region import SAME_POINT
from ridgeprobe.base.archive import stored
from ridgeprobe.base.arrays import Array, Matrix
from ridgeprobe.goals.goal import Evidence
from ridgeprobe.goals.ranking import Ranking
from ridgeprobe.goals.run_criteria import RunCriteria, on_ridges
from ridgeprobe.posterior.gaussian import GaussianPosterior
from ridgeprobe.problem.expressions.terms import columns_of

# Misses below this share of a column's spread are all alike.
EXACT = 1e-7


@dataclass(frozen=True)
class ContestConfig:
    # Polynomials take part from so many inputs, up to so many.
    inputs: tuple[int, int] = (6, 300)
    # Each run leaves this much of the lead as it was.
    memory: float = 0.95
    # Polynomials lead unless they miss by this many times more.
    allowance: float = 1.5


@stored("local-contest")
@dataclass(frozen=True)
class Contest:
    """The last round's unit ``points``, and whether the polynomials ``chose`` them.

    The (2, n, m) ``forecasts`` are the polynomials' and then the fits'. ``lead`` is a running mean
    of the logarithm of the fits' misses over theirs.
    """

    region: LocalRegion
    points: Matrix
    chose: bool
    forecasts: Array
    lead: float

    @classmethod
    def on(
        cls,
        points: Matrix,
        local: LocalSearch,
        fits: Sequence[Searchable],
        chose: bool,
        last: "Contest | None",
    ) -> "Contest":
        forecasts = np.array([local.forecasts(points), means_at(fits, points)])
        return cls(local.adapted(), points, chose, forecasts, last.lead if last else 0.0)

    def after(self, runs: Matrix, ranking: Ranking, config: ContestConfig) -> "Contest":
        """Judge by the ranked ``runs``, given as unit points."""
        gaps = distance.cdist(self.points, runs, "chebyshev")
        made = gaps.min(axis=1) < SAME_POINT
        actual = ranking.values[gaps.argmin(axis=1)[made]]
        logs = np.log(np.abs(self.forecasts[:, made] - actual) / ranking.spreads + EXACT)
        ratios = np.nan_to_num(logs[1] - logs[0]).clip(-3, 3) + np.log(config.allowance)
        kept = config.memory ** made.sum()
        lead = kept * self.lead + (1 - kept) * ratios.mean() if made.any() else self.lead
        return replace(self, lead=float(lead))


def local_search_of(
    evidence: Evidence[GaussianPosterior],
    criteria: RunCriteria,
    ranking: Ranking,
    region: LocalRegion,
    chose: bool,
    local: LocalConfig,
    config: ContestConfig,
) -> LocalSearch | None:
    """Polynomials know nothing of integers, choices, a region of crashes, or a ridge."""
    domain, points = evidence.domain, evidence.observations.points
    fewest, most = config.inputs
    if not fewest <= points.shape[1] <= most or len(points) <= fewest:
        return None
    if domain.discrete.any() or evidence.crashes() or on_ridges(evidence):
        return None
    fits = zip(criteria.terms, criteria.searchables(evidence, ranking), strict=True)
    known = {column: fit for column, (term, fit) in enumerate(fits) if not columns_of(term)}
    order = ranking.order[ranking.inside[ranking.order]]
    sign, limits = ranking.signs[0], ranking.limits
    problem = LocalProblem(domain, points, ranking.values, sign, limits, order, known)
    return LocalSearch(problem, region, chose, local)
