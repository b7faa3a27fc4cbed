"""Predicting how many labels a row has."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator

from ..runtime import Rows, Seed, count_rows, draw_seeds
from ._inputs import Targets, as_numbers
from ._outside import fit_copy, narrow_indices
from .linear import LinearMap, PoissonLoss, Settings, choose_C, fit_linear

_MAX_COUNT = 2**31 - 1


@dataclass(eq=False)
class CountModel:
    """A linear map to the log of the mean count, a fitted outside estimator, or a constant."""

    predictor: LinearMap | BaseEstimator | int

    def predict(self, X: Rows) -> np.ndarray:
        """Return the whole numbers (n,), none negative, nearest to the predictions."""
        if isinstance(self.predictor, int):
            return np.full(count_rows(X), self.predictor)
        if isinstance(self.predictor, LinearMap):
            counts = np.exp(np.minimum(self.predictor(X), np.log(_MAX_COUNT)))
        else:
            counts = self.predictor.predict(narrow_indices(X)) if count_rows(X) else []
        return np.clip(np.rint(np.ravel(counts)), 0, _MAX_COUNT).astype(int)


def fit_counts(
    count_estimator: BaseEstimator | str,
    X: Rows,
    counts: np.ndarray,
    *,
    sample_weight: np.ndarray | None = None,
    groups: np.ndarray | None = None,
    random_state: Seed = None,
) -> CountModel:
    """Fit counts (n,) with "poisson" or with any scikit-learn regressor or classifier.

    "poisson" is a log-linear model with an intercept and a penalty chosen on held-out rows.
    """
    poisson = isinstance(count_estimator, str) and count_estimator == "poisson"
    if not poisson and (isinstance(count_estimator, type) or not hasattr(count_estimator, "fit")):
        raise ValueError(
            'count_estimator must be "poisson", or a scikit-learn regressor or classifier; '
            f"got {count_estimator!r}."
        )
    counts = np.ravel(counts).astype(int)
    targets = Targets(counts[:, None], count_rows(X), sample_weight, groups)
    seen = np.unique(counts if targets.weights is None else counts[targets.weights > 0])
    if len(seen) < 2:
        return CountModel(int(seen.sum()))
    if not poisson:
        seed = draw_seeds(random_state, 1)[0]
        return CountModel(fit_copy(count_estimator, X, counts, targets.weights, seed))
    X = as_numbers(X)
    standardize = not sparse.issparse(X)
    settings = Settings(PoissonLoss, choose_C(PoissonLoss, X, targets, standardize), standardize)
    return CountModel(fit_linear(settings, X, targets)[0])
