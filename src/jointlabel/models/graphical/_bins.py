"""Turning features into a few ordered values each."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from ...runtime import Matrix


@dataclass(eq=False)
class Bins:
    """The kept ``columns`` (F,) of X, and their rising ``cuts`` (F, B - 1), padded by infinity."""

    columns: np.ndarray
    cuts: np.ndarray

    @property
    def sizes(self) -> np.ndarray:
        """The number of bins of each feature, of shape (F,)."""
        return 1 + np.isfinite(self.cuts).sum(axis=1)

    def codes(self, X: Matrix) -> np.ndarray:
        """Return the bin of each feature in each row, of shape (F, n)."""
        codes = np.empty((len(self.columns), X.shape[0]), np.uint8)
        for feature, values in enumerate(_each_column(X, self.columns)):
            codes[feature] = np.searchsorted(self.cuts[feature], values)
        return codes


def fit_bins(X: Matrix, Y: np.ndarray, n_bins: int, max_features: int) -> Bins:
    """Cut up to ``max_features`` varying columns into bins of nearly equal counts."""
    columns = np.arange(X.shape[1])
    if len(columns) > max_features:
        columns = _most_correlated(X, Y, max_features)
    cuts = np.full((len(columns), n_bins - 1), np.inf)
    for feature, values in enumerate(_each_column(X, columns)):
        distinct, counts = np.unique(values, return_counts=True)
        gaps = np.arange(len(distinct) - 1)
        if len(distinct) > n_bins:
            # Taking the nearest gap keeps a cut even in a column that is nearly all zeros.
            quantiles = len(values) * np.arange(1, n_bins) / n_bins
            gaps = np.unique(np.interp(quantiles, counts.cumsum()[:-1], gaps).round().astype(int))
        lower, upper = distinct[gaps], distinct[gaps + 1]
        cuts[feature, : len(gaps)] = np.minimum(lower / 2 + upper / 2, np.nextafter(upper, lower))
    used = np.isfinite(cuts)
    return Bins(columns[used[:, 0]], cuts[used[:, 0], : used.any(axis=0).sum()])


def _each_column(X: Matrix, columns: np.ndarray) -> Iterator[np.ndarray]:
    if not sparse.issparse(X):
        yield from (X[:, column].astype(float) for column in columns)
        return
    kept = sparse.csc_array(X[:, columns])
    for start, stop in zip(kept.indptr[:-1], kept.indptr[1:], strict=True):
        values = np.zeros(X.shape[0])
        values[kept.indices[start:stop]] = kept.data[start:stop]
        yield values


def _most_correlated(X: Matrix, Y: np.ndarray, count: int) -> np.ndarray:
    """Return the ``count`` columns with the largest correlation with any one label."""
    if not isinstance(X, np.ndarray):
        X = X.astype(float)
        variances = np.maximum(X.power(2).mean(axis=0) - X.mean(axis=0) ** 2, 0)
    else:
        variances = X.var(axis=0, dtype=float)
    covariances = np.zeros(X.shape[1])
    for label in Y.T:
        if (spread := label.std()) > 0:
            covariances = np.maximum(covariances, np.abs(X.T @ (label - label.mean())) / spread)
    strengths = covariances / np.sqrt(np.where(variances > 0, variances, np.inf))
    return np.sort(np.argsort(-strengths, kind="stable")[:count])
