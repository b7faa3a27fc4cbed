"""Writing a user's file back whole, with columns added."""

import re
import warnings
from collections import deque
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np
import pandas as pd

from ..runtime import user_path
from ._cells import cell_text, column_text
from ._dataset import Dataset, Layout
from ._label_spec import LabelSpec, match_columns
from ._read import open_chunks
from ._streams import PathLike
from .formats._choose import open_output, open_writer, output_format
from .formats._grid import Append
from .formats._table_file import TableFile
from .tables._numbers import looks_like_codes
from .tables._table import Chunk
from .tables._values import Evidence, find_value_kind, read_values

_DECIMALS = 6


def append_columns(
    rows: pd.DataFrame, added: pd.DataFrame, prefix: str, source: object
) -> pd.DataFrame:
    """Append the predictions to the user's columns. Raise if a name is taken."""
    return pd.concat([rows, _prefixed(added, prefix, rows.columns, source)], axis=1)


def _prefixed(added: pd.DataFrame, prefix: str, columns: pd.Index, source: object) -> pd.DataFrame:
    added = added.round(_DECIMALS).add_prefix(prefix)
    taken = {str(name).casefold() for name in columns}
    if clashes := [name for name in added.columns if name.casefold() in taken]:
        raise ValueError(
            f"{source} already has a column {clashes[0]!r}. To keep both, start the new columns' "
            "names with something else: --prefix new_ (prefix= in Python)."
        )
    return added


class TableCopy:
    """A copy being written. Call ``write`` once for each of the ``chunks``, in their order."""

    def __init__(
        self,
        file: TableFile,
        chunks: Iterator[Chunk],
        append: Append,
        target: str,
        prefix: str,
        replace: bool,
    ) -> None:
        self._file, self._chunks, self._append = file, chunks, append
        self._target, self._prefix, self._replace = target, prefix, replace
        self._waiting: deque[Chunk] = deque()
        self._text_columns: set[str] = set()

    def chunks(self) -> Iterator[tuple[pd.DataFrame, Dataset]]:
        """Yield what :func:`read_chunks` does. Chunks may be read ahead of those written."""
        for chunk in self._chunks:
            self._waiting.append(chunk)
            yield chunk.rows, chunk.data

    def write(self, added: pd.DataFrame) -> None:
        """Copy the oldest waiting chunk, with columns that are indexed by row number."""
        self.write_rows(self._waiting.popleft().saved, added)

    def write_rows(self, saved: pd.DataFrame, added: pd.DataFrame) -> None:
        """Copy rows as saved, with columns for some or all of them."""
        names = list(saved.columns)
        places = match_columns(list(added.columns), names) if self._replace else []
        own = {a: names[i] for a, i in zip(added.columns, places, strict=False) if i is not None}
        replaced = added[list(own)].rename(columns=own)
        added = _prefixed(
            added.drop(columns=list(own)), self._prefix, saved.columns, self._file.path
        )
        if self._target == "workbook":
            self._append(pd.concat([replaced, added], axis=1))
            return
        saved = saved.copy(deep=False)
        for name, column in replaced.items():
            cells = saved[name].tolist()
            for position, cell in zip(saved.index.get_indexer(column.index), column, strict=True):
                cells[position] = cell
            saved[name] = pd.Series(cells, saved.index, dtype=object)
        if self._target == "excel" and self._file.format == "csv":
            saved = pd.DataFrame({name: self._typed(column) for name, column in saved.items()})
        if len(added) < len(saved):  # Gaps must not turn whole numbers into floats.
            kinds = {name: added[name].dtype.kind for name in added}
            nullable = {"b": "boolean", "i": "Int64"}
            added = added.astype({n: nullable[k] for n, k in kinds.items() if k in nullable})
        table = pd.concat([saved, added.reindex(saved.index)], axis=1)
        self._append(table.set_axis([*self._header(names), *added.columns], axis=1))

    def _header(self, names: list[str]) -> list[Any]:
        """Return the names as they were written, where the format allows."""
        written = [self._file.header.get(name, name) for name in names]
        if self._target in ("csv", "excel"):
            return written
        texts = list(map(cell_text, written))
        return texts if len(set(texts)) == len(texts) else names

    def _typed(self, column: pd.Series) -> pd.Series:
        """Turn a CSV file's plain numbers into numbers for a sheet. Codes stay text."""
        text = column_text(column).str.strip()
        if looks_like_codes(text):
            self._text_columns.add(str(column.name))
        if column.name in self._text_columns or find_value_kind(text.rename("")) != "number":
            return column
        evidence = Evidence("number")
        evidence.add(text)
        options = self._file.options
        mark = options.decimal or evidence.convention() or "." * (options.separator != ";")
        values = read_values(text, "number", mark)
        plain = text.str.fullmatch(r"-?[\d.,]{1,22}([eE][+-]?\d+)?" if mark else r"-?\d{1,15}")
        plain = plain.to_numpy(bool) & ~np.isnan(values)
        cells = column.to_numpy(object, copy=True)
        cells[plain] = [
            int(v) if v.is_integer() and abs(v) < 1e15 else v for v in values[plain].tolist()
        ]
        return pd.Series(cells, column.index, dtype=object)


@contextmanager
def copy_table(
    source: PathLike,
    output: PathLike,
    labels: LabelSpec = False,
    *,
    like: Layout,
    prefix: str = "",
    replace: bool = False,
    escape_formulas: bool = True,
    **options: Any,
) -> Iterator[TableCopy]:
    """Copy a file chunk by chunk, with added columns. The output appears only once it is whole.

    Titles, blank rows and totals are copied too. A workbook keeps its other sheets and its formats,
    and a Parquet file its types and index.

    Parameters
    ----------
    source, labels, like, **options
        As in :func:`read_chunks`.
    output : str or path
        Its ending chooses the format.
    prefix : str
        Starts the name of each new column.
    replace : bool
        Whether a column that the file has already is overwritten, rather than refused.
    escape_formulas : bool
        As in :func:`write_table`.
    """
    file, chunks = open_chunks(source, labels, like, options)
    path = user_path(output)
    with ExitStack() as stack:
        if _can_edit_workbook(file, path.suffix.lower()):
            from .formats._workbook_copy import copy_workbook

            target = "workbook"
            append = stack.enter_context(
                copy_workbook(stack.enter_context(open_output(path, source)), file)
            )
        else:
            target = output_format(path)
            append = stack.enter_context(open_writer(path, source, escape_formulas, file))
            if target == file.format == "excel":
                file.warn(f"{path} has only the cells of one sheet of {file.path}, unformatted.")
        yield TableCopy(file, chunks, append, target, prefix, replace)


def _can_edit_workbook(file: TableFile, ending: str) -> bool:
    has_header = file.options.header_row != 0 and not (
        file.headerless and not file.options.header_row
    )
    own = ".xlsm" if file.path.suffix.lower() == ".xlsm" else ".xlsx"
    return file.format == "excel" and ending == own and has_header


def add_columns(
    source: PathLike,
    output: PathLike,
    added: pd.DataFrame,
    *,
    like: Layout,
    prefix: str = "",
    replace: bool = False,
    other_rows: bool = True,
    escape_formulas: bool = True,
    **options: Any,
) -> None:
    """Write a file back with columns added, as :func:`copy_table` does, in one call.

    ``added`` is indexed by the rows' numbers in the file, as ``Dataset.row_numbers`` gives them.
    Without ``other_rows``, only its rows are written, in its order, as a plain table.
    """
    with warnings.catch_warnings():
        # The reading that ``added`` came from has given these.
        warnings.filterwarnings(
            "ignore", f"(?!Put an apostrophe|{re.escape(str(user_path(output)))})"
        )
        if other_rows:
            options |= {"prefix": prefix, "replace": replace, "escape_formulas": escape_formulas}
            with copy_table(source, output, like=like, **options) as copy:
                for rows, _ in copy.chunks():
                    copy.write(added.loc[rows.index[rows.index.isin(added.index)]])
            return
        file, chunks = open_chunks(source, False, like, options)
        saved = pd.concat(chunk.saved[chunk.saved.index.isin(added.index)] for chunk in chunks)
        file.above, file.schema, path = [], None, user_path(output)
        with open_writer(path, source, escape_formulas, file) as append:
            copy = TableCopy(file, chunks, append, output_format(path), prefix, replace)
            copy.write_rows(saved.loc[added.index], added)


def saved_rows(source: PathLike, *, like: Layout, **options: Any) -> pd.DataFrame:
    """Return the cells of a file that was read before, as saved, indexed by row number."""
    with warnings.catch_warnings(action="ignore"):  # The first reading has given them.
        return pd.concat(chunk.rows for chunk in open_chunks(source, False, like, options)[1])
