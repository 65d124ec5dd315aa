"""What counts as failure: one output past a threshold, or any condition on outputs and inputs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Protocol

import numpy as np

from ridgeprobe.base.arrays import Mask, Matrix, Vector
from ridgeprobe.base.measures import usual_range
from ridgeprobe.fitting.observations import Observations
from ridgeprobe.fitting.online.outputs import SeparateOutputs
from ridgeprobe.fitting.prepare.censoring import Threshold
from ridgeprobe.goals.goal import Evidence
from ridgeprobe.posterior.gaussian import GaussianPosterior
from ridgeprobe.problem.domain import Domain
from ridgeprobe.problem.expressions.evaluation import by_column
from ridgeprobe.problem.expressions.scope import Scope
from ridgeprobe.problem.expressions.terms import Chain, Comparison, Term, columns_of, thresholds_of
from ridgeprobe.problem.questions.probability import Probability
from ridgeprobe.uq.conditions import Condition, margin_of_runs, scales_of
from ridgeprobe.uq.probability import FailureMode, LimitState
from ridgeprobe.uq.switching import allowing_for_switches


class Failure(Protocol):
    """``posteriors`` are always those of the ``target``'s outputs, in its order."""

    @property
    def text(self) -> str:
        """Words to follow "the probability that"."""

    @property
    def target(self) -> SeparateOutputs: ...

    def past(self, evidence: Evidence[GaussianPosterior]) -> Mask:
        """Mark the observations that failed."""

    def limits(
        self, evidence: Evidence[GaussianPosterior], posteriors: Sequence[GaussianPosterior]
    ) -> list[FailureMode]:
        """Return the ways to fail, any one of which is enough."""

    def comparisons(
        self, evidence: Evidence[GaussianPosterior], posteriors: Sequence[GaussianPosterior]
    ) -> Mapping[str, FailureMode]:
        """Return each comparison that the user wrote, by its text."""

    def borne_out(
        self, evidence: Evidence[GaussianPosterior], which: Mask, harmless: float
    ) -> bool:
        """Whether fresh runs have borne out the fits behind the limits ``which``.

        A miss of under the share ``harmless`` of the runs' usual margin counts for little.
        """


def failure_of(question: Probability, scope: Scope) -> Failure:
    if not (terms := question.terms(scope)):
        (name,) = question.outputs(scope.layout.names)
        side = 1 if question.above is not None else -1
        return PastThreshold(name, Threshold(question.threshold, side))
    (term,) = terms
    for column, level, comparison in thresholds_of(term):
        if comparison is term:
            side = 1 if (">" in comparison.operator) == (comparison.operands[0] is column) else -1
            if "=" in comparison.operator:
                level = float(np.nextafter(level, -side * np.inf))
            return PastThreshold(column.name, Threshold(level, side), term.text)
    return Event(term, columns_of(term), scope.domain)


def levels_of(*terms: Term) -> dict[str, list[float]]:
    """Return the constants that each column is compared with."""
    levels: dict[str, list[float]] = {}
    for column, level, _ in (found for term in terms for found in thresholds_of(term)):
        levels.setdefault(column.name, []).append(level)
    return levels


@dataclass(frozen=True)
class PastThreshold:
    """One column may be the worst of several modes, which its target then tells apart."""

    column: str
    threshold: Threshold
    written: str | None = None

    @property
    def text(self) -> str:
        side = "above" if self.threshold.side > 0 else "below"
        return self.written or f"{self.column} is {side} {self.threshold.level:g}"

    @property
    def target(self) -> SeparateOutputs:
        return SeparateOutputs(
            outputs=[self.column],
            distances=lambda observations: np.abs(self.threshold.margins(observations.y)),
            limits={self.column: [self.threshold.level]},
            threshold=self.threshold,
        )

    def past(self, evidence: Evidence[GaussianPosterior]) -> Mask:
        return np.asarray(self.threshold.margins(evidence.observations.y) > 0)

    def limits(
        self, evidence: Evidence[GaussianPosterior], posteriors: Sequence[GaussianPosterior]
    ) -> list[FailureMode]:
        return [allowing_for_switches(lambda own: LimitState(own[0], self.threshold), posteriors)]

    def comparisons(
        self, evidence: Evidence[GaussianPosterior], posteriors: Sequence[GaussianPosterior]
    ) -> Mapping[str, FailureMode]:
        return {self.written: self.limits(evidence, posteriors)[0]} if self.written else {}

    def borne_out(
        self, evidence: Evidence[GaussianPosterior], which: Mask, harmless: float
    ) -> bool:
        (fit,), runs = evidence.fits, evidence.observations
        margins = np.abs(self.threshold.margins(runs.y[np.isin(runs.ids, fit.ids)]))
        if evidence.hidden_modes and not np.ptp(margins):
            # Every safe run has the same value, so there is nothing to forecast.
            return True
        return fit.borne_out(harmless * float(np.quantile(margins, 0.75)))


@dataclass(frozen=True)
class Event:
    """The ``term`` is a condition on inputs and on some of the ``columns``."""

    term: Term
    columns: Sequence[str]
    domain: Domain

    @property
    def text(self) -> str:
        return self.term.text

    @property
    def target(self) -> SeparateOutputs:
        return SeparateOutputs(self.columns, self._distances, limits=levels_of(self.term))

    def past(self, evidence: Evidence[GaussianPosterior]) -> Mask:
        values = self._by_name(evidence.observations)
        return np.asarray(margin_of_runs(self.term, evidence.points, values) > 0)

    def limits(
        self, evidence: Evidence[GaussianPosterior], posteriors: Sequence[GaussianPosterior]
    ) -> list[FailureMode]:
        return self._conditions(_alternatives(self.term), evidence, posteriors)

    def comparisons(
        self, evidence: Evidence[GaussianPosterior], posteriors: Sequence[GaussianPosterior]
    ) -> Mapping[str, FailureMode]:
        terms = {each.text: each for each in self.term.parts(Comparison)}
        conditions = self._conditions(list(terms.values()), evidence, posteriors)
        return dict(zip(terms, conditions, strict=True))

    def borne_out(
        self, evidence: Evidence[GaussianPosterior], which: Mask, harmless: float
    ) -> bool:
        terms = [
            term for term, matters in zip(_alternatives(self.term), which, strict=True) if matters
        ]
        spreads = usual_range(evidence.observations.values)
        places = map(self.columns.index, columns_of(*terms))
        return all(evidence.fits[n].borne_out(harmless * spreads[n]) for n in places)

    def _by_name(self, observations: Observations) -> dict[str, Matrix]:
        return by_column(self.columns, observations.values)

    def _distances(self, observations: Observations) -> Vector:
        points = self.domain.from_unit(observations.points)
        return np.abs(margin_of_runs(self.term, points, self._by_name(observations)))

    def _conditions(
        self,
        terms: Sequence[Term],
        evidence: Evidence[GaussianPosterior],
        posteriors: Sequence[GaussianPosterior],
    ) -> list[FailureMode]:
        scales = scales_of(self.term, evidence.points, self._by_name(evidence.observations))

        def condition(term: Term, own: Sequence[GaussianPosterior]) -> FailureMode:
            return Condition(term, dict(zip(self.columns, own, strict=True)), scales)

        return [allowing_for_switches(partial(condition, term), posteriors) for term in terms]


def _alternatives(term: Term) -> list[Term]:
    """Split a condition at each `or` that no `and` encloses."""
    if isinstance(term, Chain) and term.operators[0] == "or":
        return [each for operand in term.operands for each in _alternatives(operand)]
    return [term]
