"""The data sets of a comparison, each with the folds that all methods share."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import TypeAlias, cast

import numpy as np
import pandas as pd

from ..data import Dataset
from ..labels import Labels
from ..runtime import Rows
from ..splits import CrossValidation
from ._fold import fits_dense
from ._labels import co_occurrence, describe_labels
from ._record import Record
from ._screening import Source, check_rows
from ._splitting import Split, choose_folds

Sources: TypeAlias = Rows | Dataset | Sequence[Dataset] | Mapping[str, Source]


@dataclass
class Problem:
    """A data set ready to run. ``groups`` joins the user's groups and the rows that are copies."""

    name: str
    X: Rows
    Y: Labels
    groups: np.ndarray | None
    n_copies: int
    folds: list[Split]
    protocol: str
    is_table: bool
    dataset: Dataset | None

    @property
    def fits_dense(self) -> bool:
        """Whether an array of rows × labels is small enough to make."""
        return fits_dense(self.Y)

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
    named: list[tuple[str, object]]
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
    return [_build(name, cast(Source, data), cv, groups, seed, columns) for name, data in named]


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
    dataset, rows = data if isinstance(data, Dataset) else None, check_rows(data, groups, columns)
    folds, protocol = choose_folds(name, rows, dataset.split if dataset else None, cv, seed)
    X = rows.X
    is_table = isinstance(X, pd.DataFrame) and (dataset is not None or not _is_all_numbers(X))
    return Problem(name, X, rows.Y, rows.groups, rows.n_copies, folds, protocol, is_table, dataset)


def _is_all_numbers(X: pd.DataFrame) -> bool:
    return all(map(pd.api.types.is_numeric_dtype, X.dtypes)) and not X.isna().any(axis=None)
