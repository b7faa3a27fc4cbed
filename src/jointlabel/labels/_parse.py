"""The one parser of label matrices and lists of label names."""

from collections import Counter
from typing import Any

import numpy as np
from scipy import sparse

from ..runtime import Rows

_COLLECTIONS = (list, tuple, set, frozenset, np.ndarray)
_ASK_FOR_LISTS = (
    "Give each row a list of label names, such as [['billing'], ['billing', 'refund'], []], "
    "or give a 0/1 matrix with one column a label."
)


def read_cells(Y: Rows, names: list[str] | None) -> tuple[sparse.csr_array, list[str] | None]:
    """Return Y's cells, which store 1 or NaN, and its own label names if it has any.

    ``names`` are the columns to give lists of names. A matrix keeps its own columns.
    """
    if (rows := _name_lists(Y)) is not None:
        return _from_name_lists(rows, names)
    own = _column_names(Y)
    return _from_cells(Y, own), own


def holds_name_lists(Y: Rows) -> bool:
    """Tell whether ``Y`` gives each row's labels by name, and not as columns."""
    return _name_lists(Y) is not None


def numbered_names(n_labels: int) -> list[str]:
    """Return the names of labels that nobody named: "0", "1" and so on."""
    return [str(index) for index in range(n_labels)]


def _column_names(Y: Any) -> list[str] | None:
    if not hasattr(Y, "columns"):
        return None
    if list(Y.columns) == list(range(len(Y.columns))):
        return None
    names = [str(name) for name in Y.columns]
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise ValueError(f"Y has two columns named {repeated[0]!r}. Rename or drop one.")
    return names


def _name_lists(Y: Any) -> list[Any] | None:
    """Return Y's rows if they are collections of names, and None if Y is a matrix."""
    if sparse.issparse(Y) or not hasattr(Y, "__len__") or isinstance(Y, str):
        return None
    if hasattr(Y, "shape"):
        if len(Y.shape) > 1 and Y.shape[1:] != (1,):
            return None
        rows = np.asarray(Y).ravel().tolist()
    else:
        rows = list(Y)
    lists = [row for row in rows if isinstance(row, _COLLECTIONS)]
    named = any(
        isinstance(row, set | frozenset) or (len(row) and isinstance(row[0], str)) for row in lists
    )
    return rows if named or (lists and not any(map(len, lists))) else None


def _from_name_lists(
    rows: list[Any], known: list[str] | None
) -> tuple[sparse.csr_array, list[str]]:
    for index, row in enumerate(rows):
        if not isinstance(row, _COLLECTIONS) or any(name is None or name != name for name in row):
            raise ValueError(f"Row {index} of Y is {row!r}. {_ASK_FOR_LISTS}")
    # Splitting "a; b" or "" leaves padded and empty names. An older model may have learnt some.
    learnt = set(known or ())
    spellings = {str(name) for row in rows for name in row}
    tidy = {name: name if name in learnt else name.strip() for name in spellings}
    tidy = {name: label for name, label in tidy.items() if label or label in learnt}
    found = sorted(set(tidy.values()))
    names = found if known is None else known
    if not names:
        raise ValueError("Y holds no label at all: every row's list is empty.")
    refuse_new_names(found, names)
    position = {name: index for index, name in enumerate(names)}
    columns = [
        sorted({position[tidy[name]] for name in map(str, row) if name in tidy}) for row in rows
    ]
    indices = np.array([column for row in columns for column in row], np.int32)
    indptr = np.cumsum([0, *map(len, columns)], dtype=np.int32)
    cells = (np.ones(len(indices), np.float32), indices, indptr)
    return sparse.csr_array(cells, shape=(len(rows), len(names))), names


def refuse_new_names(found: list[str], known: list[str]) -> None:
    """Raise ``ValueError`` if a name is not among those ``known``."""
    if new := sorted(set(found) - set(known)):
        raise ValueError(f"Y holds the label {new[0]!r}, which the model does not have.")


def _from_cells(Y: Any, names: list[str] | None) -> sparse.csr_array:
    cells = Y if sparse.issparse(Y) else _numbers(Y, names)
    if cells.ndim != 2 or cells.shape[1] == 0:
        raise ValueError(f"Y has shape {cells.shape}, not (rows, labels). {_ASK_FOR_LISTS}")
    matrix = sparse.csr_array(cells, copy=True)
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    wrong = np.flatnonzero((matrix.data != 1) & ~np.isnan(matrix.data))
    if len(wrong):
        row = int(np.searchsorted(matrix.indptr, wrong[0], side="right")) - 1
        raise _wrong_cell(f"{matrix.data[wrong[0]]:g}", row, matrix.indices[wrong[0]], names)
    return matrix.astype(np.float32)


def _numbers(Y: Any, names: list[str] | None) -> np.ndarray:
    if hasattr(Y, "sparse") and hasattr(Y, "columns") and not any(d.fill_value for d in Y.dtypes):
        return Y.sparse.to_coo()
    try:
        cells = np.asarray(Y)
    except ValueError:
        raise ValueError(f"The rows of Y differ in length. {_ASK_FOR_LISTS}") from None
    if cells.dtype.kind in "biuf" or cells.ndim != 2:
        return cells.astype(np.float32) if cells.dtype == np.float16 else cells
    numbers = np.empty(cells.shape)
    for (row, column), cell in np.ndenumerate(cells):
        try:
            numbers[row, column] = np.nan if cell is None or str(cell) == "<NA>" else float(cell)
        except (TypeError, ValueError):
            raise _wrong_cell(repr(str(cell)), row, column, names) from None
    return numbers


def _wrong_cell(value: str, row: int, column: int, names: list[str] | None) -> ValueError:
    place = repr(names[column]) if names else column
    return ValueError(
        f"Y holds the value {value} in column {place}, row {row}. Labels must be 0 or 1, or NaN "
        "where unknown. Recode the column, or give each row a list of label names."
    )
