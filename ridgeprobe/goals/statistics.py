"""The goal of some statistics: run where the surrogate's doubt moves them most."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.random import Generator
from scipy import special

from ridgeprobe.acquisition.initial import InitialDesign
from ridgeprobe.acquisition.limit_state import CANDIDATES, REPLICABLE, most_informative
from ridgeprobe.acquisition.rounds import dealt
from ridgeprobe.base import limits
from ridgeprobe.base.arrays import Array, Matrix, Vector
from ridgeprobe.fitting.band import Z95
from ridgeprobe.fitting.online.outputs import KernelName, SeparateOutputs
from ridgeprobe.goals.failure import Event, levels_of
from ridgeprobe.goals.goal import Estimate, Evidence, GoalConfig, Proposal
from ridgeprobe.goals.history import rounds_before, steps_of
from ridgeprobe.goals.probability import ProbabilityConfig, ProbabilityEstimate, ProbabilityGoal
from ridgeprobe.posterior.gaussian import GaussianPosterior
from ridgeprobe.problem.domain import Domain, middle_point
from ridgeprobe.problem.expressions.evaluation import evaluate
from ridgeprobe.problem.expressions.terms import Term, columns_of, is_probability, statistics_of
from ridgeprobe.problem.questions.question import Crashes, IntervalEstimate
from ridgeprobe.problem.questions.statistics import StatisticsAnswer
from ridgeprobe.uq.moments import CRASH_REGION, DRAWS, Moment, MomentSampler

# The sentence gives at most this many estimates.
NAMED = 4
# The rounds' rows of runs, value, lower and upper; and each probability's own state, by its text.
State: TypeAlias = tuple[Matrix, dict[str, Matrix]]


@dataclass(frozen=True)
class StatisticsConfig(GoalConfig):
    initial: InitialDesign = InitialDesign(runs=16, runs_per_input=1)
    # A statistic adds up errors from all over the domain, which few forecasts cannot show are
    # small.
    least_gain: float = 1
    # Nor do they fix the band's size, or show that errors lean one way. So for a moment, each path
    # has its own factor on the band, whose logarithm has this deviation.
    band_doubt: float = 0.45
    kernels: tuple[KernelName, ...] = ("smooth", "rough")
    # With what sampling usually adds, a probability that settles at this factor is known to 5 %.
    probability: ProbabilityConfig = ProbabilityConfig(settled_factor=1.03, alone=False)
    # This is the question's own.
    within: float = 0.01
    # The points of a round's sample. A last answer has 8 times as many, and 8 times that again
    # while sampling takes over half of what the tolerance allows, up to so many points times runs.
    samples: int = 2**14
    most_work: float = 2e8
    # A miss of under this share of the tolerance could not move a statistic.
    harmless: float = 0.3


class ProbabilityUse(NamedTuple):
    """What a crash counts as, and a value below which the probability is ``negligible``."""

    crashes: Crashes | None
    negligible: float = 0


@dataclass(frozen=True, kw_only=True)
class StatisticsEstimate(Estimate):
    """The statistics' parts are by their texts. The ``moments``' doubts are at the ``points``."""

    answer: StatisticsAnswer
    moments: Mapping[str, Moment]
    points: Matrix
    probabilities: Mapping[str, ProbabilityEstimate]


class StatisticsGoal:
    """A probability is a goal of its own within this one, on the same fits."""

    def __init__(
        self,
        terms: Mapping[str, Term],
        domain: Domain,
        config: StatisticsConfig,
        uses: Mapping[str, ProbabilityUse],
    ) -> None:
        """``terms``, and the ``uses`` of their probabilities, are by their texts."""
        self._terms = terms
        self._columns = columns_of(*terms.values())
        every = statistics_of(*terms.values())
        self._moments = [each for each in every if not is_probability(each)]
        self._probabilities = {
            each.text: ProbabilityGoal(
                Event(each.operands[0], self._columns, domain),
                uses[each.text].crashes,
                replace(config.probability, negligible=uses[each.text].negligible),
            )
            for each in every
            if is_probability(each)
        }
        rare = config.probability
        self.config = config
        if self._probabilities:
            self.config = replace(config, initial=rare.initial, kernels=rare.kernels)
        self.target = SeparateOutputs(
            self._columns,
            kernels=self.config.kernels,
            limits=levels_of(*terms.values()),
            reparameterise=rare.reparameterise,
        )

    def estimate(
        self, evidence: Evidence[GaussianPosterior], state: State | None, rng: Generator
    ) -> StatisticsEstimate:
        earlier, states = state or (np.empty((0, 4)), {})
        points, moments = self._sampled(evidence, rng)
        probabilities = {
            text: goal.estimate(evidence, states.get(text), rng)
            for text, goal in self._probabilities.items()
        }
        values = {text: np.append(each.value, each.draws) for text, each in moments.items()}
        values |= {
            t: lognormal_draws(each.answer.probability, *each.answer.interval, rng)
            for t, each in probabilities.items()
        }
        # Outside a statistic there may stand only inputs that are fixed.
        point = middle_point(evidence.domain)
        drawn = {text: draws_of(term, point, values) for text, term in self._terms.items()}
        estimates = {t: _estimate_of(each) for t, each in drawn.items() if not np.isnan(each[0])}

        history = rounds_before(earlier, evidence.runs)
        if first := estimates.get(next(iter(drawn))):
            history = np.vstack([history, [evidence.runs, first.value, *first.interval]])
        probes = [each.probes for each in probabilities.values() if each.probes is not None]
        warnings = {
            notice.code: notice for each in probabilities.values() for notice in each.warnings
        }
        answer = StatisticsAnswer(
            text=_sentence(list(self._terms), estimates) + about_crashes(evidence, bool(moments)),
            runs=evidence.runs,
            converged=False,
            estimates=estimates,
            history=steps_of(history),
        )
        return StatisticsEstimate(
            answer=answer,
            state=(history, {text: each.state for text, each in probabilities.items()}),
            probes=max(probes, key=len, default=None),
            warnings=list(warnings.values()),
            moments=moments,
            points=points,
            probabilities=probabilities,
        )

    def settled(self, evidence: Evidence[GaussianPosterior], estimate: StatisticsEstimate) -> bool:
        return not self._unsettled(evidence, estimate) and self._moments_settled(evidence, estimate)

    def propose(
        self,
        evidence: Evidence[GaussianPosterior],
        estimate: StatisticsEstimate,
        count: int,
        rng: Generator,
    ) -> Proposal:
        """Deal the round out among the probabilities and the moments that have not settled."""
        wanting: list[str | None] = [*self._unsettled(evidence, estimate)]
        if not self._moments_settled(evidence, estimate):
            wanting.append(None)
        wanting = wanting or [*self._probabilities] or [None]
        found = [
            self._probabilities[text].propose(evidence, estimate.probabilities[text], n, rng).points
            if text
            else self._for_moments(evidence, estimate, n, rng)
            for text, n in dealt(wanting, count, rng)
        ]
        return Proposal(np.vstack(found))

    def _sampled(
        self, evidence: Evidence[GaussianPosterior], rng: Generator
    ) -> tuple[Matrix, dict[str, Moment]]:
        config, region = self.config, evidence.crashes()
        if not self._moments:
            return evidence.points[:0], {}

        posteriors = {n: fit.posterior for n, fit in zip(self._columns, evidence.fits, strict=True)}
        sampler = MomentSampler(
            self._moments, evidence.domain, posteriors, region, config.band_doubt, rng
        )
        samples = config.samples * (8 if evidence.final else 1)
        while (moments := sampler.moments(samples)) and evidence.final:
            samples *= 8
            coarse = any(
                Z95 * each.sampling > max(self.config.within * each.std, Z95 * each.surrogate) / 2
                for each in moments.values()
            )
            if not coarse or samples * len(evidence.points) > config.most_work:
                break
        return sampler.points, moments

    def _unsettled(
        self, evidence: Evidence[GaussianPosterior], estimate: StatisticsEstimate
    ) -> list[str]:
        """Return the texts of the probabilities that have not settled."""
        return [
            text
            for text, own in estimate.probabilities.items()
            if not self._probabilities[text].settled(evidence, own)
        ]

    def _moments_settled(
        self, evidence: Evidence[GaussianPosterior], estimate: StatisticsEstimate
    ) -> bool:
        """A round's own sample is small, so its error counts only in a last answer."""
        if not estimate.moments:
            return True
        for each in estimate.moments.values():
            half_width = np.ptp(np.quantile(each.draws, [0.025, 0.975])) / 2
            if (
                half_width if evidence.final else Z95 * each.surrogate
            ) > self.config.within * each.std:
                return False
        harmless = (
            self.config.harmless * self.config.within * evidence.observations.values.std(axis=0)
        )
        places = map(self._columns.index, columns_of(*self._moments))
        return evidence.exhausted or all(evidence.fits[n].borne_out(harmless[n]) for n in places)

    def _for_moments(
        self,
        evidence: Evidence[GaussianPosterior],
        estimate: StatisticsEstimate,
        count: int,
        rng: Generator,
    ) -> Matrix:
        """Each statistic counts by the variance that it has left, in its quantity's own."""
        fits = {n: fit.posterior for n, fit in zip(self._columns, evidence.fits, strict=True)}
        if region := evidence.crashes():
            fits[CRASH_REGION] = region
        by_column = {name: np.zeros(len(estimate.points)) for name in fits}
        for each in estimate.moments.values():
            if each.column:
                by_column[each.column] += (each.surrogate / (each.std or 1)) ** 2 * each.doubts
        name = max(by_column, key=lambda name: by_column[name].sum())
        logs = np.log(by_column[name] + 1e-300) + rng.gumbel(size=len(estimate.points))
        points = estimate.points[np.argsort(-logs)[: max(CANDIDATES, 3 * count)]]
        made = evidence.in_domain()[-REPLICABLE:]
        worths = by_column[name][np.argsort(-logs)[: len(points)]] ** 0.5 + 1e-300
        return most_informative(fits[name], points, worths / worths.max(), made, count)


def lognormal_draws(value: float, lower: float, upper: float, rng: Generator) -> Vector:
    """Return a probability, and then draws that are lognormal on each side of it."""
    scores = rng.permutation(special.ndtri((np.arange(DRAWS) + 0.5) / DRAWS)) / Z95
    ends = np.where(scores < 0, lower, upper)
    if not lower:
        return np.append(value, (value + np.abs(scores) * (ends - value)).clip(0, 1))
    return np.append(value, np.minimum(value * (ends / value) ** np.abs(scores), 1))


def draws_of(term: Term, point: Matrix, values: Mapping[str, Array]) -> Vector:
    """``values`` holds each statistic's value, and then its draws. Return the term's, or NaN."""
    found = evaluate(term, point, {text: each[None] for text, each in values.items()})[0]
    found = np.where(np.abs(found) <= limits.MAGNITUDE, found, np.nan)
    return np.broadcast_to(found, DRAWS + 1)


def _estimate_of(found: Vector) -> IntervalEstimate:
    value, draws = found[0], found[1:]
    lower, upper = np.nanquantile([value, *draws], [0.025, 0.975])
    return IntervalEstimate(value=value, interval=(min(lower, value), max(upper, value)))


def _sentence(texts: Sequence[str], estimates: Mapping[str, IntervalEstimate]) -> str:
    """What is undefined is always named."""
    named = [text for n, text in enumerate(texts) if n < NAMED or text not in estimates]
    text = "; ".join(f"{text} is {estimates.get(text, 'undefined')}" for text in named)
    more = len(texts) - len(named)
    return f"{text}; and there are {more} more" if more else text


def about_crashes(evidence: Evidence[GaussianPosterior], has_moments: bool) -> str:
    if not (has_moments and evidence.crashes()):
        return ""
    return "; any mean, deviation or quantile is of the runs that do not crash"
