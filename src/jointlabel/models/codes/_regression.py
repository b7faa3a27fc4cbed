"""Predicting codes from features."""

from typing import cast

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, is_classifier
from sklearn.linear_model import Ridge
from sklearn.multioutput import MultiOutputRegressor
from sklearn.utils import get_tags

from ...learners import RidgeModel, fit_copy, fit_ridge, narrow_indices
from ...runtime import Matrix, Rows, Seed, draw_seeds, require_memory
from ...splits import Groups
from .._base import MultiLabelModel


class RegressionCodes(MultiLabelModel):
    """A method that rounds the scores it decodes from a regressor. It writes ``_predict_proba``."""

    estimator: BaseEstimator | None
    n_jobs: int | None
    random_state: Seed

    def _default_learner(self) -> Ridge:
        return Ridge()

    def _fit_regressor(
        self, X: Rows, codes: np.ndarray, groups: Groups
    ) -> BaseEstimator | RidgeModel:
        """Fit the user's regressor, or else the built-in ridge, to codes (n, q)."""
        regressor = self.estimator
        if regressor is None:
            return fit_scaled_ridge(cast(Matrix, X), codes, groups)
        is_estimator = hasattr(regressor, "__sklearn_tags__") and not isinstance(regressor, type)
        if not is_estimator or is_classifier(regressor) or not hasattr(regressor, "predict"):
            raise ValueError(
                f"{type(self).__name__} predicts real-valued codes, so estimator must be a "
                f"scikit-learn regressor, such as Ridge(); got {regressor!r}."
            )
        if codes.shape[1] == 1:
            codes = codes[:, 0]
        elif not get_tags(regressor).target_tags.multi_output:
            regressor = MultiOutputRegressor(regressor, n_jobs=self.n_jobs)
        return fit_copy(regressor, X, codes, None, draw_seeds(self.random_state, 1)[0])


def predict_codes(regressor: BaseEstimator | RidgeModel, X: Rows) -> np.ndarray:
    """Return a fitted regressor's codes (n, q)."""
    codes = np.asarray(regressor.predict(narrow_indices(X)), dtype=np.float64)
    return codes[:, None] if codes.ndim == 1 else codes


def fit_scaled_ridge(X: Matrix, codes: np.ndarray, groups: Groups = None) -> RidgeModel:
    """Fit a cross-validated ridge. As in ``Logistic``, dense features count at unit variance."""
    if sparse.issparse(X):
        return fit_ridge(X, codes, groups=groups)
    shifted = X - X[0].astype(np.float64)
    scale = shifted.std(axis=0)
    scale[scale < 1e-100] = 1.0
    shifted /= scale
    model = fit_ridge(shifted, codes, groups=groups)
    line = model.map
    line.weights = line.weights / scale[line.columns, None]
    line.intercept = line.intercept - X[0, line.columns] @ line.weights
    return model


def dense_targets(Y: sparse.csr_array, method: str) -> np.ndarray:
    """Return Y as floats, once it is clear that it and a few (L, L) matrices fit in memory."""
    n_rows, n_labels = Y.shape
    needed = 48.0 * n_labels * (n_rows + n_labels)
    require_memory(needed, f"Fitting {method}", "Use maxent or br, which keep labels sparse.")
    return Y.toarray().astype(np.float64)
