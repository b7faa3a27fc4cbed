"""The data sets of a comparison, each with the folds that all methods share."""

import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import TypeAlias

import numpy as np
import pandas as pd
from scipy import sparse

from ..data import Dataset
from ..labels import Labels
from ..runtime import Rows, count_rows, take_rows
from ..splits import CrossValidation, IterativeKFold, number_groups
from ..tagging import screen
from ._fold import MAX_DENSE_CELLS
from ._labels import co_occurrence, describe_labels
from ._record import Record

# Any two samples of real data share a few rows.
_MANY_SEEN = 0.02

Source: TypeAlias = Dataset | tuple[Rows, Rows]
Sources: TypeAlias = Rows | Dataset | Sequence[Dataset] | Mapping[str, Source]


@dataclass
class Problem:
    """A data set ready to run. ``groups`` joins the user's groups and the rows that are copies."""

    name: str
    X: Rows
    Y: Labels
    groups: np.ndarray | None
    n_copies: int
    folds: list[tuple[np.ndarray, np.ndarray]]
    protocol: str
    is_table: bool
    dataset: Dataset | None

    @property
    def fits_dense(self) -> bool:
        """Whether an array of rows × labels is small enough to make."""
        return _fits_dense(self.Y)

    @property
    def descriptions(self) -> Mapping[str, str] | None:
        """The words that describe each label, if the data set came with any."""
        return None if self.dataset is None else self.dataset.label_descriptions

    def describe(self) -> Record:
        """Return what the outputs say about this data set."""
        n_train, n_test = np.sum([list(map(len, fold)) for fold in self.folds], axis=0)
        return {
            "name": self.name,
            "protocol": self.protocol,
            "folds": len(self.folds),
            "test_to_train": float(n_test / n_train),
            "copies": self.n_copies,
            **describe_labels(self.Y, self.Y.label_names),
            "co_occurrence": co_occurrence(self.Y, self.Y.label_names),
        }


def build_problems(
    X: Sources,
    Y: Rows | None,
    cv: CrossValidation | str,
    groups: Rows | str | None,
    seed: int,
    columns: Mapping[str, str] | None,
) -> list[Problem]:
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
    return [_build(name, data, cv, groups, seed, columns) for name, data in named]


def _is_data(data: object) -> bool:
    return isinstance(data, Dataset) or (isinstance(data, tuple) and len(data) == 2)


def _suits_any_data(cv: object) -> bool:
    return isinstance(cv, Integral) or hasattr(cv, "split")


def _build(
    name: str,
    data: Source,
    cv: CrossValidation | str,
    groups: Rows | str | None,
    seed: int,
    columns: Mapping[str, str] | None,
) -> Problem:
    dataset = data if isinstance(data, Dataset) else None
    X, Y = (data.X, data.labels) if isinstance(data, Dataset) else (data[0], Labels.parse(data[1]))
    if Y is None:
        raise ValueError(f"{name} has no labels to score against.")
    X, Y = X.tocsr() if sparse.issparse(X) else X, Labels.parse(Y, Y.label_names)
    for argument, values in (("X", X), ("groups", None if isinstance(groups, str) else groups)):
        if values is not None and (n_rows := count_rows(values)) != len(Y):
            raise ValueError(f"{argument} has {n_rows} rows, but Y has {len(Y)}.")
    # Numbers past the rows' own keep the rows that are not screened apart.
    originals, joined = len(Y) + np.tile(np.arange(len(Y)), (2, 1))
    own_groups = groups
    if _can_be_screened(X):
        screened = screen(*([dataset] if dataset else data), groups=groups, columns=columns)
        screened.warn_of_leaks()
        examples = screened.examples
        originals[examples.positions] = screened.copies.originals
        joined[examples.positions] = screened.copies.groups
        if len(examples) == len(Y):  # It has matched a pandas Y to X by their indexes.
            Y = Labels.parse(examples.labels, Y.label_names)
        if isinstance(groups, str):
            own_groups = joined
        if screened.set_aside and isinstance(X, pd.DataFrame):
            X = X.drop(columns=list(screened.set_aside))
    elif groups is not None:
        joined = number_groups(groups)
    is_table = isinstance(X, pd.DataFrame) and (dataset is not None or not _is_all_numbers(X))
    n_copies = len(Y) - len(np.unique(originals))
    joined = None if groups is None and not n_copies else joined

    if isinstance(cv, Integral):
        cv = IterativeKFold(int(cv), random_state=seed)
    if isinstance(cv, IterativeKFold):
        pairs = cv.split(X, Y.matrix, joined)
        repeats = f", repeated {cv.n_repeats} times" if cv.n_repeats > 1 else ""
        whole = "groups whole" if groups is not None else "copies together" if n_copies else ""
        folds = _check_folds(name, Y, pairs)
        protocol = f"{cv.n_splits} stratified folds{whole and f' that keep {whole}'}{repeats}"
    else:
        folds = _check_folds(name, Y, _given_folds(name, X, Y, dataset, cv, own_groups))
        protocol = f"{len(folds)} given {'splits' if folds[1:] else 'split'}"
        protocol = "the published train/test split" if isinstance(cv, str) else protocol
        _warn_of_split_copies(name, folds, originals)
    return Problem(name, X, Y, joined, n_copies, folds, protocol, is_table, dataset)


def _given_folds(
    name: str,
    X: Rows,
    Y: Labels,
    dataset: Dataset | None,
    cv: CrossValidation | str,
    groups: Rows | None,
) -> Iterable[tuple[np.ndarray, np.ndarray]]:
    if isinstance(cv, str) and cv == "published":
        if dataset is None or dataset.split is None:
            raise ValueError(
                f"{name} has no published split. Only some catalogue sets do; use folds instead."
            )
        return [dataset.split]
    if isinstance(cv, str) or not (hasattr(cv, "split") or isinstance(cv, Iterable)):
        raise ValueError(f"cv must be a whole number, a splitter or 'published'; got {cv!r}.")
    if not hasattr(cv, "split"):
        return cv
    cells = Y.matrix if np.isnan(Y.matrix.data).any() else Y.on
    groups = None if groups is None else np.asarray(groups)
    return cv.split(X, cells.toarray() if _fits_dense(Y) else cells, groups)


def _check_folds(
    name: str, Y: Labels, pairs: Iterable[tuple[np.ndarray, np.ndarray]]
) -> list[tuple[np.ndarray, np.ndarray]]:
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
    folds: list[tuple[np.ndarray, np.ndarray]],
    originals: np.ndarray,
) -> None:
    """Warn if folds that the user chose, and that are kept as they are, test on copies."""
    seen = np.concatenate([np.isin(originals[test], originals[train]) for train, test in folds])
    if seen.mean() > _MANY_SEEN:
        warnings.warn(
            f"In the given folds of {name}, {seen.sum():,} of {len(seen):,} test rows are copies "
            "of training rows, which flatters the scores. Give a number of folds instead, to keep "
            "copies together.",
            stacklevel=5,
        )


def _can_be_screened(X: Rows) -> bool:
    """Tell a table, a matrix or texts from what only the user's own pipeline understands."""
    if isinstance(X, pd.DataFrame) or sparse.issparse(X):
        return True
    if all(isinstance(row, str) for row in X):
        return True
    first = np.asarray(take_rows(X, [0]))
    return first.ndim == 2 and first.dtype.kind in "biuf" and len(set(map(len, X))) == 1


def _fits_dense(Y: Labels) -> bool:
    return len(Y) * Y.n_labels <= MAX_DENSE_CELLS


def _is_all_numbers(X: pd.DataFrame) -> bool:
    return all(map(pd.api.types.is_numeric_dtype, X.dtypes)) and not X.isna().any(axis=None)
