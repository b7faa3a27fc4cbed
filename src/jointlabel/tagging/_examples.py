"""Rows with their tags, which are matched to a model's by name."""

import warnings
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse

from ..data import Dataset, match_columns
from ..labels import Labels, holds_name_lists, numbered_names
from ..runtime import Rows, count_rows, take_rows
from ._inputs import Table, as_rows, row_index


@dataclass
class Examples:
    """Rows and their labels, with the index that names the rows to the user."""

    rows: Table
    labels: Labels
    index: pd.Index

    @classmethod
    def parse(cls, X: Rows | Dataset, y: Rows | None, names: list[str] | None = None) -> "Examples":
        """Read the arguments of ``fit``. Given a model's ``names``, other labels follow those."""
        rows = as_rows(X)
        labels = _own_labels(X) if isinstance(X, Dataset) and y is None else _given_labels(y)
        if len(labels) != count_rows(rows):
            raise ValueError(f"X has {count_rows(rows):,} rows, and y has {len(labels):,}.")
        if names is not None:
            labels = _align(labels, names, _has_label_columns(X, y))
        return cls(rows, labels, row_index(rows))

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, rows: np.ndarray) -> "Examples":
        return Examples(take_rows(self.rows, rows), self.labels[rows], self.index[rows])

    def labelled(self, job: str) -> "Examples":
        """Leave out the rows whose labels are all unknown. ``job`` is for the error."""
        kept = np.flatnonzero(self.labels.unknown.sum(axis=1) < self.labels.n_labels)
        if not len(kept):
            raise ValueError(f"No row has known labels, so there is nothing to {job}.")
        return self if len(kept) == len(self) else self[kept]


def known_labels(X: Table, known: Rows, names: list[str]) -> tuple[Labels, Labels]:
    """Return the known cells of the model's labels, and those of known tags that it lacks."""
    is_lists = holds_name_lists(known)
    if is_lists and not any(map(len, known)):
        known = sparse.csr_array((len(known), len(names)))
    labels = Examples.parse(X, known, names).labels
    labels = Labels(labels.matrix, labels.names, partial=labels.partial or is_lists)
    own, others = labels.split(len(names))
    if len(used := np.flatnonzero(others.on.sum(axis=0))):
        warnings.warn(
            f"Known tags that the model never saw, such as {others.label_names[used[0]]!r}, were "
            "kept, but the confidence leaves them out.",
            stacklevel=4,
        )
    return own, others


def warn_of_label_column(X: Table, y: Rows | None) -> None:
    """Warn if the column that the labels came from is still among the features."""
    sources = getattr(y, "columns", [getattr(y, "name", None)])
    columns = getattr(X, "columns", ())
    if leaks := [name for name in sources if isinstance(name, str) and name in columns]:
        warnings.warn(
            f"The label column {leaks[0]!r} is also in X, so the model can copy its answers from "
            "there. Drop it from X.",
            stacklevel=4,
        )


def _own_labels(data: Dataset) -> Labels:
    if data.Y is None:
        columns = ", ".join(map(repr, data.layout.label_columns[:3]))
        hint = f": it lacks the training file's {columns}" if columns else ""
        raise ValueError(
            f"The data {data.name!r} has no labels{hint}. Give a tagged file, or name its label "
            "columns with --labels (labels= in Python)."
        )
    return Labels(Labels.parse(data.Y).matrix, data.label_names)


def _given_labels(y: Rows | None) -> Labels:
    if y is None or isinstance(y, str):
        raise ValueError(
            "y must hold each row's labels, as lists of names or 0/1 columns. For a file, pass "
            "jointlabel.read(path, labels=...) alone."
        )
    return Labels.parse(y)


def _has_label_columns(X: Rows | Dataset, y: Rows | None) -> bool:
    """Tell whether each label has a column of its own, rather than its name in a cell."""
    if isinstance(X, Dataset) and y is None:
        return X.layout.tag_separator is None and X.layout.format != "libsvm"
    return isinstance(y, pd.DataFrame) and not holds_name_lists(y)


def _align(labels: Labels, names: list[str], by_columns: bool) -> Labels:
    own = labels.names
    is_unnamed = names == numbered_names(len(names))
    if own is None or (is_unnamed and len(own) == len(names) and own[0] not in names):
        return Labels.parse(labels, names)
    # A tag that no cell mentions is off, but a 0/1 column that is missing says nothing.
    return labels.align(names, places=match_columns(names, own), absent_is_unknown=by_columns)
