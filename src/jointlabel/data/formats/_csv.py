"""CSV and TSV files, whatever their separator."""

import csv
import io
import re
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from itertools import chain, islice
from pathlib import Path
from typing import IO

import pandas as pd

from ...runtime import spreadsheet_text
from .. import _limits
from .._cells import cell_text
from .._options import ReadOptions, option
from .._streams import find_encoding, inner_name, read_lines
from ._grid import LONG_CELL, SAMPLE_ROWS, Append, Row, find_header, grid_chunks
from ._plain_tabs import has_plain_tabs, parse_plain_tabs

# Lines never hold a zero byte, so this separator reads a file as one column.
_NO_SEPARATOR = "\0"
_SAMPLE_CHARACTERS = 2_000_000


def read_csv(path: Path, options: ReadOptions, expected: Sequence[str]) -> Iterator[pd.DataFrame]:
    """Yield chunks of text cells. Whatever is found about the file is noted in ``options``."""
    csv.field_size_limit(max(csv.field_size_limit(), _limits.CELL_CHARACTERS))
    options.encoding = options.encoding or find_encoding(path)
    with closing(read_lines(path, options.encoding, padded=True)) as lines:
        start, size = [], 0
        for line in islice(lines, SAMPLE_ROWS + (options.header_row or 0)):
            start.append(line)
            if (size := size + len(line)) > _SAMPLE_CHARACTERS:
                break
        if start and (declared := re.fullmatch(r'"?sep=([^"])"?\s*', start[0], re.IGNORECASE)):
            options.separator = options.separator or declared[1]
            start[0] = "\n"
        options.separator = options.separator or _find_separator(start, path, options, expected)
        source = _Lines(chain(start, lines))
        if options.separator == "\t" and has_plain_tabs(path, options.encoding):
            rows = parse_plain_tabs(source)
        else:
            rows = _parse(source, options.separator, path, _is_padded(start, options.separator))
        sample = list(islice(rows, SAMPLE_ROWS + (options.header_row or 0)))
        header = find_header(sample, expected, options.header_row)
        if header is None:
            where = f"row {options.header_row}" if options.header_row else "it"
            raise ValueError(f"{path} has no column names: {where} is empty.")
        below = _note_short_rows(chain(sample[header.position :], rows), source, path)
        yield from grid_chunks(list(islice(below, SAMPLE_ROWS)), below, path, text=True)


class _Lines:
    """Passes lines on, and remembers the latest."""

    def __init__(self, lines: Iterable[str]) -> None:
        self._lines, self.latest = lines, ""

    def __iter__(self) -> Iterator[str]:
        for self.latest in self._lines:  # noqa: B020
            yield self.latest


def _parse(lines: Iterable[str], separator: str, path: Path, padded: bool) -> Iterator[Row]:
    """Yield the rows that are not empty, numbered as a spreadsheet would show them."""
    if padded:
        lines = (re.sub(rf'" +(?={re.escape(separator)}|\s*$)', '"', line) for line in lines)
    reader = csv.reader(lines, delimiter=separator, strict=True, skipinitialspace=padded)
    number = 0
    try:
        for number, cells in enumerate(reader, 1):
            if len(cells) == 1 and re.fullmatch(r"```\w*", cells[0]):
                continue  # Pasted with its Markdown fence.
            # In a file of one column, a quoted blank is a cell.
            if any(map(str.strip, cells)) or (separator == _NO_SEPARATOR and cells == [""]):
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


def _find_separator(
    start: list[str], path: Path, options: ReadOptions, expected: Sequence[str]
) -> str:
    def merit(separator: str) -> tuple[float, ...]:
        sample: list[Row] = []
        with suppress(ValueError):  # The sample may end inside a quoted cell.
            sample.extend(_parse(start, separator, path, _is_padded(start, separator)))
        header = find_header(sample, expected, options.header_row)
        if header is None:
            return (-1,)
        widths = [len(cells) for _, cells in sample[header.position :]]
        if separator == _NO_SEPARATOR:
            return (header.matches, 0.5 if header.matches else 0.0)
        if widths[0] == 1:
            return (-1,)
        # The rows above the header count against it, or any line could pass for one.
        even = sum(1 if n == widths[0] else 0.75 * (n < widths[0]) for n in widths)
        if header.position and even < 0.9 * len(widths) and not header.matches:
            return (-1,)
        return (header.matches, even / len(sample), widths[0])

    usual = "\t,;|" if inner_name(path).suffix.lower() in (".tsv", ".tab") else ",;\t|"
    return max(usual + _NO_SEPARATOR, key=merit)


def _note_short_rows(rows: Iterator[Row], source: _Lines, path: Path) -> Iterator[Row]:
    header = last = next(rows)
    yield header
    width = max(index for index, name in enumerate(["name", *header[1]]) if name.strip())
    count = first = 0
    for last in rows:
        if len(last[1]) < width:
            count, first = count + 1, first or last[0]
        yield last
    if first == last[0] and not source.latest.endswith(("\n", "\r")):
        raise ValueError(
            f"{path} seems to be cut off: its last row, {first}, has {len(last[1])} of {width} "
            "cells. Copy or export it again, or end that row with a line break."
        )
    if count:
        warnings.warn(
            f"{path} has {count:,} row{'s' * (count > 1)} with fewer cells than the header, from "
            f"row {first}. The missing cells were read as blank.",
            stacklevel=2,
        )


@contextmanager
def write_csv(file: IO[bytes], separator: str, encoding: str) -> Iterator[Append]:
    """Yield a function that appends a DataFrame's rows."""
    with io.TextIOWrapper(file, encoding, errors="backslashreplace", newline="") as text:
        # Python quotes a lone carriage return only if the line ending has one.
        writer = csv.writer(text, delimiter=separator, lineterminator="\r\n")
        started = False

        def write(rows: pd.DataFrame) -> None:
            nonlocal started
            if not started:
                writer.writerow([spreadsheet_text(str(name)) for name in rows.columns])
                started = True
            columns = (
                [spreadsheet_text(cell_text(cell)) for cell in column.tolist()]
                for _, column in rows.items()
            )
            writer.writerows(zip(*columns, strict=True))

        yield write
