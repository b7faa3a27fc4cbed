"""The folds that all methods share on one data set."""

import warnings
from collections.abc import Iterable
from numbers import Integral
from typing import cast

import numpy as np

from ..labels import Labels
from ..runtime import Rows
from ..splits import CrossValidation, IterativeKFold
from ._fold import fits_dense, plain_cells
from ._screening import CheckedRows

Split = tuple[np.ndarray, np.ndarray]
# Any two samples of real data share a few rows.
_MANY_SEEN = 0.02


def choose_folds(
    name: str, rows: CheckedRows, published: Split | None, cv: CrossValidation | str, seed: int
) -> tuple[list[Split], str]:
    """Return the (train, test) rows of each fold, and a phrase that describes them."""
    X, Y = rows.X, rows.Y
    if isinstance(cv, Integral):
        cv = IterativeKFold(int(cv), random_state=seed)
    if isinstance(cv, IterativeKFold):
        protocol = f"{cv.n_splits} stratified folds"
        if rows.groups is not None:
            kept = "copies together" if rows.user_groups is None else "groups whole"
            protocol += f" that keep {kept}"
        if cv.n_repeats > 1:
            protocol += f", repeated {cv.n_repeats} times"
        return _check_folds(name, Y, cv.split(X, Y.matrix, rows.groups)), protocol
    folds = _check_folds(name, Y, _given_folds(name, X, Y, published, cv, rows.user_groups))
    _warn_of_split_copies(name, folds, rows.originals)
    if isinstance(cv, str):
        return folds, "the published train/test split"
    return folds, f"{len(folds)} given {'splits' if folds[1:] else 'split'}"


def _given_folds(
    name: str,
    X: Rows,
    Y: Labels,
    published: Split | None,
    cv: CrossValidation | str,
    groups: np.ndarray | None,
) -> Iterable[Split]:
    if isinstance(cv, str) and cv == "published":
        if published is None:
            raise ValueError(
                f"{name} has no published split. Only some catalogue sets do; use folds instead."
            )
        return [published]
    if isinstance(cv, str) or not (hasattr(cv, "split") or isinstance(cv, Iterable)):
        raise ValueError(f"cv must be a whole number, a splitter or 'published'; got {cv!r}.")
    if (split := getattr(cv, "split", None)) is None:
        return cast(Iterable[Split], cv)
    cells = plain_cells(Y)
    return split(X, cells.toarray() if fits_dense(Y) else cells, groups)


def _check_folds(name: str, Y: Labels, pairs: Iterable[Split]) -> list[Split]:
    rows = np.arange(len(Y))
    folds = [(rows[train], rows[test]) for train, test in pairs]
    if not folds or not all(len(train) and len(test) for train, test in folds):
        raise ValueError("cv must give at least one split, each with training and test rows.")
    if any(np.intersect1d(train, test).size for train, test in folds):
        raise ValueError("cv tests on rows that it also trains on, which would flatter the scores.")
    is_blank = Y.unknown.sum(axis=1) == Y.n_labels
    if any(is_blank[test].all() for _, test in folds):
        raise ValueError(f"A fold of {name} has no labelled row to test on. Use fewer folds.")
    return folds


def _warn_of_split_copies(
    name: str,
    folds: list[Split],
    originals: np.ndarray,
) -> None:
    """Warn if folds that the user chose, and that are kept as they are, test on copies."""
    seen = np.concatenate([np.isin(originals[test], originals[train]) for train, test in folds])
    if seen.mean() > _MANY_SEEN:
        warnings.warn(
            f"In the given folds of {name}, {seen.sum():,} of {len(seen):,} test rows are copies "
            "of training rows, which flatters the scores. Give a number of folds instead, to keep "
            "copies together.",
            stacklevel=6,
        )
