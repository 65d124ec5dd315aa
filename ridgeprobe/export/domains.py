"""A domain as array operations: its unit coordinates, and which points it holds."""

import sys

import numpy as np

from ridgeprobe.base.arrays import Matrix
from ridgeprobe.export.program import Operand, Value, apply, join
from ridgeprobe.problem.descriptions import Support
from ridgeprobe.problem.domain import FeasibleSet, Parameterisation
from ridgeprobe.problem.space.polytope import SLACK


def indexed(domain: Parameterisation, given: Value) -> Value:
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


def unit_of(domain: Parameterisation, point: Value) -> Value:
    frame = domain.frame
    if not len(frame.inputs):
        return point
    chosen = frame.levels >= 0
    groups = list(map(np.flatnonzero, (~frame.logs & ~chosen, frame.logs, chosen)))
    plain, logged, indices = (point[frame.inputs[group]] for group in groups)
    parts = [plain, apply("log", logged), _equal(indices, frame.levels[chosen])]
    return (join(parts)[np.argsort(np.concatenate(groups))] - frame.centres) / frame.scales


def zero_if_defined(domain: Parameterisation, point: Value, unit: Value) -> Value:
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


def inside(domain: FeasibleSet, point: Value) -> Value:
    tests = _tests(domain.support, point)
    passed = join([test.total() for test in tests if test.size]).total()
    return apply("at_least", passed, sum(test.size for test in tests))


def _tests(support: Support, point: Value) -> list[Value]:
    """Return numbers that are all 1 at a point of the domain."""
    if support.radius is not None:
        return [apply("at_least", apply("sqrt", (point * point).total()) * -1, -support.radius)]
    tests = _between(point, support.bounds)
    if support.whole:
        whole = point[list(support.whole)]
        tests.append(_equal(whole, apply("round", whole)))
    if support.ranges is not None:
        tied = np.unique(support.weights.indices)
        weights, own = support.weights[:, tied].toarray().T, point[tied]
        slack = apply("abs", own).linear(np.abs(weights)) * SLACK
        tests += _between(own.linear(weights), support.ranges, slack)
    return tests
