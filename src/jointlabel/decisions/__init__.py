"""From a distribution to something to act on: label rules, and confidence."""

from ..distributions import Reweighted, Ruled
from .confidence import (
    HEAD_SIZE,
    Calibration,
    ConformalSets,
    TagTriage,
    Triage,
    confidence_and_correctness,
)
from .rules import Constraints, Rules

__all__ = [
    "HEAD_SIZE",
    "Calibration",
    "ConformalSets",
    "Constraints",
    "Reweighted",
    "Ruled",
    "Rules",
    "TagTriage",
    "Triage",
    "confidence_and_correctness",
]
