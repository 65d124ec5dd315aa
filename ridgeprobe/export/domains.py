"""Each kind of domain as array operations: its unit coordinates, and which points it holds."""

import sys
from functools import singledispatch

import numpy as np

from ridgeprobe.base.arrays import Matrix
from ridgeprobe.export.program import Operand, Value, apply, join
from ridgeprobe.problem.ball import Ball
from ridgeprobe.problem.box import Box
from ridgeprobe.problem.domain import Domain
from ridgeprobe.problem.space.polytope import SLACK
from ridgeprobe.problem.space.space import Space


def indexed(domain: Domain, given: Value) -> Value:
    """Put each numeric level's index in the place of its value, and −1 for any other number."""
    numeric = domain.coding.numeric.levels
    if not numeric:
        return given
    indices = [
        (_equal(given[[place] * len(levels)], np.array(levels)) * np.arange(1, len(levels) + 1))
        for place, levels in numeric.items()
    ]
    sources = np.arange(domain.dim)
    sources[list(numeric)] = domain.dim + np.arange(len(numeric))
    return join([given, *(each.total() - 1 for each in indices)])[sources]


def unit_of(domain: Domain, point: Value) -> Value:
    frame = domain.frame
    if not len(frame.inputs):
        return point
    chosen = frame.levels >= 0
    groups = list(map(np.flatnonzero, (~frame.logs & ~chosen, frame.logs, chosen)))
    plain, logged, indices = (point[frame.inputs[group]] for group in groups)
    parts = [plain, apply("log", logged), _equal(indices, frame.levels[chosen])]
    return (join(parts)[np.argsort(np.concatenate(groups))] - frame.centres) / frame.scales


def zero_if_defined(domain: Domain, point: Value, unit: Value) -> Value:
    """Return 0, or NaN where :meth:`Model.predict` would refuse the point."""
    found = (unit * 0).total()
    if levels := domain.coding.levels:
        indices = point[list(levels)]
        last = np.array([len(each) - 1 for each in levels.values()])
        valid = _equal(indices, apply("round", indices).clip(0, last))
        found += (indices * 0 / valid).total()
    return found


def _equal(first: Value, second: Operand) -> Value:
    return apply("at_least", apply("abs", first - second) * -1, 0)


def _between(values: Value, ranges: Matrix, slack: Operand = 0) -> list[Value]:
    """Infinite values lie in no range."""
    low, high = np.clip(ranges, -sys.float_info.max, sys.float_info.max)
    return [apply("at_least", values + slack, low), apply("at_least", values * -1 + slack, -high)]


def inside(domain: Domain, point: Value) -> Value:
    tests = _tests(domain, point)
    passed = join([test.total() for test in tests if test.size]).total()
    return apply("at_least", passed, sum(test.size for test in tests))


@singledispatch
def _tests(domain: object, point: Value) -> list[Value]:
    """Return numbers that are all 1 at a point of the domain."""
    raise NotImplementedError(f"{type(domain).__name__} has no lowering")


@_tests.register
def _(domain: Box, point: Value) -> list[Value]:
    return _between(point, domain.bounds)


@_tests.register
def _(domain: Ball, point: Value) -> list[Value]:
    return [apply("at_least", apply("sqrt", (point * point).total()) * -1, -domain.radius)]


@_tests.register
def _(domain: Space, point: Value) -> list[Value]:
    marginals = domain.joint.marginals
    whole = point[np.flatnonzero(marginals.whole)]
    tests = [*_between(point, marginals.support), _equal(whole, apply("round", whole))]
    if domain.constraints:
        tied = np.unique(domain.joint.weights.indices)
        weights, own = domain.joint.weights[:, tied].toarray().T, point[tied]
        slack = apply("abs", own).linear(np.abs(weights)) * SLACK
        tests += _between(own.linear(weights), domain.joint.ranges, slack)
    return tests
