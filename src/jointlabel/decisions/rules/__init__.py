"""Rules on label sets, and distributions and answers that obey them."""

from ._constraints import Constraints
from ._rules import Rules

__all__ = ["Constraints", "Rules"]
