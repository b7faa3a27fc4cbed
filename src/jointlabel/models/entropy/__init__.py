"""The maximum-entropy model: classifiers estimate moments, and ``maxent`` reconciles them."""

from ._maxent import MaxEnt

__all__ = ["MaxEnt"]
