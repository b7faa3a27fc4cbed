"""The nearest training rows, through an inverted index."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from ._products import compact, keep_largest, pair_products, top_products

_ROW_CELLS = 80


@dataclass(eq=False)
class RowIndex:
    """The strongest cells of some rows (n_rows, m).

    A search reads only a query's ``query_cells`` strongest features, and for each the
    ``feature_rows`` rows where it is strongest, so its cost does not grow with the rows.
    """

    rows: sparse.csr_array
    query_cells: int = 100
    feature_rows: int = 600

    @classmethod
    def fit(cls, X: sparse.csr_array) -> "RowIndex":
        """Index rows of length 1."""
        return cls(keep_largest(X, _ROW_CELLS))

    def search(self, X: sparse.csr_array, k: int) -> tuple[np.ndarray, np.ndarray]:
        """Return the numbers (n, k) of the nearest rows, padded with -1, and their cosines."""
        nearest, _ = top_products(keep_largest(X, self.query_cells), self._by_feature, k)
        return nearest, np.maximum(pair_products(X, self.rows, nearest), 0)

    @cached_property
    def _by_feature(self) -> sparse.csr_array:
        return keep_largest(compact(self.rows.T), self.feature_rows)
