"""The goal of a failure probability: run where the sign is in doubt and the density is high."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.random import Generator

from ridgeprobe.acquisition.initial import InitialDesign, InTails
from ridgeprobe.acquisition.limit_state import near_limit_state
from ridgeprobe.base.archive import upgrade
from ridgeprobe.base.arrays import Array, Matrix, Vector
from ridgeprobe.base.fields import Notice
from ridgeprobe.fitting.band import Z95
from ridgeprobe.fitting.online.outputs import KernelName, SeparateOutputs
from ridgeprobe.fitting.prepare.censoring import Threshold
from ridgeprobe.goals.goal import Estimate, Evidence, GoalConfig, Proposal
from ridgeprobe.goals.state import GoalState, from_tracks
from ridgeprobe.posterior.gaussian import GaussianPosterior
from ridgeprobe.problem.questions.probability import Probability, ProbabilityAnswer
from ridgeprobe.problem.questions.question import Step
from ridgeprobe.problem.runs import SPREAD
from ridgeprobe.subspace.rank import principal
from ridgeprobe.uq.probability import FailureSample, LimitState, SamplingConfig, sample_failures
from ridgeprobe.uq.rare import LEAST_PROBABILITY, design_points

# Design points are sought from about this many of the sample's.
DESIGN_STARTS = 2000
# The plot of the limit state has so many draws and runs, and nodes along each side of its map.
PLOTTED_DRAWS, PLOTTED_RUNS, NODES, FEW_NODES = 400, 1500, 61, 15


@dataclass(frozen=True)
class ProbabilityConfig(GoalConfig):
    initial: InitialDesign = InitialDesign(
        runs=24,
        runs_per_input=1,
        sampled_share=0.4,
        placement=InTails(),
        label=f"{SPREAD}/wide",
        least_placed=10,
    )
    kernels: tuple[KernelName, ...] = ("smooth", "rough", "plain")
    reparameterise: bool = True
    sampling: SamplingConfig = SamplingConfig()
    # The draws of importance sampling in a round, and for a last answer.
    draws: int = 20_000
    final_draws: int = 200_000
    # A round's move in the log estimate says what the posterior may have missed: this share of its
    # square is added to the variance.
    move_share: float = 1 / 8
    # It has settled once the surrogate leaves a doubt of under this factor, and sampling under
    # that.
    settled_factor: float = 1.04
    sampling_factor: float = 1.25
    # At most this share of the fresh runs may have crashed.
    crashed_share: float = 0.1


@upgrade("probability-state")
def _from_format_2(track: Mapping[str, Any], history: Matrix) -> GoalState:
    return from_tracks([track], history)


@dataclass(frozen=True)
class Interval:
    """A 95 % interval, and the greater ``factor`` to its ends had sampling no error."""

    lower: float
    upper: float
    factor: float = 1.0


@dataclass(frozen=True, kw_only=True)
class ProbabilityEstimate(Estimate):
    """Its state has a row for each round: the runs, the estimate, its interval, and the variance
    that sampling gave its logarithm.
    """

    sample: FailureSample
    interval: Interval


class ProbabilityGoal:
    def __init__(
        self, question: Probability, names: Sequence[str], config: ProbabilityConfig
    ) -> None:
        self.config, (self._name,) = config, question.outputs(names)
        self._threshold = Threshold(question.threshold, 1 if question.above is not None else -1)
        self.target = SeparateOutputs(
            [self._name],
            lambda observations: np.abs(self._threshold.margins(observations.y)),
            config.kernels,
            {self._name: [question.threshold]},
            self._threshold,
            config.reparameterise,
        )

    def estimate(
        self, evidence: Evidence[GaussianPosterior], state: Matrix | None, rng: Generator
    ) -> ProbabilityEstimate:
        config, (fit,) = self.config, evidence.fits
        earlier = np.empty((0, 5)) if state is None else state[state[:, 0] < evidence.runs]

        def sampled(posterior: GaussianPosterior, draws: int) -> FailureSample:
            limit, distribution = (
                LimitState(posterior, self._threshold),
                evidence.domain.distribution,
            )
            return sample_failures(limit, distribution, draws, config.sampling, rng)

        sample = sampled(fit.posterior, config.final_draws if evidence.final else config.draws)
        interval = self._interval(sample, earlier, rng)
        lower, upper = interval.lower, interval.upper
        if evidence.final and not self._borne_out(evidence, sample, interval):
            # Nothing has borne this fit out, so any that forecasts about as well may be right.
            for rival in fit.rivals:
                other = self._interval(sampled(rival, config.draws), earlier[:0], rng)
                lower, upper = min(lower, other.lower), max(upper, other.upper)
        latest = [evidence.runs, sample.probability, lower, upper, sample.log_variance]
        history, warnings = np.vstack([earlier, latest]), []
        if (crashed := evidence.crashed).any():
            message = (
                f"{crashed.sum()} of the latest {len(crashed)} runs near the limit state failed. "
                "The probability takes the output there to be as the other runs suggest."
            )
            warnings.append(Notice(code="failures_near_limit", message=message))
        return ProbabilityEstimate(
            answer=self._answer(evidence, sample, history),
            state=history,
            warnings=warnings,
            plot_data=self._plot_data(evidence, sample, rng) if evidence.final else {},
            sample=sample,
            interval=interval,
        )

    def settled(self, evidence: Evidence[GaussianPosterior], estimate: ProbabilityEstimate) -> bool:
        return self._borne_out(evidence, estimate.sample, estimate.interval)

    def propose(
        self,
        evidence: Evidence[GaussianPosterior],
        estimate: ProbabilityEstimate,
        count: int,
        rng: Generator,
    ) -> Proposal:
        posterior, sample = evidence.fits[0].posterior, estimate.sample
        weights = sample.region.weights
        points = near_limit_state(posterior, sample.points, weights, sample.chances, count, rng)
        return Proposal(points)

    def _interval(self, sample: FailureSample, earlier: Matrix, rng: Generator) -> Interval:
        """Spread the paths' probabilities by what they cannot show, each a lognormal factor."""
        config, probability, ratios = self.config, sample.probability, sample.ratios
        if not probability:
            return Interval(0.0, max(LEAST_PROBABILITY, float(sample.region.weights.sum())))

        def spread(ratios: Vector, log_variance: float) -> Vector:
            return np.asarray(ratios * np.exp(log_variance**0.5 * rng.standard_normal(len(ratios))))

        if len(earlier) and (last := earlier[-1, 1]) > 0:
            by_sampling = 4 * (sample.log_variance + earlier[-1, 4])
            move = np.log(last / probability) ** 2 - by_sampling
            ratios = spread(ratios, np.clip(config.move_share * move, 0, 1))
        factor = float(np.exp(np.abs(np.log(np.quantile(ratios, [0.025, 0.975]))).max()))
        # A few fresh runs cannot vouch for a fit to better than the factor that settles it.
        unseen = (np.log(config.settled_factor) / Z95) ** 2
        ends = probability * np.quantile(
            spread(ratios, sample.log_variance + unseen), [0.025, 0.975]
        )
        return Interval(min(ends[0], probability), np.clip(ends[1], probability, 1), factor)

    def _borne_out(
        self, evidence: Evidence[GaussianPosterior], sample: FailureSample, interval: Interval
    ) -> bool:
        config = self.config
        if evidence.final and 2 * sample.log_variance**0.5 >= np.log(config.sampling_factor):
            return False
        if evidence.exhausted:
            return evidence.success() is None
        if not evidence.fits[0].borne_out():
            return False
        if evidence.crashed.mean() > config.crashed_share:
            return False
        some_past = bool((self._threshold.margins(evidence.observations.y) > 0).any())
        if not sample.probability:
            return interval.upper <= LEAST_PROBABILITY and not some_past
        return some_past and interval.factor <= config.settled_factor

    def _answer(
        self, evidence: Evidence[GaussianPosterior], sample: FailureSample, history: Matrix
    ) -> ProbabilityAnswer:
        domain, region, distribution = evidence.domain, sample.region, evidence.domain.distribution
        limit = LimitState(evidence.fits[0].posterior, self._threshold)
        some = slice(None, None, 1 + len(sample.points) // DESIGN_STARTS)
        scores, shares = design_points(
            distribution,
            lambda points: limit.margins(points)[0],
            region.scores[some],
            (region.weights * sample.chances)[some],
            region.centres,
        )
        varying = np.isin(np.arange(domain.dim), domain.free)
        squares = distribution.input_scores(scores) ** 2 * varying
        importance = shares @ (squares / np.maximum(squares.sum(axis=1, keepdims=True), 1e-300))
        lower, upper = history[-1, 2:4]
        figure = f"under {upper:.1g}"
        if sample.probability:
            figure = f"{sample.probability:.3g} (95% interval {lower:.3g} to {upper:.3g})"
        side, level = "above" if self._threshold.side > 0 else "below", self._threshold.level
        return ProbabilityAnswer(
            text=f"The probability that {self._name} is {side} {level:g} is {figure}",
            runs=evidence.runs,
            converged=False,
            probability=sample.probability,
            interval=(lower, upper),
            design_points=distribution.from_normal(scores)[0].tolist(),
            importance=(importance / (importance.sum() or 1)).tolist(),
            history=[Step(runs=int(n), value=p, interval=(a, b)) for n, p, a, b, _ in history],
        )

    def _plot_data(
        self, evidence: Evidence[GaussianPosterior], sample: FailureSample, rng: Generator
    ) -> dict[str, Array]:
        """Project the runs on the plane of the likely failures, and map the margin there."""
        domain, observations = evidence.domain, evidence.observations
        terms = sample.region.weights * sample.chances + 1e-300
        rows = rng.choice(len(terms), PLOTTED_DRAWS, p=terms / terms.sum())
        failing = domain.to_unit(sample.points[rows])
        axes = np.vstack([principal(failing)[1], np.zeros(observations.dim)])[:2]
        axes *= np.where(axes @ failing.mean(axis=0) < 0, -1, 1)[:, None]
        usual, failing = domain.draw(rng, PLOTTED_DRAWS) @ axes.T, failing @ axes.T
        every = np.vstack([usual, failing])
        low, high = 1.25 * every.min(axis=0) - 1e-3, 1.25 * every.max(axis=0) + 1e-3
        grid = np.linspace(low, high, NODES if observations.dim < 1000 else FEW_NODES)
        plane = np.stack(np.meshgrid(*grid.T), axis=-1).reshape(-1, 2)
        limit = LimitState(evidence.fits[0].posterior, self._threshold)
        with np.errstate(all="ignore"):
            margins = limit.margins(domain.from_unit(plane @ axes))[0]
        return {
            "usual": usual,
            "failing": failing,
            "runs": observations.points[-PLOTTED_RUNS:] @ axes.T,
            "past": self._threshold.margins(observations.y[-PLOTTED_RUNS:]) > 0,
            "grid": grid,
            "margins": margins.reshape(len(grid), -1),
            "axes": axes,
        }
