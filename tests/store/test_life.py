"""The store and the `Learner` live one life."""

from contextlib import closing, suppress

import numpy as np
import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule, run_state_machine_as_test

from ridgeprobe import Box, InvalidInput, JobFailed, Learner
from ridgeprobe.base.fields import Notice
from ridgeprobe.engine import learner as learner_module
from ridgeprobe.engine.step import Decision
from ridgeprobe.problem.blocks import Dense
from ridgeprobe.problem.results import read_results
from ridgeprobe.problem.spec import Extension, Spec
from ridgeprobe_store import batches, claims, jobs, results, steps
from ridgeprobe_store.errors import TooMany
from ridgeprobe_store.migrations import open_database
from ridgeprobe_store.rows import Account
from tests.store.test_protocol import job_with_points

LINE = Box([0], [1])
FIELDS = {"domain": LINE, "budget": 4, "gradients": True, "seed": 0}


def toy_step(spec, runs, state, finishing, config=None, bases=None):
    """Ask in twos. All that it is given goes into its state, so any difference shows."""
    slopes = {id_: gradient.tolist() for id_, gradient in runs.gradients.items()}
    state = repr((hash(state), runs.values.tolist(), slopes, finishing)).encode()
    if not finishing and runs.open.any():
        return Decision(state, "waiting")
    if not finishing and (left := spec.budget - runs.asked):
        return Decision(state, "asking", [("check", Dense(np.full((min(left, 2), 1), 0.5)))])
    error = Notice(code="failed", message="") if np.isnan(runs.values).all() else None
    return Decision(state, "ended", done=not error, error=error)


class Twins(RuleBasedStateMachine):
    def __init__(self, account):
        super().__init__()
        self.account, self.learner = account, Learner(**FIELDS)
        self.job = jobs.create(account, Spec(**FIELDS)).id

    def both(self, here, there):
        """Do one thing to each. They must refuse alike, or answer alike."""
        answers = []
        for action in (here, there):
            try:
                answers.append(action())
            except InvalidInput as error:
                answers.append(str(error).split(":")[:2])
            except JobFailed:
                answers.append(None)
        assert answers[0] == answers[1]

    def steer(self, action):
        jobs.change(self.account, self.job, action)

    @rule(most=st.integers(1, 3))
    def ask(self, most):
        ids = batches.lease(self.account, self.job, most).points.ids
        self.both(lambda: self.learner.ask(most)[0].tolist() or None, lambda: ids or None)

    @rule(
        id_=st.integers(0, 5),
        value=st.sampled_from([None, 1.0, 2.0]),
        slope=st.sampled_from([None, [3.0], [4.0]]),
    )
    def tell(self, id_, value, slope):
        told = read_results(Spec(**FIELDS), 1, [value], [slope])
        self.both(
            lambda: self.learner.tell([id_], [value], [slope]),
            lambda: results.tell(self.account, self.job, [id_], told)[0],
        )

    @rule(place=st.sampled_from([0.25, 7.0]))
    def observe(self, place):
        self.learner.observe([[place]], [1.0])
        told = read_results(Spec(**FIELDS), 1, [1.0])
        results.observe(self.account, self.job, np.array([[place]]), told)

    @rule(id_=st.integers(0, 5))
    def requeue(self, id_):
        self.both(
            lambda: self.learner.requeue([id_]),
            lambda: self.steer(lambda job: results.requeue(job, [id_])),
        )

    @rule()
    def finish(self):
        self.both(self.learner.finish, lambda: self.steer(jobs.finish))

    @rule(budget=st.integers(0, 8))
    def extend(self, budget):
        self.both(
            lambda: self.learner.extend(budget),
            lambda: self.steer(lambda job: jobs.extend(job, Extension(budget=budget))),
        )

    @invariant()
    def they_agree(self):
        with suppress(JobFailed):
            assert self.learner.models == {}
        while claim := claims.take(self.account.database, self.job, 60):
            turn = steps.read(self.account, claim)
            decision = toy_step(turn.spec, turn.runs, turn.state, turn.row.finishing)
            assert steps.commit(self.account, claim, turn, decision)
        turn = steps.read(self.account, claims.Claim(self.job, 0))
        assert (turn.row.life, turn.state) == (self.learner._life, self.learner._state)


@pytest.fixture
def account(tmp_path):
    with closing(open_database(f"sqlite:///{tmp_path}/ridgeprobe.db")) as database:
        yield Account(database, "local")


def test_the_store_and_the_learner_agree(account, monkeypatch):
    monkeypatch.setattr(learner_module, "step", toy_step)
    run_state_machine_as_test(
        lambda: Twins(account), settings=settings(max_examples=40, stateful_step_count=25)
    )


def test_the_learner_refuses_a_budget_that_the_service_would():
    for budget in (-5, 2.5, 10**9):
        with pytest.raises(InvalidInput, match="budget"):
            Learner(LINE, 4).extend(budget)


def test_an_old_leases_result_is_not_taken_for_the_new_run(database):
    job = job_with_points(account := Account(database, "local"))

    def tell(value, batch=None):
        told = read_results(Spec(**FIELDS), 1, [value])
        receipt = results.tell(account, job, [0], told, batch=batch)[0]
        return receipt.accepted, receipt.repeated, receipt.conflicts

    old = batches.lease(account, job, 1).id
    tell(1.0, old)
    jobs.change(account, job, lambda job: results.requeue(job, [0]))
    assert tell(1.0) == (0, 1, [])
    new = batches.lease(account, job, 1).id
    assert (tell(1.0, old), tell(2.0, old)) == ((0, 1, []), (0, 0, [0]))
    assert jobs.get(account, job).runs.leased == 1
    assert tell(1.0, new) == (1, 0, [])


def test_nothing_reopens_a_job_past_the_limit_of_live_ones(account):
    job, point = job_with_points(account), np.zeros((1, 2))
    failure, number = (read_results(Spec(**FIELDS), 1, [value]) for value in (None, 1.0))
    results.tell(account, job, [0], failure)
    with account.locked(job) as opened:
        opened.row.state = "failed"
    jobs.create(account, Spec(**FIELDS))
    with pytest.raises(TooMany):
        results.observe(account, job, point, number, max_live=1)
    assert results.tell(account, job, [0], number, max_live=1)[0].accepted == 1
    found = jobs.get(account, job)
    assert (found.state, found.runs.done, found.warnings[-1].code) == ("failed", 1, "not_revived")
    results.observe(account, job, point, number, max_live=2)
    assert jobs.get(account, job).state == "sampling"
