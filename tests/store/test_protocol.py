"""Ask and tell against a plain model of what every point's state should be."""

import numpy as np
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)
from sqlalchemy import update

from ridgeprobe import Box
from ridgeprobe.engine.step import Decision
from ridgeprobe.problem.blocks import Dense
from ridgeprobe.problem.results import Results
from ridgeprobe.problem.spec import Spec
from ridgeprobe_store import batches, claims, jobs, results, runs, steps
from ridgeprobe_store.replies import Retry
from ridgeprobe_store.rows import Account
from ridgeprobe_store.tables import points

COUNT, MAX_ATTEMPTS = 5, 2
POINTS = np.random.default_rng(0).random((COUNT, 2))
ids = st.integers(0, COUNT - 1)


def job_with_points(account):
    spec = Spec(domain=Box([0, 0], [1, 1]), budget=COUNT, max_attempts=MAX_ATTEMPTS)
    job = jobs.create(account, spec).id
    claim = claims.take(account.database, job, 60)
    decision = Decision(b"", "test", [("check", Dense(POINTS))])
    assert steps.commit(account, claim, steps.read(account, claim), decision)
    return job


class Protocol(RuleBasedStateMachine):
    def __init__(self, account):
        super().__init__()
        self.account, self.job = account, job_with_points(account)
        self.values, self.holder, self.keys = {}, {}, {}
        self.attempts, self.set_aside = [0] * COUNT, [set() for _ in range(COUNT)]
        self.requeued = [set() for _ in range(COUNT)]

    def held_by(self, batch):
        return sorted(id_ for id_, holder in self.holder.items() if holder == batch)

    def pick(self, data):
        return data.draw(st.sampled_from(sorted({*self.holder.values()}, key=self.held_by)))

    @rule(most=st.integers(1, 3), key=st.sampled_from("abc"))
    def ask(self, most, key):
        name = f"{self.job} {key} {most}"
        batch = batches.lease(self.account, self.job, most, 600, Retry(name, name))
        first = self.keys.get(name)
        if first and batch.id == first.id:
            assert batch.points.ids == first.points.ids
            return
        assert not (first and self.held_by(first.id))
        waiting = [id_ for id_ in range(COUNT) if id_ not in self.values | self.holder]
        fresh = [self.attempts[id_] < MAX_ATTEMPTS - 1 for id_ in waiting[:most]]
        most = max([*fresh, False].index(False), 1)
        assert list(batch.points.ids) == waiting[:most]
        assert np.array_equal(batch.points.expand(), POINTS[waiting[:most]])
        self.holder |= dict.fromkeys(waiting[:most], batch.id)
        if batch.id:
            self.keys[name] = batch

    @rule(id_=ids, value=st.sampled_from([None, 0.1, 1e-300]))
    def tell(self, id_, value):
        told = Results(np.array([[value]], float), None)
        receipt, _ = results.tell(self.account, self.job, [id_], told)
        idle = id_ not in self.values and id_ not in self.holder and not self.attempts[id_]
        if idle and value in self.requeued[id_]:
            assert (receipt.accepted, receipt.repeated) == (0, 1)
            return
        stored = self.values.get(id_)
        accepted = id_ not in self.values or (stored is None and value is not None)
        conflict = None not in (stored, value) and stored != value
        assert (receipt.accepted, receipt.conflicts) == (accepted, [id_] * conflict)
        assert receipt.repeated == (not accepted and not conflict)
        if accepted:
            self.values[id_], self.attempts[id_] = value, 0
        if conflict:
            self.set_aside[id_].add(value)
        self.holder.pop(id_, None)

    @precondition(lambda self: self.holder)
    @rule(data=st.data())
    def renew(self, data):
        batch = self.pick(data)
        assert batches.renew(self.account, self.job, batch)[0] == self.held_by(batch)

    @precondition(lambda self: self.holder)
    @rule(data=st.data())
    def give_back(self, data):
        batches.give_back(self.account, self.job, batch := self.pick(data))
        self.holder = {id_: holder for id_, holder in self.holder.items() if holder != batch}

    @precondition(lambda self: self.holder)
    @rule(data=st.data())
    def lapse(self, data):
        batch = self.pick(data)
        with self.account.database.write() as connection:
            connection.execute(update(points).filter_by(batch=batch).values(expires_at=1))
        for id_ in self.held_by(batch):
            del self.holder[id_]
            self.attempts[id_] += 1
            if self.attempts[id_] >= MAX_ATTEMPTS:
                self.values[id_] = None

    @rule(id_=ids)
    def requeue(self, id_):
        jobs.change(self.account, self.job, lambda job: results.requeue(job, [id_]))
        if id_ in self.values:
            self.requeued[id_].add(self.values[id_])
            self.set_aside[id_].add(self.values.pop(id_))
            self.attempts[id_] = 0

    @invariant()
    def the_store_agrees(self):
        counts, told = jobs.get(self.account, self.job).runs, list(self.values.values())
        assert (counts.failed, counts.done) == (told.count(None), len(told) - told.count(None))
        assert (counts.leased, counts.waiting) == (
            len(self.holder),
            COUNT - len(told) - len(self.holder),
        )
        for run in runs.page(self.account, self.job, 0, COUNT, True)[0]:
            assert run.values == ([self.values[run.id]] if run.id in self.values else None)
            assert {replicate.values[0] for replicate in run.replicates} == self.set_aside[run.id]


def test_the_protocol(database):
    run_state_machine_as_test(
        lambda: Protocol(Account(database, "local")),
        settings=settings(max_examples=25, stateful_step_count=25),
    )


def test_only_the_latest_claim_can_commit(database):
    account = Account(database, "local")
    job = jobs.create(account, Spec(domain=Box([0, 0], [1, 1]), budget=COUNT)).id
    stale = claims.take(database, job, 0)
    turn, fresh = steps.read(account, stale), claims.take(database, job, 60)
    decision = Decision(b"", "test", [("check", Dense(POINTS))])
    assert claims.take(database, job, 60) is None
    assert [steps.commit(account, c, turn, decision) for c in (stale, fresh, fresh)] == [
        False,
        True,
        False,
    ]
    assert jobs.get(account, job).runs.waiting == COUNT
