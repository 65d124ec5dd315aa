"""Ask and tell in one process, on the same step that the service's workers run."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ridgeprobe.base.arrays import Indices, Matrix
from ridgeprobe.base.containers import as_ids, check_aligned
from ridgeprobe.base.fields import Notice, plain, validated
from ridgeprobe.engine.plans import admit
from ridgeprobe.engine.step import step
from ridgeprobe.errors import InvalidInput, JobFailed
from ridgeprobe.model import Model
from ridgeprobe.problem.blocks import Block, Dense
from ridgeprobe.problem.domain import as_points, check_mappable
from ridgeprobe.problem.results import Receipt, Results, merge, read_results
from ridgeprobe.problem.runs import OBSERVED, Group, Runs, expand
from ridgeprobe.problem.spec import AnyDomain, Spec


class Learner:
    """A job without a service. Its runs live in memory: use the service where they are dear.

    ``options`` are the fields of ``POST /v1/jobs``, such as ``outputs``, ``tolerance``, ``seed``,
    ``strategy`` and ``observations``.
    """

    def __init__(self, domain: AnyDomain, budget: int, **options: Any) -> None:
        given = options.pop("observations", None)
        spec = validated(Spec, {"domain": domain, "budget": budget, **plain(options)})
        observed = len(as_points(spec.domain, given["points"])) if given else 0
        self._spec, self.warnings = admit(spec, observed)
        self._groups: list[Group] = []
        self._values = np.empty((0, len(spec.outputs)))
        self._open, self._waiting = np.empty(0, bool), np.empty(0, bool)
        self._gradients: dict[int, Matrix] = {}
        self._state: bytes | None = None
        self._slack, self._changed, self._ended = 0, True, False
        self._error: Notice | None = None
        self._models: dict[str, Model] = {}
        if given:
            self.observe(**given)

    @property
    def done(self) -> bool:
        """Whether the job has ended. Like :meth:`ask`, this fits when a round is complete."""
        self._advance()
        return self._ended

    @property
    def models(self) -> dict[str, Model]:
        """Each output's latest model."""
        self._advance()
        return dict(self._models)

    @property
    def model(self) -> Model:
        """The first output's latest model."""
        if (model := self.models.get(self._spec.outputs[0])) is None:
            raise JobFailed("there is no model yet: tell more results, or call finish()")
        return model

    def ask(self, max_points: int | None = None) -> tuple[Indices, Matrix]:
        """Return ids and (n, d) points. There are none while the job waits, or once it is done."""
        self._advance()
        ids = np.flatnonzero(self._waiting & (not self._ended))[:max_points]
        self._waiting[ids] = False
        return ids, expand(self._groups, ids, self._spec.domain.dim)

    def tell(self, ids: ArrayLike, values: Any, gradients: Any = None) -> Receipt:
        """Record results, with NaN or None for a failure. A first value is never overwritten."""
        told = as_ids(ids)
        check_aligned(ids, values)
        if len(unknown := told[(told < 0) | (told >= len(self._open))]):
            raise InvalidInput(f"ids: this job has no point {unknown[0]}")
        return self._record(told.tolist(), read_results(self._spec, len(told), values, gradients))

    def observe(self, points: ArrayLike, values: Any, gradients: Any = None) -> None:
        """Add runs made elsewhere. They are free of the budget."""
        rows = as_points(self._spec.domain, points).copy()
        check_aligned(points, values)
        check_mappable(self._spec.domain, rows)
        results = read_results(self._spec, len(rows), values, gradients)
        if len(rows):
            self._record(self._add(OBSERVED, Dense(rows)).tolist(), results)
            self._changed, self._ended = True, False

    def finish(self) -> Model:
        """Stop asking, and fit the best model from the runs so far."""
        self._step(finishing=True)
        return self.model

    def extend(self, budget: int) -> None:
        """Set the total budget and carry on, reusing every run."""
        self._spec, self._changed, self._ended = self._spec.replace(budget=budget), True, False

    def _add(self, label: str, block: Block) -> Indices:
        self._groups.append(Group(label, len(self._open), block))
        fresh = np.ones(len(block), bool)
        self._open, self._waiting = np.append(self._open, fresh), np.append(self._waiting, fresh)
        self._values = np.vstack(
            [self._values, np.full((len(block), self._values.shape[1]), np.nan)]
        )
        return self._groups[-1].ids

    def _record(self, ids: Sequence[int], results: Results) -> Receipt:
        verdicts = []
        for row, id_ in enumerate(ids):
            stored = None if self._open[id_] else self._values[id_]
            self._values[id_], verdict = merge(stored, results.values[row])
            self._open[id_] = self._waiting[id_] = False
            if verdict == "accepted" and results.gradients is not None:
                self._gradients[id_] = results.gradients[row]
            verdicts.append(verdict)
        return Receipt.of(ids, verdicts)

    def _advance(self) -> None:
        if not self._ended and (self._changed or self._open.sum() <= self._slack):
            self._step(finishing=False)
        if self._ended and self._error:
            raise JobFailed(self._error.message)

    def _step(self, finishing: bool) -> None:
        runs = Runs(tuple(self._groups), self._values.copy(), self._open.copy(), self._gradients)
        decision = step(self._spec, runs, self._state, finishing)
        for label, block in decision.asks:
            self._add(label, block)
        self._state, self._slack, self._changed = decision.state, decision.slack, False
        self._error, self._ended = decision.error, decision.done or decision.error is not None
        self._models |= {model.summary.output: model for model in decision.models}
        if decision.warnings is not None:
            self.warnings = decision.warnings
