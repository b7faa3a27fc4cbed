"""Classification with heterogeneous features."""

from typing import Any

import numpy as np
from scipy import sparse
from sklearn.model_selection import KFold, check_cv

from ...distributions import Independent
from ...learners import fit_bank, take_rows
from ...runtime import check_number, draw_seeds
from .._base import JointModel, TakesWeights
from .._label_inputs import LabelReader


class HeterogeneousFeatures(TakesWeights, JointModel):
    """Two layers of binary relevance, the second also reading the first's probabilities.

    This is the method of Godbole and Sarawagi (2004), with any probabilistic learner in place of
    their linear SVM. X and the added features are not rescaled against each other, except that
    ``Logistic(C="auto")`` spares the added ones a strong penalty.

    Parameters
    ----------
    estimator : classifier with ``predict_proba``, optional
        The base learner of both layers. The default is ``Logistic()``.
    cv : int, splitter or list of (train, test) pairs, optional
        The folds that give the second layer held-out probabilities to learn from. By
        default it learns from the first layer's fit to the same rows, as in MEKA. Set it for a
        learner that memorises its rows, such as a forest.
    objective : {"exact_match", "hamming", "f1"}, default="exact_match"
        The score that ``predict`` serves.
    n_jobs : int, optional
        The number of joblib workers.
    random_state : int or RandomState, default=0
        Seeds the folds, and a base learner that has no seed of its own.
    """

    _takes_unknown = True

    def __init__(
        self,
        estimator: Any = None,
        *,
        cv: Any = None,
        objective: str = "exact_match",
        n_jobs: int | None = None,
        random_state: Any = 0,
    ) -> None:
        self.estimator = estimator
        self.cv = cv
        self.objective = objective
        self.n_jobs = n_jobs
        self.random_state = random_state

    def _fit(self, X: Any, Y: sparse.csr_array, sample_weight: np.ndarray | None) -> None:
        reader = LabelReader.resolve(self.estimator, X, Y, sample_weight)
        (seed,) = draw_seeds(self.random_state, 1)
        options: dict[str, Any] = {"n_jobs": self.n_jobs, "random_state": seed}
        self._first = fit_bank(reader.learner, X, Y, sample_weight=sample_weight, **options)
        if self.cv is None:
            chances = self._first.proba(X)
        else:
            chances = np.full(Y.shape, np.nan)
            for train, test in self._folds(X, Y, seed):
                weights = None if sample_weight is None else sample_weight[train]
                bank = fit_bank(
                    reader.learner, take_rows(X, train), Y[train], sample_weight=weights, **options
                )
                chances[test] = bank.proba(take_rows(X, test))
            if len(missed := np.flatnonzero(np.isnan(chances[:, 0]))):
                raise ValueError(f"cv never holds out row {missed[0]}. Use folds, such as cv=5.")
        self._second = reader.fit(X, Y, chances, sample_weight=sample_weight, **options)

    def _folds(self, X: Any, Y: sparse.csr_array, seed: int) -> Any:
        if isinstance(self.cv, int | np.integer):
            check_number("cv", self.cv, 2, Y.shape[0], integer=True)
            return KFold(self.cv, shuffle=True, random_state=seed).split(Y)
        return check_cv(self.cv).split(X, Y.toarray())

    def _joint(self, X: Any) -> Independent:
        return Independent(self._second.logits(X, self._first.proba(X)))
