"""What a Tagger is given: rows in any container, and labels that are matched by name."""

import dataclasses
import warnings
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils import check_array

from ..data import Dataset, Layout, match_columns, typed_column
from ..distributions import numbered_names, parse_labels


def as_rows(X: Any) -> Any:
    """Return X in a container that can be cut into chunks."""
    if isinstance(X, Dataset):
        return X.X
    if X is None or isinstance(X, str) or hasattr(X, "__fspath__"):
        raise ValueError(
            f"Expected rows, and got {X!r}. Pass a DataFrame, a list of texts, or the result of "
            "jointlabel.read(path)."
        )
    if hasattr(X, "to_pandas"):
        return X.to_pandas()
    if sparse.issparse(X):
        return sparse.csr_array(X)
    if hasattr(X, "shape"):
        return X
    if isinstance(X, dict):
        if all(map(pd.api.types.is_scalar, X.values())):
            raise ValueError("Expected rows, and got one row as a dict. Put it in a list: [row].")
        return pd.DataFrame(X)
    rows = list(X)
    if rows and isinstance(rows[0], dict):
        return pd.DataFrame(rows)
    return np.asarray(rows) if rows and np.ndim(rows[0]) else pd.Series(rows, dtype=object)


def refuse_lone_row(X: Any, features: Any) -> None:
    """Refuse ``table.iloc[i]``, each of whose cells would otherwise be tagged as a text."""
    columns = list(getattr(features, "column_kinds_", ()))
    is_named = isinstance(X, pd.Series) and X.index.inferred_type == "string"
    if is_named and columns and set(columns) <= set(X.index):
        raise ValueError(
            "Expected rows, and got one row as a Series. Keep it a DataFrame: table.iloc[[i]]."
        )


def warn_of_leak(X: Any, y: Any) -> None:
    """Warn if the column that the labels came from is still among the features."""
    sources = getattr(y, "columns", [getattr(y, "name", None)])
    columns = getattr(X, "columns", ())
    if leaks := [name for name in sources if isinstance(name, str) and name in columns]:
        warnings.warn(
            f"The label column {leaks[0]!r} is also in X, so the model can copy its answers from "
            "there. Drop it from X.",
            stacklevel=4,
        )


def is_numbers(X: Any) -> bool:
    """Tell whether rows are a numeric matrix, rather than a table whose columns need reading."""
    return not hasattr(X, "iloc") and X.ndim == 2 and X.dtype.kind in "biuf"


def row_index(X: Any) -> pd.Index:
    """Return what names the rows: a DataFrame's index, or else their positions."""
    return X.index if hasattr(X, "iloc") else pd.RangeIndex(X.shape[0])


def named_examples(X: Any, y: Any) -> tuple[Any, sparse.csr_array, list[str] | None]:
    """Return the rows, their labels with NaN where unknown, and the labels' names if any."""
    rows = as_rows(X)
    if isinstance(X, Dataset) and y is None:
        if X.Y is None:
            columns = ", ".join(map(repr, X.layout.label_columns[:3]))
            hint = f": it lacks the training file's {columns}" if columns else ""
            raise ValueError(
                f"The data {X.name!r} has no labels{hint}. Give a tagged file, or name its label "
                "columns with --labels (labels= in Python)."
            )
        return rows, parse_labels(X.Y)[0], list(X.label_names)
    if y is None or isinstance(y, str):
        raise ValueError(
            "y must hold each row's labels, as lists of names or 0/1 columns. For a file, pass "
            "jointlabel.read(path, labels=...) alone."
        )
    Y, names = parse_labels(y)
    if Y.shape[0] != rows.shape[0]:
        raise ValueError(f"X has {rows.shape[0]:,} rows, and y has {Y.shape[0]:,}.")
    return rows, Y, names


def aligned_examples(X: Any, y: Any, trained: list[str]) -> tuple[Any, np.ndarray, list[str]]:
    """Return the rows, and labels (n, L + new) in the model's order, followed by the new names."""
    rows, Y, names = named_examples(X, y)
    numbered = trained == numbered_names(len(trained))
    if names is None or (numbered and len(names) == len(trained) and names[0] not in trained):
        return rows, parse_labels(Y, trained)[0].toarray(), []
    places = match_columns(trained, names)
    new = sorted(set(range(len(names))) - set(places))
    # A tag that no cell mentions is off, but a 0/1 column that is missing says nothing.
    if y is None:
        by_columns = X.layout.tag_separator is None and X.layout.format != "libsvm"
    else:
        by_columns = hasattr(y, "columns") and list(map(str, y.columns)) == names
    absent = np.full((Y.shape[0], 1), np.nan if by_columns else 0, np.float32)
    columns = [-1 if place is None else place for place in places] + new
    return rows, np.hstack([Y.toarray(), absent])[:, columns], [names[index] for index in new]


def known_cells(X: Any, known: Any, trained: list[str]) -> tuple[np.ndarray, list[str], np.ndarray]:
    """Return known cells (n, L), and the names and cells of known tags that the model lacks."""
    is_matrix = len(getattr(known, "shape", ())) == 2
    if not is_matrix and not any(map(len, known)):
        known, is_matrix = np.full((len(known), len(trained)), np.nan), True
    _, cells, new = aligned_examples(X, known, trained)
    if not is_matrix and any(isinstance(name, str) for row in known for name in row):
        cells[cells == 0] = np.nan
    cells, others = np.hsplit(cells, [len(trained)])
    used = (others == 1).any(axis=0)
    new = [name for name, is_used in zip(new, used, strict=True) if is_used]
    if new:
        warnings.warn(
            f"Known tags that the model never saw, such as {new[0]!r}, were kept, but the "
            "confidence leaves them out.",
            stacklevel=4,
        )
    return cells, new, others[:, used] == 1


def layout_of(X: Any, y: Any, label_names: list[str], features: Any) -> Layout | None:
    """Return how to read a later file, or None if the training rows give no hint."""
    kinds = getattr(features, "column_kinds_", {})
    if isinstance(X, Dataset) and y is None:
        # A column that the model ignores must not stop a file with doubts about its dates.
        used = {
            name: kind
            for name, kind in X.layout.column_kinds.items()
            if kinds.get(name) != "ignore"
        }
        return dataclasses.replace(X.layout, column_kinds=used)
    return table_layout(label_names, kinds) if kinds else None


def table_layout(label_names: list[str], kinds: dict[str, str]) -> Layout:
    """Describe a table whose feature columns have these kinds."""
    return Layout(
        "table",
        list(label_names),
        columns=list(kinds),
        column_kinds=dict(kinds),
        numeric=False,
    )


def as_in_training(X: Any, layout: Layout | None) -> Any:
    """Read cells such as 01/02/2024 or 1,234 in a raw DataFrame as the training file meant them."""
    if layout is None or not hasattr(X, "columns"):
        return X
    names = [name for name in layout.column_kinds if layout.conventions.get(name)]
    X = X.copy(deep=False)
    for name, place in zip(names, match_columns(names, list(map(str, X.columns))), strict=True):
        if place is not None and (column := X.iloc[:, place]).dtype.kind in "OU":
            typed = typed_column(column, layout.column_kinds[name], layout.conventions[name])
            X.isetitem(place, typed.array)
    return X


class NumberFeatures:
    """Passes a numeric matrix on, with each gap filled by its column's mean in training."""

    def __init__(self, names: list[str] | None) -> None:
        self.names = names

    def fit(self, X: Any) -> Self:
        """Learn the means."""
        X = _as_floats(X)
        if sparse.issparse(X):
            # Any other filling would cost memory in step with the width, for a rare case.
            self.width, self.means = X.shape[1], None
        else:
            known = np.maximum((~np.isnan(X)).sum(axis=0), 1)
            self.width, self.means = X.shape[1], np.nansum(X, axis=0) / known
        return self

    def transform(self, X: Any) -> Any:
        """Return floats with no gaps. A DataFrame's columns are matched by name."""
        if self.names and hasattr(X, "columns"):
            X = select_columns(X, self.names)
        X = _as_floats(X)
        if X.shape[1] != self.width:
            raise ValueError(f"X has {X.shape[1]} features, and the model needs {self.width}.")
        if not np.isnan(X.data if sparse.issparse(X) else X).any():
            return X
        means = np.zeros(self.width) if self.means is None else self.means
        if sparse.issparse(X):
            filled = np.where(np.isnan(X.data), means[X.indices], X.data)
            return sparse.csr_array((filled, X.indices, X.indptr), shape=X.shape)
        return np.where(np.isnan(X), means, X)

    def get_feature_names_out(self) -> list[str]:
        """Return the columns' names, or their numbers."""
        return self.names or [f"x{index}" for index in range(self.width)]


def select_columns(table: pd.DataFrame, names: list[str]) -> pd.DataFrame:
    """Return the columns with these names, in this order and spelling."""
    places = match_columns(names, list(map(str, table.columns)))
    if None in places:
        missing = names[places.index(None)]
        raise ValueError(f"The table lacks the column {missing!r}, used in training.")
    return table.iloc[:, places].set_axis(names, axis=1)


def _as_floats(X: Any) -> Any:
    floats = [np.float64, np.float32]
    return check_array(X, "csr", dtype=floats, ensure_all_finite="allow-nan", ensure_min_samples=0)
