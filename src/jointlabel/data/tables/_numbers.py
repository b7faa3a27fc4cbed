"""Numbers as people write them: 1,234.5 or 1.234,5, with currencies, percents and brackets."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from .._cells import column_text

_CURRENCY = r"\p{Sc}|[A-Z]{1,2}\$|USD|EUR|GBP|CHF|JPY|CAD|AUD|INR|SEK|NOK|DKK|PLN|kr\.?|zł"
_SPACE = r"[\s\p{Zs}]"
_PLAIN = r"^-?(\d+|\d*\.\d+)([eE][+-]?\d+)?$"
_REWRITES = (
    (f"^({_SPACE}|')+|{_SPACE}+$", ""),
    ("[−–]", "-"),
    (f"^([-+(]?)(?:{_CURRENCY}){_SPACE}*", r"\1"),
    (rf"{_SPACE}*(?:{_CURRENCY}|%)(\)?)$", r"\1"),
    (r"^\((.*)\)$", r"-\1"),
    (r"^([\d.,]+)-$", r"-\1"),
    (r"^\+", ""),
    (f"{_SPACE}|’", "'"),
)


def _pattern(decimal: str) -> str:
    group = "," if decimal == "." else "."
    # The third form is the Indian 12,34,567.
    whole = rf"\d+|[1-9]\d{{0,2}}([{group}']\d{{3}})+|[1-9]\d?([{group}]\d\d)+[{group}]\d{{3}}"
    return rf"^-?(({whole})([{decimal}]\d*)?|[{decimal}]\d+)([eE][+-]?\d+)?$"


def read_numbers(column: pd.Series) -> dict[str, np.ndarray]:
    """Return the column's numbers under each decimal mark, with NaN where a cell has none."""
    if pd.api.types.is_numeric_dtype(column.dtype):
        values = column.to_numpy(dtype=float, na_value=np.nan)
        return dict.fromkeys(".,", np.where(np.isfinite(values), values, np.nan))
    text = pa.chunked_array(pa.array(column_text(column)))
    if _holds(pc.match_substring_regex(text, f"^$|{_PLAIN}")).all():
        readings = _read_plain(text)
    else:
        divisor = np.where(_holds(pc.match_substring(text, "%")), 100, 1)
        text = pc.utf8_normalize(text, "NFKC")
        for pattern, replacement in _REWRITES:
            text = pc.replace_substring_regex(text, pattern, replacement)
        readings = {mark: _convert(text, mark) / divisor for mark in ".,"}
    if not isinstance(column.dtype, pd.StringDtype):
        # A cell that is a number already has no decimal mark to doubt.
        typed = np.array([not isinstance(cell, str) for cell in column.tolist()], dtype=bool)
        readings[","][typed] = readings["."][typed]
    return readings


def looks_like_codes(column: pd.Series) -> bool:
    """Tell whether digits here are names, as in 00123, +44 700 900 or an account number."""
    text = column_text(column)
    return bool(text.str.match(r"\s*'?(0\d+|\d{16,}|\+\d[\d ]{8,})\s*$").any())


def _read_plain(text: pa.ChunkedArray) -> dict[str, np.ndarray]:
    """Take the short way for a column as programs write it, where only 1.234 is in doubt."""
    point = _floats(text, pc.not_equal(text, ""))
    comma = np.where(_holds(pc.match_substring(text, ".")), np.nan, point)
    grouped = _holds(pc.match_substring_regex(text, r"^-?[1-9]\d{0,2}\.\d{3}$"))
    comma[grouped] = np.round(1000 * point[grouped])
    return {".": point, ",": comma}


def _convert(text: pa.ChunkedArray, decimal: str) -> np.ndarray:
    fits = pc.match_substring_regex(text, _pattern(decimal))
    text = pc.replace_substring(text, "," if decimal == "." else ".", "")
    return _floats(pc.replace_substring(pc.replace_substring(text, "'", ""), ",", "."), fits)


def _floats(text: pa.ChunkedArray, fits: pa.ChunkedArray) -> np.ndarray:
    values = np.full(len(text), np.nan)
    # Not through if_else, which garbles sliced text in Arrow 17.
    values[_holds(fits)] = text.filter(fits).cast(pa.float64()).to_numpy()
    return np.where(np.isfinite(values), values, np.nan)


def _holds(mask: pa.ChunkedArray) -> np.ndarray:
    return np.asarray(mask.to_numpy(), dtype=bool)
