"""Ask and tell in one process, on the same step that the service's workers run."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ridgeprobe.base.arrays import Indices, Matrix, Vector
from ridgeprobe.base.containers import as_ids, check_aligned
from ridgeprobe.base.fields import Notice, plain, validated
from ridgeprobe.engine import life
from ridgeprobe.engine.life import Life
from ridgeprobe.engine.plans import admit, admit_goal, check_budget, extended, only_requests
from ridgeprobe.engine.step import step
from ridgeprobe.errors import InvalidInput, JobFailed
from ridgeprobe.fitting.config import FULL
from ridgeprobe.model import Model
from ridgeprobe.problem.blocks import Block, Dense
from ridgeprobe.problem.domain import as_points, check_mappable
from ridgeprobe.problem.questions import Answer, no_answer
from ridgeprobe.problem.results import (
    Receipt,
    Result,
    Results,
    check_requeue,
    check_usable,
    judge_stale,
    read_results,
    record,
    recovered,
)
from ridgeprobe.problem.reuse import check_base, reuse
from ridgeprobe.problem.runs import OBSERVED, Group, Runs, expand
from ridgeprobe.problem.seeds import run_seeds
from ridgeprobe.problem.spec import AnyDomain, Extension, Spec


class Learner:
    """A job without a service. Its runs live in memory: use the service where they are dear.

    ``options`` are the fields of ``POST /v1/jobs``, such as ``outputs``, ``tolerance``, ``seed``,
    ``strategy`` and ``observations``. Here ``runs_from`` lists learners, and ``base`` holds models.
    """

    _config = FULL

    def __init__(self, domain: AnyDomain, budget: int, **options: Any) -> None:
        given = _checked(options.pop("observations", None))
        sources, base = options.pop("runs_from", None) or [], options.pop("base", None) or {}
        sources = [sources] if isinstance(sources, Learner) else sources
        spec = validated(Spec, {"domain": domain, "budget": budget, **plain(options)})
        observed = (
            len(as_points(spec.domain, spec.domain.coding.encode(given["points"]))) if given else 0
        )
        self._bases = {base.summary.output: base} if isinstance(base, Model) else dict(base)
        if isinstance(base, Model) and len(spec.names) == 1:
            self._bases = {spec.names[0]: base}
        for name, model in self._bases.items():
            if name not in spec.names or not isinstance(model, Model):
                raise InvalidInput(f"base: give a Model for some of {', '.join(spec.names)}")
            check_base(spec, name, model.domain, model.size)
        if not all(isinstance(source, Learner) for source in sources):
            raise InvalidInput("runs_from: give learners; jobs on a service go through a Client")
        reused = [reuse(spec, s._spec, s._runs(), f"learner {n}") for n, s in enumerate(sources)]
        spec = spec.replace(base=dict.fromkeys(self._bases, "given") or None)
        warnings = check_budget(spec, observed + sum(len(each.points) for each in reused))
        self._spec = admit(spec)
        self._standing = [notice for each in reused for notice in each.notices]
        self.warnings = self._standing + warnings
        self._groups: list[Group] = []
        self._results: dict[int, Result] = {}
        self._set_aside: dict[int, list[Vector]] = {}
        self._waiting = np.empty(0, bool)
        self._life = Life(self._spec.budget)
        self._state: bytes | None = None
        self._models: dict[str, Model] = {}
        self._answer: Answer | None = None
        for each in (each for each in reused if len(each.points)):
            self._record(self._add(OBSERVED, Dense(each.points)).tolist(), each.results)
        if given:
            self.observe(**given)

    @property
    def done(self) -> bool:
        """Whether the job has ended. Like :meth:`ask`, this fits when a round is complete."""
        self._advance()
        return self._life.state != "live"

    @property
    def models(self) -> dict[str, Model]:
        """Each output's latest model."""
        self._advance()
        return {name: own._now_asked(self._spec.goal) for name, own in self._models.items()}

    @property
    def model(self) -> Model:
        """The first output's latest model."""
        if (model := self.models.get(self._spec.names[0])) is None:
            raise JobFailed("there is no model yet: tell more results, or call finish()")
        return model

    @property
    def answer(self) -> Answer:
        """The latest answer to the job's goal."""
        self._advance()
        if self._answer is None:
            raise JobFailed(no_answer(self._spec.goal.kind if self._spec.goal else None))
        return self._answer._decoded(self._spec.domain.coding)

    def ask(self, max_points: int | None = None) -> tuple[Indices, Matrix]:
        """Return ids and (n, d) points. There are none while the job waits, or once it is done."""
        if max_points is not None and max_points < 0:
            raise InvalidInput("max_points: give a number that is not negative, or None for all")
        self._advance()
        ids = np.flatnonzero(self._waiting & self._life.asking)[:max_points]
        self._waiting[ids] = False
        domain = self._spec.domain
        return ids, domain.coding.decode(expand(self._groups, ids, domain.dim))

    def seeds(self, ids: ArrayLike) -> Indices:
        """Return each of these points' seed, for a simulator that draws random numbers."""
        return run_seeds(self._spec.seed, np.array(self._known(ids)))

    def tell(self, ids: ArrayLike, values: Any, gradients: Any = None) -> Receipt:
        """Record results, with NaN or None for a failure. A first value is never overwritten."""
        told = self._known(ids)
        check_aligned(ids, values)
        return self._record(told, read_results(self._spec, len(told), values, gradients))

    def observe(self, points: ArrayLike, values: Any, gradients: Any = None) -> None:
        """Add runs made elsewhere. They are free of the budget."""
        rows = as_points(self._spec.domain, self._spec.domain.coding.encode(points)).copy()
        check_aligned(points, values)
        check_mappable(self._spec.domain, rows)
        results = read_results(self._spec, len(rows), values, gradients)
        check_usable(results, "values")
        self._spec.check_room(self._observed + len(rows))
        if len(rows):
            self._record(self._add(OBSERVED, Dense(rows)).tolist(), results)
            self._life = life.observe(self._life)

    def requeue(self, ids: ArrayLike) -> None:
        """Set these points' results aside, and hand them out again."""
        told = np.array(sorted(set(self._known(ids)) & set(self._results)), np.intp)
        domain = self._spec.domain
        check_requeue(told[domain.outside(expand(self._groups, told, domain.dim))].tolist())
        for id_ in told.tolist():
            self._set_aside.setdefault(id_, []).append(self._results.pop(id_).values)
        if len(told):
            self._waiting[told], self._life = True, life.requeue(self._life)

    def finish(self) -> Model:
        """Stop asking, and fit the best model from the runs so far."""
        self._life = life.finish(self._life)
        return self.model

    def extend(self, budget: int | None = None, goal: Any = None, predict_at: Any = None) -> None:
        """Set the total budget, another goal or other predictions, and go on from every run."""
        fields = {"budget": budget, "goal": plain(goal), "predict_at": plain(predict_at)}
        spec = extended(self._spec, validated(Extension, fields), self._observed)
        if spec.goal != self._spec.goal:
            admit_goal(spec)
        asked = len(self._waiting) - self._observed
        self._life = life.extend(self._life, spec.budget, asked, only_requests(self._spec, spec))
        self._spec, self._answer = spec, self._answer if spec.goal == self._spec.goal else None

    @property
    def _observed(self) -> int:
        return sum(len(group.block) for group in self._groups if group.label == OBSERVED)

    def _known(self, ids: ArrayLike) -> list[int]:
        given = as_ids(ids)
        if len(unknown := given[(given < 0) | (given >= len(self._waiting))]):
            raise InvalidInput(f"ids: this job has no point {unknown[0]}")
        return list(given.tolist())

    def _add(self, label: str, block: Block) -> Indices:
        self._groups.append(Group(label, len(self._waiting), block))
        self._waiting = np.append(self._waiting, np.ones(len(block), bool))
        return self._groups[-1].ids

    def _record(self, ids: Sequence[int], results: Results) -> Receipt:
        verdicts = []
        before = {id_: self._results[id_] for id_ in ids if id_ in self._results}
        for row, id_ in enumerate(ids):
            told, old = results.at(row), self._set_aside.get(id_, ())
            if not (verdict := judge_stale(told, old, not self._waiting[id_], None)):
                self._results[id_], verdict = record(self._results.get(id_), told)
                self._waiting[id_] = False
            verdicts.append(verdict)
        if recovered(before, self._results):
            self._life = life.recover(self._life)
        return Receipt.of(ids, verdicts)

    def _advance(self) -> None:
        while self._life.due(len(self._waiting) - len(self._results)):
            self._step()
        if self._life.error:
            raise JobFailed(Notice.model_validate_json(self._life.error).message)

    def _runs(self) -> Runs:
        return Runs.of(self._groups, self._spec.layout, sorted(self._results.items()))

    def _step(self) -> None:
        finishing = self._life.finishing
        decision = step(self._spec, self._runs(), self._state, finishing, self._config, self._bases)
        for label, block in decision.asks:
            self._add(label, block)
        if life.keeps_state(self._life):
            self._state = decision.state
        self._life = decision.applied(self._life, self._life.changes)
        self._models |= {model.summary.output: model for model in decision.models}
        self._answer = decision.answer or self._answer
        if decision.warnings is not None:
            self.warnings = self._standing + decision.warnings


def _checked(observations: Any) -> Mapping[str, Any] | None:
    if observations is None or (
        isinstance(observations, Mapping)
        and (not observations or set(observations) - {"gradients"} == {"points", "values"})
    ):
        return observations
    raise InvalidInput("observations: give a dict of `points`, `values` and perhaps `gradients`")
