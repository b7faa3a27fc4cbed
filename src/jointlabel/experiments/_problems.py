"""The data sets of a comparison, each with the folds that all methods share."""

from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from ..distributions import parse_labels
from ..splits import IterativeKFold
from ._labels import co_occurrence, describe_labels
from ._record import Record


@dataclass
class Problem:
    """A data set ready to run. ``Y`` is dense, with NaN where a label is unknown."""

    name: str
    X: Any
    Y: pd.DataFrame
    groups: np.ndarray | None
    folds: list[tuple[np.ndarray, np.ndarray]]
    protocol: str
    is_table: bool

    def describe(self) -> Record:
        """Return what the outputs say about this data set."""
        cells, names = self.Y.to_numpy(), list(self.Y.columns)
        n_train, n_test = np.sum([list(map(len, fold)) for fold in self.folds], axis=0)
        return {
            "name": self.name,
            "protocol": self.protocol,
            "folds": len(self.folds),
            "test_to_train": float(n_test / n_train),
            **describe_labels(cells, names),
            "co_occurrence": co_occurrence(cells, names),
        }


def build_problems(X: Any, Y: Any, cv: Any, groups: Any, seed: int) -> list[Problem]:
    """Read any of the forms of data that ``compare`` takes."""
    if Y is not None:
        named = [("data", (X, Y))]
    elif isinstance(X, Mapping):
        named = [(str(name), data) for name, data in X.items()]
    else:
        sets = X if isinstance(X, list | tuple) else [X]
        named = [(getattr(data, "name", ""), data) for data in sets]
    names = [name for name, _ in named]
    if not named or not all(_is_data(data) for _, data in named):
        raise ValueError(
            "Give X and Y, or in place of X a data set from read(), a list of those, "
            "or a dict from names to (X, Y) pairs."
        )
    if len(set(names)) < len(names):
        raise ValueError(f"Two data sets are called {max(names, key=names.count)!r}. Rename one.")
    if len(named) > 1 and not (groups is None and _suits_any_data(cv)):
        raise ValueError("groups and listed folds belong to one data set, and there are several.")
    return [_build(name, data, cv, groups, seed) for name, data in named]


def _is_data(data: Any) -> bool:
    return hasattr(data, "layout") or (isinstance(data, tuple) and len(data) == 2)


def _suits_any_data(cv: Any) -> bool:
    return isinstance(cv, Integral) or hasattr(cv, "split")


def _build(name: str, data: Any, cv: Any, groups: Any, seed: int) -> Problem:
    if isinstance(data, tuple):
        X, (matrix, names) = data[0], parse_labels(data[1])
        is_table = isinstance(X, pd.DataFrame) and not _is_all_numbers(X)
    else:
        X, (matrix, names) = data.X, parse_labels(data.Y, data.label_names)
        is_table = isinstance(X, pd.DataFrame)
    X = X.tocsr() if sparse.issparse(X) else X
    cells = matrix.toarray() if np.isnan(matrix.data).any() else matrix.astype(np.int8).toarray()
    for argument, values in (("X", X), ("groups", groups)):
        if values is not None and (n_rows := _count_rows(values)) != len(cells):
            raise ValueError(f"{argument} has {n_rows} rows, but Y has {len(cells)}.")
    groups = None if groups is None else np.asarray(groups)
    folds, protocol = _make_folds(name, X, cells, getattr(data, "split", None), cv, groups, seed)
    Y = pd.DataFrame(cells, columns=names or [str(j) for j in range(cells.shape[1])])
    return Problem(name, X, Y, groups, folds, protocol, is_table)


def _make_folds(
    name: str, X: Any, Y: np.ndarray, published: Any, cv: Any, groups: Any, seed: int
) -> tuple[list[tuple[np.ndarray, np.ndarray]], str]:
    if isinstance(cv, str):
        if cv != "published":
            raise ValueError(f"cv must be a number, a splitter or 'published'; got {cv!r}.")
        if published is None:
            raise ValueError(
                f"{name} has no published split. Only some catalogue sets do; use folds instead."
            )
        return [tuple(published)], "the published train/test split"
    if isinstance(cv, Integral):
        cv = IterativeKFold(int(cv), random_state=seed)
    elif not (hasattr(cv, "split") or hasattr(cv, "__iter__")):
        raise ValueError(f"cv must be a whole number, a splitter or 'published'; got {cv!r}.")
    rows = np.arange(len(Y))
    pairs = cv.split(X, Y, groups) if hasattr(cv, "split") else cv
    folds = [(rows[train], rows[test]) for train, test in pairs]
    if not folds or not all(len(train) and len(test) for train, test in folds):
        raise ValueError("cv must give at least one split, each with training and test rows.")
    if any(np.intersect1d(train, test).size for train, test in folds):
        raise ValueError("cv tests on rows that it also trains on, which would flatter the scores.")
    if any(np.isnan(Y[test]).all() for _, test in folds):
        raise ValueError(f"A fold of {name} has no labelled row to test on. Use fewer folds.")
    if not isinstance(cv, IterativeKFold):
        return folds, f"{len(folds)} given {'splits' if folds[1:] else 'split'}"
    repeats = f", repeated {cv.n_repeats} times" if cv.n_repeats > 1 else ""
    whole = "" if groups is None else " that keep groups whole"
    return folds, f"{cv.n_splits} stratified folds{whole}{repeats}"


def _is_all_numbers(X: pd.DataFrame) -> bool:
    return all(map(pd.api.types.is_numeric_dtype, X.dtypes)) and not X.isna().any(axis=None)


def _count_rows(values: Any) -> int:
    return values.shape[0] if hasattr(values, "shape") else len(values)
