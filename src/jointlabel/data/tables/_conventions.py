"""Settling each column's decimal mark or date order, once for a whole file."""

import re
import warnings

from .._options import ReadOptions, option, quoted
from ._values import Evidence

_SETTINGS = {"number": ("decimal", "'.' or ','"), "date": ("date_order", "dmy, mdy or ymd")}


def settle_conventions(
    evidence: dict[str, Evidence], options: ReadOptions, trained: dict[str, str], place: object
) -> dict[str, str]:
    """Return each column's convention, or "" where no cell needs one.

    The user's option comes first, then the column's own cells, then the other columns, then the
    training file (``trained``), then custom. A doubt that is left raises an error.
    """
    conventions = {}
    for name, column in evidence.items():
        setting, choices = _SETTINGS[column.kind]
        others = {each.convention() for each in evidence.values() if each.kind == column.kind}
        others.discard("")
        given = getattr(options, setting)
        if given and not column.allows(given):
            warnings.warn(
                f"{place}: some cells of {quoted(name)} do not fit {option(setting)} {given!r}, "
                "and were read in the way that they do fit.",
                stacklevel=2,
            )
        convention = given or column.convention()
        if not convention and len(others) == 1 and column.allows(*others):
            (convention,) = others
        if not convention and column.doubtful:
            row, cell = column.doubtful
            doubt = f"{place}, row {row}: {quoted(cell)} in {quoted(name)} can be read in two ways."
            custom = _by_custom(column.kind, cell, options.separator)
            # A comma-separated file says more about its numbers than the training file does.
            inherited = "" if custom == "." and options.separator == "," else trained.get(name)
            convention = inherited or custom
            if not convention or not column.allows(convention):
                raise ValueError(f"{doubt} Set {option(setting)} to {choices}.")
            if convention != custom or "," in cell:
                warnings.warn(
                    f"{doubt} It was read with {convention!r}"
                    f"{', as in training' * bool(inherited)}. To change that, set "
                    f"{option(setting)}.",
                    stacklevel=2,
                )
        conventions[name] = convention
    return conventions


def _by_custom(kind: str, cell: str, separator: str | None) -> str:
    if kind == "date":
        return "dmy" if re.match(r"\d+\. ?\d+\.", cell) else ""
    # Where the decimal mark is a comma, spreadsheets separate cells by semicolons.
    return "." if separator == "," or (separator != ";" and "," not in cell) else ""
