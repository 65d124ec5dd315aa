"""A scikit-learn regressor, for a table of runs. It needs the ``sklearn`` extra."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from ridgeprobe.arrays import Matrix
from ridgeprobe.domain import Box, enclosing
from ridgeprobe.learner import Learner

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
            self, X, y, dtype=np.float64, y_numeric=True, ensure_min_samples=2
        )
        names = getattr(self, "feature_names_in_", None)
        self.model_ = Learner(
            self.domain or enclosing(points, None if names is None else list(names)),
            budget=0,
            rank=self.rank,
            noise=self.noise,
            seed=check_random_state(self.random_state).randint(2**31),
            observations={"points": points, "values": values},
        ).model
        self.components_ = self.model_.directions
        self.feature_importances_ = self.model_.sensitivity
        return self

    def predict(self, X: ArrayLike, return_std: bool = False) -> Any:
        check_is_fitted(self)
        points: Matrix = validate_data(self, X, dtype=np.float64, reset=False)
        values = self.model_.predict(points)
        return (values, self.model_.std(points)) if return_std else values
