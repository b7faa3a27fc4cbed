"""Predictions for training rows, each from a model that did not see the row.

scikit-learn's ``cross_val_predict`` re-encodes the labels, and corrupts constant and unknown ones.
"""

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, clone

from ..labels import Labels
from ..runtime import Rows, Seed, take_rows
from ..splits import CrossValidation, Groups, cross_fit, resolve_folds, take_optional
from ._validation import groups_for

Result = TypeVar("Result")


def out_of_fold(
    model: BaseEstimator,
    X: Rows,
    Y: Any,
    ask: Callable[[BaseEstimator, Rows], Result],
    *,
    cv: CrossValidation = 5,
    groups: Groups = None,
    random_state: Seed = 0,
    n_jobs: int | None = None,
) -> list[tuple[np.ndarray, Result]]:
    """Return, for each fold, its row numbers and ``ask(fitted_model, its_X)``.

    ``Y`` is a matrix (n, L). ``cv`` is a number of shuffled folds, a splitter, or a list of
    (train, test) pairs.
    """
    # scikit-learn's splitters need a dense Y.
    cells = Y.matrix if isinstance(Y, Labels) else Y
    cells = cells.toarray() if sparse.issparse(cells) and np.prod(Y.shape) < 2**24 else cells
    Y = Y if isinstance(Y, Labels) else cells

    def fit_and_ask(train: np.ndarray, test: np.ndarray) -> Result:
        inner = groups_for(model.fit, take_optional(groups, train))
        fitted = clone(model).fit(take_rows(X, train), take_rows(Y, train), **inner)
        return ask(fitted, take_rows(X, test))

    folds = resolve_folds(cv, X, cells, groups=groups, random_state=random_state)
    return cross_fit(fit_and_ask, folds, n_jobs=n_jobs)
