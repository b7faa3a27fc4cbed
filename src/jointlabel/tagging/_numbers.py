"""The features of rows that are numbers already."""

from typing import Self

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils import check_array

from ..data import match_columns
from ..runtime import Matrix, Rows


class NumberFeatures:
    """Passes a numeric matrix on, with each gap filled by its column's mean in training."""

    def __init__(self, names: list[str] | None) -> None:
        self.names = names

    def fit(self, X: Rows) -> Self:
        """Learn the means."""
        cells = _as_floats(X)
        # A sparse matrix's gaps become 0, as means would cost memory in step with its width.
        self.width, self.means = cells.shape[1], None
        if isinstance(cells, np.ndarray):
            n_known = np.maximum((~np.isnan(cells)).sum(axis=0), 1)
            self.means = np.nansum(cells, axis=0) / n_known
        return self

    def transform(self, X: Rows) -> Matrix:
        """Return floats with no gaps. A DataFrame's columns are matched by name."""
        if self.names and isinstance(X, pd.DataFrame):
            X = select_columns(X, self.names)
        cells = _as_floats(X)
        if cells.shape[1] != self.width:
            raise ValueError(f"X has {cells.shape[1]} features, and the model needs {self.width}.")
        if not np.isnan(cells.data if sparse.issparse(cells) else cells).any():
            return cells
        means = np.zeros(self.width) if self.means is None else self.means
        if not isinstance(cells, np.ndarray):
            filled = np.where(np.isnan(cells.data), means[cells.indices], cells.data)
            return sparse.csr_array((filled, cells.indices, cells.indptr), shape=cells.shape)
        return np.where(np.isnan(cells), means, cells)

    def get_feature_names_out(self) -> np.ndarray:
        """Return the columns' names, or their numbers."""
        return np.array(self.names or [f"x{index}" for index in range(self.width)], object)


def select_columns(table: pd.DataFrame, names: list[str]) -> pd.DataFrame:
    """Return the columns with these names, in this order and spelling."""
    places = match_columns(names, list(map(str, table.columns)))
    if None in places:
        missing = names[places.index(None)]
        raise ValueError(f"The table lacks the column {missing!r}, used in training.")
    return table.iloc[:, places].set_axis(names, axis=1)


def _as_floats(X: Rows) -> Matrix:
    floats = [np.float64, np.float32]
    return check_array(X, "csr", dtype=floats, ensure_all_finite="allow-nan", ensure_min_samples=0)
