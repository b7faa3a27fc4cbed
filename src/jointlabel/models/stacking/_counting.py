"""Counting the labels of a row's nearest training rows."""

import numpy as np
from scipy import sparse

from ...learners import Neighbours
from ...runtime import Matrix, check_choice, check_number
from ...splits import Groups


class NeighbourCounts:
    """How many of the ``k`` nearest training rows have each label on.

    ``k`` is lowered to the number of other rows, if there are fewer.
    """

    def __init__(self, X: Matrix, Y: sparse.csr_array, k: int, normalize: bool) -> None:
        check_number("n_neighbors", k, 1, integer=True)
        check_choice("normalize", normalize, [True, False])
        self.k = min(int(k), Y.shape[0] - 1)
        self.search = Neighbours(X, normalize=normalize)
        self.labels = sparse.csr_array(Y, dtype=np.int8)

    def of_training_rows(self, groups: Groups = None) -> np.ndarray:
        """Return the counts (N, L), with no neighbour from a row's own group."""
        return self._count(self.search.query_training(self.k, groups))

    def of(self, X: Matrix) -> np.ndarray:
        """Return the counts (n, L) of new rows."""
        return self._count(self.search.query(X, self.k))

    def nearest_rows(self, X: Matrix, k: int) -> tuple[np.ndarray, sparse.csr_array]:
        """Return the positions (n, k) and the labels (n * k, L) of the nearest training rows."""
        nearest = self.search.query(X, k)
        return nearest, self.labels[nearest.ravel()]

    def _count(self, nearest: np.ndarray) -> np.ndarray:
        starts = nearest.shape[1] * np.arange(len(nearest) + 1)
        cells = (np.ones(nearest.size, np.int32), nearest.ravel(), starts)
        adjacency = sparse.csr_array(cells, shape=(len(nearest), self.labels.shape[0]))
        return (adjacency @ self.labels).toarray()

    def _check_loaded(self) -> None:
        n_rows = self.labels.shape[0]
        if self.search.rows.shape[0] != n_rows or not 0 <= self.k < n_rows:
            raise ValueError("A neighbour model's rows do not match its labels.")
