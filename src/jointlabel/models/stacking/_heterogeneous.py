"""Classification with heterogeneous features."""

from typing import Any

import numpy as np
from scipy import sparse
from sklearn.model_selection import KFold

from ...distributions import Independent
from ...learners import Bank, fit_bank, resolve_learner, take_rows
from ...runtime import check_number, draw_seeds
from .._base import JointModel, TakesWeights


class HeterogeneousFeatures(TakesWeights, JointModel):
    """Two layers of binary relevance, the second also reading the first's probabilities.

    This is the method of Godbole and Sarawagi (2004) with any probabilistic learner. The paper's
    own learner is a linear SVM, and its weighting of X against the added features is left out.

    Parameters
    ----------
    estimator : classifier with ``predict_proba``, optional
        The base learner of both layers. The default is ``Logistic()``.
    cv : int, optional
        The number of folds that give the second layer held-out probabilities to learn from. By
        default it learns from the first layer's fit to the same rows, as in MEKA. Set it for a
        learner that memorises its rows, such as a forest.
    objective : {"exact_match", "hamming", "f1"}, default="exact_match"
        The score that ``predict`` serves.
    n_jobs : int, optional
        The number of joblib workers.
    random_state : int or RandomState, optional
        Seeds the folds, and a base learner that has no seed of its own.
    """

    _takes_unknown = True

    def __init__(
        self,
        estimator: Any = None,
        *,
        cv: int | None = None,
        objective: str = "exact_match",
        n_jobs: int | None = None,
        random_state: Any = None,
    ) -> None:
        self.estimator = estimator
        self.cv = cv
        self.objective = objective
        self.n_jobs = n_jobs
        self.random_state = random_state

    def _fit(self, X: Any, Y: sparse.csr_array, sample_weight: np.ndarray | None) -> None:
        if self.cv is not None:
            check_number("cv", self.cv, 2, Y.shape[0], integer=True)
        learner = resolve_learner(self.estimator, X, Y, sample_weight)
        (seed,) = draw_seeds(self.random_state, 1)

        def fit_layer(rows: Any = slice(None), context: np.ndarray | None = None) -> Bank:
            return fit_bank(
                learner,
                take_rows(X, rows),
                Y[rows],
                sample_weight=None if sample_weight is None else sample_weight[rows],
                context=context,
                n_jobs=self.n_jobs,
                random_state=seed,
            )

        self._first = fit_layer()
        if self.cv is None:
            chances = self._first.proba(X)
        else:
            chances = np.empty(Y.shape)
            for train, test in KFold(self.cv, shuffle=True, random_state=seed).split(Y):
                chances[test] = fit_layer(train).proba(take_rows(X, test))
        self._second = fit_layer(context=chances)

    def _joint(self, X: Any) -> Independent:
        return Independent(self._second.logits(X, self._first.proba(X)))
