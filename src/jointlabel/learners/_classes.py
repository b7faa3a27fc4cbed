"""One multiclass classifier, with any base learner."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.special import log_softmax
from sklearn.base import BaseEstimator

from ..runtime import Rows, Seed, count_rows, draw_seeds, take_rows
from ._bank import needs_numbers
from ._inputs import Targets, as_dense, as_numbers
from ._logistic import Logistic, fit_softmax, make_settings, one_hot
from ._outside import Learner, check_learner, fit_copy, log_probabilities, narrow_indices
from .linear import LinearMap

# All absent classes together count as this many rows.
_ABSENT_ROWS = 0.1


@dataclass(eq=False)
class ClassModel:
    """Probabilities of classes: ``scorer`` divides what the absent ones leave among the others.

    ``scorer`` is a linear map, a fitted outside classifier, or None for fewer than two classes.
    """

    scorer: LinearMap | Learner | None
    present: np.ndarray
    absent_share: float

    def log_proba(self, X: Rows) -> np.ndarray:
        """Return finite log probabilities (n, n_classes)."""
        n_rows, n_absent = count_rows(X), (~self.present).sum()
        scores = np.zeros((n_rows, self.present.sum()))
        if isinstance(self.scorer, LinearMap):
            scores = self.scorer(X)[:, self.present]
        elif self.scorer is not None and n_rows:
            scores = log_probabilities(self.scorer, narrow_indices(X))
        if not n_absent:
            return log_softmax(scores, axis=1)
        logs = np.full((n_rows, len(self.present)), np.log(self.absent_share / n_absent))
        if self.present.any():
            logs[:, self.present] = log_softmax(scores, axis=1) + np.log1p(-self.absent_share)
        return logs


def fit_classes(
    estimator: BaseEstimator | None,
    X: Rows,
    classes: Rows,
    *,
    n_classes: int,
    sample_weight: np.ndarray | None = None,
    groups: np.ndarray | None = None,
    warm_start: ClassModel | None = None,
    max_iter: int | None = None,
    random_state: Seed = None,
) -> ClassModel:
    """Fit a classifier to class numbers (n,) or to soft targets (n, n_classes).

    The other arguments are those of ``fit_bank``. An outside learner takes soft targets as weighted
    copies of rows.
    """
    classes = as_dense(classes)
    soft = classes.ndim == 2
    shares = classes if soft else one_hot(classes.astype(int), n_classes)
    if shares.shape[1] != n_classes:
        raise ValueError(f"Soft targets need {n_classes} columns; got {shares.shape[1]}.")
    targets = Targets(shares, count_rows(X), sample_weight, groups)
    sums, _ = targets.totals()
    present = sums > 1e-12 * sums.sum()
    model = ClassModel(None, present, float(_ABSENT_ROWS / (sums.sum() + _ABSENT_ROWS)))
    if not needs_numbers(estimator):
        check_learner(estimator, soft or sample_weight is not None)
    if present.sum() < 2:
        return model

    if needs_numbers(estimator):
        X = as_numbers(X)
        likeliest = one_hot(classes.argmax(axis=1), n_classes) if soft else shares
        hard = Targets(likeliest, len(classes), sample_weight, groups)
        settings = make_settings(Logistic() if estimator is None else estimator, X, hard, max_iter)
        start = None if warm_start is None else warm_start.scorer
        model.scorer, _ = fit_softmax(
            settings, X, targets, start if isinstance(start, LinearMap) else None
        )
        return model

    cells = sparse.csr_array(shares).tocoo()
    weights = cells.data if targets.weights is None else cells.data * targets.weights[cells.row]
    kept = (weights > 0) & present[cells.col]
    model.scorer = fit_copy(
        estimator,
        take_rows(X, cells.row[kept]),
        np.cumsum(present)[cells.col[kept]] - 1,
        weights[kept] if soft or sample_weight is not None else None,
        draw_seeds(random_state, 1)[0],
    )
    return model
