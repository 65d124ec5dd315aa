"""A calibration's experiments as arrays: their conditions, and each output's readings."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from ridgeprobe.base import limits
from ridgeprobe.base.arrays import Array, Indices, Matrix, Vector
from ridgeprobe.problem.curve import Curve
from ridgeprobe.problem.expressions.scope import Scope
from ridgeprobe.problem.questions.calibration import Calibration, Conditions, Measurement, in_words

# Until it has been inferred, noise is reckoned in units of this share of the readings' spread.
NOMINAL_NOISE = 0.01
# A cubic interpolates where its three steps differ by under this factor. Beyond, it overshoots.
EVEN_STEPS = 3
CUBIC = 4


@dataclass(frozen=True)
class Readings:
    """All N measurements of one output, each at one of the experiments' distinct ``settings``.

    The simulator gives them as the (N, size) ``weights`` times its entries. ``at`` is their place
    on its axis, or their entry. Unless it is ``known``, ``std`` is right only up to a factor.
    """

    settings: Indices
    at: Vector
    weights: sparse.csr_array
    values: Vector
    std: Vector
    known: bool
    relative: bool
    curve: Curve | None

    @classmethod
    def of(cls, parts: Sequence[tuple[int, Measurement]], curve: Curve | None) -> "Readings":
        """Each of the ``parts`` comes with its setting."""
        first, axis = parts[0][1], axis_of(curve)
        columns, weights = [], []
        for setting, part in parts:
            values = part.array
            at = axis if part.at is None else np.array(part.at)
            std = np.nan if part.std is None else np.array(part.std, float)
            measured = np.flatnonzero(~np.isnan(values))
            columns.append(np.array(np.broadcast_arrays(setting, at, values, std))[:, measured])
            every = sparse.eye_array(len(axis), format="csr")
            weights.append((every if part.at is None else interpolation(axis, at))[measured])
        settings, at, values, std = np.hstack(columns)
        if first.std is None:
            std = np.full(len(values), NOMINAL_NOISE * (1 if first.relative else values.std()))
        std = np.maximum(std * np.abs(values) if first.relative else std, 1 / limits.MAGNITUDE)
        stacked, known = sparse.csr_array(sparse.vstack(weights)), first.std is not None
        return cls(settings.astype(np.intp), at, stacked, values, std, known, first.relative, curve)

    def usual_std(self, values: Array) -> Array:
        """Return the ``std`` that a reading of each of these values would usually have."""
        if self.relative:
            return np.asarray(np.median(self.std / np.abs(self.values)) * np.abs(values))
        return np.full(np.shape(values), np.median(self.std))


def axis_of(curve: Curve | None) -> Vector:
    if curve and curve.axis:
        return np.array(curve.axis.values)
    return np.arange(curve.size if curve else 1, dtype=float)


def interpolation(axis: Vector, at: Vector) -> sparse.csr_array:
    """Return the weights of Lagrange's cubic through the nearest entries, or else of a line."""
    order, size = np.argsort(axis), len(axis)
    rising = axis[order]
    at = at.clip(rising[0], rising[-1])

    def through(count: int) -> tuple[Indices, Matrix]:
        first = (np.searchsorted(rising, at) - count // 2).clip(0, size - count)
        nodes = first[:, None] + np.arange(count)
        places, same = rising[nodes], np.eye(count, dtype=bool)
        gaps = np.where(same, 1, places[:, :, None] - places[:, None, :])
        return nodes, np.where(same, 1, (at[:, None] - places)[:, None, :] / gaps).prod(axis=2)

    def matrix(nodes: Indices, weights: Matrix) -> sparse.csr_array:
        rows = np.repeat(np.arange(len(at)), nodes.shape[1])
        return sparse.csr_array((weights.ravel(), (rows, order[nodes].ravel())), (len(at), size))

    line, cubic = through(min(2, size)), through(min(CUBIC, size))
    steps = np.diff(rising[cubic[0]])
    even = (steps.max(axis=1, initial=0) < EVEN_STEPS * steps.min(axis=1, initial=np.inf))[:, None]
    found = matrix(cubic[0], cubic[1] * even) + matrix(line[0], line[1] * ~even)
    found.eliminate_zeros()
    return sparse.csr_array(found)


@dataclass(frozen=True)
class Experiments:
    """``conditions`` are the places of the known inputs, and ``settings`` their E distinct values.

    Those are also ``stated`` in the user's terms, and so are the settings to be ``predicted``.
    """

    conditions: Indices
    settings: Matrix
    stated: Sequence[Conditions]
    predicted: Matrix
    predict_at: Sequence[Conditions]
    readings: Mapping[str, Readings]

    @classmethod
    def of(cls, question: Calibration, scope: Scope) -> "Experiments":
        domain, names = scope.domain, question.condition_names
        stated = [each.conditions for each in question.every_experiment]
        coded = [tuple(question.coded(each, domain)) for each in stated]
        distinct = dict(zip(coded, stated, strict=True))
        rows = {setting: row for row, setting in enumerate(distinct)}
        readings = {
            name: Readings.of([(rows[coded[n]], each) for n, each in parts], scope.curves.get(name))
            for name, parts in question.by_output().items()
        }
        predict_at = question.predict_at or []
        predicted = [question.coded(each, domain) for each in predict_at]
        return cls(
            conditions=np.array([domain.labels.index(name) for name in names], np.intp),
            settings=np.array(list(distinct)),
            stated=list(distinct.values()),
            predicted=np.reshape(predicted, (len(predicted), len(names))),
            predict_at=predict_at,
            readings=readings,
        )

    def under(self, settings: Matrix, points: Matrix) -> Matrix:
        """Return each of the n ``points`` under each of the k ``settings`` in turn, as (n·k, d)."""
        moved = np.repeat(points, len(settings), axis=0)
        moved[:, self.conditions] = np.tile(settings, (len(points), 1))
        return moved

    def place(self, name: str, first: int, last: int | None = None) -> str:
        """Say where a reading of this output was taken, or a stretch of them."""
        readings, parts = self.readings[name], []
        if curve := readings.curve:
            ends = dict.fromkeys(f"{at:g}" for at in readings.at[[first, last or first]])
            word = curve.axis.name if curve.axis else ("entry", "entries")[len(ends) > 1]
            parts.append(f"at {word} {' to '.join(ends)}")
        if conditions := self.stated[readings.settings[first]]:
            parts.append(f"with {in_words(conditions)}")
        return " ".join(parts)
