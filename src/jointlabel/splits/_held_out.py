"""Choosing held-out rows, for every choice and score that must not see its own training rows."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from typing import NamedTuple, Protocol, TypeAlias, TypeVar

import numpy as np
import sklearn

from ..runtime import Rows, Seed, check_number, count_rows, draw_seeds, run_parallel

_MAX_OVERSHOOT = 1.25


class Splitter(Protocol):
    """One of scikit-learn's cross-validators, or anything like them."""

    def split(
        self, X: Rows, y: Rows | None = None, groups: Rows | None = None
    ) -> Iterable[tuple[np.ndarray, np.ndarray]]:
        """Yield each fold's training and test rows."""


Result = TypeVar("Result")
# Each row's group number, or None if every row stands alone.
Groups: TypeAlias = np.ndarray | None
# What scikit-learn's ``cv=`` takes: a number of folds, a splitter, or (train, test) pairs.
CrossValidation: TypeAlias = int | Splitter | Iterable[tuple[np.ndarray, np.ndarray]]


class Split(NamedTuple):
    """The row numbers to learn from, and those to test on."""

    train: np.ndarray
    test: np.ndarray


def hold_out(
    n_rows: int,
    size: int,
    *,
    groups: Groups = None,
    among: np.ndarray | None = None,
    random_state: Seed = 0,
) -> Split:
    """Hold out ``size`` random rows. See ``make_folds`` for the arguments."""
    return make_folds(
        n_rows, 1, groups=groups, among=among, max_tested=size, random_state=random_state
    )[0]


def make_folds(
    n_rows: int,
    n_folds: int,
    *,
    groups: Groups = None,
    among: np.ndarray | None = None,
    max_tested: int | None = None,
    random_state: Seed = 0,
) -> list[Split]:
    """Cut rows into random folds.

    Parameters
    ----------
    n_rows, n_folds : int
        There are fewer folds if there are too few rows or groups.
    groups : integer ndarray of shape (n_rows,), optional
        No group is on both sides of a split, so the sizes are met only as nearly as groups allow.
        A single group has to be split, and is treated as none.
    among : integer ndarray, optional
        The rows that may be tested. The others are only learnt from.
    max_tested : int, optional
        The most rows to test, over all folds. Groups can exceed it by a quarter.
    random_state : int, RandomState or None, default=0

    Returns
    -------
    list of Split
        Training rows are in order, and test rows in random order with each group's together.
    """
    seed = random_state if isinstance(random_state, int) else draw_seeds(random_state, 1)[0]
    rng = np.random.default_rng(seed)
    order = rng.permutation(np.arange(n_rows) if among is None else among)
    n_tested = len(order) if max_tested is None else min(max_tested, len(order))
    if groups is None or not len(order) or np.ptp(groups[order]) == 0:
        groups, tests = np.arange(n_rows), np.array_split(order[:n_tested], n_folds)
    else:
        tests = _cut_between_groups(order, groups[order], n_tested, n_folds, rng)
        if n_tested < len(order):
            # Of a group too large for its fold, some rows are neither tested nor learnt from.
            tests = [test[: math.ceil(_MAX_OVERSHOOT * n_tested / n_folds)] for test in tests]
    tests = [test for test in tests if len(test)] or tests[:1]
    return [Split(np.flatnonzero(~np.isin(groups, groups[test])), test) for test in tests]


def resolve_folds(
    cv: CrossValidation,
    X: Rows,
    Y: Rows | None = None,
    *,
    groups: Groups = None,
    random_state: Seed = 0,
) -> list[Split]:
    """Return the folds that a ``cv`` setting stands for. A splitter is given Y as it is.

    Whatever ``cv`` says, rows that share a group with a test row are not learnt from.
    """
    if isinstance(cv, int | np.integer):
        check_number("cv", cv, 2, integer=True)
        if count_rows(X) < 2:
            raise ValueError("Held-out predictions need at least 2 rows, but got 1 sample.")
        return make_folds(count_rows(X), int(cv), groups=groups, random_state=random_state)
    splitter = sklearn.model_selection.check_cv(cv)
    if groups is None:
        return [Split(*map(np.asarray, fold)) for fold in splitter.split(X, Y)]
    takes_groups = splitter.get_metadata_routing().consumes("split", ["groups"])
    folds = [
        Split(*map(np.asarray, f)) for f in splitter.split(X, Y, groups if takes_groups else None)
    ]
    folds = [Split(train[~np.isin(groups[train], groups[test])], test) for train, test in folds]
    if not all(len(train) for train, _ in folds):
        raise ValueError("A fold of cv tests rows of every group. Give cv as a number of folds.")
    return folds


def cross_fit(
    fit_and_test: Callable[[np.ndarray, np.ndarray], Result],
    folds: Iterable[Split],
    *,
    n_jobs: int | None = None,
    description: str | None = "Held-out folds",
) -> list[tuple[np.ndarray, Result]]:
    """Return each fold's test rows with ``fit_and_test(train, test)``, run on joblib's workers."""
    splits = list(folds)
    results = run_parallel(fit_and_test, splits, n_jobs, description=description)
    return [(test, result) for (_, test), result in zip(splits, results, strict=True)]


def in_row_order(parts: list[tuple[np.ndarray, np.ndarray]], n_rows: int) -> np.ndarray:
    """Put the arrays that ``cross_fit`` returned into one, with NaN for rows never tested."""
    joined = np.full((n_rows, *parts[0][1].shape[1:]), np.nan)
    for rows, values in parts:
        joined[rows] = values
    return joined


def take_optional(values: np.ndarray | None, rows: np.ndarray) -> np.ndarray | None:
    """Return some rows' groups or weights, if there are any."""
    return None if values is None else values[rows]


def number_groups(groups: Rows) -> np.ndarray:
    """Give each distinct value a number, counting from 0 in order of appearance."""
    import pandas as pd

    numbers, _ = pd.factorize(
        groups if getattr(groups, "ndim", 0) == 1 else pd.Series(list(groups))
    )
    if (numbers < 0).any():
        raise ValueError(f"groups is blank at row {np.argmin(numbers)}. Give every row a group.")
    return numbers


def _cut_between_groups(
    rows: np.ndarray, groups: np.ndarray, n_tested: int, n_folds: int, rng: np.random.Generator
) -> list[np.ndarray]:
    """Cut about ``n_tested`` of the shuffled rows into folds of whole groups."""
    _, member_of, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    shuffled = rng.permutation(len(sizes))
    # A group too large for a fold goes last, where it is tested only if every row must be.
    shuffled = shuffled[np.argsort(sizes[shuffled] > n_tested / n_folds, kind="stable")]
    rows = rows[np.argsort(np.argsort(shuffled)[member_of], kind="stable")]
    ends = np.cumsum(sizes[shuffled])
    wanted = n_tested * np.arange(1, n_folds + 1) / n_folds
    nearest = np.searchsorted((ends[1:] + ends[:-1]) / 2, wanted)
    nearest[0] = min(nearest[0], len(ends) - 2)  # One group at least is left to learn from.
    return np.split(rows, ends[nearest])[:-1]
