"""Kernel ridge regression on class indicators, with exact leave-one-out answers for free."""

from dataclasses import dataclass

import numpy as np
from scipy import linalg, sparse
from sklearn.metrics.pairwise import euclidean_distances
from sklearn.preprocessing import normalize

from ..runtime import Matrix

# Each is exp(-rate * d ** power), with d the squared distance over its mean between training rows.
KERNELS = {"wide": (0.5, 1.0), "narrow": (3.0, 0.5)}
_RIDGES = (0.01, 0.03, 0.1, 0.3, 1.0, 3.0)
_MAX_TUNING_ROWS = 700
_MAX_DEVIATIONS = 8.0


class KernelSpace:
    """Training rows, scaled so that distances mean something.

    Dense columns are standardised. Sparse rows, which are mostly counts, get unit length.
    """

    def __init__(self, X: Matrix) -> None:
        self.max_deviations = _MAX_DEVIATIONS
        self.centre = self.spread = None
        if not sparse.issparse(X):
            self.centre, spread = X.mean(axis=0, dtype=float), X.std(axis=0, dtype=float)
            self.spread = np.where(spread > 1e-10 * np.abs(self.centre), spread, np.inf)
        self.rows = self._scale(X)
        rows = self.rows.astype(float)
        variance = (rows * rows).sum() / X.shape[0] - (rows.mean(axis=0) ** 2).sum()
        self.mean_distance = float(max(2 * variance, 1e-6))

    def distances(self, X: Matrix) -> np.ndarray:
        """Return the relative squared distances (n, n_training_rows)."""
        rows, training = self._scale(X).astype(float), self.rows.astype(float)
        distances = euclidean_distances(rows, training, squared=True)
        distances /= self.mean_distance
        return distances

    def _scale(self, X: Matrix) -> Matrix:
        if self.centre is None:
            return normalize(sparse.csr_array(X, dtype=float)).astype(np.float32)
        scores = ((X.toarray() if sparse.issparse(X) else X) - self.centre) / self.spread
        return scores.clip(-self.max_deviations, self.max_deviations).astype(np.float32)


@dataclass(eq=False)
class KernelVotes:
    """Each class's estimated share. Shares can be negative, and sum to about one."""

    kernel: str
    ridge: float
    dual: np.ndarray

    @classmethod
    def fit(
        cls, kernel: str, distances: np.ndarray, classes: np.ndarray, labels: np.ndarray
    ) -> tuple["KernelVotes", np.ndarray]:
        """Fit class numbers (n,), and also return each row's votes (n, C) when it is left out.

        The ridge is the one that best predicts ``labels`` (n, L) in the first rows, so the rows
        should come in random order.
        """
        gram = _similarities(kernel, distances)
        first = slice(_MAX_TUNING_ROWS)
        ridge = _choose_ridge(gram[first, first], labels[first])
        gram[np.diag_indices_from(gram)] += ridge
        factor = linalg.cholesky(gram.T, lower=True, overwrite_a=True, check_finite=False)
        targets = classes[:, None] == np.arange(classes.max() + 1)
        dual = linalg.cho_solve((factor, True), targets.astype(float), check_finite=False)
        inverse_factor, _ = linalg.lapack.dtrtri(factor, lower=True, overwrite_c=True)
        inverse_diagonal = np.einsum("ij,ij->j", inverse_factor, inverse_factor)
        left_out = (targets - dual / inverse_diagonal[:, None]).astype(np.float32)
        # Rounding must not betray a class that only the row itself has.
        alone = np.flatnonzero(np.bincount(classes)[classes] == 1)
        left_out[alone, classes[alone]] = 0.0
        return cls(kernel, ridge, dual.astype(np.float32)), left_out

    def votes(self, distances: np.ndarray) -> np.ndarray:
        """Return the shares (n, C), given distances to the training rows."""
        return _similarities(self.kernel, distances) @ self.dual


def _similarities(kernel: str, distances: np.ndarray) -> np.ndarray:
    rate, power = KERNELS[kernel]
    values = distances**power
    values *= -rate
    np.exp(values, out=values)
    values += 1.0  # This acts as an intercept.
    return values


def _choose_ridge(gram: np.ndarray, labels: np.ndarray) -> float:
    values, vectors = linalg.eigh(gram, driver="evd")
    projected = vectors.T @ labels

    def left_out_error(ridge: float) -> float:
        scaled = vectors / (values + ridge)
        residuals = scaled @ projected / (scaled * vectors).sum(axis=1, keepdims=True)
        return float((residuals**2).sum())

    return min(_RIDGES, key=left_out_error)
