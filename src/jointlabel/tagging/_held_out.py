"""Scoring on rows that a model did not learn from, for the report and for triage."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import sparse

from ..distributions import LabelSets, complete_rows
from ..runtime import draw_seeds

FEWEST_ROWS = 10
_N_FOLDS = 5
# Enough rows for a score within about two points. More would mostly add fits.
_WANTED_ROWS = 2500
_MOST_ROWS = 20_000


def held_out_folds(
    Y: sparse.csr_array, random_state: Any, most_folds: int | None = None
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield training and test rows: all five folds of a small table, and one of a large table."""
    [seed] = draw_seeds(random_state, 1)
    shuffled = np.random.default_rng(seed).permutation(complete_rows(Y))
    folds = np.array_split(shuffled, _N_FOLDS)
    for fold in folds[: math.ceil(_WANTED_ROWS / len(folds[0]))][:most_folds]:
        test = np.sort(fold[:_MOST_ROWS])
        yield np.setdiff1d(np.arange(Y.shape[0]), test), test


def commonest_set(Y: sparse.csr_array) -> np.ndarray:
    """Return the label set (L,) of the most rows: the best answer that ignores the features."""
    if not len(rows := complete_rows(Y)):
        return np.zeros(Y.shape[1], np.int8)
    sets, positions = LabelSets.distinct(Y[rows])
    return sets.take(np.array([np.bincount(positions).argmax()]))[0]


def is_right(truth: np.ndarray, sets: np.ndarray) -> np.ndarray:
    """Tell which rows have every known label right. ``truth`` may end with unseen labels."""
    seen, unseen = np.hsplit(truth, [sets.shape[-1]])
    return ((seen == sets) | np.isnan(seen)).all(axis=1) & ~(unseen == 1).any(axis=1)


def share_with_set(Y: sparse.csr_array, labels: np.ndarray) -> float:
    """Return the share of complete rows that have exactly this set."""
    Y = Y[complete_rows(Y)]
    return float(np.mean((Y @ labels == labels.sum()) & (Y.sum(axis=1) == labels.sum())))
