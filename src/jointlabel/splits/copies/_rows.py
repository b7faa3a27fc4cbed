"""Reducing rows of any kind to what the search for copies compares."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from ...runtime import Rows, row_chunks
from ._texts import normalise

_MAX_AXES = 64
_MIN_ID_ROWS = 20
_MAX_LEVELS = 50


class Cells(NamedTuple):
    """Each row's normalised text, and its numbers and categories, which may be sparse."""

    texts: np.ndarray
    values: pd.DataFrame | sparse.csr_array

    def text_keys(self) -> np.ndarray:
        """Return a 64-bit hash of each row's text."""
        return pd.util.hash_array(self.texts, categorize=False)

    def keys(self) -> np.ndarray:
        """Return a 64-bit hash of each whole row, which does not depend on the other rows."""
        keys, values = self.text_keys(), self.values
        if isinstance(values, pd.DataFrame):
            if values.shape[1]:
                keys += pd.util.hash_pandas_object(values, index=False).to_numpy()
            return keys
        for rows in row_chunks(len(keys), 64.0 * values.nnz / max(len(keys), 1)):
            part = values[rows]
            bits = part.data.astype(np.float32).view(np.uint32).astype(np.uint64)
            cells = pd.util.hash_array(bits << np.uint64(32) | part.indices.astype(np.uint64))
            keys[rows] += np.diff(np.r_[np.uint64(0), np.cumsum(cells)][part.indptr])
        return keys


def read_cells(X: Rows, kinds: Mapping[str, str] | None) -> Cells:
    """Sort the columns into texts and values, and drop those of any other kind."""
    if sparse.issparse(X):
        matrix = sparse.csr_array(X)
        if matrix.shape[1] > _MAX_AXES:
            return Cells(np.full(matrix.shape[0], "", object), matrix)
        X = matrix.toarray()
    table = pd.DataFrame(X)
    texts, values = [], {}
    for place, (name, column) in enumerate(table.items()):
        kind = _kind_by_type(column) if kinds is None else kinds.get(name, kinds.get(str(name)))
        if kind == "text":
            texts.append([normalise(cell) for cell in _as_text(column).tolist()])
        elif kind == "number" and (numbers := _as_numbers(column)) is not None:
            values[place] = numbers
        elif kind in ("number", "category"):
            values[place] = _as_text(column).str.strip().str.casefold().to_numpy(object)
    joined = np.full(len(table), "", object)
    if texts:
        joined[:] = (
            texts[0] if len(texts) == 1 else [" ".join(row) for row in zip(*texts, strict=True)]
        )
    return Cells(joined, pd.DataFrame(values, index=range(len(table))))


def without_identifiers(cells: Cells) -> Cells:
    """Drop columns of whole numbers that never repeat, since a copy may have been renumbered."""
    values = cells.values
    if not isinstance(values, pd.DataFrame) or len(values) < _MIN_ID_ROWS:
        return cells
    numbers = values.select_dtypes("number").items()
    ids = [name for name, column in numbers if (column % 1 == 0).all() and column.is_unique]
    return cells._replace(values=values.drop(columns=ids)) if len(ids) < values.shape[1] else cells


def discrete_keys(cells: Cells) -> np.ndarray:
    """Hash what even a near copy leaves as it was: text, categories and numbers with few levels."""
    if not isinstance(values := cells.values, pd.DataFrame):
        return cells.text_keys()
    is_discrete = (values.dtypes != np.float64) | (
        values.nunique() <= min(_MAX_LEVELS, len(values) / 3)
    )
    return cells._replace(values=values.loc[:, is_discrete]).keys()


def value_surprise(values: pd.DataFrame | sparse.csr_array) -> np.ndarray:
    """Return minus the log-probability of each row, were its cells drawn independently."""
    n_rows = values.shape[0]
    if not isinstance(values, pd.DataFrame):
        counts = np.bincount(values.indices, minlength=values.shape[1])
        return (values != 0) @ np.log(n_rows / np.maximum(counts, 1)).astype(np.float32)
    surprise = np.zeros(n_rows)
    for _, column in values.items():
        codes, _ = pd.factorize(column, use_na_sentinel=False)
        surprise += np.log(n_rows / np.bincount(codes))[codes]
    return surprise


def as_points(values: pd.DataFrame | sparse.csr_array) -> np.ndarray:
    """Return points (n, d) whose distances follow those of the rows, with at most 64 axes.

    Numbers are standardised, and each category is a random point. Further columns are added to
    the same axes with random signs, which keeps distances about as they were.
    """
    rng = np.random.default_rng(0)
    n_rows, n_columns = values.shape
    signs, axes = rng.choice(np.float32([-1, 1]), n_columns), np.arange(n_columns) % _MAX_AXES
    if not isinstance(values, pd.DataFrame):
        folding = sparse.csr_array((signs, axes, np.arange(n_columns + 1)), (n_columns, _MAX_AXES))
        points = np.empty((n_rows, _MAX_AXES), np.float32)
        for rows in row_chunks(n_rows, 32.0 * (_MAX_AXES + values.nnz / n_rows)):
            points[rows] = np.nan_to_num((values[rows] @ folding).toarray()).clip(-1e15, 1e15)
        return points
    points = np.zeros((n_rows, min(n_columns, _MAX_AXES)), np.float32)
    for axis, sign, (_, column) in zip(axes, signs, values.items(), strict=False):
        if column.dtype.kind == "f":
            scores = ((column - column.mean()) / column.std()).fillna(0)
            points[:, axis] += sign * scores.to_numpy()
        else:
            codes, distinct = pd.factorize(column)
            points[:, axis] += rng.normal(size=len(distinct))[codes]
    return points


def _kind_by_type(column: pd.Series) -> str:
    if isinstance(column.dtype, pd.CategoricalDtype):
        return "category"
    return {"M": "date", "O": "text", "U": "text"}.get(column.dtype.kind, "number")


def _as_text(column: pd.Series) -> pd.Series:
    return column.astype(object).where(column.notna(), "").map(str).astype(object)


def _as_numbers(column: pd.Series) -> np.ndarray | None:
    """Return floats with NaN for gaps, or None if the numbers are written in some local style."""
    numbers = pd.to_numeric(column, errors="coerce").to_numpy(float, na_value=np.nan)
    if column.dtype.kind == "O" and np.isnan(numbers).sum() > column.isna().sum() + len(column) / 2:
        return None
    return np.where(np.isfinite(numbers), numbers, np.nan)
