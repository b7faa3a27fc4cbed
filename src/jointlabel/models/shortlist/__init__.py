"""A joint on a shortlist of labels for each row, for tens of thousands of labels and more."""

from ._shortlist import Shortlist

__all__ = ["Shortlist"]
