"""Predictions for training rows, each from a model that did not see the row.

scikit-learn's ``cross_val_predict`` re-encodes the labels, and corrupts constant and unknown ones.
"""

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
from scipy import sparse
from sklearn.base import clone
from sklearn.model_selection import KFold

from ..learners import take_rows
from ..runtime import check_number, run_parallel

Answer = TypeVar("Answer")


def out_of_fold(
    model: Any,
    X: Any,
    Y: Any,
    ask: Callable[[Any, Any], Answer],
    *,
    cv: Any = 5,
    random_state: Any = 0,
    n_jobs: int | None = None,
) -> list[tuple[np.ndarray, Answer]]:
    """Return, for each fold, its row numbers and ``ask(fitted_model, its_X)``.

    ``Y`` is a matrix (n, L). ``cv`` is a number of shuffled folds, a splitter, or a list of
    (train, test) pairs.
    """
    Y = Y.toarray() if sparse.issparse(Y) and Y.shape[0] * Y.shape[1] < 2**24 else Y
    if isinstance(cv, int | np.integer):
        check_number("cv", cv, 2, integer=True)
        if Y.shape[0] < 2:
            raise ValueError("Held-out predictions need at least 2 rows, but got 1 sample.")
        cv = KFold(min(int(cv), Y.shape[0]), shuffle=True, random_state=random_state)
    folds = list(cv.split(X, Y) if hasattr(cv, "split") else cv)
    tasks = [(model, X, Y, train, test, ask) for train, test in folds]
    return run_parallel(_fit_and_ask, tasks, n_jobs, description="Held-out folds")


def _fit_and_ask(
    model: Any, X: Any, Y: Any, train: np.ndarray, test: np.ndarray, ask: Callable[[Any, Any], Any]
) -> tuple[np.ndarray, Any]:
    fitted = clone(model).fit(take_rows(X, train), take_rows(Y, train))
    return test, ask(fitted, take_rows(X, test))
