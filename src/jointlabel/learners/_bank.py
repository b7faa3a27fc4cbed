"""Fitting a bank of binary classifiers with any base learner."""

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, clone

from ..runtime import Matrix, Rows, Seed, count_rows
from ._banks import Bank, LinearBank
from ._inputs import Targets, as_numbers
from ._logistic import Logistic, fit_binary, make_settings
from ._outside import check_learner, fit_outside


def needs_numbers(estimator: object) -> bool:
    """Tell whether ``estimator`` is the built-in learner, which takes only finite numbers."""
    return estimator is None or isinstance(estimator, Logistic)


def resolve_learner(
    estimator: BaseEstimator | None,
    X: Rows,
    targets: Rows,
    sample_weight: np.ndarray | None = None,
    *,
    groups: np.ndarray | None = None,
) -> BaseEstimator:
    """Return an unfitted learner with its automatic choices fixed, to reuse for many banks."""
    if not needs_numbers(estimator):
        check_learner(estimator, sample_weight is not None)
        return estimator
    learner = Logistic() if estimator is None else clone(estimator)
    X = as_numbers(X)
    settings = make_settings(learner, X, Targets(targets, X.shape[0], sample_weight, groups))
    penalty = "association" if settings.by_association else "uniform"
    return learner.set_params(
        C=settings.C, standardize=settings.standardize, feature_penalty=penalty
    )


def fit_bank(
    estimator: BaseEstimator | None,
    X: Rows,
    targets: Rows,
    *,
    sample_weight: np.ndarray | None = None,
    groups: np.ndarray | None = None,
    context: Matrix | None = None,
    context_mask: np.ndarray | None = None,
    warm_start: Bank | None = None,
    max_iter: int | None = None,
    n_jobs: int | None = None,
    random_state: Seed = None,
) -> Bank:
    """Fit one binary classifier per target. A target with one class becomes a smoothed constant.

    Parameters
    ----------
    estimator : classifier with ``predict_proba``, or None for ``Logistic()``
    X : n rows, of any kind that the estimator accepts
    targets : (n, T), dense or sparse
        0, 1, or NaN for a cell to leave out.
    sample_weight : (n,) or (n, T)
        Weights (n,) act as repeats of rows, in the scaling of features too. Weights (n, T) leave
        the scaling alone, so that the steps of an EM loop all share one objective.
    groups : (n,) of integers
        Rows of one group stay together when ``C="auto"`` holds rows out.
    context : (n, K), dense or sparse
        Further columns of X, such as other labels.
    context_mask : (T, K) of bool
        Which context columns each target may use; by default, all.
    warm_start : Bank
        An earlier bank of the same shape to start from. Only ``Logistic`` uses it.
    max_iter : int
        A cap on Newton steps that raises no warning. Only ``Logistic`` uses it.
    n_jobs : int
        Workers for joblib. The result does not depend on it.
    random_state : int, RandomState or None
        Seeds an outside learner whose own ``random_state`` is None.
    """
    table = Targets(targets, count_rows(X), sample_weight, groups)
    if context is not None and not sparse.issparse(context):
        context = np.asarray(context)
    shape = (table.n_targets, 0 if context is None else context.shape[1])
    mask = np.ones(shape, bool) if context_mask is None else np.array(context_mask, dtype=bool)
    if mask.shape != shape:
        raise ValueError(f"context_mask must have shape {shape}; got {mask.shape}.")
    if not needs_numbers(estimator):
        return fit_outside(estimator, X, table, context, mask, n_jobs, random_state)

    X = as_numbers(X)
    start = warm_start.joined() if isinstance(warm_start, LinearBank) else None
    wanted = (X.shape[1] + shape[1], table.n_targets)
    if start is not None and (start.n_features, len(start.intercept)) != wanted:
        raise ValueError("warm_start must be a bank with the same features, context and targets.")
    settings = make_settings(Logistic() if estimator is None else estimator, X, table, max_iter)
    fitted, _ = fit_binary(
        settings,
        X,
        table,
        context=context if shape[1] else None,
        context_mask=mask if shape[1] else None,
        warm_start=start,
        n_jobs=n_jobs,
    )
    return LinearBank.split(fitted, shape[1])
