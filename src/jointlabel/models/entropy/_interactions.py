"""Choosing the pairs and triples of labels that are worth a classifier."""

import numpy as np
from scipy import sparse
from scipy.special import xlogy

from ...maxent import every_term, term_values

_MIN_TOGETHER = 5
_MIN_BUDGET = 100
_BUDGET_PER_LABEL = 2


def every_interaction(n_labels: int, order: int) -> np.ndarray:
    """Return the table of all terms of two to ``order`` labels."""
    tables = [every_term(n_labels, size) for size in range(2, order + 1)]
    return np.concatenate([np.empty((0, 3), np.int64), *tables])


def select_interactions(Y: sparse.csr_array, weights: np.ndarray | None, order: int) -> np.ndarray:
    """Return the table of terms seen together often enough, keeping the most dependent ones."""
    if order == 1:
        return np.empty((0, 3), np.int64)
    on = sparse.csr_array(Y == 1, dtype=np.float64)
    weights = np.ones(on.shape[0]) if weights is None else weights / min(1.0, weights.max())
    budget = max(_MIN_BUDGET, _BUDGET_PER_LABEL * on.shape[1])
    counts = on.T @ weights
    together = sparse.triu(on.T @ on.multiply(weights[:, None]), k=1, format="coo")
    strength = _dependence(together.data, counts[together.row], counts[together.col], weights.sum())
    pairs = np.column_stack([together.row, together.col, np.full(together.nnz, -1)])
    pairs = _strongest(pairs, together.data, strength, budget)
    if order == 2 or not len(pairs):
        return pairs
    linked = {(i, j) for i, j, _ in pairs.tolist()}
    closed = [(i, j, k) for i, j in linked for h, k in linked if h == j and (i, k) in linked]
    triples = np.array(sorted(closed), np.int64).reshape(-1, 3)
    seen = term_values(on, triples).T @ weights
    return np.concatenate([pairs, _strongest(triples, seen, seen, budget)])


def _strongest(
    terms: np.ndarray, seen: np.ndarray, strength: np.ndarray, budget: int
) -> np.ndarray:
    usable = np.flatnonzero(seen >= _MIN_TOGETHER)
    ranked = usable[np.lexsort((*terms[usable].T, -strength[usable]))]
    return np.unique(terms[ranked[:budget]].astype(np.int64), axis=0)


def _dependence(
    both: np.ndarray, first: np.ndarray, second: np.ndarray, total: float
) -> np.ndarray:
    """Return each pair's mutual information, up to a constant factor and offset."""
    cells = np.maximum([both, first - both, second - both, total - first - second + both], 0)
    margins = np.maximum([first, total - first, second, total - second], 0)
    return xlogy(cells, cells).sum(axis=0) - xlogy(margins, margins).sum(axis=0)
