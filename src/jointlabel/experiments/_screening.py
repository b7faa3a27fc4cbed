"""Looking a data set over as ``train`` does, while keeping every row in its place."""

from collections.abc import Mapping
from typing import NamedTuple, TypeAlias

import numpy as np
import pandas as pd
from scipy import sparse

from ..data import Dataset
from ..labels import Labels
from ..runtime import Rows, count_rows, take_rows
from ..splits import number_groups
from ..tagging import screen

Source: TypeAlias = Dataset | tuple[Rows, Rows]


class CheckedRows(NamedTuple):
    """A data set's rows, without the columns that must not be features.

    A row and its copies share a number in ``originals``. ``groups`` joins those with the
    ``user_groups``, and is None if there are neither.
    """

    X: Rows
    Y: Labels
    originals: np.ndarray
    user_groups: np.ndarray | None
    groups: np.ndarray | None

    @property
    def n_copies(self) -> int:
        """The number of rows that repeat an earlier one."""
        return len(self.originals) - len(np.unique(self.originals))


def check_rows(
    data: Source, groups: Rows | str | None, columns: Mapping[str, str] | None
) -> CheckedRows:
    """Find the copies, and warn of leaks and doubtful tags."""
    X, Y = (data.X, data.labels) if isinstance(data, Dataset) else (data[0], Labels.parse(data[1]))
    if Y is None:
        raise ValueError(f"{data!r} has no labels to score against.")
    X, Y = take_rows(X, slice(None)) if sparse.issparse(X) else X, Labels.parse(Y, Y.label_names)
    listed = None if groups is None or isinstance(groups, str) else np.asarray(groups)
    for argument, values in (("X", X), ("groups", listed)):
        if values is not None and (n_rows := count_rows(values)) != len(Y):
            raise ValueError(f"{argument} has {n_rows} rows, but Y has {len(Y)}.")
    # A row that is not screened keeps a number of its own, past those of the others.
    originals, joined = len(Y) + np.tile(np.arange(len(Y)), (2, 1))
    if not _can_be_screened(X) and not isinstance(groups, str):
        joined = None if listed is None else number_groups(listed)
        return CheckedRows(X, Y, originals, listed, joined)

    arguments = [data] if isinstance(data, Dataset) else data
    screened = screen(*arguments, groups=groups, columns=columns)
    screened.warn_of_leaks()
    positions, copies = screened.examples.positions, screened.copies
    originals[positions], joined[positions] = copies.originals, copies.groups
    if screened.set_aside and isinstance(X, pd.DataFrame):
        X = X.drop(columns=list(screened.set_aside))
    Y = _in_places(Labels.parse(screened.examples.labels, Y.names), positions, len(Y))
    user_groups = joined if isinstance(groups, str) else listed
    is_grouped = groups is not None or copies.n_copies
    return CheckedRows(X, Y, originals, user_groups, joined if is_grouped else None)


def _in_places(labels: Labels, positions: np.ndarray, n_rows: int) -> Labels:
    """Return n rows, which have ``labels`` at ``positions`` and are unknown elsewhere."""
    blank = sparse.csr_array(np.full((1, labels.n_labels), np.nan, np.float32))
    sources = np.full(n_rows, len(labels))
    sources[positions] = np.arange(len(labels))
    return Labels(sparse.vstack([labels.matrix, blank], format="csr")[sources], labels.names)


def _can_be_screened(X: Rows) -> bool:
    """Tell a table, a matrix or texts from what only the user's own pipeline understands."""
    if isinstance(X, pd.DataFrame) or sparse.issparse(X):
        return True
    if all(isinstance(row, str) for row in X):
        return True
    first = np.asarray(take_rows(X, [0]))
    return (
        first.ndim == 2
        and first.dtype.kind in "biuf"
        and len({np.asarray(row).size for row in X}) == 1
    )
