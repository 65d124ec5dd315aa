"""The goal of a posterior: fit the runs that come nearest the data, and draw the next from it."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.random import Generator
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from ridgeprobe.acquisition.initial import InitialDesign
from ridgeprobe.acquisition.placement import farthest_first
from ridgeprobe.acquisition.trust_region import SAME_POINT
from ridgeprobe.base.archive import upgrade
from ridgeprobe.base.arrays import Indices, Matrix, Vector
from ridgeprobe.base.measures import robust_std
from ridgeprobe.fitting.config import FitConfig
from ridgeprobe.fitting.online.residuals import Residuals
from ridgeprobe.goals.calibration_answer import ConflictConfig, Explanation, calibration_answer
from ridgeprobe.goals.calibration_predictions import Predictions
from ridgeprobe.goals.goal import Estimate, Evidence, GoalConfig, Proposal
from ridgeprobe.goals.state import GoalState
from ridgeprobe.posterior.kernel import half_squared_distances
from ridgeprobe.posterior.posterior import Posterior
from ridgeprobe.problem.domain import Domain
from ridgeprobe.problem.experiments import Experiments
from ridgeprobe.problem.expressions.scope import Scope
from ridgeprobe.problem.questions.calibration import Calibration
from ridgeprobe.uq.discrepancy import DiscrepancyConfig, Misfit, ReadingErrors, scaled_settings
from ridgeprobe.uq.likelihood import FitPair, SurrogateLikelihood, log_likelihoods, misfits_of
from ridgeprobe.uq.particles import Particles

# The draws that an answer lists, and those at which the fits' doubt is judged.
LISTED_DRAWS, JUDGED_DRAWS = 2000, 200


@dataclass(frozen=True)
class CalibrationConfig(GoalConfig):
    """Errors are in the measurements' deviations, and their squares are summed over the data."""

    initial: InitialDesign = InitialDesign(runs=14, runs_per_input=1.5)
    growth: float = 0.15
    least_round: int = 6
    discrepancy: DiscrepancyConfig = DiscrepancyConfig()
    conflict: ConflictConfig = ConflictConfig()
    # Runs are drawn as if the measurements had this share of their precision, to cover the tails
    # too.
    run_precision: float = 0.4
    # The particles, and the most moves at each temperature. A last answer has more of both, though
    # no more particles from `many_inputs` up.
    particles: int = 1000
    final_particles: int = 2000
    many_inputs: int = 200
    moves: int = 3
    final_moves: int = 30
    # Its particles then move so often at most, until they have this correlation with their start.
    last_moves: int = 150
    independent: float = 0.2
    # Where moves are dear, it makes down to this share of those.
    least_effort: float = 0.15
    # The fit of the nearest runs answers out to this many times their span, or never if that is 0.
    local_range: float = 1.3
    # It is used if it finds this share of the other runs less likely than the best, by so many nats
    # or by half of what they really are.
    ruled_out_share: float = 0.95
    ruled_out_by: float = 4.0
    # It has settled once this many fresh runs, and the posterior's own draws, have a mean squared
    # error of under this to each parameter, within these bounds. That is about the square of the
    # shift that it gives a parameter, in the posterior's deviations.
    fresh_runs: int = 12
    error_per_parameter: float = 0.025
    settled_error: tuple[float, float] = (0.1, 0.5)
    # Fresh runs may miss by up to this many times more, where the fit says that they are harder.
    hardest: float = 3
    # A sample is stranded if it is over this many spreads from the median, and no run that fits
    # lies near it. The farthest is run if together they hold this share of an input's variance.
    stranded_spreads: float = 6
    stranded_share: float = 0.15
    # While sampling, the fits' variances are taken at so many of the experiments' settings.
    doubted_settings: int = 3
    # With runs left, it goes on until the fits' doubt is under this share of each prediction's.
    prediction_doubt: float = 0.2


@upgrade("calibration-state")
def _from_format_2(**_: Any) -> GoalState:
    """The fit is made again from the runs, and must be borne out by fresh ones."""
    return GoalState()


upgrade("misfit")(dict)


@dataclass(frozen=True, kw_only=True)
class CalibrationEstimate(Estimate):
    """``tempered`` points are drawn at the runs' precision.

    If every parameter is discrete, ``untried`` holds the runs that those still call for.

    ``needs`` is the fits' doubt at each setting, and then at each that is predicted, over what it
    may be. ``miss_need`` turns one run's squared miss into the same for all the experiments
    together.
    """

    fits: FitPair
    tempered: Matrix
    untried: Matrix | None
    needs: Vector
    miss_need: float


class CalibrationGoal:
    def __init__(self, question: Calibration, scope: Scope, fitting: FitConfig) -> None:
        self._fitting, config = fitting, fitting.of_goal(CalibrationConfig)
        self._experiments = experiments = Experiments.of(question, scope)
        self._scope, self._discrepancy = scope, question.discrepancy
        if len(experiments.conditions):
            initial = replace(config.initial, sampled_share=0, placement=self._at_settings)
            config = replace(config, initial=initial)
        self.config = config
        self.target = Residuals(experiments)
        self._scaled = scaled_settings(scope.domain, experiments, experiments.settings)

    def estimate(
        self, evidence: Evidence[Posterior], state: None, rng: Generator
    ) -> CalibrationEstimate:
        config, experiments = self.config, self._experiments
        errors = [
            ReadingErrors(own, self._scaled, self._discrepancy, config.discrepancy)
            for own in experiments.readings.values()
        ]
        all_runs = evidence.fits[0].posterior
        of_runs = misfits_of(
            errors, self.target.residuals(all_runs, evidence.points, evidence.observations)
        )
        run_logs = log_likelihoods(errors, of_runs)
        likelihood = self._likelihood(evidence, errors, of_runs, run_logs)

        prior, tempered, particles = self._sampled(evidence, likelihood, rng)

        listed = rng.permutation(len(prior))[:LISTED_DRAWS]
        samples, terms = particles.points[listed], particles.values[listed]
        explained = Explanation(experiments, likelihood, samples, terms, rng)
        predicted = Predictions(
            self._scope, self.target, evidence, likelihood.fits, explained, self._fitting, rng
        )

        judged = samples[:JUDGED_DRAWS]
        error = float(likelihood.terms(judged, exact=True)[:, 1, 1:].sum(axis=1).mean())
        doubts = likelihood.fits.doubts(
            experiments.under(experiments.settings, judged), len(self._scaled)
        )
        features = evidence.fits[0].features
        parameters = len(features.directions) + len(features.columns) - self._scaled.shape[1]
        allowed = float(np.clip(config.error_per_parameter * parameters, *config.settled_error))
        # A discrepancy takes up a fit's smooth errors as it does the simulator's.
        need = error / (allowed * (1 + explained.least_discrepancy**2))
        conflicts = list(explained.conflicts(error, of_runs, config.conflict))
        return CalibrationEstimate(
            answer=calibration_answer(
                evidence, explained, prior, predicted.listed, self._discrepancy, bool(conflicts)
            ),
            probes=self._stranded(evidence, samples, run_logs),
            warnings=[*conflicts, *predicted.warnings],
            plot_data=explained.plot_data(prior, self._scope.curves),
            fits=likelihood.fits,
            tempered=tempered,
            untried=self._untried(evidence, tempered),
            needs=np.append(
                need * doubts / doubts.sum(), predicted.shares / config.prediction_doubt
            ),
            miss_need=need / doubts.mean() / self._harder(likelihood.fits, tempered, judged),
        )

    def settled(self, evidence: Evidence[Posterior], estimate: CalibrationEstimate) -> bool:
        """A prediction's band holds the fits' doubt, so that matters only while runs are left."""
        config, misses = self.config, evidence.fits[0].misses
        if local := estimate.fits.local:
            misses = np.where(np.isnan(local.misses), misses, local.misses)
        # A miss that the simulator's own noise explains is no fault of the fit's.
        excess = misses**2 - evidence.fits[0].noises ** 2
        fresh = excess[~np.isnan(excess)][-config.fresh_runs :]
        measured, predicted = np.split(estimate.needs, [len(self._scaled)])
        if estimate.untried is not None and not len(estimate.untried) and measured.sum() < 1:
            return True
        if len(fresh) < config.fresh_runs or (evidence.left and (predicted > 1).any()):
            return False
        return bool(max(np.mean(fresh) * estimate.miss_need, measured.sum()) < 1)

    def propose(
        self,
        evidence: Evidence[Posterior],
        estimate: CalibrationEstimate,
        count: int,
        rng: Generator,
    ) -> Proposal:
        """Pick unlike draws that are in doubt, and give settings by the root of their needs."""
        if estimate.untried is not None and len(estimate.untried):
            return Proposal(rng.permutation(estimate.untried)[:count])
        experiments, settings = self._experiments, self._every_setting
        drawn = rng.permutation(np.unique(estimate.tempered, axis=0))[: 4 * count]
        drawn = drawn[np.argsort(-self._doubts(estimate.fits, drawn))[: 2 * count]]
        scores = estimate.fits.posteriors[-1].coefficients(experiments.under(settings[:1], drawn))
        drawn = drawn[farthest_first(scores - scores[0], scores[:0], count)]
        ends = np.cumsum(np.sqrt(estimate.needs))
        places = (rng.permutation(len(drawn)) + rng.random()) / len(drawn) * ends[-1]
        drawn[:, experiments.conditions] = settings[np.searchsorted(ends[:-1], places)]
        return Proposal(drawn)

    @property
    def _every_setting(self) -> Matrix:
        return np.vstack([self._experiments.settings, self._experiments.predicted])

    def _sampled(
        self, evidence: Evidence[Posterior], likelihood: SurrogateLikelihood, rng: Generator
    ) -> tuple[Matrix, Matrix, Particles]:
        """Return draws from the prior and at the runs' precision, and the posterior's particles."""
        config, distribution = self.config, evidence.domain.distribution
        count, moves, last = config.particles, config.moves, 1
        if evidence.final:
            many = distribution.dim >= config.many_inputs
            count = count if many else config.final_particles
            # A move's cost grows with the experiments, and with very many inputs.
            effort = max(0 if many else len(self._scaled) ** -0.5, config.least_effort)
            moves, last = round(effort * config.final_moves), round(effort * config.last_moves)
        particles = Particles(distribution, likelihood.terms, count, rng)
        prior = particles.points
        particles.temper(likelihood.logs, 0, config.run_precision, moves)
        tempered = particles.points
        particles.temper(likelihood.logs, config.run_precision, 1, moves)
        particles.move(partial(likelihood.logs, 1), last, enough=config.independent)
        return prior, tempered, particles

    def _harder(self, fits: FitPair, tempered: Matrix, samples: Matrix) -> float:
        """Runs go where the doubt is greatest. Return how much more they are expected to miss."""
        at_runs, usual = (
            self._doubts(fits, each[:: 1 + len(each) // JUDGED_DRAWS])
            for each in (tempered, samples)
        )
        ratio = np.sort(at_runs)[len(at_runs) // 2 :].mean() / max(usual.mean(), 1e-300)
        return float(np.clip(ratio, 1, self.config.hardest))

    def _doubts(self, fits: FitPair, points: Matrix) -> Vector:
        points = self._experiments.under(self._experiments.settings[:1], points)
        return np.asarray(fits.posteriors[-1].coefficient_variances(points).sum(axis=1))

    def _untried(self, evidence: Evidence[Posterior], tempered: Matrix) -> Matrix | None:
        domain, experiments, settings = evidence.domain, self._experiments, self._every_setting
        if not (domain.discrete | np.isin(domain.free, experiments.conditions)).all():
            return None
        parameters = np.unique(experiments.under(settings[:1], tempered), axis=0)
        wanted = np.unique(experiments.under(settings, parameters), axis=0)
        gaps = KDTree(evidence.tried).query(domain.to_unit(wanted))[0]
        return np.asarray(wanted[gaps > SAME_POINT])

    def _at_settings(
        self, domain: Domain, basis: Matrix | None, count: int, rng: Generator
    ) -> Matrix:
        points, settings = domain.from_unit(domain.draw(rng, count)), self._every_setting
        points[:, self._experiments.conditions] = settings[
            np.resize(rng.permutation(len(settings)), count)
        ]
        return points

    def _likelihood(
        self,
        evidence: Evidence[Posterior],
        errors: list[ReadingErrors],
        of_runs: list[Misfit],
        run_logs: Vector,
    ) -> SurrogateLikelihood:
        """Use the fit of the nearest runs, unless it forecasts worse or other runs refute it."""
        config, (all_runs, local) = self.config, evidence.fits
        best = int(run_logs.argmax())
        noises = [own.noises(misfit)[best] for own, misfit in zip(errors, of_runs, strict=True)]
        of = partial(
            SurrogateLikelihood,
            target=self.target,
            errors=errors,
            noises=noises,
            stands_in=self._stand_ins(),
        )
        seen = np.isin(evidence.observations.ids, local.ids)
        # Forecasts that are missing compare as no worse.
        worse = np.sum(local.misses[-config.fresh_runs :] ** 2) > np.sum(
            all_runs.misses[-config.fresh_runs :] ** 2
        )
        if config.local_range and len(local.ids) < len(all_runs.ids) and not worse:
            both = of(FitPair(all_runs.posterior, local, config.local_range))
            logs = both.logs(1, both.terms(evidence.points))
            margins = np.minimum(config.ruled_out_by, (run_logs[best] - run_logs[~seen]) / 2) - 1
            if np.mean(logs[~seen] <= logs[seen].max() - margins) >= config.ruled_out_share:
                return both
        return of(FitPair(all_runs.posterior))

    def _stand_ins(self) -> Indices:
        """Return, for each setting, the nearest of a few that lie far apart."""
        scaled = self._scaled
        few = farthest_first(scaled, scaled.mean(axis=0)[None], self.config.doubted_settings)
        return np.asarray(few[half_squared_distances(scaled, scaled[few]).argmin(axis=1)])

    def _stranded(self, evidence: Evidence[Posterior], samples: Matrix, run_logs: Vector) -> Matrix:
        """Return far-off samples that no run bears out, if they swell some input's variance.

        They may be a second mode, or only a place where the fit is wrong. A run there decides.
        """
        config, runs, experiments = self.config, evidence.observations, self._experiments
        samples = experiments.under(experiments.settings[:1], samples)
        unit = evidence.domain.to_unit(samples)
        middle, spreads = _middle_and_spreads(unit)
        spreads[evidence.domain.discrete] = np.inf
        scores = (unit - middle) / spreads
        # The long tail of a skewed prior is not far off in normal scores.
        normal = evidence.domain.distribution.to_normal(samples)
        normal_middle, normal_spreads = _middle_and_spreads(normal)
        reaches = [
            np.abs(each).max(axis=1) for each in (scores, (normal - normal_middle) / normal_spreads)
        ]
        far = np.flatnonzero(np.min(reaches, axis=0) > config.stranded_spreads)
        likely = run_logs >= run_logs.max() - config.ruled_out_by / config.run_precision
        gaps = cdist(scores[far], (runs.points[likely] - middle) / spreads).min(axis=1)
        lengths = np.linalg.norm(scores[far], axis=1)
        far, lengths = far[alone := gaps > lengths / 2], lengths[alone]
        shares = np.sum(scores[far] ** 2, axis=0) / np.maximum(np.sum(scores**2, axis=0), 1e-300)
        if shares.max() < config.stranded_share:
            return samples[:0]
        return np.asarray(samples[far[[lengths.argmax()]]])


def _middle_and_spreads(rows: Matrix) -> tuple[Vector, Vector]:
    """A spread is infinite if most of the rows are alike."""
    spreads = robust_std(rows)
    return np.median(rows, axis=0), np.where(spreads > 0, spreads, np.inf)
