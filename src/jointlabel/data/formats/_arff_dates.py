"""ARFF dates, which are written by a pattern of Java's SimpleDateFormat."""

import datetime
import re
from collections.abc import Callable

from .._options import quoted

_FIELDS = {
    **{"y": "%Y", "yy": "%y", "M": "%m", "MMM": "%b", "MMMM": "%B", "d": "%d", "D": "%j"},
    **{"E": "%a", "EEEE": "%A", "H": "%H", "h": "%I", "m": "%M", "s": "%S", "S": "%f", "a": "%p"},
    **{"Z": "%z", "X": "%z", "z": ""},
}
_ZONE_NAME = re.compile(r"\b(?:UTC|[A-Z]{2,4}T)\b(?:[+-]\d\d?(?::?\d\d)?)?")
_EPOCH = datetime.datetime(1970, 1, 1)


def date_reader(pattern: str, name: str) -> Callable[[str], float]:
    """Return a function from a cell to seconds since 1970, as written and without its zone."""
    letters = re.sub("'[^']*'", "", pattern)

    def translate(match: re.Match[str]) -> str:
        if match[2] is None:
            return match[1] or "'"
        if match[2] not in _FIELDS:
            raise ValueError(f"the date pattern of {name} has {match[0]!r}, which is not read.")
        return _FIELDS.get(match[0][:4], _FIELDS[match[2]])

    template = re.sub(r"'([^']*)'|([A-Za-z])\2*", translate, pattern.replace("%", "%%"))

    def read(cell: str) -> float:
        text = _ZONE_NAME.sub("", cell) if "z" in letters else cell
        try:
            moment = datetime.datetime.strptime(text, template)
        except (ValueError, re.error):
            raise ValueError(
                f"{name} has {quoted(cell)}, which does not fit its pattern {quoted(pattern)}."
            ) from None
        return (moment.replace(tzinfo=None) - _EPOCH).total_seconds()

    return read
