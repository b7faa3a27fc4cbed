"""Rules as linear inequalities on a label set, and the search for the best set that obeys them."""

from functools import cached_property
from typing import Self

import numpy as np
import scipy
from scipy import sparse

from ...runtime import Matrix, row_chunks
from ._diagram import Diagram


class Inequalities:
    """R inequalities ``bounds[:, 0] <= matrix @ y <= bounds[:, 1]`` that some set satisfies.

    Searches walk the decision diagram, all rows at once. Rules too tangled to have one go to an
    integer program, row by row: that finds a best set, but can neither sum nor draw.
    """

    def __init__(self, matrix: sparse.csr_array, bounds: np.ndarray) -> None:
        self.matrix = matrix
        self.bounds = bounds

    @cached_property
    def diagram(self) -> Diagram | None:
        """The legal sets as a graph, or None if that would be too large."""
        return Diagram.build(self.matrix, self.bounds)

    @cached_property
    def named_labels(self) -> np.ndarray:
        """The numbers of the labels that some rule mentions, other than a limit on the count."""
        return np.unique(self.matrix[np.flatnonzero(~self._is_count())].indices)

    @cached_property
    def count_limits(self) -> tuple[int, int]:
        """The fewest and most labels that the limits on the count allow."""
        low, high = self.bounds[self._is_count()].T
        return int(low.max(initial=0)), int(high.min(initial=self.matrix.shape[1]))

    def select(self, labels: np.ndarray) -> Self:
        """Return the same rules on ``labels``, in that order, with all other labels off.

        Some set must still obey them, so ``labels`` should include ``named_labels``.
        """
        return type(self)(self.matrix[:, labels].sorted_indices(), self.bounds)

    @property
    def n_nodes(self) -> int:
        """The size of the diagram, or 0 without one."""
        return 0 if self.diagram is None else self.diagram.n_nodes

    def allow(self, sets: Matrix) -> np.ndarray:
        """Mark the sets (..., L) that obey every rule."""
        flat = sets if sparse.issparse(sets) else sets.reshape(-1, sets.shape[-1])
        allowed = np.empty(flat.shape[0], bool)
        for rows in row_chunks(len(allowed), 8.0 * sum(self.matrix.shape)):
            sums = flat[rows] @ self.matrix.T
            sums = sums.toarray() if sparse.issparse(sums) else sums
            allowed[rows] = ((sums >= self.bounds[:, 0]) & (sums <= self.bounds[:, 1])).all(axis=1)
        return allowed.reshape(sets.shape[:-1])

    def best(self, scores: np.ndarray, size: int | None = None) -> tuple[np.ndarray, np.ndarray]:
        """Return the legal sets (n, L) with the best sum of ``scores`` (n, L, 2), and those sums.

        A score of -inf forbids a value, and ``size`` fixes the label count. A row with no such set
        gets a sum of -inf.
        """
        sets, sums = np.zeros(scores.shape[:2], np.int8), np.full(len(scores), -np.inf)
        if self.diagram is None:
            for row, row_scores in enumerate(scores):
                if (found := solve(self.matrix, self.bounds, row_scores, size)) is not None:
                    sets[row], sums[row] = found, row_scores[np.arange(len(found)), found].sum()
            return sets, sums
        for rows in row_chunks(len(scores), self.n_nodes * (8.0 + (size or 0))):
            if size is None:
                sets[rows], sums[rows] = (part[:, 0] for part in self.diagram.best(scores[rows], 1))
            else:
                sets[rows], sums[rows] = self.diagram.best_of_size(scores[rows], size)
        return sets, sums

    def _is_count(self) -> np.ndarray:
        return self.matrix.sum(axis=1) == self.matrix.shape[1]


def solve(
    matrix: sparse.csr_array, bounds: np.ndarray, scores: np.ndarray, size: int | None = None
) -> np.ndarray | None:
    """Return the legal set with the best sum of ``scores`` (L, 2), or None if there is none."""
    if (bounds[:, 0] > bounds[:, 1]).any():
        return None
    forbidden = scores == -np.inf
    finite = np.where(forbidden, 0.0, scores)
    constraints = (
        [scipy.optimize.LinearConstraint(matrix, bounds[:, 0], bounds[:, 1])] if len(bounds) else []
    )
    if size is not None:
        constraints.append(scipy.optimize.LinearConstraint(np.ones(len(scores)), size, size))
    result = scipy.optimize.milp(
        finite[:, 0] - finite[:, 1],
        integrality=np.ones(len(scores)),
        bounds=scipy.optimize.Bounds(forbidden[:, 0].astype(float), 1.0 - forbidden[:, 1]),
        constraints=constraints,
        options={"mip_rel_gap": 0.0},
    )
    return None if result.x is None else np.rint(result.x).astype(np.int8)


def with_known(scores: np.ndarray, known: np.ndarray) -> np.ndarray:
    """Forbid, in scores (n, L, 2), the values that cells (n, L) of 0 or 1 rule out."""
    return np.where(known[:, :, None] == [1, 0], -np.inf, scores)
