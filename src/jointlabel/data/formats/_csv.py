"""CSV and TSV files, whatever their separator."""

import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from itertools import chain, islice
from pathlib import Path
from typing import IO, Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ...runtime import spreadsheet_text
from .. import _limits
from .._cells import cell_text, text_array
from .._options import counted, option
from .._streams import inner_name, read_lines
from ._grid import LONG_CELL, SAMPLE_ROWS, Append, grid_chunks
from ._header import Header, Row, find_header, is_empty
from ._plain_tabs import has_plain_tabs, parse_plain_tabs
from ._table_file import TableFile

# Lines never hold a zero byte, so this separator reads a file as one column.
_NO_SEPARATOR = "\0"
_SAMPLE_CHARACTERS = 2_000_000
_MARKDOWN_FENCE = re.compile(r"```\w*")


def read_csv(file: TableFile) -> Iterator[pd.DataFrame]:
    """Yield chunks of text cells, without the apostrophes that guard formulas."""
    path, options = file.path, file.options
    csv.field_size_limit(max(csv.field_size_limit(), _limits.CELL_CHARACTERS))
    with closing(read_lines(path, options.encoding, padded=True)) as lines:
        start, size = [], 0
        for line in islice(lines, SAMPLE_ROWS + (options.header_row or 0)):
            start.append(line)
            if (size := size + len(line)) > _SAMPLE_CHARACTERS:
                break
        declared = start and re.fullmatch(r'"?sep=([^"])"?\s*', start[0], re.IGNORECASE)
        if declared:
            options.separator = options.separator or declared[1]
            start[0] = "\n"
        options.separator = options.separator or _find_separator(start, file)
        source = _Lines(chain(start, lines))
        if options.separator == "\t" and has_plain_tabs(file):
            rows = parse_plain_tabs(source)
        else:
            rows = _parse(source, options.separator, path, _is_padded(start, options.separator))
        sample = list(islice(rows, SAMPLE_ROWS + (options.header_row or 0)))
        header = find_header(sample, file)
        if header is None:
            where = f"row {options.header_row}" if options.header_row else "it"
            raise ValueError(f"{path} has no column names: {where} is empty.")
        header.cells = list(map(_unescaped, header.cells))
        rows = _note_short_rows(chain(sample, rows), header, source, file)
        for chunk in grid_chunks(file, header, list(islice(rows, len(sample))), rows):
            file.above = [list(map(_unescaped, row)) for row in file.above[bool(declared) :]]
            declared = None
            for name, column in chunk.items():
                if (guarded := _matching(pa.array(column), "^'")).any():
                    chunk.loc[guarded, name] = list(map(_unescaped, column[guarded]))
            yield chunk


def _escaped(text: str) -> str:
    """Guard a formula. One that has apostrophes already gains another, so that it reads back."""
    bare = text.lstrip("'")
    return text if spreadsheet_text(bare) == bare else f"'{text}"


def _unescaped(text: Any) -> str:
    return text[1:] if text[:1] == "'" and _escaped(text) != text else text


def _matching(text: pa.Array, pattern: str) -> np.ndarray:
    return np.array(pc.match_substring_regex(text, pattern).fill_null(False), dtype=bool)


def _where(mask: np.ndarray, text: str) -> pa.Array:
    return pa.array(["", text], pa.large_string()).take(mask.astype(np.int8))


def _join(columns: list[pa.Array], separator: str) -> pa.Array:
    return pc.binary_join_element_wise(*columns, pa.scalar(separator, pa.large_string()))


class _Lines:
    """Passes lines on, and remembers the latest."""

    def __init__(self, lines: Iterable[str]) -> None:
        self._lines, self.latest = lines, ""

    def __iter__(self) -> Iterator[str]:
        for self.latest in self._lines:  # noqa: B020
            yield self.latest


def _parse(lines: Iterable[str], separator: str, path: Path, padded: bool) -> Iterator[Row]:
    """Yield the rows, apart from empty lines, numbered as a spreadsheet would show them."""
    if padded:
        lines = (re.sub(rf'" +(?={re.escape(separator)}|\s*$)', '"', line) for line in lines)
    reader = csv.reader(lines, delimiter=separator, strict=True, skipinitialspace=padded)
    number = 0
    try:
        for number, cells in enumerate(reader, 1):
            if len(cells) == 1 and _MARKDOWN_FENCE.fullmatch(cells[0]):
                continue
            # In a file of one column, a quoted blank is a cell.
            if len(cells) > 1 or (cells and (cells[0].strip() or not cells[0])):
                yield number, cells
    except csv.Error as error:
        if "field limit" in str(error):
            cause = LONG_CELL
        elif "end of data" in str(error):
            cause = "a quote is never closed, so the file may be cut off"
        else:
            cause = "text follows a closing quote"
        raise ValueError(
            f"{path}, row {number + 1}: {cause}. Check the quotes there (one inside a quoted cell "
            f'is written ""), or set {option("separator")}.'
        ) from None


def _is_padded(start: list[str], separator: str) -> bool:
    """Tell whether the file puts a space after every separator, as one typed by hand may."""
    first = [line.strip() for line in start if separator in line.strip()][:5]
    return (
        separator != " "
        and bool(first)
        and all(
            separator not in re.sub(r'"[^"]*"', "q", line).replace(f"{separator} ", "")[:-1]
            for line in first
        )
    )


def _find_separator(start: list[str], file: TableFile) -> str:
    usual = "\t,;|" if inner_name(file.path).suffix.lower() in (".tsv", ".tab") else ",;\t|"

    def merit(separator: str) -> tuple[float, ...]:
        sample: list[Row] = []
        with suppress(ValueError):  # The sample may end inside a quoted cell.
            sample.extend(_parse(start, separator, file.path, _is_padded(start, separator)))
        sample = [row for row in sample if not is_empty(row[1])]
        header = find_header(sample, file)
        if header is None:
            return (-1,)
        widths = [len(cells) for number, cells in sample if number >= header.number]
        if separator == _NO_SEPARATOR:
            return (header.matches, 0.5 * bool(header.matches) if header.number else 0.9)
        if len(header.cells) == 1:
            return (-1,)
        if not header.number:  # Text is full of commas, and seldom has a tab.
            return (0, 1 if separator == "\t" else widths.count(len(header.cells)) / len(widths))
        # The rows above the header count against it, or any line could pass for one.
        even = sum(1 if n == widths[0] else 0.75 * (n < widths[0]) for n in widths)
        if len(widths) < len(sample) and even < 0.9 * len(widths) and not header.matches:
            return (-1,)
        return (header.matches, even / len(sample), widths[0])

    return max(usual + _NO_SEPARATOR, key=merit)


def _note_short_rows(
    rows: Iterator[Row], header: Header, source: _Lines, file: TableFile
) -> Iterator[Row]:
    width = max(index for index, name in enumerate(["name", *header.cells]) if name.strip())
    count = first = 0
    for last in rows:
        if len(last[1]) < width and last[0] > header.number and not is_empty(last[1]):
            count, first = count + 1, first or last[0]
        yield last
    if first == last[0] and not source.latest.endswith(("\n", "\r")):
        raise ValueError(
            f"{file.path} seems to be cut off: its last row, {first}, has {len(last[1])} of "
            f"{width} cells. Copy or export it again, or end that row with a line break."
        )
    if count:
        file.warn(
            f"{file.path} has {counted(count, 'row')} with fewer cells than the header, from row "
            f"{first}. The missing cells were read as blank."
        )


@contextmanager
def write_csv(
    file: IO[bytes],
    separator: str,
    encoding: str,
    escape_formulas: bool = True,
    original: TableFile | None = None,
) -> Iterator[Append]:
    """Yield a function that appends a DataFrame's rows."""
    n_escaped, started = 0, False

    def cells(column: pd.Series, alone: bool) -> pa.Array:
        nonlocal n_escaped
        if isinstance(column.dtype, np.dtype) and column.dtype.kind in "iuf" and not alone:
            text = pa.array(column).cast(pa.large_string()).fill_null("")
            if column.dtype.kind == "f":  # Arrow writes 1.0 as 1.
                text = _join([text, _where(_matching(text, r"^-?\d+$"), ".0")], "")
            return text
        if not isinstance(column.dtype, pd.StringDtype):
            column = pd.Series(text_array(list(map(cell_text, column.tolist()))))
        text = pa.table([pa.array(column)], [""])[0].cast(pa.large_string()).combine_chunks()
        text = text.fill_null("")
        if escape_formulas:
            guarded = _matching(text, r"^['\s\pZ\pC]*[=+@-]")
            guarded[guarded] = [_escaped(x) != x for x in text.filter(guarded).to_pylist()]
            if guarded.any():
                text, n_escaped = (
                    _join([_where(guarded, "'"), text], ""),
                    n_escaped + int(guarded.sum()),
                )
        quotes = _where(_matching(text, f'["\\r\\n{separator}]' + "|^$" * alone), '"')
        return _join([quotes, pc.replace_substring(text, '"', '""'), quotes], "")

    def write_line(row: Sequence[object]) -> None:
        line = cells(pd.Series(list(row), dtype=object), len(row) == 1).to_pylist()
        file.write(f"{separator.join(line)}\r\n".encode())

    def write(rows: pd.DataFrame) -> None:
        nonlocal started
        if not started:
            file.write("".encode(encoding))  # The byte-order mark, if any.
            for row in (*(original.above if original else []), list(rows.columns)):
                write_line(row)
            started = True
        if not rows.size:
            return
        lines = _join([cells(column, rows.shape[1] == 1) for _, column in rows.items()], separator)
        if original and original.format == "csv" and rows.iloc[:, 0].hasnans:
            lines = pc.if_else(rows.iloc[:, 0].isna().to_numpy(), "", lines)  # Empty lines stay so.
        listed = pa.LargeListArray.from_arrays([0, len(lines)], lines)
        whole = pc.binary_join(listed, pa.scalar("\r\n", pa.large_string()))
        file.write(whole[0].as_buffer().to_pybytes() + b"\r\n")

    yield write
    if n_escaped and original:
        original.warn(
            f"Put an apostrophe before {counted(n_escaped, 'cell')} that a spreadsheet would run "
            "as a formula; jointlabel reads them back without it. To leave them as they are, write "
            ".xlsx, or set --no-escape-formulas (escape_formulas=False in Python)."
        )
