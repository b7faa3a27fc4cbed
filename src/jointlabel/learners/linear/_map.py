"""A fitted linear function of X, as plain arrays."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from ...runtime import Rows
from .._inputs import as_numbers, used_columns


@dataclass(eq=False)
class LinearMap:
    """``X[:, columns] @ weights + intercept``. Columns absent from training are not stored."""

    n_features: int
    columns: np.ndarray
    weights: np.ndarray
    intercept: np.ndarray

    @classmethod
    def constant(cls, n_features: int, intercept: np.ndarray) -> "LinearMap":
        """Return the map that ignores X."""
        return cls(n_features, np.zeros(0, np.int32), np.zeros((0, len(intercept))), intercept)

    @classmethod
    def from_coefficients(cls, coefficients: np.ndarray, intercept: np.ndarray) -> "LinearMap":
        """Return the map with these (n_outputs, n_features) coefficients."""
        columns = np.flatnonzero(coefficients.any(axis=0))
        weights = np.ascontiguousarray(coefficients[:, columns].T)
        return cls(coefficients.shape[1], columns, weights, intercept)

    def __call__(self, X: Rows, outputs: slice = slice(None)) -> np.ndarray:
        """Return the values (n_rows, n_outputs), in float64."""
        return self.contributions(X, outputs) + self.intercept[outputs]

    def contributions(self, X: Rows, outputs: slice = slice(None)) -> np.ndarray:
        """Return what X adds to the intercepts, shaped (n_rows, n_outputs)."""
        X = as_numbers(X)
        if X.shape[1] != self.n_features:
            raise ValueError(f"X has {X.shape[1]} features; the model has {self.n_features}.")
        weights = self.weights[:, outputs]
        if len(self.columns) < self.n_features:
            X = X[:, self.columns]
        if not isinstance(X, np.ndarray) and X.nnz < weights.size:
            # Convert only the weights that these rows need.
            used, indices = used_columns(X)
            X = sparse.csr_array((X.data, indices, X.indptr), shape=(X.shape[0], len(used)))
            weights = weights[used]
        return X @ weights.astype(float, copy=False)

    def coefficients(self) -> np.ndarray:
        """Return the weights of all features, shaped (n_outputs, n_features)."""
        coefficients = np.zeros((len(self.intercept), self.n_features))
        coefficients[:, self.columns] = self.weights.T
        return coefficients

    def weights_at(self, columns: np.ndarray, outputs: np.ndarray) -> np.ndarray:
        """Return the weights of some features for some outputs, with zero where none is stored."""
        position = np.full(self.n_features, -1)
        position[self.columns] = np.arange(len(self.columns))
        position = position[columns]
        weights = np.zeros((len(columns), len(outputs)))
        weights[position >= 0] = self.weights[:, outputs][position[position >= 0]]
        return weights

    def _check_loaded(self) -> None:
        columns = self.columns
        if (
            self.weights.shape != (len(columns), len(self.intercept))
            or columns.dtype.kind != "i"
            or (np.diff(columns, prepend=-1, append=self.n_features) <= 0).any()
        ):
            raise ValueError("A linear model's weights do not match its columns.")
