"""What a design is judged by: its objectives and its limits, each on the scale of its search.

A probability is nearly linear in a design as its log odds, so that is the scale of a term that is
one. Any other term's is its own.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from scipy import special

from ridgeprobe.base.arrays import Array, Matrix, Vector
from ridgeprobe.goals.statistics import ProbabilityUse, draws_of
from ridgeprobe.problem.domain import middle_point
from ridgeprobe.problem.expressions.evaluation import evaluate
from ridgeprobe.problem.expressions.scope import Scope
from ridgeprobe.problem.expressions.terms import Statistic, is_probability, statistics_of
from ridgeprobe.problem.questions.choosing import Choosing
from ridgeprobe.uq.rare import LEAST_PROBABILITY

# A probability below this share of its upper limit need be known no better.
SLACK = 0.8


class End(NamedTuple):
    """The term of this ``text`` must not pass the ``level``: upwards if ``side`` is 1."""

    text: str
    level: float
    side: int


class Criteria:
    """The ``terms`` are by their texts, and the ``uses`` by those of their probabilities."""

    def __init__(self, question: Choosing, scope: Scope) -> None:
        self.objectives = question.objectives
        self.terms = dict(zip(question.texts, question.terms(scope), strict=True))
        self.statistics = statistics_of(*self.terms.values())
        self.ends = [
            End(text, float(self._on_scale(text, np.array(level))), side)
            for text, levels in question.ranges.items()
            for level, side in zip(levels, (-1, 1), strict=True)
            if self._can_be_broken(text, level, side)
        ]
        point = middle_point(scope.domain)
        self.uses = {
            each.text: self._use_of(each, point) for each in self.statistics if is_probability(each)
        }

    def merits(self, point: Vector, figures: Mapping[str, float], margins: Vector) -> Vector:
        """Return the costs, and then how far each end is passed, less its entry of ``margins``.

        ``figures`` holds each statistic, and a probability as its log odds.
        """
        known = {
            text: np.full((1, 1), special.expit(figure) if text in self.uses else figure)
            for text, figure in figures.items()
        }
        values = {}
        for text, term in self.terms.items():
            if is_probability(term):
                values[text] = figures[term.text]
            else:
                values[text] = evaluate(term, point[None], known).item()
        found = [self._tamed(text, sign * values[text]) for text, sign in self.objectives.items()]
        for (text, level, side), margin in zip(self.ends, margins, strict=True):
            found.append(self._tamed(text, side * (values[text] - level) + margin))
        return np.array(found)

    def costs(self, point: Matrix, draws: Mapping[str, Array]) -> Vector:
        """``draws`` holds each statistic's value, and then what it could be."""
        pairs = self.objectives.items()
        return np.array(
            [self._tamed(t, sign * self._drawn(t, point, draws)[0]) for t, sign in pairs]
        )

    def at_belief(
        self, point: Matrix, draws: Mapping[str, Array], belief: float
    ) -> tuple[Vector, Vector]:
        """Return how far each end is passed at this ``belief``, and how much of that is doubt.

        What may be undefined has passed it without end.
        """
        excesses, doubts = np.zeros((2, len(self.ends)))
        for place, (text, level, side) in enumerate(self.ends):
            beyond = side * (self._drawn(text, point, draws) - level)
            excesses[place] = np.quantile(beyond[1:], belief)
            doubts[place] = abs(excesses[place] - beyond[0])
        return np.where(np.isnan(excesses), np.inf, excesses), np.nan_to_num(doubts)

    def _drawn(self, text: str, point: Matrix, draws: Mapping[str, Array]) -> Vector:
        return self._on_scale(text, draws_of(self.terms[text], point, draws))

    def _on_scale(self, text: str, values: Array) -> Array:
        if not is_probability(self.terms[text]):
            return values
        return np.asarray(special.logit(values.clip(LEAST_PROBABILITY, 1 - LEAST_PROBABILITY)))

    def _tamed(self, text: str, merit: float) -> float:
        """Far from a sample's failures, log odds grow as a square."""
        return float(np.arcsinh(merit) if is_probability(self.terms[text]) else merit)

    def _can_be_broken(self, text: str, level: float, side: int) -> bool:
        if is_probability(self.terms[text]):
            return level < 1 if side > 0 else level > 0
        return bool(np.isfinite(level))

    def _use_of(self, probability: Statistic, point: Matrix) -> ProbabilityUse:
        """A crash counts against the design: as the event, unless more of that can only help."""
        harms, negligible = set(), []
        objectives = [End(text, -np.inf, sign) for text, sign in self.objectives.items()]
        for text, level, side in [*objectives, *self.ends]:
            known = {each.text: np.full((1, 2), 0.5) for each in statistics_of(self.terms[text])}
            if probability.text not in known:
                continue
            known[probability.text] += [0, 0.1]
            harms.add(side * np.sign(np.diff(evaluate(self.terms[text], point, known)).item()))
            bounded = is_probability(self.terms[text]) and side > 0
            negligible.append(SLACK * special.expit(level) if bounded else 0)
        return ProbabilityUse("safe" if harms == {-1} else "fail", min(negligible, default=0))
