"""A cell of tags: finding what separates them, and splitting it."""

import html
import json
import re
import warnings
from collections import Counter
from collections.abc import Collection
from contextlib import suppress
from typing import Any

from .._cells import GAPS
from .._label_spec import name_key, tidy
from .._options import option, quoted

# In order of trust: a comma may well be part of a tag, when the tags are separated otherwise.
_SEPARATORS = (";", "|", "\n", "\t", "；", "、", "，", ",")
# These are parts of tags as often as not, so the cells must prove them.
_DOUBTFUL_SEPARATORS = ("/", "+", "&", " ")
_ITEM = re.compile(r"""\s*+(?:"((?:[^"\\]|\\.)*+)"|'((?:[^'\\]|\\.)*+)'|([^,]++))""")


def split_tags(cell: str, separator: str, known: Collection[str] = ()) -> list[str]:
    """Return a cell's tags, tidied. A cell that is one of the ``known`` keys stays whole."""
    if known and name_key(cell) in known:
        return [tidy(cell)]
    tags = _listed_tags(cell.strip())
    if tags is None:
        tags = cell.split(separator) if separator else [cell]
        if separator == " ":
            tags = cell.split()
    tidied = (tidy(tag) for tag in tags)
    return [tag for tag in tidied if tag.casefold() not in GAPS and tag != "-"]


def _listed_tags(cell: str) -> list[str] | None:
    """Read a list as JSON, Python, NumPy, PostgreSQL or Stack Exchange writes it."""
    if re.fullmatch(r"(<[^<>]++>)+", cell):
        return [html.unescape(tag) for tag in cell[1:-1].split("><")]
    brackets, inner = cell[:1] + cell[-1:], cell[1:-1]
    if brackets not in ("[]", "{}") and not (brackets == "()" and inner[:1] in "'\""):
        return None
    with suppress(ValueError, RecursionError):
        return _json_tags(json.loads(cell))
    if not re.search("['\"]", inner) and re.search(r"[][;|]", inner):
        return re.split(r"\]\W*\[|[;|]", inner)
    return [re.sub(r"\\(.)", r"\1", "".join(item)) for item in _ITEM.findall(inner)]


def _json_tags(value: Any) -> list[str]:
    if isinstance(value, dict):
        return [tag for tag, on in value.items() if on]
    tags = [item.get("name", item) if isinstance(item, dict) else item for item in value]
    return [
        str(int(tag) if isinstance(tag, float) and tag.is_integer() else tag)
        for tag in tags
        if tag is not None
    ]


def find_tag_separator(cells: Counter[str], known: Collection[str], usual: str, place: str) -> str:
    """Return what separates the tags in these cells, or "" if none holds two.

    ``known`` and ``usual`` are the tag keys and the separator of the training file, if any.
    """
    plain = [
        cell.strip()
        for cell in cells
        if name_key(cell) not in known
        and name_key(cell) not in GAPS
        and _listed_tags(cell.strip()) is None
    ]
    present = [mark for mark in _SEPARATORS if any(mark in cell for cell in plain)]
    if present:
        # A rare semicolon among many commas is a slip, not the separator.
        counts = {mark: sum(mark in cell for cell in plain) for mark in present}
        separator = next(mark for mark in present if 10 * counts[mark] >= max(counts.values()))
        tags = (
            tag for cell in plain for tag in cell.split(separator) if name_key(tag) not in known
        )
        if odd := next((tag for tag in tags if any(mark in tag.strip() for mark in present)), None):
            warnings.warn(
                f"{place}: tags were split at {separator!r}, so {quoted(tidy(odd))} is one tag. "
                f"Correct the cell, or set {option('tag_separator')}.",
                stacklevel=2,
            )
        return separator
    if usual and any(usual in cell for cell in plain):
        return usual
    return _doubtful_separator({name_key(cell) for cell in plain}, set(known), place)


def _doubtful_separator(cells: set[str], known: set[str], place: str) -> str:
    if cells and all(re.fullmatch(r"(#[^\s#]++ ?)+|[\d ]+", cell) for cell in cells):
        return " "
    for mark in _DOUBTFUL_SEPARATORS:
        joined = sorted(cell for cell in cells if mark in cell)
        parts = {part.strip() for cell in joined for part in cell.split(mark)}
        alone = (cells - set(joined)) | known
        if not joined or (2 * len(parts & alone) < len(parts) and len(parts) >= len(joined)):
            continue
        # True tags recur in many combinations, so splitting leaves fewer distinct names.
        split = len(parts - alone) < len(joined) and 2 * len(parts & alone) >= len(parts)
        split = split or 2 * len(parts) <= len(joined)
        outcome, way = ("several tags", "none") if split else ("one tag", mark)
        warnings.warn(
            f"{place}: cells such as {quoted(joined[0])} were read as {outcome}. If that is "
            f"wrong, set {option('tag_separator')} to {way!r}.",
            stacklevel=2,
        )
        if split:
            return mark
    return ""
