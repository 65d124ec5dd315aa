"""The goal of a failure probability: run where the sign is in doubt and the density is high."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import compress
from typing import Any

import numpy as np
from numpy.random import Generator

from ridgeprobe.acquisition.initial import InitialDesign, InTails
from ridgeprobe.acquisition.limit_state import (
    CANDIDATES,
    REPLICABLE,
    SLID,
    doubtful,
    most_informative,
    slid_to,
)
from ridgeprobe.base.archive import upgrade
from ridgeprobe.base.arrays import Mask, Matrix
from ridgeprobe.fitting.online.failure_modes import HiddenMode
from ridgeprobe.fitting.online.outputs import KernelName
from ridgeprobe.goals.failure import Failure
from ridgeprobe.goals.failure_samples import sample_each, sample_failure
from ridgeprobe.goals.goal import Estimate, Evidence, GoalConfig, Proposal
from ridgeprobe.goals.history import VALUE, rounds_before
from ridgeprobe.goals.probability_answer import (
    NEGLIGIBLE,
    Probabilities,
    answer_of,
    plot_data_of,
    warnings_of,
)
from ridgeprobe.goals.state import GoalState, from_tracks
from ridgeprobe.posterior.gaussian import GaussianPosterior
from ridgeprobe.problem.questions.probability import ProbabilityAnswer
from ridgeprobe.problem.questions.question import Crashes
from ridgeprobe.problem.runs import SPREAD
from ridgeprobe.uq.probability import (
    FailureMode,
    FailureSample,
    ProbabilityReading,
    SamplingConfig,
    reading_of,
)
from ridgeprobe.uq.rare import LEAST_PROBABILITY
from ridgeprobe.uq.unexplored import SearchConfig, unexplored

# The state is the history, with one more column: sampling's variance of the logarithm.
LOG_VARIANCE = 4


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
    # Nor do they wait once the runs that are left are under this share of those made.
    probing_left: float = 0.4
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
    # Within another goal it is not `alone`, and needs no modes, design points or plots. There, one
    # that is surely below `negligible` need be known no better.
    alone: bool = True
    negligible: float = 0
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

    answer: ProbabilityAnswer
    crashes: FailureSample | None
    samples: Sequence[FailureSample]
    least: ProbabilityReading
    most: ProbabilityReading
    explored: bool
    young: Sequence[int]


class ProbabilityGoal:
    def __init__(
        self, failure: Failure, crashes: Crashes | None, config: ProbabilityConfig
    ) -> None:
        self.config, self._failure, self._crashes = config, failure, crashes
        self.target = replace(
            failure.target, kernels=config.kernels, reparameterise=config.reparameterise
        )

    def estimate(
        self, evidence: Evidence[GaussianPosterior], state: Matrix | None, rng: Generator
    ) -> ProbabilityEstimate:
        config = self.config
        posteriors = [fit.posterior for fit in evidence.fits]
        past = self._failure.past(evidence)
        earlier = np.empty((0, 5)) if state is None else rounds_before(state, evidence.runs)
        draws = config.final_draws if evidence.final else config.draws
        crashes, samples = sample_failure(
            self._failure, evidence, posteriors, draws, config.sampling, rng
        )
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
        # Noise keeps an answer from settling, however well its fit has forecast.
        noisy = any(posterior.predictor.noise for posterior in posteriors)
        trusted = (
            self._main_borne_out(evidence, samples)
            if noisy
            else self._borne_out(evidence, samples, least, most)
        )
        if evidence.final and not trusted:
            # Nothing has borne this fit out, so any that forecasts about as well may be right.
            for turn in range(max(len(fit.rivals) for fit in evidence.fits)):
                rival = [[*fit.rivals[turn:], fit.posterior][0] for fit in evidence.fits]
                sampled = sample_failure(
                    self._failure, evidence, rival, config.draws, config.sampling, rng
                )
                others = self._readings(*sampled, earlier[:0], rng)
                lower = min(lower, others[0].lower)
                upper = max(upper, others[1].upper)

        every = [*filter(None, [crashes]), *samples]
        search = unexplored(
            evidence.domain.distribution,
            evidence.in_domain(~past),
            lambda points: np.any([each.limit.margins(points)[0] > 0 for each in every], axis=0),
            max(most.value, config.negligible, LEAST_PROBABILITY),
            config.search,
            rng,
        )
        explored = evidence.exhausted or not len(search.probes)
        upper = upper if explored else min(upper + search.allowance, 1)
        allowed = int(config.probing_share * evidence.left)
        late = len(search.probes) >= allowed or evidence.left < config.probing_left * evidence.runs
        due = most.factor < config.probing_factor or late
        history = np.vstack([earlier, [evidence.runs, most.value, lower, upper, most.log_variance]])
        counted = samples if self._crashes == "safe" else every
        whole = ProbabilityReading(most.value, lower, upper)
        modes = self._modes(evidence, posteriors, whole, rng)
        result = Probabilities(
            self._failure.text, past, counted, history, least.value, search, modes
        )
        return ProbabilityEstimate(
            answer=answer_of(evidence, result, with_design_points=config.alone),
            state=history,
            to_confirm=[id_ for ids in unconfirmed for id_ in ids],
            probes=search.probes[:allowed] if due and not explored else None,
            warnings=warnings_of(result),
            plot_data=plot_data_of(evidence, result, rng)
            if evidence.final and config.alone
            else {},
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
        # The main fits must be borne out by fresh runs, however sure they are.
        stated = estimate.samples[: len(estimate.samples) - len(evidence.hidden_modes)]
        likeliest = int(np.argmax([sample.weights.sum() for sample in stated]))
        needed = 1e-9 if self._main_borne_out(evidence, estimate.samples) else 1
        shares[likeliest] = max(shares[likeliest], needed)
        shares[list(estimate.young)] = 1
        ends = np.floor(count * np.cumsum(shares) / shares.sum() + rng.random() * (1 - 1e-9))
        unstated = samples[len(stated) :]
        runs = []
        for place, own in enumerate(np.diff(ends, prepend=0).astype(int).tolist()):
            sample = samples[place]
            if not own:
                continue
            if place < len(stated):
                runs.append(_runs_where_doubtful(evidence, sample, own, rng))
            elif sample is estimate.crashes:
                runs.append(_runs_past_limit(evidence, sample, 0, [], own, rng))
            else:
                mode = evidence.hidden_modes[place - len(stated)]
                # A young mode may be one of the others, which only runs among theirs would show.
                # So it gets such runs in half of its rounds.
                apart = len(mode.ids) >= config.young or rng.random() < 0.5
                others = [each.limit for each in unstated if apart and each is not sample]
                lead = config.lead * mode.valued
                runs.append(_runs_past_limit(evidence, sample, lead, others, own, rng))
        return Proposal(np.vstack(runs)[:count])

    def _modes(
        self,
        evidence: Evidence[GaussianPosterior],
        posteriors: Sequence[GaussianPosterior],
        whole: ProbabilityReading,
        rng: Generator,
    ) -> dict[str, ProbabilityReading]:
        """Measure each of the event's comparisons on its own, where runs do not crash."""
        config, limits = self.config, self._failure.comparisons(evidence, posteriors)
        if len(limits) < 2 or not config.alone:
            return dict.fromkeys(limits, whole) if config.alone else {}
        samples = sample_each(
            limits.values(), self._failure, evidence, posteriors, config.draws, config.sampling, rng
        )
        return {
            text: reading_of([sample], None, rng, config.move_share, config.settled_factor)
            for text, sample in zip(limits, samples, strict=True)
        }

    def _unconfirmed(self, evidence: Evidence[GaussianPosterior], mode: HiddenMode) -> list[int]:
        """Return one of its failing runs, to be repeated, unless one has failed twice."""
        runs = evidence.observations
        own = np.isin(runs.ids, mode.ids) & self._failure.past(evidence)
        return [] if (runs.counts[own] > 1).any() else [int(runs.ids[own][0])]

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
        config, past = self.config, self._failure.past(evidence)
        if evidence.final and 2 * most.log_variance**0.5 >= np.log(config.sampling_factor):
            return False
        if evidence.exhausted:
            return len(evidence.observations) >= len(np.unique(evidence.tried, axis=0))
        if not self._main_borne_out(evidence, samples):
            return False
        if self._contradicts(samples, evidence.points[past]):
            return False
        if most.upper < config.negligible:
            return True
        if not most.value:
            return most.upper <= LEAST_PROBABILITY and not len(evidence.in_domain(past))
        seen = past.any() or (self._crashes != "safe" and evidence.crashes() is not None)
        return (
            seen and least.factor <= config.settled_factor and most.factor <= config.sampling_factor
        )

    def _main_borne_out(
        self, evidence: Evidence[GaussianPosterior], samples: Sequence[FailureSample]
    ) -> bool:
        stated = len(samples) - len(evidence.hidden_modes)
        reaches = np.array([sample.weights.sum() for sample in samples[:stated]])
        others = sum(float(np.median(sample.by_path)) for sample in samples[stated:])
        if reaches.sum() < NEGLIGIBLE * others:
            # Nowhere that matters could it be failing, so the other modes' runs must vouch.
            return sum(len(mode.ids) for mode in evidence.hidden_modes) >= self.config.vouching
        matter = reaches >= NEGLIGIBLE * reaches.max()
        return self._failure.borne_out(evidence, matter, self.config.harmless)

    def _contradicts(self, samples: Sequence[FailureSample], failed: Matrix) -> bool:
        """A run outranks the model: whether every mode takes one that ``failed`` for safe."""
        if not len(failed):
            return False
        scores = [sample.limit.run_scores(failed) for sample in samples]
        return bool(np.max(scores, axis=0).min() < -self.config.contradiction)


def _runs_where_doubtful(
    evidence: Evidence[GaussianPosterior], sample: FailureSample, count: int, rng: Generator
) -> Matrix:
    rows, worths = doubtful(sample.weights, sample.chances, max(CANDIDATES, 3 * count), rng)
    posterior = sample.limit.least_known(points := sample.points[rows])
    made = evidence.in_domain()[-REPLICABLE:]
    return most_informative(posterior, points[:, : evidence.domain.dim], worths, made, count)


def _runs_past_limit(
    evidence: Evidence[GaussianPosterior],
    sample: FailureSample,
    lead: float,
    others: Sequence[FailureMode],
    count: int,
    rng: Generator,
) -> Matrix:
    """Move doubtful points ``lead`` deviations past the limit, but not to where ``others`` fail."""

    def masked(points: Matrix) -> Mask:
        return np.asarray(np.any([other.margins(points)[0] > 0 for other in others], axis=0))

    distribution = evidence.domain.distribution
    rows = doubtful(sample.weights, sample.chances, max(SLID, 3 * count), rng)[0]
    posterior = sample.limit.least_known(sample.points[rows])
    scores = sample.region.scores[rows, : distribution.dim]
    points = slid_to(posterior, distribution, scores, lead, masked)
    made = evidence.in_domain()[-REPLICABLE:]
    return most_informative(posterior, points, np.ones(len(points)), made, count)
