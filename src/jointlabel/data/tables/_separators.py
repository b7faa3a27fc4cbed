"""Finding what separates the tags in a column's cells."""

import re
import warnings
from collections.abc import Collection

from .._label_spec import name_key, tidy
from .._options import option, quoted
from ._tag_cells import outside_groups, split_outside_groups

# In order of trust: a comma may well be part of a tag, when the tags are separated otherwise.
_SEPARATORS = (";", "|", "\n", "\t", "；", "、", "，", ",")
# These are parts of tags as often as not, so the cells must prove them.
_DOUBTFUL_SEPARATORS = ("#", "/", "+", "&", " ")
# Tags that hold no spaces: hashtags and numbers, or fastText's labels and addresses.
_SPACED = re.compile(r"(#[^\s#]++ ?)++|[-\d ]+")
_ADDRESSES = re.compile(r"((__label__|https?://)\S++ ?){2,}+")


def find_tag_separator(
    cells: list[str], known: Collection[str], usual: str, given: bool, place: object
) -> str:
    """Return what separates the tags in these cells, or "" if none holds two.

    ``known`` and ``usual`` are the tag keys and the separator of the training file, if any, and
    ``given`` tells whether the user chose that separator.
    """
    visible = [outside_groups(cell) for cell in cells]
    every = "\0".join(visible)
    if given and (not usual or usual in every):
        return usual
    marks = dict.fromkeys([usual, *_SEPARATORS] if usual in _SEPARATORS else _SEPARATORS)
    counts = {mark: sum(mark in cell for cell in visible) for mark in marks if mark in every}
    names = "\0".join(known)
    counts = {mark: n for mark, n in counts.items() if mark not in names} or counts
    if usual and usual in every and not counts:
        return usual
    if not counts:
        if given:
            return usual
        return _doubtful_separator({name_key(cell) for cell in visible}, set(known), place)
    # A rare semicolon among many commas is a slip, not the separator.
    separator = next(mark for mark, n in counts.items() if 10 * n >= max(counts.values()))
    tags = (tag for cell in cells for tag in split_outside_groups(cell, separator))
    if given or (usual not in ("", " ", *_SEPARATORS) and usual in every):
        # Another separator displaces the training file's only if it brings out known tags.
        return separator if any(name_key(tag) in known for tag in tags) else usual
    for tag in tags if len(counts) > 1 else ():
        if any(m in outside_groups(tag.strip()) for m in counts) and name_key(tag) not in known:
            warnings.warn(
                f"{place}: tags were split at {separator!r}, so {quoted(tidy(tag))} is one tag. "
                f"Correct the cell, or set {option('tag_separator')}.",
                stacklevel=2,
            )
            break
    return separator


def _doubtful_separator(cells: set[str], known: set[str], place: object) -> str:
    if (cells and all(map(_SPACED.fullmatch, cells))) or any(map(_ADDRESSES.fullmatch, cells)):
        return " "
    cells = {cell for cell in cells if "\0" not in cell}
    for mark in _DOUBTFUL_SEPARATORS:
        joined = sorted(cell for cell in cells if mark in cell[1:-1])
        parts = {part.strip() for cell in joined for part in split_outside_groups(cell, mark)}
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
