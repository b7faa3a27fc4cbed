"""Telling when a row, or a whole file, is unlike the training rows."""

from ._drift import DriftWatch
from ._familiarity import Familiarity

__all__ = ["DriftWatch", "Familiarity"]
