"""Replacing rare label sets by their common subsets (Read 2008)."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from ...distributions import LabelSets
from ...runtime import check_choice, check_number


@dataclass(frozen=True)
class Pruning:
    """Which sets are kept, and which of them replace a rare one. See ``PrunedPowerset``."""

    min_count: float
    max_subsets: int | None
    min_subset_size: int
    disjoint: bool

    def __post_init__(self) -> None:
        check_number("min_count", self.min_count, 0)
        if self.max_subsets is not None:
            check_number("max_subsets", self.max_subsets, 0, integer=True)
        check_number("min_subset_size", self.min_subset_size, 1, integer=True)
        check_choice("disjoint", self.disjoint, [True, False])

    def apply(
        self, Y: sparse.csr_array, weights: np.ndarray | None = None
    ) -> tuple[np.ndarray, sparse.csr_array]:
        """Return the source row (m,) and the labels (m, L) of each row of the pruned data."""
        sets, classes = LabelSets.distinct(Y)
        counts = np.bincount(classes, weights)
        is_kept = counts >= self.min_count
        if not is_kept.any():
            return np.arange(len(classes)), Y

        sizes = sets.sizes
        ranked = np.lexsort((-counts, -sizes))
        ranked = ranked[(is_kept & (sizes >= self.min_subset_size))[ranked]]
        members = np.split(sets.matrix.indices, sets.matrix.indptr[1:-1])
        overlaps = sets.matrix.astype(np.int32) @ sets.matrix[ranked].T
        overlaps.sort_indices()
        replacements = [[position] for position in range(len(sets))]
        for rare in np.flatnonzero(~is_kept):
            span = slice(overlaps.indptr[rare], overlaps.indptr[rare + 1])
            touching = ranked[overlaps.indices[span]]
            subsets = touching[overlaps.data[span] == sizes[touching]]
            replacements[rare] = self._choose(subsets, members)

        copies = [replacements[position] for position in classes]
        rows = np.repeat(np.arange(len(classes)), [len(chosen) for chosen in copies])
        return rows, sets.matrix[[position for chosen in copies for position in chosen]]

    def _choose(self, subsets: np.ndarray, members: list[np.ndarray]) -> list[int]:
        chosen: list[int] = []
        covered: set[int] = set()
        for subset in subsets:
            if not self.disjoint or covered.isdisjoint(members[subset]):
                chosen.append(subset)
                covered.update(members[subset])
        return chosen[: self.max_subsets]
