"""From moments to a distribution. Arrays only."""

from ._warning import warn_unconverged

__all__ = ["warn_unconverged"]
