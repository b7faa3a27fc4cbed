"""Choosing held-out rows: inner folds, and splitters that keep every label's share."""

from ._held_out import (
    CrossValidation,
    Groups,
    Split,
    cross_fit,
    hold_out,
    in_row_order,
    make_folds,
    number_groups,
    resolve_folds,
    take_optional,
)
from ._splitters import IterativeKFold, IterativeShuffleSplit, train_test_split
from .copies import Copies, find_copies, fingerprint_rows

__all__ = [
    "Copies",
    "CrossValidation",
    "Groups",
    "IterativeKFold",
    "IterativeShuffleSplit",
    "Split",
    "cross_fit",
    "find_copies",
    "fingerprint_rows",
    "hold_out",
    "in_row_order",
    "make_folds",
    "number_groups",
    "resolve_folds",
    "take_optional",
    "train_test_split",
]
