"""A scikit-learn regressor, for a table of runs. It needs the ``sklearn`` extra."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from ridgeprobe.base.containers import as_numbers, labels_of, matched
from ridgeprobe.engine.learner import Learner
from ridgeprobe.problem.box import Box, enclosing
from ridgeprobe.problem.domain import as_points

__all__ = ["RidgeprobeRegressor"]


class RidgeprobeRegressor(RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """The fit that a job with ``budget=0`` makes. ``model_`` is the :class:`ridgeprobe.Model`.

    ``domain`` defaults to the smallest box that holds the rows. ``rank`` and ``noise`` are
    estimated unless given.
    """

    def __init__(
        self,
        domain: Box | None = None,
        rank: int | None = None,
        noise: float | None = None,
        random_state: Any = 0,
    ) -> None:
        self.domain, self.rank, self.noise, self.random_state = domain, rank, noise, random_state

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        points, values = validate_data(
            self, _unmasked(X), _unmasked(y), dtype=np.float64, y_numeric=True, ensure_min_samples=2
        )
        labels = list(getattr(self, "feature_names_in_", ()))
        domain = self.domain or enclosing(points, labels or None)
        order = matched(labels, domain.axis, "X") if labels else None
        # Which of X's columns holds each input. The fitted attributes follow X's columns.
        self._columns = list(map(labels.index, order)) if order else list(range(points.shape[1]))
        self.model_ = Learner(
            domain,
            budget=0,
            rank=self.rank,
            noise=self.noise,
            seed=check_random_state(self.random_state).randint(2**31),
            observations={"points": points[:, self._columns], "values": values},
        ).model
        self.components_ = np.zeros((self.model_.rank, points.shape[1]))
        self.feature_importances_ = np.zeros(points.shape[1])
        self.components_[:, self._columns] = self.model_.directions
        self.feature_importances_[self._columns] = self.model_.sensitivity
        return self

    def predict(self, X: ArrayLike, return_std: bool = False) -> Any:
        check_is_fitted(self)
        axis, labels = self.model_.domain.axis, labels_of(X)
        if labels and axis.strict and matched(labels, axis, "X"):
            points = as_points(self.model_.domain, X, "X")
        else:
            points = validate_data(self, _unmasked(X), dtype=np.float64, reset=False)
            points = points[:, self._columns]
        values = self.model_.predict(points)
        return (values, self.model_.std(points)) if return_std else values


def _unmasked(given: Any) -> Any:
    """scikit-learn would read the numbers under a mask. It refuses NaN."""
    return as_numbers(given, "X, y") if np.ma.isMaskedArray(given) else given
