"""Stratified splitters that fit scikit-learn's ``cv=``."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from numbers import Integral
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.model_selection import BaseCrossValidator
from sklearn.utils import _safe_indexing, check_consistent_length, indexable

from ..labels import Labels
from ..runtime import Rows, Seed, check_number, draw_seeds
from ._held_out import Split, number_groups
from ._stratify import stratify


class IterativeKFold(BaseCrossValidator):
    """K-fold cross-validation that spreads every label evenly over the folds.

    Rows are always shuffled. Fold sizes differ by at most one row, unless ``groups`` are given to
    :meth:`split`.

    Parameters
    ----------
    n_splits : int, default=5
        The number of folds.
    n_repeats : int, default=1
        How many times to cut the rows into folds, each time differently.
    random_state : int, RandomState or None, default=None
        An integer gives the same folds on every call.
    """

    __metadata_request__split = {"groups": True}  # noqa: RUF012

    def __init__(self, n_splits: int = 5, *, n_repeats: int = 1, random_state: Seed = None) -> None:
        check_number("n_splits", n_splits, 2, integer=True)
        check_number("n_repeats", n_repeats, 1, integer=True)
        self.n_splits = n_splits
        self.n_repeats = n_repeats
        self.random_state = random_state

    def split(self, X: Rows, y: Rows | None = None, groups: Rows | None = None) -> Iterator[Split]:
        """Yield the positions of each fold's training and test rows.

        Parameters
        ----------
        X : array-like of shape (n, m)
            Only its length is used.
        y : 0/1 array, sparse matrix or DataFrame of shape (n, L), or lists of label names
            Unknown cells count as off.
        groups : array-like of shape (n,), optional
            Rows that share a value stay in the same fold.
        """
        Y, groups = _read(X, y, groups, self.n_splits)
        sizes = np.bincount(np.arange(Y.shape[0]) % self.n_splits)
        for seed in draw_seeds(self.random_state, self.n_repeats):
            folds = stratify(Y, sizes, groups, np.random.default_rng(seed))
            for fold in range(self.n_splits):
                yield Split(np.flatnonzero(folds != fold), np.flatnonzero(folds == fold))

    def get_n_splits(
        self, X: Rows | None = None, y: Rows | None = None, groups: Rows | None = None
    ) -> int:
        """Return the number of splits, over all repeats."""
        return self.n_splits * self.n_repeats


class IterativeShuffleSplit(BaseCrossValidator):
    """Random train/test splits that keep every label's share on both sides.

    Parameters
    ----------
    n_splits : int, default=10
        The number of independent splits.
    test_size, train_size : float or int, optional
        A share or a number of rows. One that is left out takes the remaining rows; with neither, a
        quarter is tested. Sizes are exact, unless ``groups`` are given to :meth:`split`.
    random_state : int, RandomState or None, default=None
        An integer gives the same splits on every call.
    """

    __metadata_request__split = {"groups": True}  # noqa: RUF012

    def __init__(
        self,
        n_splits: int = 10,
        *,
        test_size: float | None = None,
        train_size: float | None = None,
        random_state: Seed = None,
    ) -> None:
        check_number("n_splits", n_splits, 1, integer=True)
        self.n_splits = n_splits
        self.test_size = test_size
        self.train_size = train_size
        self.random_state = random_state

    def split(self, X: Rows, y: Rows | None = None, groups: Rows | None = None) -> Iterator[Split]:
        """Yield the positions of training and test rows; see :meth:`IterativeKFold.split`."""
        Y, groups = _read(X, y, groups, 2)
        sizes = self._sizes(Y.shape[0])
        if groups is not None and groups.max() + 1 < len(sizes):
            raise ValueError("Two groups cannot leave rows unused. Give only test_size.")
        for seed in draw_seeds(self.random_state, self.n_splits):
            parts = stratify(Y, sizes, groups, np.random.default_rng(seed))
            yield Split(np.flatnonzero(parts == 0), np.flatnonzero(parts == 1))

    def get_n_splits(
        self, X: Rows | None = None, y: Rows | None = None, groups: Rows | None = None
    ) -> int:
        """Return the number of splits."""
        return self.n_splits

    def _sizes(self, n_rows: int) -> np.ndarray:
        """Return the numbers of training rows, test rows and, if there are any, unused rows."""
        test_size = 0.25 if self.test_size is None and self.train_size is None else self.test_size
        n_test = _count("test_size", test_size, n_rows, math.ceil)
        n_train = _count("train_size", self.train_size, n_rows, math.floor)
        if self.train_size is None:
            n_train = n_rows - n_test
        if test_size is None:
            n_test = n_rows - n_train
        if min(n_train, n_test) < 1 or n_train + n_test > n_rows:
            raise ValueError(
                f"Cannot take {n_train} training rows and {n_test} test rows from {n_rows} rows. "
                "Change train_size or test_size."
            )
        return np.trim_zeros(np.array([n_train, n_test, n_rows - n_train - n_test]))


def train_test_split(
    X: Rows,
    Y: Rows,
    *others: Rows,
    test_size: float | None = None,
    train_size: float | None = None,
    groups: Rows | None = None,
    random_state: Seed = None,
) -> list[Any]:
    """Split rows once, keeping every label's share on both sides.

    Parameters
    ----------
    X : array-like of shape (n, m)
    Y : 0/1 array, sparse matrix or DataFrame of shape (n, L), or lists of label names
    *others : array-likes of length n
        Anything else to split in the same way.
    test_size, train_size, random_state
        As in :class:`IterativeShuffleSplit`.
    groups : array-like of shape (n,), optional
        Rows that share a value stay on the same side.

    Returns
    -------
    list
        ``X_train, X_test, Y_train, Y_test``, then a pair for each of ``others``. DataFrames keep
        their index and columns.
    """
    splitter = IterativeShuffleSplit(
        1, test_size=test_size, train_size=train_size, random_state=random_state
    )
    sides = next(splitter.split(X, Y, groups))
    return [_safe_indexing(array, rows) for array in indexable(X, Y, *others) for rows in sides]


def _read(
    X: Rows, y: Rows | None, groups: Rows | None, n_parts: int
) -> tuple[sparse.csr_array, np.ndarray | None]:
    """Return the labels that are on, and the groups numbered from 0."""
    if y is None:
        raise ValueError("Stratified splitting needs the labels: call split(X, Y).")
    Y = Labels.parse(y).on.astype(float)
    check_consistent_length(X, Y, groups)
    n_units, kind, numbers = Y.shape[0], "rows", None
    if groups is not None:
        numbers = number_groups(groups)
        n_units, kind = numbers.max(initial=-1) + 1, "groups"
    if n_units < n_parts:
        raise ValueError(
            f"Cannot cut {n_units} {kind} into {n_parts} parts. Use fewer folds or more {kind}."
        )
    return Y, numbers


def _count(name: str, size: float | None, n_rows: int, rounding: Callable[[float], int]) -> int:
    if size is None:
        return 0
    if isinstance(size, Integral):
        check_number(name, size, 1, integer=True)
        return int(size)
    check_number(name, size, 0, 1, exclusive=True)
    return rounding(round(size * n_rows, 9))
