"""The columns that a review writes into a copy of the user's file."""

import warnings
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from ...data import NO_TAGS, UNCHECKED_TAGS, Layout, join_tags, match_columns, read_tags
from ._state import DECIDED, Row, Status, Tag

Columns = dict[str, list[Any]]


def tag_columns(
    rows: list[Row], tags: Mapping[int, Tag], layout: Layout, as_lists: bool
) -> Columns:
    """Return a cell of tags for each row, and a cell of those that it was never checked for."""
    decided = [row.status in DECIDED for row in rows]
    late = {
        checked: {number for number, tag in tags.items() if tag.since >= checked}
        for checked in {row.checked for row in rows if row.status in DECIDED}
    }
    unchecked = [
        late[row.checked] - row.on - row.off if row.status in DECIDED else () for row in rows
    ]
    sets = [*(row.tags for row in rows), *unchecked]
    lists = [[tags[number].name for number in sorted(each)] for each in sets]
    joined = None if as_lists else _joined(lists, tags, layout.tag_separator)
    cells, no_tags = (lists, []) if joined is None else (joined, NO_TAGS)
    first, *others = layout.label_columns
    pairs = zip(cells, decided, strict=False)
    columns: Columns = {first: [cell or (no_tags if checked else None) for cell, checked in pairs]}
    columns |= {name: [None] * len(rows) for name in others}
    return columns | {UNCHECKED_TAGS: [cell or None for cell in cells[len(rows) :]]}


def flag_columns(rows: list[Row], tags: Mapping[int, Tag], layout: Layout) -> Columns:
    """Return a column of 1, 0 or "?" for each tag, in place of the label columns of ``layout``."""

    def flag(row: Row, number: int) -> int | str | None:
        if row.status == Status.ACCEPTED or row.knows(number, tags[number]):
            return int(number in row.tags)
        return "?" if row.status in DECIDED else None

    if taken := set(layout.columns) & {tag.name for tag in tags.values()}:
        raise ValueError(f"The tag {min(taken)!r} has the name of a column. Rename the tag.")
    # The column of a tag that was renamed or merged away no longer says anything.
    places = match_columns(layout.label_columns, [tag.name for tag in tags.values()])
    pairs = zip(layout.label_columns, places, strict=True)
    columns: Columns = {name: ["?"] * len(rows) for name, place in pairs if place is None}
    return columns | {tag.name: [flag(row, n) for row in rows] for n, tag in tags.items()}


def _joined(lists: list[list[str]], tags: Mapping[int, Tag], mark: str | None) -> list[str] | None:
    """Join each row's names, or return None if a reader would split them otherwise."""
    cells = join_tags(lists, [tag.name for tag in tags.values()], mark)
    meant = {cell: set(names) for cell, names in zip(cells, lists, strict=True) if cell}
    with suppress(ValueError), warnings.catch_warnings(action="ignore"):
        if list(map(set, read_tags(list(meant)).to_lists())) == list(meant.values()):
            return cells
    return None
