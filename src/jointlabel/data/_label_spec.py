"""From what a user gives as ``labels`` to the columns that hold them."""

import fnmatch
import os
import re
import unicodedata
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TypeAlias

from ..runtime import suggestion
from ._options import listed, option, quoted

# Names, a pattern, a count of columns or a Mulan file. False reads no labels, and None the usual.
LabelSpec: TypeAlias = str | os.PathLike[str] | Iterable[str | int] | int | None

_ON = {"1", "yes", "y", "true", "t", "x", "on", "✓", "✔", "ja", "wahr", "oui", "vrai", "sí", "si"}
_OFF = {"0", "no", "n", "false", "f", "off", "-", "nein", "falsch", "non", "faux"}
_INVISIBLE = dict.fromkeys(map(ord, "\ufeff\u200b\u200e\u200f\u2060"))


def tidy(text: str) -> str:
    """Return a name without stray spaces or invisible marks, and with its accents composed."""
    if not text.isascii():
        text = unicodedata.normalize("NFC", text.translate(_INVISIBLE))
    return " ".join(text.split())


def name_key(text: str) -> str:
    """Return what two spellings of one tag or category share."""
    key = tidy(text if text.isascii() else unicodedata.normalize("NFKC", text)).casefold()
    return key.removesuffix(".") or key


def truth(text: str) -> int | None:
    """Return 1 or 0 for the usual spellings of yes and no, and None for anything else."""
    word = re.sub(r"^([01])[.,]0+$", r"\1", name_key(text))
    return 1 if word in _ON else 0 if word in _OFF else None


def match_columns(wanted: Sequence[str], columns: Sequence[str]) -> list[int | None]:
    """Find each name among ``columns``: as spelt, or else whatever its case and spacing."""
    exact = {name: index for index, name in enumerate(columns)}
    found = [exact.get(name) for name in wanted]
    if None in found:
        loose: dict[str, int | None] = {}
        for index in set(range(len(columns))) - set(found):
            key = column_key(columns[index])
            loose[key] = None if key in loose else index
        found = [
            loose.pop(column_key(name), None) if index is None else index
            for name, index in zip(wanted, found, strict=True)
        ]
    return found


def require_columns(wanted: Sequence[str], columns: Sequence[str], place: object) -> list[int]:
    """Find each name among ``columns``, or raise an error that names those missing."""
    found = match_columns(wanted, columns)
    if missing := [name for name, index in zip(wanted, found, strict=True) if index is None]:
        raise ValueError(
            f"{place} lacks the column{'s' * (len(missing) > 1)} {listed(missing)}, used in "
            f"training. It has {listed(columns) or 'no others'}. Rename or add what is missing."
        )
    return [index for index in found if index is not None]


def select_labels(spec: LabelSpec, columns: Sequence[str], path: Path, hint: str = "") -> list[int]:
    """Return the positions of the columns that ``spec`` names. ``hint`` ends any error."""
    if not isinstance(spec, Iterable):
        items = [str(spec)]
    elif not isinstance(spec, str):
        items = [str(item) for item in spec]
    elif match_columns([spec], columns) != [None]:
        items = [spec]
    else:
        items = [item.strip() for item in spec.split(",") if item.strip()]
    chosen: list[int] = []
    for item, index in zip(items, match_columns(items, columns), strict=True):
        found = _expand(item, columns) if index is None else [index]
        if not found:
            raise ValueError(
                f"{path} has no column that fits {quoted(item)}, given as {option('labels')}."
                f"{suggestion(item, columns)}{hint}"
            )
        chosen += found
    if not chosen:
        raise ValueError(f"{option('labels')} names no column of {path}.{hint}")
    return list(dict.fromkeys(chosen))


def _expand(item: str, columns: Sequence[str]) -> list[int]:
    positions = list(range(len(columns)))
    if count := re.fullmatch(r"(first:|last:|-|)([0-9]{1,9})", item):
        n = int(count[2])
        if not 0 < n <= len(columns):
            return []
        return positions[-n:] if count[1] in ("last:", "-") else positions[:n]
    pattern = name_key(item)
    return [i for i in positions if fnmatch.fnmatchcase(name_key(columns[i]), pattern)]


def column_key(name: str) -> str:
    """Return what two spellings of one column name share."""
    return re.sub(r"[\s_-]+", "_", name_key(name))
