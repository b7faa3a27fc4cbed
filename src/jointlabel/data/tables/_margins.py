"""Rows that annotate a table and are not data: units under the header, and totals at the foot."""

import re
import warnings
from collections.abc import Iterator

import pandas as pd

from .._cells import cell_text, is_blank
from .._label_spec import name_key
from ._values import find_value_kind, has_value

_TOTAL = re.compile(r"(grand |sub)?totals?:?|sum:?|summe:?|gesamt:?")
_FIGURE = re.compile(r"\W*\d[\d\W]*|=.*")
_UNIT = re.compile(r"[(\[].{1,12}[)\]]|\D{1,5}")


def drop_margins(chunks: Iterator[pd.DataFrame], place: object) -> Iterator[pd.DataFrame]:
    """Pass chunks on without a first row of units or a last row of totals, with a warning."""
    rows = next(chunks)
    several = len(rows) > 2
    if several and _starts_with_units(rows):
        warnings.warn(f"{place}: left out row {rows.index[0]}, which holds units.", stacklevel=2)
        rows = rows.iloc[1:]
    for following in chunks:
        yield rows
        rows = following
    if several and _is_totals(_filled(rows.iloc[-1])):
        warnings.warn(f"{place}: left out row {rows.index[-1]}, which holds totals.", stacklevel=2)
        rows = rows.iloc[:-1]
    yield rows


def _filled(row: pd.Series) -> dict[str, str]:
    return {name: cell_text(cell).strip() for name, cell in row.items() if not is_blank(cell)}


def _is_totals(cells: dict[str, str]) -> bool:
    first, *others = list(cells.values()) or [""]
    return bool(
        _TOTAL.fullmatch(name_key(first)) and others and all(map(_FIGURE.fullmatch, others))
    )


def _starts_with_units(rows: pd.DataFrame) -> bool:
    cells = _filled(rows.iloc[0])
    return all(
        _UNIT.fullmatch(cell) and find_value_kind(rows[name].iloc[1:]) == "number"
        for name, cell in cells.items()
    ) and any(has_value(rows[name].iloc[:1])[0] for name in cells)
