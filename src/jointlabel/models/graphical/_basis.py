"""The features as a random field's solver sees them."""

import numpy as np
from scipy import sparse

from ...learners import LinearMap
from ...runtime import Matrix

_MAX_ROTATED = 1000


class Basis:
    """A column of ones, then X's varying columns, centred and optionally scaled.

    Dense columns are also rotated until they are uncorrelated. That changes no penalty, and lets a
    solver undo most of the problem's curvature one variable at a time. Sparse X stays sparse.

    Attributes
    ----------
    squares : ndarray of shape (size,)
        Each column's sum of squares.
    """

    def __init__(self, X: Matrix, standardize: bool) -> None:
        self.n_rows, self.n_features = X.shape
        X = X.astype(np.float64, copy=False)
        low, high = X.min(axis=0), X.max(axis=0)
        spread = (high - low).toarray().ravel() if sparse.issparse(X) else high - low
        self.columns = np.flatnonzero(spread > 1e-100)
        X = X[:, self.columns]
        self.mean = np.asarray(X.sum(axis=0)).ravel() / self.n_rows
        # What remains to subtract after each product, as sparse columns cannot be centred.
        self.offset = self.mean if sparse.issparse(X) else np.zeros_like(self.mean)
        X = X if sparse.issparse(X) else X - self.mean
        variance = np.maximum((X * X).sum(axis=0) / self.n_rows - self.offset**2, 1e-200)
        self.scale = np.sqrt(variance) if standardize else np.ones_like(variance)
        self.matrix, self.offset = X * (1 / self.scale), self.offset / self.scale
        squares = self.n_rows * variance / self.scale**2
        self.rotation = None
        if sparse.issparse(X):
            self.matrix = sparse.csr_array(self.matrix)
        elif 0 < len(self.columns) <= _MAX_ROTATED:
            squares, self.rotation = np.linalg.eigh(self.matrix.T @ self.matrix)
            self.matrix = self.matrix @ self.rotation
        self.squares = np.append(self.n_rows, np.maximum(squares, 0))

    def __len__(self) -> int:
        return len(self.squares)

    def forward(self, weights: np.ndarray) -> np.ndarray:
        """Multiply by weights (size, T), giving (n, T)."""
        values = self.matrix @ weights[1:]
        values += weights[0] - self.offset @ weights[1:]
        return values

    def backward(self, rows: np.ndarray) -> np.ndarray:
        """Multiply the transpose by (n, T), giving (size, T)."""
        totals = rows.sum(axis=0)
        return np.vstack([totals, self.matrix.T @ rows - np.outer(self.offset, totals)])

    def row_squares(self) -> np.ndarray:
        """Return each row's sum of squares (n,), without the column of ones."""
        crossed = self.offset @ self.offset - 2 * (self.matrix @ self.offset)
        return np.maximum((self.matrix * self.matrix).sum(axis=1) + crossed, 0)

    def to_map(self, weights: np.ndarray) -> LinearMap:
        """Return the function of the original X that weights (size, T) stand for."""
        slopes = weights[1:] if self.rotation is None else self.rotation @ weights[1:]
        slopes = slopes / self.scale[:, None]
        return LinearMap(self.n_features, self.columns, slopes, weights[0] - self.mean @ slopes)
