"""Parquet files, through Arrow."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from .. import _limits
from .._cells import TEXT, cell_text, is_missing, text_array
from .._options import ReadOptions, quoted
from .._streams import check_unpacked, damaged
from ._grid import CHUNK_CHARACTERS, CHUNK_ROWS, Append, unique_names

_ARROW_ERRORS = (pa.ArrowException, OSError, UnicodeError, OverflowError)


def read_parquet(
    path: Path, options: ReadOptions, expected: Sequence[str]
) -> Iterator[pd.DataFrame]:
    """Yield chunks whose columns keep their Arrow types."""
    with path.open("rb") as source:
        try:
            file = pq.ParquetFile(
                source, buffer_size=2**20, pre_buffer=False, page_checksum_verification=True
            )
            groups = map(file.metadata.row_group, range(file.num_row_groups))
            size = sum(group.total_byte_size for group in groups)
            check_unpacked(path, size)
            n_rows = file.metadata.num_rows
            per_row = max(size // max(n_rows, 1), 8 * len(file.schema_arrow), 1)
            limit = max(1, min(CHUNK_ROWS, CHUNK_CHARACTERS // per_row))
            done = 0
            for batch in file.iter_batches(limit, use_threads=False):
                yield _frame(batch, done, path)
                done += len(batch)
            if done != n_rows:
                raise damaged(path, f"{done:,} of {n_rows:,} rows could be read")
            if not done:
                yield _frame(file.schema_arrow.empty_table(), 0, path)
        except MemoryError:
            raise
        except _ARROW_ERRORS as error:
            raise damaged(path, error) from None


def _frame(batch: pa.RecordBatch | pa.Table, start: int, path: Path) -> pd.DataFrame:
    batch.validate(full=True)
    columns = {}
    for name, column in zip(unique_names(batch.schema.names, path), batch.columns, strict=True):
        if name.startswith("__index_level_"):  # A pandas index with no name.
            continue
        if pa.types.is_dictionary(column.type):
            column = column.cast(column.type.value_type)
        if column.type not in (pa.string(), pa.large_string()):
            columns[name] = pd.arrays.ArrowExtensionArray(column)
        elif (pc.max(pc.utf8_length(column)).as_py() or 0) > _limits.CELL_CHARACTERS:
            raise ValueError(
                f"{path}: a cell of {quoted(name)} has over {_limits.CELL_CHARACTERS:,} "
                "characters, which is the limit. Shorten it."
            )
        else:
            columns[name] = pd.array(column.cast(pa.large_string()), dtype=TEXT)
    return pd.DataFrame(columns, index=pd.RangeIndex(start + 1, start + 1 + len(batch)))


@contextmanager
def write_parquet(file: IO[bytes]) -> Iterator[Append]:
    """Yield a function that appends a DataFrame's rows.

    A column of JSON or Excel cells may change type on its last row, while Parquet needs the
    types first. So the chunks wait in a scratch file until all have been seen.
    """
    with tempfile.TemporaryFile() as spool:
        sizes: list[int] = []
        types: dict[str, pa.DataType] = {}

        def write(rows: pd.DataFrame) -> None:
            table = pa.table({str(name): _array(column) for name, column in rows.items()})
            for field in table.schema:
                types[field.name] = _common_type(types.get(field.name, field.type), field.type)
            sink = pa.BufferOutputStream()
            with pa.ipc.new_stream(sink, table.schema) as stream:
                stream.write_table(table)
            sizes.append(spool.write(sink.getvalue()))

        yield write
        spool.seek(0)
        with pq.ParquetWriter(file, pa.schema(types), write_page_checksum=True) as writer:
            for size in sizes:
                table = pa.ipc.open_stream(spool.read(size)).read_all()
                writer.write_table(pa.table({n: _cast(table[n], types[n]) for n in types}))


def _array(column: pd.Series) -> pa.Array:
    try:
        array = pa.array(column, from_pandas=True)
        # Arrow would turn True into 1.0 and 5 into a date, and Parquet has no empty record.
        kinds = set(map(type, column.dropna())) if column.dtype == object else set()
        if (len(kinds) < 2 or kinds == {int, float}) and "struct<>" not in str(array.type):
            return array
    except (*_ARROW_ERRORS, TypeError):
        pass
    return _as_text(column.tolist())


def _common_type(first: pa.DataType, second: pa.DataType) -> pa.DataType:
    schemas = [pa.schema({"": first}), pa.schema({"": second})]
    try:
        return pa.unify_schemas(schemas, promote_options="permissive").types[0]
    except pa.ArrowException:
        return pa.large_string()


def _cast(column: pa.ChunkedArray, kind: pa.DataType) -> pa.Array:
    if column.type == kind:
        return column
    cells = column.to_pylist()
    return _as_text(cells) if kind == pa.large_string() else pa.array(cells, kind)


def _as_text(cells: list[object]) -> pa.Array:
    texts = pd.Series(text_array([cell_text(cell) for cell in cells]))
    return pa.array(texts.mask([is_missing(cell) for cell in cells])).cast(pa.large_string())
