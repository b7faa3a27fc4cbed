"""What reading a file returns."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from scipy import sparse

from ..runtime import Matrix

_DENSE_LABEL_CELLS = 200_000_000


@dataclass
class Layout:
    """What a second file must share with the one that a model was trained on. Plain state.

    Attributes
    ----------
    format : {"table", "arff", "libsvm"}
    label_names : list of str
    label_columns : list of str
        The columns or attributes that hold the labels.
    tag_separator : str or None
        What separates tags in the one label column, or "" if no cell had two. None when each
        label has a column of its own.
    blank_tags : {"none", "unknown"} or None
        The option given in training.
    columns : list of str
        The columns or attributes that hold the features.
    column_kinds : dict of str to str
        The columns of a table to read as "number" or "date". Other kinds have no effect.
    conventions : dict of str to str
        The decimal mark or date order of those columns, for a file that leaves it in doubt.
    nominal_values : dict of str to list of str
        The values of each nominal ARFF feature, in the order that codes them.
    numeric : bool
        Whether X is numbers, rather than a DataFrame that needs ``TableFeatures``.
    sparse : bool
    n_features, index_base : int
        The width of a LibSVM file, and the index of its first feature.
    """

    format: str
    label_names: list[str]
    label_columns: list[str] = field(default_factory=list)
    tag_separator: str | None = None
    blank_tags: str | None = None
    columns: list[str] = field(default_factory=list)
    column_kinds: dict[str, str] = field(default_factory=dict)
    conventions: dict[str, str] = field(default_factory=dict)
    nominal_values: dict[str, list[str]] = field(default_factory=dict)
    numeric: bool = True
    sparse: bool = False
    n_features: int = 0
    index_base: int = 0


@dataclass(eq=False, repr=False)
class Dataset:
    """The features and labels of a file.

    Attributes
    ----------
    name : str
    X : ndarray, csr_array or DataFrame of shape (n_rows, n_features)
        Numbers, or for a table a DataFrame to give to ``TableFeatures``.
    Y : ndarray or csr_array of shape (n_rows, n_labels), or None
        0/1 as int8, or as floats with NaN if some cells are unknown. Sparse only if a dense
        array would be huge. None if a file read with ``like=`` has no labels.
    feature_names, label_names : list of str
    layout : Layout
        Pass it as ``like=`` to read another file in the same way.
    split : tuple of two ndarrays, or None
        The training and test rows of a catalogue set's published split.
    """

    name: str
    X: "Matrix | pd.DataFrame"
    Y: "Matrix | None"
    feature_names: list[str]
    label_names: list[str]
    layout: Layout
    split: tuple[np.ndarray, np.ndarray] | None = None

    def __repr__(self) -> str:
        return (
            f"Dataset({self.name!r}, {self.X.shape[0]:,} rows, {self.X.shape[1]:,} features, "
            f"{len(self.label_names):,} labels)"
        )


def compact_labels(Y: Matrix) -> Matrix:
    """Return a 0/1/NaN matrix in the form that ``Dataset.Y`` promises."""
    unknown = np.isnan(Y.data if sparse.issparse(Y) else Y).any()
    Y = Y.astype(np.float64 if unknown else np.int8, copy=False)
    if sparse.issparse(Y) and (unknown or Y.shape[0] * Y.shape[1] <= _DENSE_LABEL_CELLS):
        return Y.toarray()
    return Y


def narrow_csr(matrix: sparse.sparray | np.ndarray) -> sparse.csr_array:
    """Return a tidy CSR array, with the 32-bit indices that scikit-learn's solvers need."""
    matrix = sparse.csr_array(matrix)
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    if max(matrix.nnz, *matrix.shape) < 2**31:
        matrix.indices = matrix.indices.astype(np.int32, copy=False)
        matrix.indptr = matrix.indptr.astype(np.int32, copy=False)
    return matrix
