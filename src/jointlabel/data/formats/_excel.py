"""Excel workbooks, through openpyxl's streaming modes."""

import datetime
import math
import re
import warnings
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from decimal import Decimal
from itertools import islice
from pathlib import Path
from typing import IO, Any

import openpyxl
import pandas as pd
from openpyxl.cell import WriteOnlyCell
from openpyxl.writer.excel import ExcelWriter

from .._cells import cell_text, is_missing
from .._options import ReadOptions, listed, option, quoted
from .._streams import check_unpacked, damaged
from ._grid import SAMPLE_ROWS, Append, Row, find_header, grid_chunks, is_empty

_MAX_ROWS, _MAX_COLUMNS, _MAX_CHARACTERS = 1_048_576, 16_384, 32_767
# The format spells a character that XML forbids as _x0001_.
_ESCAPED = re.compile("_x(00[01][0-9A-F]|005F|FFF[EF])_")
_BARE_FORMULA = re.compile(rb'<c (?![^<>]*t="str")[^<>]*><f>[^<]*</f>(<v ?/>|<v></v>|</c>)')
_FORBIDDEN = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


def read_excel(path: Path, options: ReadOptions, expected: Sequence[str]) -> Iterator[pd.DataFrame]:
    """Yield chunks of one sheet's cells, in their own types."""
    with path.open("rb") as file, closing(_open_workbook(file, path)) as workbook:
        found = []
        for sheet in _candidate_sheets(workbook, options.sheet, path):
            rows = _rows(sheet, path)
            sample = list(islice(rows, SAMPLE_ROWS + (options.header_row or 0)))
            if header := find_header(sample, expected, options.header_row):
                sample = sample[header.position :]
                merit = (header.matches, len(sample) > 1, len(sample[0][1]) > 1)
                found.append((merit, sheet.title, sample, rows))
        if not found:
            where = f"row {options.header_row}" if options.header_row else "the sheet"
            raise ValueError(f"{path} has no column names: {where} is empty.")
        best, title, sample, rows = max(found, key=lambda each: each[0])
        if others := [name for merit, name, *_ in found if merit == best and name != title]:
            warnings.warn(
                f"{path}: read the sheet {quoted(title)}, and not {listed(others)}. Choose with "
                f"{option('sheet')}.",
                stacklevel=2,
            )
        options.sheet = title
        yield from grid_chunks(sample, rows, path, text=False)


def _open_workbook(file: IO[bytes], path: Path) -> Any:
    with _as_damage(path), zipfile.ZipFile(file) as archive:
        size = sum(member.file_size for member in archive.infolist())
        names = archive.namelist()
    if not any(name.casefold().startswith("xl/") for name in names):
        kind = "a model file" if "manifest.json" in names else "a zip archive, but no workbook"
        raise ValueError(f"{path} is {kind}. Name a file of data here.")
    check_unpacked(path, size)
    with _as_damage(path), zipfile.ZipFile(file) as archive:
        sheets = [name for name in names if name.startswith("xl/worksheets/")]
        calculated = not any(_has_bare_formula(archive, name) for name in sheets)
    if not calculated:
        warnings.warn(
            f"{path} has formulas that were never calculated, which were read as text. To read "
            "their results, open and save it in a spreadsheet.",
            stacklevel=2,
        )
    with _as_damage(path):
        return openpyxl.load_workbook(file, read_only=True, data_only=calculated, keep_links=False)


def _has_bare_formula(archive: zipfile.ZipFile, name: str) -> bool:
    """Look for a formula with no stored result, which would otherwise read as a blank."""
    with archive.open(name) as member:
        tail = b""
        while block := member.read(2**20):
            if b"</f>" in tail + block and _BARE_FORMULA.search(tail + block):
                return True
            tail = block[-10_000:]
    return False


@contextmanager
def _as_damage(path: Path) -> Iterator[None]:
    """Word openpyxl's errors, which on a damaged file can be of any type."""
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="openpyxl")  # They concern styles.
            yield
    except MemoryError:
        raise
    except Exception as error:
        raise damaged(path, error) from None


def _candidate_sheets(workbook: Any, wanted: str | int | None, path: Path) -> list[Any]:
    sheets = workbook.worksheets
    if wanted is None:
        return [sheet for sheet in sheets if sheet.sheet_state == "visible"]
    named = [sheet for sheet in sheets if sheet.title.casefold() == str(wanted).casefold()]
    numbered = [sheet for number, sheet in enumerate(sheets, 1) if str(number) == str(wanted)]
    if chosen := numbered if isinstance(wanted, int) else named or numbered:
        return chosen
    raise ValueError(
        f"{path} has no sheet {quoted(wanted)}. Set {option('sheet')} to one of "
        f"{listed(sheet.title for sheet in sheets)}."
    )


def _rows(sheet: Any, path: Path) -> Iterator[Row]:
    sheet.reset_dimensions()  # Some programs declare too few rows.
    rows = enumerate(sheet.iter_rows(), 1)
    while True:
        with _as_damage(path):
            some = [(number, list(map(_value, row))) for number, row in islice(rows, 100)]
        if not some:
            return
        if some[-1][0] > _MAX_ROWS:
            raise damaged(path, "more rows than a sheet can have")
        for number, cells in some:
            while cells and cells[-1] is None:
                cells.pop()
            if not is_empty(cells):
                yield number, cells


def _value(cell: Any) -> Any:
    value = cell.value
    if type(value) is str and "_x" in value:
        return _ESCAPED.sub(lambda match: chr(int(match[1], 16)), value)
    if type(value) is int and cell.has_style and re.fullmatch("00+", cell.number_format):
        return str(value).zfill(len(cell.number_format))  # The user sees 00123.
    return value


@contextmanager
def write_excel(file: IO[bytes]) -> Iterator[Append]:
    """Yield a function that appends a DataFrame's rows."""
    workbook = openpyxl.Workbook(write_only=True)
    sheet = workbook.create_sheet()
    count = 0

    def write(rows: pd.DataFrame) -> None:
        nonlocal count
        header = [] if count else [list(rows.columns)]
        count += len(header) + len(rows)
        if count > _MAX_ROWS or rows.shape[1] > _MAX_COLUMNS:
            raise ValueError(
                f"An Excel sheet holds {_MAX_ROWS:,} rows and {_MAX_COLUMNS:,} columns at most. "
                "Write .csv or .parquet instead."
            )
        columns = [column.tolist() for _, column in rows.items()]
        for cells in (*header, *zip(*columns, strict=True)):
            sheet.append([_cell(sheet, cell) for cell in cells])

    try:
        yield write
        # workbook.save would leave its zip open on a full disk, to fail again when collected.
        with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
            ExcelWriter(workbook, archive).write_data()
    finally:
        if not sheet.closed:
            with suppress(Exception):  # The first error is the one to report.
                sheet.close()


def _cell(sheet: Any, value: Any) -> Any:
    if is_missing(value) or (isinstance(value, str) and not value):
        return None
    # Excel rounds whole numbers to 15 digits.
    if isinstance(value, int | Decimal) and -(10**15) < value < 10**15:
        return value
    if isinstance(value, float) and math.isfinite(value):
        return value
    # It has no time zones, and no years before 1900.
    fits = getattr(value, "tzinfo", None) is None and getattr(value, "year", 1900) >= 1900
    if fits and isinstance(value, datetime.date | datetime.time | datetime.timedelta):
        return value
    text = cell_text(value).encode(errors="replace").decode()
    text = _FORBIDDEN.sub(lambda match: f"_x{ord(match[0]):04X}_", text)
    if len(text) > _MAX_CHARACTERS:
        raise ValueError(
            f"An Excel cell holds {_MAX_CHARACTERS:,} characters at most, and {quoted(text)} has "
            f"{len(text):,}. Write .csv or .parquet instead."
        )
    cell = WriteOnlyCell(sheet, text)
    cell.data_type = "s"  # Never a formula.
    return cell
