"""The review page's export, which says who settled each row."""

import enum

import pandas as pd

from .._cells import column_text
from ..formats._table_file import TableFile
from ._view import View

REVIEW_STATUS = "review_status"
UNCHECKED_TAGS = "unchecked_tags"


class ReviewStatus(enum.StrEnum):
    """How a row came by its tags. Only the first three are a person's word."""

    GIVEN = "given"
    CONFIRMED = "confirmed"
    CONFIRMED_EMPTY = "confirmed_empty"
    ACCEPTED = "accepted"
    SKIPPED = "skipped"
    UNTOUCHED = "untouched"


_CHECKED = [status.value for status in list(ReviewStatus)[:3]]
_EVERY = ["", *(status.value for status in ReviewStatus)]


def has_statuses(rows: pd.DataFrame, file: TableFile) -> bool:
    """Recognise the status column by its name and its words."""
    if REVIEW_STATUS not in rows:
        return False
    statuses = _statuses(rows)
    return bool(statuses[statuses != ""].isin(_EVERY).mean() > 0.9) if any(statuses) else False


def read_statuses(view: View, file: TableFile) -> None:
    """Trust the rows that a person settled. One with no status is read as in any file."""
    statuses = _statuses(view.cells)
    view.hidden |= {REVIEW_STATUS, UNCHECKED_TAGS}
    view.checked = statuses.isin(_CHECKED).to_numpy(bool)
    view.untagged = (view.untagged | (statuses != "").to_numpy(bool)) & ~view.checked
    view.left_out[view.checked] = ""
    view.unchecked_tags = view.cells.get(UNCHECKED_TAGS)


def _statuses(rows: pd.DataFrame) -> pd.Series:
    return column_text(rows[REVIEW_STATUS]).str.strip().str.lower()
