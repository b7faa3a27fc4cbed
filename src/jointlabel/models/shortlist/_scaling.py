"""Bringing any numeric features to the scale that the retriever expects."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from ...learners.retrieval import unit_rows
from ...runtime import Matrix


@dataclass(eq=False)
class Scaling:
    """``X[:, columns] * factors - shifts``, and then rows of length 1.

    Only the columns that training filled are kept, as a file may number a few among millions.

    A column of 0 and 1 is weighted by its rarity, as a word would be. Any other column that is
    mostly filled is standardised. The rest, such as TF-IDF values, share one factor.
    """

    columns: np.ndarray
    factors: np.ndarray
    shifts: np.ndarray

    @classmethod
    def fit(cls, X: Matrix) -> "Scaling":
        """Learn from rows (n, m)."""
        cells = sparse.coo_array(X)
        n_rows, stored = cells.shape[0], cells.data != 0
        kept = np.union1d(cells.col[stored], [0])
        columns, width = np.searchsorted(kept, cells.col[stored]), len(kept)
        values = cells.data[stored].astype(np.float64)
        filled = np.bincount(columns, minlength=width)
        is_binary = filled == np.bincount(columns, values == 1, width)
        is_full = ~is_binary & (filled > n_rows / 2)
        factors = np.log((n_rows + 2) / (filled + 1))
        if (is_other := ~is_binary & ~is_full).any():
            typical = np.median(factors[columns]) if is_binary[columns].any() else 1.0
            factors[is_other] = typical / np.median(np.abs(values[is_other[columns]]))
        factors[filled == 0] = 0.0
        means = np.bincount(columns, values, width) / n_rows
        squares = np.bincount(columns, (values - means[columns]) ** 2, width)
        deviations = np.sqrt((squares + (n_rows - filled) * means**2) / n_rows)
        varies = deviations > 1e-12 * np.abs(means)
        factors[is_full] = np.divide(1, deviations, out=np.zeros(width), where=varies)[is_full]
        return cls(kept, factors, np.where(is_full, means * factors, 0.0))

    def transform(self, X: Matrix) -> sparse.csr_array:
        """Return the scaled rows."""
        scaled = sparse.csr_array(X)[:, self.columns].astype(np.float64)
        scaled.data *= self.factors[scaled.indices]
        if self.shifts.any():
            every_row = sparse.csr_array(np.ones((X.shape[0], 1)))
            scaled -= every_row @ sparse.csr_array(self.shifts[None])
        scaled.data.clip(-1e30, 1e30, out=scaled.data)
        scaled.eliminate_zeros()
        return unit_rows(scaled.sorted_indices())
