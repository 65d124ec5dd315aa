"""What a run is judged by where every input is chosen: objectives and limits, of means if noisy."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import compress

import numpy as np
from scipy import special
from scipy.spatial import distance

from ridgeprobe.acquisition.improvement import LatentBound
from ridgeprobe.acquisition.initial import AboutMiddle, InitialDesign
from ridgeprobe.acquisition.quantities import Searchable, deviations, searchable
from ridgeprobe.acquisition.trust_region import TrustRegionConfig
from ridgeprobe.base.arrays import Array, Mask, Matrix, Vector
from ridgeprobe.base.fields import Notice
from ridgeprobe.fitting.band import Z95
from ridgeprobe.fitting.observations import Observations
from ridgeprobe.fitting.online.forecasts import OnlineFit
from ridgeprobe.fitting.online.outputs import KernelName, SeparateOutputs
from ridgeprobe.goals.goal import Evidence, GoalConfig
from ridgeprobe.goals.ranking import Ranking
from ridgeprobe.posterior.gaussian import GaussianPosterior
from ridgeprobe.problem.expressions.evaluation import by_column, evaluate
from ridgeprobe.problem.expressions.scope import Scope
from ridgeprobe.problem.expressions.terms import Column, columns_of
from ridgeprobe.problem.questions.choosing import Alternative, Choosing, design_of
from ridgeprobe.problem.questions.question import IntervalEstimate


@dataclass(frozen=True)
class RunSearchConfig(GoalConfig):
    """An output's *spread* is half the range of the middle 68 % of its runs."""

    initial: InitialDesign = InitialDesign(
        runs=12, runs_per_input=0.5, most=32, sampled_share=0, placement=AboutMiddle()
    )
    growth: float = 0.02
    least_round: int = 1
    fewest_runs: int = 1
    # Forecasts of an optimiser's own runs flatter a fit, so its band is at least doubled.
    least_gain: float = 4
    kernels: tuple[KernelName, ...] = ("smooth", "rough")
    region: TrustRegionConfig = TrustRegionConfig()
    # It has settled once this many runs in a row were expected to gain, and gained, less than this
    # share of the objective's spread, or of the hypervolume.
    quiet_runs: int = 12
    negligible_gain: float = 1e-4
    # A limit is active within this share of its output's spread.
    active_share: float = 0.02
    # Where noise is above this share of it, runs are ranked by the fit and not by their luck.
    noisy_share: float = 0.002
    # A limit must then hold with this belief, and a gain below this share of the noise is
    # negligible.
    belief: float = 0.9
    noisy_gain: float = 0.03


@dataclass(frozen=True)
class Standing:
    """The runs' ``ranking``, and the ``stds`` of its values, which are 0 where nothing scatters.

    ``noises`` holds one run's usual deviation in each column, and ``noisy`` marks where it matters.
    """

    ranking: Ranking
    stds: Matrix
    noises: Vector
    noisy: Mask


def on_ridges(evidence: Evidence[GaussianPosterior]) -> list[OnlineFit[GaussianPosterior]]:
    """Return the fits that see only a few directions, and no input on its own."""
    return [fit for fit in evidence.fits if not len(fit.features.columns)]


class RunCriteria:
    """``texts`` and ``terms`` are the objectives', and then those of whatever else is limited."""

    def __init__(self, question: Choosing, scope: Scope, config: RunSearchConfig) -> None:
        self._domain, self._config = scope.domain, config
        self.texts, self.terms = question.texts, question.terms(scope)
        self.signs = np.array(list(question.objectives.values()), float)
        self.columns = columns_of(*self.terms)
        self.limits = np.transpose([question.ranges.get(t, (-np.inf, np.inf)) for t in self.texts])

    def target(self, leaders: Callable[[Ranking], Array]) -> SeparateOutputs:
        """Of very many runs, the fits are to see those nearest the rows that are ``leaders``."""

        def distances(observations: Observations) -> Vector:
            points, inside = observations.points, np.ones(len(observations), bool)
            rows = leaders(self._ranked(observations, self._domain.from_unit(points), inside))
            return np.asarray(distance.cdist(points, points[rows]).min(axis=1))

        pairs = zip(self.terms, self.limits.T.tolist(), strict=True)
        levels = {term.name: ends for term, ends in pairs if isinstance(term, Column)}
        return SeparateOutputs(self.columns, distances, self._config.kernels, levels)

    def standing(self, evidence: Evidence[GaussianPosterior]) -> Standing | None:
        """Return None if no run could be an answer."""
        config, points = self._config, evidence.points
        as_run = self._ranked(evidence.observations, points, ~evidence.domain.outside(points))
        if not as_run.inside.any():
            return None
        values, stds = as_run.values.copy(), np.zeros(as_run.values.shape)
        noises = self._noises(evidence)
        noisy = noises > config.noisy_share * as_run.spreads
        for column in np.flatnonzero(noisy).tolist():
            posterior = self.searchables(evidence, as_run)[column]
            means = posterior.mean(points)[:, 0]
            values[:, column] = np.where(np.isfinite(means), means, values[:, column])
            stds[:, column] = posterior.std(points)[:, 0]
        ranking = replace(as_run, values=values, margins=special.ndtri(config.belief) * stds)
        return Standing(ranking, stds, noises, noisy)

    def first_radius(self, evidence: Evidence[GaussianPosterior]) -> float:
        """A box's corner lies ‖a‖₁ times its radius along a ridge's direction a."""
        sums = [np.abs(fit.features.directions).sum(axis=1).max() for fit in on_ridges(evidence)]
        return self._config.region.first_radius / max([1.0, *sums])

    def posteriors(self, evidence: Evidence[GaussianPosterior]) -> dict[str, GaussianPosterior]:
        return {n: fit.posterior for n, fit in zip(self.columns, evidence.fits, strict=True)}

    def searchables(
        self, evidence: Evidence[GaussianPosterior], ranking: Ranking
    ) -> list[Searchable]:
        posteriors, pairs = self.posteriors(evidence), zip(self.terms, ranking.spreads, strict=True)
        return [searchable(term, evidence.domain, posteriors, spread) for term, spread in pairs]

    def bounds(self, evidence: Evidence[GaussianPosterior], ranking: Ranking) -> list[LatentBound]:
        """Return the limits that a new run should keep. A region of crashes is one more."""
        posteriors = self.searchables(evidence, ranking)
        margins = np.broadcast_to(ranking.margins, ranking.values.shape)[ranking.best]
        found = [
            LatentBound.at(posterior, limit + side * margin, side)
            for posterior, ends, margin in zip(posteriors, self.limits.T, margins, strict=True)
            for limit, side in zip(ends, (1, -1), strict=True)
            if np.isfinite(limit)
        ]
        crashes = evidence.crashes()
        return [*found, LatentBound.at(crashes, 0, -1)] if crashes else found

    def alternative(
        self, evidence: Evidence[GaussianPosterior], standing: Standing, row: int
    ) -> Alternative:
        id_, point = int(evidence.observations.ids[row]), evidence.points[row]
        figures = zip(self.texts, standing.ranking.values[row], standing.stds[row], strict=True)
        return Alternative(
            id=id_,
            point=point.tolist(),
            design=design_of(evidence.domain, point, np.unique(evidence.domain.free).tolist()),
            values={
                name: y for name, y in evidence.results(id_).items() if not isinstance(y, list)
            },
            estimates={
                text: IntervalEstimate(value=mean, interval=(mean - Z95 * std, mean + Z95 * std))
                for text, mean, std in figures
            },
        )

    def active(self, standing: Standing) -> list[str]:
        """Return the texts of all that the best run has at a limit, or beyond one."""
        config, ranking, (lower, upper) = self._config, standing.ranking, self.limits
        values, stds = ranking.values[ranking.best], standing.stds[ranking.best]
        margins = special.ndtri(config.belief) * stds
        if ranking.feasible:
            margins += config.active_share * ranking.spreads + Z95 * stds
        return list(compress(self.texts, (values < lower + margins) | (values > upper - margins)))

    def warnings(self, standing: Standing) -> list[Notice]:
        if standing.ranking.feasible:
            return []
        broken = ", ".join(self.active(standing))
        message = f"No run meets the limits. The nearest breaks those on {broken}."
        return [Notice(code="infeasible", message=message)]

    def _ranked(self, observations: Observations, points: Matrix, inside: Mask) -> Ranking:
        """A run at which an expression is undefined is no answer."""
        known = by_column(self.columns, observations.values)
        values = np.hstack([evaluate(term, points, known) for term in self.terms])
        defined = np.isfinite(values)
        usual = [
            np.median(v[ok]) if ok.any() else 0 for v, ok in zip(values.T, defined.T, strict=True)
        ]
        inside = inside & defined.all(axis=1)
        return Ranking(np.where(defined, values, usual), self.signs, self.limits, inside)

    def _noises(self, evidence: Evidence[GaussianPosterior]) -> Vector:
        """Return the usual deviation of one run's objective, and of all that is limited."""
        runs = evidence.observations
        stds = np.sqrt(np.median(runs.noise * runs.counts[:, None], axis=0, keepdims=True))
        known, noises = by_column(self.columns, runs.values), by_column(self.columns, stds)
        found = [deviations(term, evidence.points, known, noises) for term in self.terms]
        return np.asarray(np.median(found, axis=1))
