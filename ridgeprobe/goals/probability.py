"""The goal of a failure probability: run where the sign is in doubt and the density is high."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import compress
from typing import Any

import numpy as np
from numpy.random import Generator

from ridgeprobe.acquisition.initial import InitialDesign, InTails
from ridgeprobe.acquisition.limit_state import CANDIDATES, SLID, doubtful, most_informative, slid_to
from ridgeprobe.base.archive import upgrade
from ridgeprobe.base.arrays import Mask, Matrix
from ridgeprobe.fitting.online.failure_modes import HiddenMode
from ridgeprobe.fitting.online.outputs import KernelName, SeparateOutputs
from ridgeprobe.fitting.prepare.censoring import Threshold
from ridgeprobe.goals.goal import Estimate, Evidence, GoalConfig, Proposal
from ridgeprobe.goals.probability_answer import (
    NEGLIGIBLE,
    Probabilities,
    answer_of,
    plot_data_of,
    warnings_of,
)
from ridgeprobe.goals.state import GoalState, from_tracks
from ridgeprobe.posterior.gaussian import GaussianPosterior
from ridgeprobe.problem.domain import NormalSpace
from ridgeprobe.problem.questions.probability import Probability
from ridgeprobe.problem.runs import SPREAD
from ridgeprobe.uq.probability import (
    FailureSample,
    LimitState,
    ProbabilityReading,
    SamplingConfig,
    WithNoise,
    reading_of,
    sample_modes,
)
from ridgeprobe.uq.rare import LEAST_PROBABILITY
from ridgeprobe.uq.unexplored import SearchConfig, unexplored

# Hidden modes and crashes are fitted as margins.
ABOVE_ZERO = Threshold(0.0, 1)
# The columns of the state, which has a row for each round. The last is sampling's, of the
# logarithm.
RUNS, VALUE, LOWER, UPPER, LOG_VARIANCE = range(5)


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
    search: SearchConfig = SearchConfig()
    # Probes wait until the estimate is known to this factor, since it says how far out they go; or
    # until they would take this share of the runs that are left, which is also the most they get.
    probing_factor: float = 3
    probing_share: float = 0.6
    # A hidden mode's runs are put this many of its deviations past the threshold.
    lead: float = 0.5
    # The draws of importance sampling in a round, and for a last answer.
    draws: int = 20_000
    final_draws: int = 100_000
    # A round's move in the log estimate says what the posterior may have missed: this share of its
    # square is added to the variance.
    move_share: float = 1 / 8
    # It has settled once the surrogate leaves a doubt of under this factor, and sampling under
    # that. The end of an interval that spans both readings of a crash needs only the second.
    settled_factor: float = 1.04
    sampling_factor: float = 1.25
    # A miss of under this share of the runs' usual margin could not move it.
    harmless: float = 1e-3
    # The interval's lower end leaves out a hidden mode with fewer runs than this.
    young: int = 8
    # Where only hidden modes matter, they need so many runs.
    vouching: int = 12
    # A fit contradicts a run that it puts this many deviations on the wrong side.
    contradiction: float = 3


@upgrade("probability-state")
def _from_format_2(track: Mapping[str, Any], history: Matrix) -> GoalState:
    return from_tracks([track], history)


@dataclass(frozen=True, kw_only=True)
class ProbabilityEstimate(Estimate):
    """``crashes`` is the sample of their region. ``samples`` are of the main and the hidden modes.

    ``least`` and ``most`` differ only where nothing says what a crash counts as. The samples at
    the places ``young`` are of modes that matter, and have too few runs to be relied on.
    """

    crashes: FailureSample | None
    samples: Sequence[FailureSample]
    least: ProbabilityReading
    most: ProbabilityReading
    explored: bool
    young: Sequence[int]


class ProbabilityGoal:
    def __init__(
        self, question: Probability, names: Sequence[str], config: ProbabilityConfig
    ) -> None:
        self.config = config
        self._crashes = question.crashes
        (self._name,) = question.outputs(names)
        self._threshold = Threshold(question.threshold, 1 if question.above is not None else -1)
        self.target = SeparateOutputs(
            outputs=[self._name],
            distances=lambda observations: np.abs(self._threshold.margins(observations.y)),
            kernels=config.kernels,
            limits={self._name: [question.threshold]},
            threshold=self._threshold,
            reparameterise=config.reparameterise,
        )

    def estimate(
        self, evidence: Evidence[GaussianPosterior], state: Matrix | None, rng: Generator
    ) -> ProbabilityEstimate:
        config, (fit,) = self.config, evidence.fits
        # A round may be estimated twice, and then replaces its own row.
        earlier = np.empty((0, 5)) if state is None else state[state[:, RUNS] < evidence.runs]
        draws = config.final_draws if evidence.final else config.draws
        crashes, samples = self._sampled(evidence, fit.posterior, draws, rng)
        least, most = self._readings(crashes, samples, earlier, rng)
        lower, upper = least.lower, most.upper
        unconfirmed = [self._unconfirmed(evidence, mode) for mode in evidence.hidden_modes]
        young = [
            bool(ids) or len(mode.ids) < config.young
            for mode, ids in zip(evidence.hidden_modes, unconfirmed, strict=True)
        ]
        if any(young):
            # A mode's first runs may be wild values, or lie much farther out than they seem to.
            older = [samples[0], *compress(samples[1:], np.logical_not(young))]
            lower = min(lower, self._readings(crashes, older, earlier[:0], rng)[0].lower)
            young = young if lower < least.lower / config.settled_factor else []
        if evidence.final and not self._borne_out(evidence, samples, least, most):
            # Nothing has borne this fit out, so any that forecasts about as well may be right.
            for rival in fit.rivals:
                others = self._readings(
                    *self._sampled(evidence, rival, config.draws, rng), earlier[:0], rng
                )
                lower = min(lower, others[0].lower)
                upper = max(upper, others[1].upper)

        every = [*filter(None, [crashes]), *samples]
        search = unexplored(
            evidence.domain.distribution,
            evidence.points[~self._past(evidence) & ~evidence.domain.outside(evidence.points)],
            lambda points: np.any([each.limit.fails(points) for each in every], axis=0),
            max(most.value, LEAST_PROBABILITY),
            config.search,
            rng,
        )
        explored = evidence.exhausted or not len(search.probes)
        upper = upper if explored else min(upper + search.allowance, 1)
        allowed = int(config.probing_share * evidence.left)
        due = most.factor < config.probing_factor or len(search.probes) >= allowed
        history = np.vstack([earlier, [evidence.runs, most.value, lower, upper, most.log_variance]])
        counted = samples if self._crashes == "safe" else every
        result = Probabilities(self._name, self._threshold, counted, history, least.value, search)
        return ProbabilityEstimate(
            answer=answer_of(evidence, result),
            state=history,
            to_confirm=[id_ for ids in unconfirmed for id_ in ids],
            probes=search.probes[:allowed] if due and not explored else None,
            warnings=warnings_of(result),
            plot_data=plot_data_of(evidence, result, rng) if evidence.final else {},
            crashes=crashes,
            samples=samples,
            least=least,
            most=most,
            explored=explored,
            young=[place for place, is_young in enumerate(young, 1) if is_young],
        )

    def settled(self, evidence: Evidence[GaussianPosterior], estimate: ProbabilityEstimate) -> bool:
        borne_out = self._borne_out(evidence, estimate.samples, estimate.least, estimate.most)
        return borne_out and estimate.explored and not estimate.young

    def propose(
        self,
        evidence: Evidence[GaussianPosterior],
        estimate: ProbabilityEstimate,
        count: int,
        rng: Generator,
    ) -> Proposal:
        """Share the round among the modes, by the root of the doubt that each leaves."""
        config = self.config
        samples = [*estimate.samples, *filter(None, [estimate.crashes])]
        doubts = np.array([np.ptp(np.quantile(each.by_path, [0.025, 0.975])) for each in samples])
        if estimate.crashes and not self._crashes:
            looser = np.log(config.settled_factor) / np.log(config.sampling_factor)
            doubts[-1] *= looser * estimate.least.value / (estimate.most.value or 1)
        shares = np.sqrt(doubts / (doubts.max() or 1))
        # The main fit must be borne out by fresh runs, however sure it is.
        shares[0] = max(shares[0], 1e-9 if self._main_borne_out(evidence, estimate.samples) else 1)
        shares[list(estimate.young)] = 1
        ends = np.floor(count * np.cumsum(shares) / shares.sum() + rng.random() * (1 - 1e-9))
        leads = [None, *(config.lead * mode.valued for mode in evidence.hidden_modes), 0.0]
        return Proposal(
            np.vstack(
                [
                    _runs_for(evidence, sample, lead, int(own), rng)
                    for sample, lead, own in zip(
                        samples, leads, np.diff(ends, prepend=0), strict=False
                    )
                    if own
                ]
            )[:count]
        )

    def _past(self, evidence: Evidence[GaussianPosterior]) -> Mask:
        return np.asarray(self._threshold.margins(evidence.observations.y) > 0)

    def _unconfirmed(self, evidence: Evidence[GaussianPosterior], mode: HiddenMode) -> list[int]:
        """Return one of its failing runs, to be repeated, unless one has failed twice."""
        runs = evidence.observations
        own = np.isin(runs.ids, mode.ids) & self._past(evidence)
        return [] if (runs.counts[own] > 1).any() else [int(runs.ids[own][0])]

    def _sampled(
        self,
        evidence: Evidence[GaussianPosterior],
        main: GaussianPosterior,
        draws: int,
        rng: Generator,
    ) -> tuple[FailureSample | None, list[FailureSample]]:
        """Return the samples of the crashes, and of the main and the hidden modes.

        Each counts only where none before it fails. Crashes are taken first, and the main mode
        last, since its runs show nothing of it where another has failed.
        """
        domain, region = evidence.domain, evidence.crashes()
        limits = [LimitState(region, ABOVE_ZERO)] if region else []
        limits += [LimitState(mode.posterior, ABOVE_ZERO) for mode in evidence.hidden_modes]
        limits.append(LimitState(main, self._threshold))
        failed = evidence.points[self._past(evidence)]
        if region:
            failed = np.vstack([failed, domain.from_unit(evidence.tried)])
        scores = domain.distribution.to_normal(failed[~domain.outside(failed)])
        space: NormalSpace = domain.distribution
        if main.predictor.noise:
            space = WithNoise(space)
            scores = np.pad(scores, [(0, 0), (0, 1)])
        samples = sample_modes(limits, space, scores, draws, self.config.sampling, rng)
        crashes = samples.pop(0) if region else None
        return crashes, [samples[-1], *samples[:-1]]

    def _readings(
        self,
        crashes: FailureSample | None,
        samples: Sequence[FailureSample],
        earlier: Matrix,
        rng: Generator,
    ) -> tuple[ProbabilityReading, ProbabilityReading]:
        """Return the least and the most that a crash may count for."""
        config = self.config
        counted = [*samples, crashes] if crashes and self._crashes != "safe" else samples
        read = partial(reading_of, move_share=config.move_share, least_factor=config.settled_factor)
        last = (earlier[-1, VALUE], earlier[-1, LOG_VARIANCE]) if len(earlier) else None
        most = read(counted, last, rng)
        if crashes and not self._crashes:
            return read(samples, None, rng), most
        return most, most

    def _borne_out(
        self,
        evidence: Evidence[GaussianPosterior],
        samples: Sequence[FailureSample],
        least: ProbabilityReading,
        most: ProbabilityReading,
    ) -> bool:
        config, past = self.config, self._past(evidence)
        if evidence.final and 2 * most.log_variance**0.5 >= np.log(config.sampling_factor):
            return False
        if evidence.exhausted:
            return len(evidence.observations) >= len(np.unique(evidence.tried, axis=0))
        if not self._main_borne_out(evidence, samples):
            return False
        if self._contradicts(samples, evidence.points[past]):
            return False
        if not most.value:
            return most.upper <= LEAST_PROBABILITY and not past.any()
        seen = past.any() or (self._crashes != "safe" and evidence.crashes() is not None)
        return (
            seen and least.factor <= config.settled_factor and most.factor <= config.sampling_factor
        )

    def _main_borne_out(
        self, evidence: Evidence[GaussianPosterior], samples: Sequence[FailureSample]
    ) -> bool:
        (fit,), runs, (main, *hidden) = evidence.fits, evidence.observations, samples
        others = sum(float(np.median(sample.by_path)) for sample in hidden)
        if main.weights.sum() < NEGLIGIBLE * others:
            # Nowhere that matters could it be failing, so the other modes' runs must vouch.
            return sum(len(mode.ids) for mode in evidence.hidden_modes) >= self.config.vouching
        margins = np.abs(self._threshold.margins(runs.y[np.isin(runs.ids, fit.ids)]))
        if evidence.hidden_modes and not np.ptp(margins):
            # Every safe run has the same value, so there is nothing to forecast.
            return True
        return fit.borne_out(self.config.harmless * float(np.quantile(margins, 0.75)))

    def _contradicts(self, samples: Sequence[FailureSample], failed: Matrix) -> bool:
        """A run outranks the model: whether every mode takes one that ``failed`` for safe."""
        if not len(failed):
            return False
        scores = []
        for limit in (sample.limit for sample in samples):
            margins, deviations = limit.margins(failed)
            scores.append(margins / np.hypot(deviations, 2 * limit.posterior.latent_noise(failed)))
        return bool(np.max(scores, axis=0).min() < -self.config.contradiction)


def _runs_for(
    evidence: Evidence[GaussianPosterior],
    sample: FailureSample,
    lead: float | None,
    count: int,
    rng: Generator,
) -> Matrix:
    """With a ``lead``, the doubtful points are first moved that many deviations past the limit."""
    posterior, distribution = sample.limit.posterior, evidence.domain.distribution
    made = evidence.points[~evidence.domain.outside(evidence.points)][-SLID:]
    if lead is None:
        rows, worths = doubtful(sample.weights, sample.chances, max(CANDIDATES, 3 * count), rng)
        return most_informative(
            posterior, sample.limit.inputs(sample.points[rows]), worths, made, count
        )
    rows = doubtful(sample.weights, sample.chances, max(SLID, 3 * count), rng)[0]
    points = slid_to(posterior, distribution, sample.region.scores[rows, : distribution.dim], lead)
    return most_informative(posterior, points, np.ones(len(points)), made, count)
