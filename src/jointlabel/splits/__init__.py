"""Folds and train/test splits that keep every label's share."""

from ._splitters import IterativeKFold, IterativeShuffleSplit, train_test_split

__all__ = ["IterativeKFold", "IterativeShuffleSplit", "train_test_split"]
