"""Refinement: fit every output, then spend the next round where the fits would gain most."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from ridgeprobe import geometry
from ridgeprobe.arrays import Matrix
from ridgeprobe.blocks import Dense
from ridgeprobe.domain import Ball
from ridgeprobe.fitting.data import Data
from ridgeprobe.fitting.distil import with_student
from ridgeprobe.fitting.failures import find_region
from ridgeprobe.fitting.fit import Fit, Ridge, fit
from ridgeprobe.fitting.structure import probe_points
from ridgeprobe.model import Model
from ridgeprobe.runs import OBSERVED
from ridgeprobe.strategies import placement, rounds
from ridgeprobe.strategies.dataset import Dataset, Spread, gather, most_runs
from ridgeprobe.strategies.findings import Findings
from ridgeprobe.strategies.publish import publish
from ridgeprobe.strategies.session import AGAIN, CENTRE, CHECK, GRID, PAD, SPREAD, Session
from ridgeprobe.strategies.sketch import clear_rank
from ridgeprobe.summary import CurvePoint

INTERIM_EFFORT = 0.4
# The shares of a designed round that stay uniform, for validation.
REGRESSION_CHECKS, LINK_CHECKS, HIGH_RANK_CHECKS = 0.2, 0.35, 0.7
MOST_DESIGNED = 2000
# Once a value has looked wild, the last large round leaves this share for repeats.
REPEAT_SHARE = 0.02
GRID_CHECKS = 60


@dataclass(frozen=True)
class Outcome:
    output: int
    dataset: Dataset
    fit: Fit
    model: Model


class Refinement:
    def __init__(self, session: Session, findings: Findings) -> None:
        self.session, self.findings, self.spread = session, findings, Spread.of(session)
        self._rng = session.rng(f"round {len(session.values)}")
        self._observed = int(np.isin(self.spread.ids, session.runs.ids(OBSERVED)).sum())
        self._have = len(session.runs.ids(CHECK, SPREAD, PAD, CENTRE, GRID)) + self._observed
        failed = np.all(np.isnan(self.spread.values), axis=1)
        self._region = find_region(self.spread.unit, np.asarray(failed))

    @property
    def left(self) -> int:
        """What the budget allows, short of more runs than a fit would use."""
        return max(min(self.session.left, most_runs(self.session.domain.dim) - self._have), 0)

    @property
    def has_begun(self) -> bool:
        """Whether a round of refinement, or the user's own runs, give a fit something to say."""
        return len(self.session.runs.ids(CHECK, SPREAD)) + self._observed > rounds.FEWEST_HELD_OUT

    def fit_all(self, curves: dict[str, list[CurvePoint]], final: bool) -> list[Outcome]:
        session, outcomes = self.session, []
        for output, name in enumerate(session.spec.outputs):
            dataset = gather(session, self.spread, self.findings, output)
            if dataset is None:
                continue
            finding = self.findings.outputs[output]
            ridge = finding.ridge or self._ridge_from_gradients(dataset.data, output)
            if ridge and not final and not curves.get(name):
                # A link's first few runs say too little to hold against the subspace.
                ridge = replace(ridge, binding=True)
            probe = probe_points(
                session.domain, session.rng("probe"), ridge.basis if ridge else None
            )
            seed, effort = int(session.rng("fit").integers(2**63)), 1.0 if final else INTERIM_EFFORT
            fitted = fit(dataset.data, dataset.eligible, ridge, finding.noise, probe, seed, effort)
            if final and not isinstance(session.domain, Ball):
                fitted = with_student(fitted, dataset.data.points, probe, session.rng("student"))
            failed = np.isnan(self.spread.values[:, output])
            region = find_region(self.spread.unit, failed)
            failures, curve = self.spread.unit[failed], curves.get(name, [])
            model = publish(
                session, self.findings, output, dataset, fitted, failures, region, curve
            )
            outcomes.append(Outcome(output, dataset, fitted, model))
        return outcomes

    def _ridge_from_gradients(self, data: Data, output: int) -> Ridge | None:
        spec = self.session.spec
        if not spec.gradients or len(data.graded) < 2 or not data.gradients.any():
            return None
        shown, given = clear_rank(spec.domain, data.gradients, 0.0)[0], spec.of(spec.rank, output)
        binding = spec.strategy.kind == "anchor"
        if not (shown or (binding and given)):
            return None
        strengths, directions = geometry.principal(data.gradients)
        rank = given or shown or 1
        error = np.linalg.norm(strengths[rank:]) / np.sqrt(data.gradients.size)
        return Ridge(directions[:rank], error / np.maximum(strengths[:rank], 1e-300), binding)

    def ask_uniform(self, count: int, basis: Matrix | None = None) -> None:
        session = self.session
        if count > 0:
            draw = partial(geometry.uniform, session.domain, self._rng, basis=basis)
            crowded = isinstance(session.domain, Ball) and basis is None
            block = session.dense(placement.avoiding(self._region, draw, count))
            session.asks.append((SPREAD if crowded else CHECK, block))

    def ask_round(self, outcomes: list[Outcome]) -> None:
        """Ask for the next round, shared among the ``outcomes``; with none, for the first."""
        session, spec = self.session, self.session.spec
        repeats = self.ask_repeats(outcomes)
        ridges = [o.fit.ridge for o in outcomes] or [f.ridge for f in self.findings.outputs]
        if not outcomes and any(ridges):
            ridges = [ridge for ridge in ridges if ridge]
        left = self.left
        if all(ridge and ridge.grid for ridge in ridges):
            count = GRID_CHECKS
        elif all(ridges):
            count = rounds.ridge_round(self._have, left, max(len(r.basis) for r in ridges if r))
        else:
            count = rounds.regression_round(
                self._have, left, bool(spec.tolerance or spec.gradients)
            )
        count = rounds.in_full_slots(count + repeats, spec.parallelism, left + repeats) - repeats
        troubled = self.findings.wild or any(o.dataset.suspects or o.dataset.wild for o in outcomes)
        reserve = int(np.ceil(REPEAT_SHARE * count)) + 1
        if troubled and count == left and count > 10 * reserve:
            count -= reserve
        shares = [len(part) for part in np.array_split(np.arange(count), len(ridges))]
        for index, (ridge, share) in enumerate(zip(ridges, shares, strict=True)):
            if ridge is not None:
                self._ask_for_link(ridge, share)
            elif outcomes:
                self._ask_for_regression(outcomes[index], share)
        if not outcomes and not any(ridges):
            self.ask_uniform(count)
        session.phase = "link" if all(ridges) else "regression"

    def ask_repeats(self, outcomes: list[Outcome]) -> int:
        """Ask again for each suspect value that the budget allows, and return how many."""
        session = self.session
        suspects = sorted({id_ for outcome in outcomes for id_ in outcome.dataset.suspects})
        fresh = np.array(
            [i for i in suspects if f"{AGAIN}/{i}" not in session.runs.by_label], np.intp
        )
        fresh = fresh[~session.domain.outside(session.points(fresh))][: self.left]
        for id_, point in zip(fresh, session.points(fresh), strict=True):
            session.asks.append((f"{AGAIN}/{id_}", Dense(point[None])))
            session.phase = "repeats"
        return len(fresh)

    def _ask_for_link(self, ridge: Ridge, count: int) -> None:
        share = 1.0 if ridge.grid else LINK_CHECKS if len(ridge.basis) <= 3 else HIGH_RANK_CHECKS
        lacking = rounds.FEWEST_HELD_OUT + 4 - int(self.spread.uniform.sum())
        designed = min(count - max(round(share * count), lacking), MOST_DESIGNED)
        if designed > 0:
            points = placement.covering(
                self.session.domain,
                ridge.basis,
                self.spread.unit,
                designed,
                self._region,
                self._rng,
            )
            self.session.asks.append((SPREAD, self.session.dense(points)))
        self.ask_uniform(count - max(designed, 0), ridge.basis)

    def _ask_for_regression(self, outcome: Outcome, count: int) -> None:
        domain, committee = self.session.domain, outcome.fit.committee
        if isinstance(domain, Ball):
            self.ask_uniform(count, outcome.model.directions)
            return
        designed = min(int((1 - REGRESSION_CHECKS) * count), MOST_DESIGNED) if committee else 0
        if designed:
            points = placement.informative(domain, committee, designed, self._region, self._rng)
            self.session.asks.append((SPREAD, self.session.dense(points)))
        self.ask_uniform(count - designed)
