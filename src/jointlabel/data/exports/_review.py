"""The review page's export, which says who settled each row."""

import enum

import pandas as pd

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
_EVERY = [status.value for status in ReviewStatus]


def has_statuses(rows: pd.DataFrame, file: TableFile) -> bool:
    """Recognise the status column by its name and its words."""
    statuses = _statuses(View.of(rows))
    return statuses.isin(_EVERY).sum() > 0.9 * (statuses != "").sum()


def read_statuses(view: View, file: TableFile) -> None:
    """Trust the rows that a person settled. One with no status is read as in any file."""
    statuses = _statuses(view)
    view.hide(REVIEW_STATUS, UNCHECKED_TAGS)
    view.checked = statuses.isin(_CHECKED).to_numpy(bool)
    view.untagged = (view.untagged | (statuses != "").to_numpy(bool)) & ~view.checked
    view.left_out[view.checked] = ""
    view.unchecked_tags = view.text(UNCHECKED_TAGS)


def _statuses(view: View) -> pd.Series:
    return view.text(REVIEW_STATUS).str.lower()
