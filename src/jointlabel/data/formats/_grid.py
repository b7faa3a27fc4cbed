"""From rows of cells, as CSV and Excel hold them, to tables: finding the header, and chunking."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path
from typing import Any

import pandas as pd

from .. import _limits
from .._cells import cell_text, is_blank, text_array
from .._label_spec import column_key, tidy
from .._options import option, quoted

# Appends a chunk of rows to a file.
Append = Callable[[pd.DataFrame], None]
# A row's number in its file, from 1, and its cells.
Row = tuple[int, list[Any]]
SAMPLE_ROWS = 300
CHUNK_ROWS = 10_000
_CHUNK_CELLS = 1_000_000
CHUNK_CHARACTERS = 8_000_000
_TITLE_ROWS = 50
LONG_CELL = f"a cell has over {_limits.CELL_CHARACTERS:,} characters, which is the limit"


@dataclass
class Header:
    """Where the column names stand among the first rows, and how many expected ones are there."""

    position: int
    matches: int


def find_header(sample: list[Row], expected: Sequence[str], row: int | None) -> Header | None:
    """Find the row of names below any title, among rows that are not empty."""
    wanted = {column_key(name) for name in expected}

    def at(position: int) -> Header:
        names = {column_key(cell_text(cell)[:1000]) for cell in sample[position][1]}
        return Header(position, len(wanted & names))

    if row is not None:
        return next((at(i) for i, (number, _) in enumerate(sample) if number == row), None)
    if not sample:
        return None
    filled = [[cell for cell in cells if not is_blank(cell)] for _, cells in sample]
    usual = sorted(map(len, filled))[len(filled) * 3 // 4]
    top = range(min(len(sample), _TITLE_ROWS))
    likely = next((i for i in top if not _is_title(filled[i], usual)), 0)
    # Expected names outrank the shape, which settles ties.
    return max(map(at, [likely, *top] if wanted else [likely]), key=lambda each: each.matches)


def _is_title(cells: list[object], usual: int) -> bool:
    first = cell_text(cells[0]).strip() if cells else ""
    caption = first.endswith(":") and not cell_text(cells[-1]).strip().endswith(":")
    short = len(cells) < usual
    return (
        caption
        or len(cells) <= usual / 2
        or (short and (len(cells) < usual * 3 // 4 or first.startswith("#") or ": " in first))
    )


def is_empty(cells: list[object]) -> bool:
    """Tell whether a row has nothing in it."""
    return all(map(is_blank, cells))


def unique_names(cells: Iterable[object], path: Path) -> list[str]:
    """Tidy column names, and name those that are blank or repeated."""
    names: dict[str, None] = {}
    counts: dict[str, int] = {}
    for index, cell in enumerate(cells):
        if index == _limits.TABLE_COLUMNS:
            raise ValueError(
                f"{path} has over {index:,} columns, which is the limit. Use LibSVM or sparse ARFF."
            )
        name = base = tidy(cell_text(cell)) or f"Unnamed: {index}"
        while name in names:
            counts[base] = counts.get(base, 1) + 1
            name = f"{base} ({counts[base]})"
        names[name] = None
    return list(names)


def grid_chunks(
    sample: list[Row], rest: Iterator[Row], path: Path, *, text: bool
) -> Iterator[pd.DataFrame]:
    """Yield the rows under ``sample[0]``, the header, indexed by their number in the file."""
    header = sample[0][1]
    # A column with no name counts only if the first rows use it.
    used = {i for _, cells in sample for i, cell in enumerate(cells) if not is_blank(cell)}
    if text:
        used = {index for index in used if index < len(header)}
    width = max(used, default=0) + 1
    unused = [index for index in range(width) if index not in used]
    names = unique_names((header + [None] * width)[:width], path)
    limit = max(1, min(CHUNK_ROWS, _CHUNK_CELLS // width))

    def frame(rows: list[Row]) -> pd.DataFrame:
        columns = list(zip_longest(names, *(cells for _, cells in rows), fillvalue=blank))
        index = pd.Index([number for number, _ in rows], dtype="int64")
        make = text_array if text else lambda cells: pd.Series(cells, index, dtype=object)
        return pd.DataFrame({names[i]: make(columns[i][1:]) for i in sorted(used)}, index=index)

    blank = "" if text else None
    rows: list[Row] = []
    size, first = 0, True
    for source in (sample[1:], rest):
        for number, cells in source:
            if len(cells) > width or unused:
                outside = cells[width:] + [cells[i] for i in unused if i < len(cells)]
                if not is_empty(outside):
                    raise _stray_cell(path, number, outside, text)
            if width > 1 and _repeats(cells, header):
                continue
            rows.append((number, cells[:width]))
            texts = cells if text else [cell for cell in cells if type(cell) is str]
            size += sum(map(len, texts))
            if size > _limits.CELL_CHARACTERS and max(map(len, texts)) > _limits.CELL_CHARACTERS:
                raise ValueError(f"{path}, row {number}: {LONG_CELL}. Shorten it.")
            if len(rows) == limit or size > CHUNK_CHARACTERS:
                yield frame(rows)
                rows, size, first = [], 0, False
    if rows or first:
        yield frame(rows)


def _repeats(cells: list[object], header: list[object]) -> bool:
    """Tell whether a row is the header again, as when exports are joined end to end."""
    if cells[1:] != header[1:]:
        return False
    first = tidy(cell_text(cells[0])).strip('"')
    return first == tidy(cell_text(header[0])) and not first.isdigit()


def _stray_cell(path: Path, number: int, cells: list[object], text: bool) -> ValueError:
    value = next(cell for cell in cells if not is_blank(cell))
    fix = f"Quote cells that hold the separator, or set {option('separator')}" if text else ""
    return ValueError(
        f"{path}, row {number}: {quoted(value)} stands under no column name. "
        f"{fix or 'Name its column, or set'}{' or' * text} {option('header_row')}."
    )
