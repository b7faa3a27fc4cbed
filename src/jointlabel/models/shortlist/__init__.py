"""A joint on a shortlist of labels for each row, for very many labels."""

from ._shortlist import Shortlist

__all__ = ["Shortlist"]
