"""The elastic net as a scikit-learn estimator."""

from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from epibridge.arrays import Floats
from epibridge.errors import InputError
from epibridge.stats.elastic_net.cross_validation import cross_validate
from epibridge.stats.elastic_net.path import THRESHOLD, elastic_net_path
from epibridge.stats.folds import assign_folds

_FLOATS = [np.float64, np.float32]


class GlmnetRegressor(RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """glmnet's Gaussian elastic net; the parameters are those of `elastic_net_path`.

    ``l1_ratio`` is glmnet's alpha, under scikit-learn's name for it. ``penalty`` is glmnet's lambda: a number, or
    ``"min"`` or ``"1se"`` to choose it by cross-validation in ``folds`` folds.

    After `fit`: ``coef_`` (features,), ``intercept_``, ``lambda_``, ``path_``, and ``cv_``, which is None
    for a given penalty.
    """

    def __init__(
        self,
        l1_ratio: float = 0.5,
        penalty: float | Literal["min", "1se"] = "min",
        *,
        penalty_factors: ArrayLike = 1.0,
        lower: ArrayLike = -np.inf,
        upper: ArrayLike = np.inf,
        standardize: bool = True,
        threshold: float = THRESHOLD,
        folds: int = 10,
        random_state: Any = 0,
    ) -> None:
        self.l1_ratio, self.penalty = l1_ratio, penalty
        self.penalty_factors, self.lower, self.upper = penalty_factors, lower, upper
        self.standardize, self.threshold = standardize, threshold
        self.folds, self.random_state = folds, random_state

    def fit(self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """Fit ``y`` (samples,) on ``X`` (samples, features). Samples of one of ``groups`` share a fold."""
        x, response = validate_data(self, X, y, dtype=_FLOATS, y_numeric=True, ensure_min_samples=2)
        shared = ("penalty_factors", "lower", "upper", "standardize", "threshold")
        settings: dict[str, Any] = {name: getattr(self, name) for name in shared} | {"alpha": self.l1_ratio}
        if not isinstance(self.penalty, str):
            self.cv_, self.path_, index = None, elastic_net_path(x, response, lambdas=self.penalty, **settings), -1
        elif self.penalty in ("min", "1se"):
            seed = check_random_state(self.random_state).randint(2**31)
            self.cv_ = cross_validate(
                x, response, assign_folds(len(x), self.folds, groups=groups, seed=seed), **settings
            )
            self.path_, index = self.cv_.path, self.cv_.index_min if self.penalty == "min" else self.cv_.index_1se
        else:
            raise InputError(f"penalty must be a number, 'min' or '1se', not {self.penalty!r}.")
        self.coef_ = self.path_.weights(index)
        self.intercept_, self.lambda_ = float(self.path_.intercepts[index]), float(self.path_.lambdas[index])
        return self

    def predict(self, X: ArrayLike) -> Floats:
        """Predictions, shape (samples,)."""
        check_is_fitted(self)
        x, used = validate_data(self, X, dtype=_FLOATS, reset=False), np.flatnonzero(self.coef_)
        return x[:, used] @ self.coef_[used] + self.intercept_  # type: ignore[no-any-return]
